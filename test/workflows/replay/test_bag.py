import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

pytest.importorskip("rosbags", reason="needs the bags extra")
pytest.importorskip("mcap", reason="needs the bags extra")

from recordings import bags
from recordings.bags import plain_bag, recording, storage_file

from policy_trt.errors import InputError
from policy_trt.policy.model import Policy
from policy_trt.recordings.bag import Bag
from policy_trt.workflows.replay.comparison import ComparedPolicy
from policy_trt.workflows.replay.run import Replay

GOAL = np.array([100.0, 0, 2])
FORMATS = ["mcap", "sqlite", "ros1"]


@pytest.fixture
def replay(cli):
    def run(path, *flags, status=0):
        return cli("replay", "demo", path, "--backend", "onnx", *flags, status=status)

    return run


def last_path(path, policy):
    summary = Replay(path, goal=GOAL).run(policy)
    assert (summary.depth.count, summary.odometry.count) == (5, 25)
    picture = summary.pictures.items[-1]
    assert picture.frame.camera.fx == bags.FOCAL
    return picture.plan.trajectory.path.coefficients


@pytest.fixture(scope="module")
def expected_path(demo_policy, tmp_path_factory):
    path = last_path(plain_bag(tmp_path_factory.mktemp("bags"), seconds=0.5), demo_policy)
    assert path[0, :, 0] == pytest.approx([0.4 * bags.SPEED, 0, 2], abs=0.02)
    return path


@pytest.mark.parametrize(
    "kind", ["sqlite", "sqlite-message", "mcap-storage", "ros1", "ros1-bz2", "ros1-lz4"]
)
def test_every_format_gives_the_same_plan(kind, expected_path, demo_policy, tmp_path):
    path = plain_bag(tmp_path, kind, 0.5).rename(tmp_path / "my walk #1")
    assert np.array_equal(last_path(path, demo_policy), expected_path)


@pytest.mark.parametrize("depth", ["compressed", "png"])
def test_px4_odometry_and_compressed_depth_give_it_too(depth, expected_path, demo_policy, tmp_path):
    pytest.importorskip("cv2")
    with recording(tmp_path) as bag:
        bag.fly(0.5, bag.px4_odometry, getattr(bag, depth))
    assert last_path(bag.path, demo_policy) == pytest.approx(expected_path, abs=1e-4)


def test_a_bag_without_definitions_gives_standard_types_only(replay, tmp_path):
    with recording(tmp_path, "sqlite") as bag:
        bag.px4_odometry(0)
        bag.fly(0.3)
    with closing(sqlite3.connect(storage_file(bag.path))) as database:
        database.execute("DROP TABLE message_definitions")
    assert replay(bag.path, "--odom-topic", bags.ODOMETRY)["frames"] == 3
    refusal = replay(bag.path, "--odom-topic", "fmu/out/vehicle_odometry", status=2)
    assert "does not define px4_msgs" in refusal["error"]


def test_topics_are_found_among_colour_images_and_other_poses(replay, tmp_path):
    with recording(tmp_path) as bag:
        bag.image(0, "/cam/color/image", encoding="yuv422")
        bag.info(0, "/cam/color/camera_info")
        bag.place(0, (0, 0, 2), "/mavros/local_position/pose")
        bag.fly(0.5)
        bag.place(0.5, (50, 0, 2))
        bag.fly(0.5, start=0.5)
    result = replay(bag.path)
    assert result["topics"] == {
        "depth": bags.DEPTH,
        "info": bags.INFO,
        "odom": bags.ODOMETRY,
        "goal": "/move_base_simple/goal",
    }
    assert (result["frames"], result["setpoints"], result["warnings"]) == (10, 0, [])
    assert result["plans"] in (4, 5)
    assert replay(bag.path, "--goal", 50, 0, 2)["plans"] >= 9


def test_several_choices_or_none_are_listed(replay, tmp_path):
    with recording(tmp_path) as bag:
        bag.odometry(0, "/lidar/odometry")
        bag.fly(0.2)
    error = replay(bag.path, status=2)["error"]
    assert "/lidar/odometry, /vins/odometry" in error and "--odom-topic" in error
    assert bags.DEPTH in replay(bag.path, "--depth-topic", "/wrong", status=2)["error"]
    with recording(tmp_path, name="blind") as bag:
        bag.odometry(0)
    assert "no depth topic" in replay(bag.path, status=2)["error"]


