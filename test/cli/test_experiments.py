"""`fly` as a way to make a paper's tables."""

import csv
import json
import math
import shlex
import shutil

import numpy as np
import pytest

pytest.importorskip("gymnasium", reason="needs the sim extra")

from typer.testing import CliRunner

from policy_trt.cli.app import app
from policy_trt.policy.bundle import DEMO_FOLDER
from policy_trt.workflows.fly import intervals
from policy_trt.workflows.fly.trial import Trial

# A short course, so that each flight is quick.
SHORT = ("--backend", "onnx", "--jobs", 1, "--episodes", 1, "--set", "fence_max_x=10")


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_sweep_of_epochs_is_repeated_from_its_own_result(cli, tmp_path, few_frames):
    pytest.importorskip("torch", reason="needs the convert extra")
    pytest.importorskip("matplotlib", reason="needs the plot extra")
    (tmp_path / "$1$").mkdir()
    for name in ("epoch10.pth", "epoch9.pth"):
        shutil.copy(DEMO_FOLDER / "checkpoint.pth", tmp_path / "$1$" / name)
    sweeps = ("--sweep", "density=0,dense", "--sweep", "guard=true, false")
    config = ("--config", DEMO_FOLDER / "checkpoint.yaml", "--min-policy-share", 0)
    result = cli("fly", "$1$", *config, *sweeps, *SHORT, "--csv", "a.csv", "--plot", "a.png")
    table = rows(tmp_path / "a.csv")
    assert [row["policy"] for row in table] == ["./$1$/epoch9.pth"] * 4 + ["./$1$/epoch10.pth"] * 4
    assert [row["guard"] for row in table[:2]] == ["True", "False"]
    assert table[0]["path_length_m"] != table[2]["path_length_m"]
    assert result["best"] == "$1$/epoch9.pth" and (tmp_path / "a.png").stat().st_size > 10_000

    (tmp_path / "result.json").write_text(json.dumps(result))
    assert cli("fly", "--repeat", "result.json", "--csv", "b.csv", "--jobs", 2) == result
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


def test_a_result_repeats_itself_as_text_too_unless_a_file_has_changed(cli, tmp_path):
    (tmp_path / "w.json").write_text('{"start": [0, 0, 2], "goal": [6, 0, 2]}')
    (tmp_path / "p.yaml").write_text("speed: 2.5\nsensors: [top]\ntop.kind: lidar\ntop.z: 0.1\n")
    flags = ["fly", "demo", "--worlds", "w.json", "--params", "p.yaml", "--vehicle", "realistic"]
    flags += ["--set", "wind=3", "--seed", "4", "--backend", "onnx"]
    result = cli(*flags, "--csv", "t.csv")
    assert result["run"]["seed"] == 4 and result["run"]["parameters"]["speed"] == 2.5
    assert result["network_alone"]["arrived"] == 1 and result["time_s"]["interval"] is None
    (tmp_path / "p.yaml").rename("elsewhere.yaml")
    text = CliRunner().invoke(app, ["fly", "--repeat", "t.csv"]).stdout
    assert cli(*shlex.split(text.partition("with: policy-trt")[2])) == result
    (tmp_path / "w.json").write_text('{"start": [0, 0, 2], "goal": [7, 0, 2]}')
    assert "w.json has changed" in cli("fly", "--repeat", "t.csv", status=2)["error"]
    assert "Leave the rest out" in cli("fly", "--repeat", "t.csv", "--seed", 1, status=2)["error"]
    result["run"]["model"] = "evil.py:run"
    (tmp_path / "r.json").write_text(json.dumps(result))
    assert "--trust" in cli("fly", "--repeat", "r.json", status=2)["error"]


