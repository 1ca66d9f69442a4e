"""What `bench` measures and reports. How fast anything is has no place here."""

import os

import cv2
import numpy as np
import pytest
from support import needs

from policy_trt import PilotSettings
from policy_trt.policy.bundle import DEMO_FOLDER
from policy_trt.workflows.bench import scene
from policy_trt.workflows.bench.course import Course
from policy_trt.workflows.bench.subjects import Subject, WholeFrame
from policy_trt.workflows.bench.timing import Samples, time_in_turns

BRIEFLY = ("--seconds", 0.01, "--rate", 100)


@pytest.fixture
def frames(tmp_path):
    """A wall with holes in it, 1 m and then 12 m away."""
    rng = np.random.default_rng(0)
    for name, depth in (("near.png", 1000), ("far.PNG", 12_000)):
        pixels = (depth * (rng.random((120, 160)) > 0.1)).astype(np.uint16)
        (tmp_path / name).write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
    (tmp_path / "notes.txt").touch()
    return tmp_path


@needs.torch
def test_every_row_is_measured_or_left_out_with_a_reason(cli, frames, monkeypatch):
    from policy_trt.workflows.bench.rows import PolicyRows

    monkeypatch.setattr(PolicyRows, "names", ("tensorrt", "frame", "frame-upstream-torch"))
    result = cli("bench", "demo", "--depth", frames, "--plot", frames / "b.svg", *BRIEFLY)
    rows = {row["name"]: row for row in result["rows"]}
    assert {*rows, *result["left_out"]} == set(PolicyRows.names)
    assert ("tensorrt" in result["left_out"]) == bool(needs.NO_GPU)
    assert "PyTorch" in rows["frame-upstream-torch"]["backend"]
    for row in rows.values():
        for figures in (row, row["paced"]):
            assert 0 < figures["p50_ms"] <= figures["p99_ms"] <= figures["worst_ms"]
    assert min(rows["frame"]["stages_ms"].values()) > 0
    assert rows["frame"]["peak_memory_mib"] < rows["frame-upstream-torch"]["peak_memory_mib"]
    assert result["machine"]["numpy"] == np.__version__
    assert result["machine"]["torch"] in rows["frame-upstream-torch"]["backend"]
    assert "frame-upstream-torch" in (frames / "b.svg").read_text()


def test_the_guard_is_at_work_in_the_frame_row(demo_policy, frames):
    for name, clear_share in (("near.png", 0), ("far.PNG", 1)):
        wall = scene.Scene([cv2.imread(str(frames / name), cv2.IMREAD_UNCHANGED)])
        subject = WholeFrame("frame", demo_policy, Course.flown(demo_policy, PilotSettings(), wall))
        for _ in range(3):
            subject.get_ready()
            clocks = subject.work()
            assert list(clocks) == sorted(clocks)
        assert subject.findings()["clear_share"] == clear_share
        assert subject.findings()["after_the_plan"]["map"]["samples"] == 3


def test_the_forest_is_flown_and_the_thicket_has_no_clear_path(demo_policy):
    settings = PilotSettings()
    forest = scene.forest(settings, (160, 120))
    shares = []
    for place in (forest, scene.thicket(forest, settings)):
        course = Course.flown(demo_policy, settings, place)
        subject = WholeFrame("frame", demo_policy, course)
        # More than a lap, so that a second Pilot flies the same inputs.
        for _ in range(len(course.steps)):
            subject.get_ready()
            subject.work()
        assert not course.settings.shadow
        shares.append((subject.findings()["clear_share"], course.steps[-1].odometry.position[0]))
    assert shares[0][0] > 0.9 and shares[0][1] > 8 and shares[1] == (0, 0)


def test_a_sequence_is_planned_on_from_its_own_poses(cli, tmp_path):
    stamps = np.arange(20) / 10
    arrays = {
        "depth": np.full((20, 48, 64), 12_000, np.uint16),
        "stamp": stamps,
        "position": np.outer(stamps, [1, 0, 0]),
        "xyzw": np.tile([0, 0, 0, 1], (20, 1)),
        "intrinsics": [32, 32, 31.5, 23.5],
    }
    np.savez(tmp_path / "walk.npz", **arrays)
    flags = ("bench", "demo", "--row", "frame", *BRIEFLY, "--depth")
    assert cli(*flags, tmp_path / "walk.npz")["rows"][0]["clear_share"] > 0.9
    np.savez(tmp_path / "cut.npz", **{**arrays, "xyzw": arrays["xyzw"][1:]})
    assert "Save `depth`" in cli(*flags, tmp_path / "cut.npz", status=2)["error"]