def test_rates_gaps_and_stops_are_reported(replay, tmp_path):
    def depth(time):
        if not 0.45 < time < 0.95:
            bag.image(time, distance=0.6 if time > 2.65 else 15)

    with recording(tmp_path) as bag:
        bag.fly(3, lambda time: bag.odometry(time, y=3.0 * (time > 1.49)), depth)
    result = replay(bag.path, "--goal", *GOAL)
    assert result["odometry"]["rate_hz"] == pytest.approx(50, abs=0.01)
    assert (result["odometry"]["gaps"], result["depth"]["gaps"]) == (0, 1)
    assert result["depth"]["longest_gap_s"] == pytest.approx(0.6, abs=1e-3)
    assert result["depth"]["median_age_s"] == pytest.approx(0.004, abs=1e-4)
    stops = {stop["state"]: stop for stop in reversed(result["stops"])}
    assert stops["depth_late"]["time_s"] == pytest.approx(0.66, abs=0.03)
    assert "jumped by 3.00 m" in stops["odometry_jump"]["reason"]
    # The jump dropped the goal, which must have been sent again for the wall to matter.
    assert stops["blocked"]["time_s"] == pytest.approx(2.7, abs=0.03)


@pytest.mark.parametrize(
    ("leap", "stamps_too"), [(3600, False), (3600, True), (1e8, True), (4, False), (-3600, True)]
)
def test_a_clock_that_leaps_gives_the_report_of_a_steady_one(leap, stamps_too, replay, tmp_path):
    with recording(tmp_path, name="leaping") as bag:
        bag.received = lambda time: time + leap * (time > 0.95)
        bag.stamped = bag.received if stamps_too else bag.stamped
        bag.fly(2)
    steady, leaping = (
        replay(p, "--goal", *GOAL) for p in (plain_bag(tmp_path, seconds=2), bag.path)
    )
    assert "leap is taken out" in leaping["warnings"][0]
    for key in ("frames", "plans", "stops", "final_state"):
        assert leaping[key] == steady[key]
    for key in ("depth", "odometry"):
        assert leaping[key] == pytest.approx(steady[key], abs=2e-3)


def test_bad_messages_are_survived(replay, tmp_path):
    with recording(tmp_path) as bag:
        bag.fly(0.5, depth=lambda time: bag.image(time, keep=100))
        bag.fly(1, start=0.5)
    result = replay(bag.path)
    assert result["frames"] == 15 and result["plans"] > 0
    assert result["stops"][0]["state"] == "depth_malformed"
    assert "no goal" in result["warnings"][0]


def test_parameters_apply(replay, tmp_path):
    (tmp_path / "low.yaml").write_text("max_height: 1.5\n")
    path = plain_bag(tmp_path, seconds=0.2)
    result = replay(path, "--goal", *GOAL, "--params", tmp_path / "low.yaml")
    assert result["plans"] == 0 and "goal_rejected" in result["warnings"][0]


