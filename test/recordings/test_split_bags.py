import shutil
import sqlite3
from contextlib import closing

import pytest

pytest.importorskip("rosbags", reason="needs the bags extra")
import zstandard
from recordings import bags

from policy_trt.errors import InputError
from policy_trt.recordings.bag import Bag

KINDS = {"mcap": "mcap", "db3": "sqlite", "bag": "ros1"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "split").mkdir()
    return tmp_path / "split"


def write_part(path, start):
    """One depth frame, at `start` seconds."""
    kind = next(KINDS[suffix[1:]] for suffix in path.suffixes if suffix[1:] in KINDS)
    with bags.recording(path.parent.parent, kind, f"part{start}") as bag:
        bag.fly(0.1, start=start)
    content = bags.storage_file(bag.path).read_bytes()
    path.write_bytes(zstandard.compress(content) if path.suffix == ".zstd" else content)
    return path


def read(path):
    warnings = []
    times = [time for _, time, _ in Bag(path, warnings.append).records({bags.DEPTH})]
    return [round(time * 1e-9 - bags.EPOCH) for time in times], " ".join(warnings)


@pytest.mark.parametrize(
    "names",
    [
        ["walk_9.mcap", "walk_10.mcap"],
        ["9_run_2026_01_02-10_00_59.db3", "10_run_2026_01_02-10_01_00.db3"],
        ["run_2026-01-02-10-00-00_0.bag", "run_2026-01-02-10-00-01_1.bag.active"],
        ["run_0.db3.zstd", "run_1.mcap.zstd", "run_2.db3"],
        ["take-off.mcap", "landing (copy).mcap"],
    ],
)
def test_every_part_is_read_in_order_and_other_files_are_ignored(names, folder):
    for start, name in enumerate(names):
        write_part(folder / name, start)
    for stray in ("notes.txt", f"._{names[0]}", "map.pcd.zstd"):
        (folder / stray).write_text("no recording")
    assert read(folder) == (list(range(len(names))), "")


def test_numbers_hold_when_the_clock_was_set_back(folder):
    write_part(folder / "run_0.mcap", 500), write_part(folder / "run_1.mcap", 3)
    assert read(folder) == ([500, 3], "")


@pytest.mark.parametrize("content", [b"", bytes(4096), b"\x28\xb5\x2f\xfd" + bytes(9)])
@pytest.mark.parametrize("name", ["run_0.db3", "run_2.db3", "run_4.db3", "other.db3"])
def test_a_part_that_cannot_be_read_is_named(name, content, folder):
    write_part(folder / "run_1.db3", 1), write_part(folder / "run_3.db3", 3)
    (folder / name).write_bytes(content)
    times, warnings = read(folder)
    assert times == [1, 3] and f"{name} is not MCAP" in warnings


def test_missing_and_doubled_parts_are_named(folder):
    write_part(folder / "run_0.db3", 0), write_part(folder / "run_2.db3", 2)
    (folder / "run_2.db3.zstd").write_bytes(b"\x28\xb5")
    (folder / "metadata.yaml").write_text("relative_file_paths: [run_2.db3.zstd, run_3.db3]")
    times, warnings = read(folder)
    assert times == [0, 2]
    assert all(words in warnings for words in ("missing between", "a copy of", "lists run_3.db3"))


def test_separate_recordings_are_not_joined(folder):
    write_part(folder / "2026-01-02-10-00-00.bag", 0)
    write_part(folder / "2026-01-02-10-01-00.bag", 60)
    with pytest.raises(InputError, match="several recordings"):
        read(folder)


def test_a_write_ahead_log_is_read_without_writing_beside_it(folder):
    live = shutil.move(write_part(folder / "run_0.db3", 0), folder.parent / "live.db3")
    with closing(sqlite3.connect(live)) as database:
        database.execute("PRAGMA journal_mode = wal")
        database.execute("UPDATE messages SET timestamp = timestamp + 7000000000")
        database.commit()
        for ending in ("", "-wal"):
            shutil.copy(f"{live}{ending}", folder / f"run_0.db3{ending}")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert read(folder) == ([7], "")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