def test_the_forest_varies_has_holes_and_comes_round_without_a_seam():
    forest = scene.forest(PilotSettings(), (64, 48))
    frames = np.array(forest.frames, float)
    assert ((frames == 0).mean(axis=(1, 2)) > 0.02).all()
    changes = np.abs(frames - np.roll(frames, 1, axis=0)).mean(axis=(1, 2))
    assert changes.min() > 0 and changes[0] <= changes[1:].max()


def test_subjects_take_turns_and_figures_are_of_their_own_calls():
    order = []

    class Reporting(Subject):
        stages = ("first", "second")

        def get_ready(self):
            pass

        def work(self):
            order.append(self.name)
            return np.array([0, 1, 3]) * int(self.name) / 1000

    one, two = time_in_turns([Reporting("1", ""), Reporting("2", "")], 0.1, 100, lambda *_: None)
    assert np.count_nonzero(np.diff(np.array(order, int))) >= 7
    assert (one["p50_ms"], two["paced"]["worst_ms"]) == pytest.approx((3, 6))
    assert two["stages_ms"] == pytest.approx({"first": 2, "second": 4})
    figures = Samples(np.ravel([(0, ms / 1000) for ms in range(1, 102)])).summary(())
    assert [figures[f"{key}_ms"] for key in ("p50", "p99", "worst")] == pytest.approx(
        [51, 100, 101]
    )


def test_any_model_file_is_measured(cli):
    (row,) = cli("bench", DEMO_FOLDER / "model_fp32.onnx", *BRIEFLY)["rows"]
    assert row["name"] == "run" and "1x1x96x160" in row["backend"] and row["start_s"] > 0


@pytest.mark.gpu
def test_the_floor_is_measured_beside_the_engine(cli, frames):
    rows = ("--row", "graph-replay", "--row", "frame")
    floor, frame = cli("bench", "demo", "--depth", frames, *rows, *BRIEFLY)["rows"]
    assert "TensorRT" in floor["backend"] and floor["backend"] == frame["backend"]


@pytest.mark.ros
def test_the_node_is_measured_over_dds(cli, frames, monkeypatch):
    pytest.importorskip("rclpy", reason="needs ROS 2")
    for name in ("ROS_DOMAIN_ID", "FASTRTPS_DEFAULT_PROFILES_FILE"):
        monkeypatch.setenv(name, os.environ.get(name, ""))  # so that it is put back
    result = cli("bench", "demo", "--node", "--depth", frames / "far.PNG", "--seconds", 2)
    assert [row["name"] for row in result["rows"]] == ["frame-to-setpoint", "setpoint-period-error"]
    assert 0 <= result["frames_dropped"] < result["frames_sent"]
    assert result["cpu_share"] > 0 and result["peak_memory_mib"] > 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("demo", "--row", "frames", "--depth", "near.png"), 2, "Did you mean frame"),
        (("demo", "--depth", "missing.png"), 2, "does not exist"),
        (("demo", "--depth", DEMO_FOLDER), 2, "holds no .png or .npy"),
        (("demo", "--depth", "blank.npy", "--row", "frame"), 1, "depth_invalid"),
        (("demo", "--shape", 224, 224), 2, "is for a model file"),
        (("demo", "--control-rate", 100), 2, "is for --node"),
        ((DEMO_FOLDER / "model_fp32.onnx", "--node"), 2, "is for a bundle"),
        ((DEMO_FOLDER / "checkpoint.pth",), 2, "training checkpoint"),
        (("nowhere",), 2, "does not exist"),
    ],
)
def test_what_cannot_be_measured_is_refused(cli, frames, monkeypatch, arguments, status, message):
    monkeypatch.chdir(frames)
    np.save("blank.npy", np.zeros((48, 64), np.uint16))
    assert message in cli("bench", *arguments, status=status)["error"]