@pytest.mark.parametrize("kind", [*FORMATS, "ros1-lz4"])
def test_a_cut_off_bag_gives_its_start_or_an_error(kind, tmp_path):
    path = plain_bag(tmp_path, kind, seconds=8)
    if path.is_dir():
        (path / "metadata.yaml").unlink()
    file = storage_file(path)
    content, whole = file.read_bytes(), list(Bag(path, pytest.fail).records({bags.DEPTH}))
    assert len(whole) == 80

    file.write_bytes(content[: len(content) * 3 // 4])
    replay = Replay(path)
    warnings = []
    kept = list(Bag(path, warnings.append).records({replay.topics.depth.name}))
    assert 30 < len(kept) < 80 and kept == whole[: len(kept)]
    assert len(warnings) == 1 and "cut off" in warnings[0]
    for size in (0, 5, 30):
        file.write_bytes(content[:size])
        with pytest.raises(InputError, match=r"is not MCAP|cut off near its start"):
            Replay(path)


def test_a_ros1_bag_that_was_never_closed_is_replayed(replay, tmp_path):
    path = plain_bag(tmp_path, "ros1", 0.5)
    before, name, after = path.read_bytes().partition(b"index_pos=")
    index_position = int.from_bytes(after[:8], "little")
    path.write_bytes((before + name + bytes(8) + after[8:])[:index_position])
    result = replay(path, "--goal", *GOAL)
    assert result["frames"] == 5 and "never closed" in result["warnings"][0]


def test_what_is_not_one_bag_is_refused(replay, tmp_path):
    assert "does not exist" in replay(tmp_path / "missing", status=2)["error"]
    assert "holds no" in replay(tmp_path, status=2)["error"]
    for name in ("one.bag", "two.bag"):
        (tmp_path / name).write_text("text")
    assert "holds no ROS message" in replay(tmp_path, status=2)["error"]
    assert "is not MCAP" in replay(tmp_path / "one.bag", status=2)["error"]


def test_two_backends_are_compared(replay, demo_policy, tmp_path):
    path = plain_bag(tmp_path, seconds=0.3)
    result = replay(path, "--compare", "onnx")
    assert result["passed"] and result["comparison"]["frames_with_same_cell"] == result["plans"] > 0
    assert "onnx" in replay(path, "--compare", "onyx", status=2)["error"]
    no_plans = replay(path, "--compare", "onnx", "--speed", 0, status=1)
    assert no_plans["comparison"]["failure"] == "no frame was planned on"

    class Skewed(Policy):
        def infer(self, depth, state):
            return 0.8 * super().infer(depth, state)

    compared = ComparedPolicy(demo_policy, Skewed(demo_policy.spec, demo_policy.runner), 0.05)
    Replay(path).run(compared)
    assert "end-point error" in compared.as_json()["failure"]
    assert compared.as_json()["frames_over_tolerance"] == result["plans"]


@pytest.mark.parametrize("kind", FORMATS)
def test_reading_ten_times_as_much_takes_no_more_memory(kind, tmp_path):
    def peak(frames):
        with recording(tmp_path, kind, f"of{frames}") as bag:
            for index in range(frames):
                bag.image(index / 10)
        source = Bag(bag.path, pytest.fail)
        tracemalloc.start()
        try:
            assert sum(1 for _ in source.records({source.topics[0].name})) == frames
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(800) < peak(80) + 500_000


def test_the_summary_keeps_a_bounded_and_even_share(demo_policy, tmp_path):
    summary = Replay(plain_bag(tmp_path, seconds=4), goal=GOAL).run(demo_policy)
    times = [picture.time for picture in summary.pictures.items]
    assert summary.recomputed.plans >= 39 and 6 <= len(times) <= 12
    assert np.diff(times) == pytest.approx(0.4, abs=1e-3)


def test_the_command_needs_no_ros_and_names_its_extra(tmp_path):
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['rclpy', 'rosbags', 'mcap', 'matplotlib']));"
        "from policy_trt.cli.app import main; main()"
    )
    command = [sys.executable, "-c", code, "replay", "demo", str(tmp_path)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2 and "[bags]" in result.stderr


@pytest.mark.parametrize(("kind", "driver"), [("mcap", "livox"), ("ros1", "ouster")])
def test_a_lidars_bag_is_planned_on_without_a_camera(kind, driver, replay, demo_policy, tmp_path):
    with recording(tmp_path, kind) as bag:
        for step in range(75):
            bag.odometry(step / 50)
            if step % 5 == 4:
                bag.scan(step / 50, driver, wall_x=6)
    result = replay(bag.path, "--camera", "mid360", "--goal", 30, 0, 2)
    assert result["topics"]["mid360 lidar"] == "/livox/lidar" and result["plans"] > 5
    settings = {"sensors": {"mid360": {"kind": "lidar", "topic": "/livox/lidar"}}}
    last = Replay(bag.path, settings, goal=GOAL).run(demo_policy).pictures.items[-1]
    assert len(last.sight.obstacles) > 500
    assert last.sight.obstacles[:, 0] == pytest.approx(6, abs=0.2)
    with pytest.raises(InputError, match=r"Set other\.topic to one of: /livox/lidar"):
        Replay(bag.path, {"sensors": {"other": {"kind": "lidar"}}})