def test_an_interrupted_sweep_goes_on_where_it_stopped(cli, monkeypatch):
    flags, speeds, fly = (
        ("fly", "demo", "--sweep", "speed=3,4,5", "--no-alone", *SHORT),
        [],
        Trial.fly,
    )

    def counted(trial, *arguments):
        speeds.append(trial.settings.speed)
        if len(speeds) == 3:
            raise KeyboardInterrupt
        return fly(trial, *arguments)

    monkeypatch.setattr(Trial, "fly", counted)
    assert CliRunner().invoke(app, list(map(str, flags))).exit_code == 130
    assert cli(*flags) == cli(*flags)
    assert speeds == [3, 4, 5, 5, 3, 4, 5]


@pytest.mark.parametrize("name", ["=1+1", "007", "NA", "-3", "@me", "May-1", 'a,"b"\nc', "größe"])
def test_a_policys_name_stays_text(cli, demo_copy, tmp_path, name):
    demo_copy.rename(tmp_path / name)
    flags = ["fly", *map(str, SHORT), "--no-alone", "--csv", "t.csv", "--", name]
    assert CliRunner().invoke(app, flags).exit_code == 0
    (row,) = rows(tmp_path / "t.csv")
    assert row["policy"] == (name if name[0] in "ag" else f"./{name}")


def test_a_collision_has_its_place_and_the_log_its_world(cli, tmp_path):
    decoder = pytest.importorskip("mcap_ros2.decoder", reason="needs the test extra")
    from mcap.reader import make_reader

    world = {"start": [0, 0, 2], "goal": [3, 0, 2], "walls": [[2, -9, 2, 9]], "trees": [[9, 9, 1]]}
    (tmp_path / "w.json").write_text(json.dumps(world))
    flags = ("--worlds", "w.json", "--set", "guard=false", "--log", "logs", "--backend", "onnx")
    (flight,) = cli("fly", "demo", *flags, status=1)["flights"]
    assert flight["collided_at"] == pytest.approx([1.8, 0, 2], abs=0.1)
    assert cli("replay", "demo", "logs", "--backend", "onnx")["difference"]["position_m"] == 0
    with (tmp_path / flight["log"]).open("rb") as stream:
        reader = make_reader(stream, decoder_factories=[decoder.DecoderFactory()])
        last = {channel.topic: m for _, channel, _, m in reader.iter_decoded_messages()}
    tree, wall = last["/world"].markers
    assert (tree.pose.position.x, tree.scale.x, wall.pose.position.x, wall.scale.x) == (9, 2, 2, 18)
    assert last["/world/moving"].markers[0].pose.position.x > 1.5
    assert "tracking_error_m" in {pair.key for pair in last["/diagnostics"].status[0].values}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--set sped=3", "Did you mean `speed`"),
        ("--set log_max_mb=3", "no effect in a simulation"),
        ("--sweep speed=3,fast", "`speed`"),
        ("--sweep speed=3,3.0", "twice"),
        ("--sweep speed=3,4 --speed 5", "two ways"),
        ("--sweep wind=0,5", "--vehicle realistic"),
        ("--set density=0.1 --layout rooms", "plain forest"),
        ("--video film.txt", "not a kind of video"),
        (f"--sweep seed={','.join(map(str, range(1001)))}", "over 1000"),
    ],
)
def test_what_cannot_take_effect_is_refused(cli, flags, cause):
    assert cause in cli("fly", "demo", *flags.split(), status=2)["error"]


@pytest.mark.parametrize("count", [6, 9, 30])
def test_intervals_hold_the_truth_as_often_as_they_say(count):
    rng, runs = np.random.default_rng(count), 1000

    def share(interval_of, truth):
        return sum(low <= truth <= high for low, high in map(interval_of, range(runs))) / runs

    def paired(_):
        gained, lost, _ = rng.multinomial(count, (0.15, 0.05, 0.8))
        return intervals.paired_rate_interval(gained, lost, count)

    assert (
        share(lambda _: intervals.median_interval(rng.exponential(size=count)), math.log(2)) > 0.93
    )
    assert (
        0.93 < share(lambda _: intervals.mean_interval(rng.normal(size=count).tolist()), 0) < 0.97
    )
    assert share(paired, 0.1) > 0.93
    assert intervals.median_interval([1.0] * 5) is intervals.mean_interval([1.0] * 5) is None
