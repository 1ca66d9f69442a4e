from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rosbags", reason="needs the bags extra")
pytest.importorskip("mcap", reason="needs the bags extra")

from recordings.bags import logged_trip
from support.flying import world
from typer.testing import CliRunner

from policy_trt.cli.app import app
from policy_trt.flight.messages import State, Status
from policy_trt.navigation.limits import VehicleLimits, Zone
from policy_trt.policy.bundle import Bundle
from policy_trt.recordings import flight_log
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.faults import FAULTS
from policy_trt.workflows.replay.run import Replay
from policy_trt.workflows.replay.summary import Difference, settings_behind
from policy_trt.workflows.replay.timeline import Timeline

NED_LIDAR = {"odometry_frame": "ned", "odometry_roll_deg": 180, "odometry_z": 0.1}


def assert_recomputed_exactly(trip, policy):
    trip.pilot.close()
    replay = Replay(trip.pilot.path)
    summary = replay.run(policy)
    assert summary.difference == Difference()
    assert summary.recomputed.as_json([]) == summary.flown.as_json([])
    assert summary.flown.setpoints == len(trip.commands) > 0
    assert not replay.warnings
    return summary


@pytest.fixture(scope="module")
def log_path(demo_policy, tmp_path_factory):
    place = world(trees=[(5, 0.2, 0.3)])
    trip = logged_trip(demo_policy, tmp_path_factory.mktemp("logs"), place=place).go().fly(0.4)
    trip.pilot.stop(trip.now)
    trip.fly(0.1).pilot.close()
    return trip.pilot.path


@pytest.mark.parametrize(
    "name",
    [
        "depth-malformed",
        "depth-stamp-past",
        "odometry-nan",
        "odometry-zero-quaternion",
        "odometry-jump",
        "odometry-reset-large",
        "inference-error",
        "inference-hang",
        "clock-jump-back",
        "goal-nan",
    ],
)
def test_a_fault_is_recomputed_with_its_reason(name, demo_policy, tmp_path):
    fault = FAULTS[name]()
    trip = logged_trip(demo_policy, tmp_path, fault=fault).go().fly(0.2)
    fault.began = trip.flight.time
    trip.fly(1, until=fault.expected)
    summary = assert_recomputed_exactly(trip, demo_policy)
    assert summary.recomputed.stops[-1][1] == trip.pilot.status


def test_handover_speed_and_distrust_are_recomputed(demo_policy, tmp_path):
    trip = logged_trip(demo_policy, tmp_path)
    trip.pilot.set_control(trip.now, False)
    trip.fly(0.2, until=State.STANDBY)
    assert trip.pilot.standby_setpoint().position == pytest.approx(trip.position)
    trip.pilot.set_control(trip.now, True)
    trip.go().fly(0.2).pilot.set_speed(trip.now, 1.0)
    trip.fly(0.2).pilot.distrust_odometry(trip.now, "5 m off")
    summary = assert_recomputed_exactly(trip.fly(0.1), demo_policy)
    assert str(summary.flown.stops[-1][1]) == "frame_mismatch: 5 m off"


def test_the_upstream_profile_is_recomputed(demo_policy, tmp_path):
    trip = logged_trip(demo_policy, tmp_path, profile="upstream").go().fly(0.3)
    assert assert_recomputed_exactly(trip, demo_policy).pictures.items


def test_the_log_carries_its_depth_mask(demo_policy, tmp_path):
    cv2 = pytest.importorskip("cv2")
    mask, path = np.zeros((90, 160), np.uint8), tmp_path / "mask.png"
    mask[70:] = 255
    cv2.imwrite(str(path), mask)
    trip = logged_trip(demo_policy, tmp_path, depth_mask=str(path)).go().fly(0.2)
    path.unlink()
    assert_recomputed_exactly(trip, demo_policy)


def test_the_command_shows_what_was_flown_beside_what_it_recomputes(cli, log_path):
    result = cli("replay", "demo", log_path, "--backend", "onnx")
    assert result["frames"] == 15 and result["plans"] == result["flown"]["plans"] > 5
    assert result["same_policy"] and result["difference"]["differing_setpoints"] == 0
    assert [(stop["state"], stop["time_s"]) for stop in result["stops"]] == [
        ("stopped", pytest.approx(0.4))
    ]
    text = CliRunner().invoke(app, ["replay", "demo", str(log_path), "--backend", "onnx"]).stdout
    assert "Flown" in text and "are those that were flown" in text and "asked to stop" in text


def test_other_parameters_or_another_policy_are_told_apart(cli, log_path, demo_copy):
    manifest, source = demo_copy / "policy.yaml", Bundle.open(demo_copy).manifest.source.sha256
    manifest.write_text(manifest.read_text().replace(source, "a" * 64, 1))
    result = cli("replay", demo_copy, log_path, "--backend", "onnx")
    assert result["same_policy"] is False and "not the policy" in result["warnings"][0]
    assert result["plan_comparison"]["same"] == result["flown"]["plans"] > 5
    assert (
        "`speed` that was flown"
        in cli("replay", demo_copy, log_path, "--speed", 1, status=2)["error"]
    )
    result = cli("replay", "demo", log_path, "--backend", "onnx", "--speed", 1)
    assert result["difference"]["differing_setpoints"] > 10
    assert result["difference"]["first_at_s"] < 0.2


@pytest.mark.parametrize("name", ["", "format_1", "format_2"])
def test_another_policy_is_compared_frame_by_frame(cli, log_path, name):
    data = Path(__file__).parents[2] / "data"
    log = data / "logs" / f"{name}.mcap" if name else log_path
    result = cli("replay", data / "released" / "0.1" / "bundle", log, "--backend", "onnx")
    plans = result["plan_comparison"]
    assert plans["frames"] == result["flown"]["plans"] > plans["same"]
    assert len(plans["each"]) > plans["frames"] / 2 and plans["median_m"] > 0.01


def test_it_tells_what_happened(demo_policy, tmp_path, cli):
    walker = np.array([[7, 3, 7, -6, 1.0, 1e4]])
    place = replace(world((12, 0, 2), trees=[(3, 1.2, 0.3)]), people=walker)
    trip = logged_trip(demo_policy, tmp_path, place=place, vehicle="realistic", speed=2).go()
    trip.fly(15, until=State.ARRIVED).pilot.close()
    result = cli("replay", "demo", tmp_path, "--backend", "onnx")
    timeline, worst, path = result["timeline"], result["worst"], np.array(trip.flight.path)
    beside_the_tree = min(filter(None, timeline["least_clearance_m"][:30]))
    assert beside_the_tree == pytest.approx(min(map(place.clearance, path)), abs=0.15)
    errors = np.linalg.norm(
        np.array(trip.commands)[:, :3] - path[-1 - len(trip.commands) : -1], axis=1
    )
    assert worst["tracking_error_m"]["value"] == pytest.approx(errors.max(), abs=0.03)
    assert worst["latency_s"]["value"] == pytest.approx(0.08, abs=0.021)
    movers = np.array([row for rows in timeline["movers"] if rows for row in rows])
    assert np.median(movers, axis=0)[[0, 4]] == pytest.approx([7, -1], abs=0.3)
    assert sum(result["seconds_flown_by"].values()) == pytest.approx(result["duration_s"], abs=0.05)
    assert {"policy", "approach"} <= set(timeline["flown_by"])


def test_a_long_timeline_keeps_its_worst_moment():
    timeline = Timeline()
    for step in range(20_000):
        timeline.add(step / 10, "least_clearance_m", 0.2 if step == 777 else 2.0)
    assert len(timeline.columns()["time_s"]) <= 2000
    worst = timeline.as_json()["worst"]["least_clearance_m"]
    assert worst == {"value": 0.2, "time_s": pytest.approx(77.7, abs=1.6)}


@pytest.mark.parametrize("suffix", ["mp4", "webm", "gif", "webp"])
def test_a_video_lasts_as_long_as_the_log(cli, log_path, tmp_path, suffix):
    imageio = pytest.importorskip("imageio.v2", reason="needs the plot extra")
    cli("replay", "demo", log_path, "--backend", "onnx", "--video", tmp_path / f"my film.{suffix}")
    with imageio.get_reader(tmp_path / f"my film.{suffix}", mode="I") as reader:
        frames = [frame[..., :3].astype(int) for frame in reader]
    assert len(frames) == 5 and abs(frames[2] - (0, 255, 255)).sum(axis=2).min() < 90


def test_pictures_are_drawn(cli, demo_policy, tmp_path):
    pytest.importorskip("matplotlib")
    trip = logged_trip(demo_policy, tmp_path).go().fly(0.1)
    trip.pilot.close()
    result = cli("replay", "demo", trip.pilot.path, "--backend", "onnx", "--plot", tmp_path / "out")
    drawn = sorted((tmp_path / "out").iterdir())
    assert sorted(result["files"]) == list(map(str, drawn))
    assert len(drawn) == 1 + result["plans"] > 1
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in drawn)


def test_a_goal_for_a_log_and_a_newer_log_are_refused(
    cli, log_path, demo_policy, tmp_path, monkeypatch
):
    assert "own inputs" in cli("replay", "demo", log_path, "--goal", 1, 2, 3, status=2)["error"]
    monkeypatch.setattr(flight_log, "FORMAT_VERSION", flight_log.FORMAT_VERSION + 1)
    pilot = logged_trip(demo_policy, tmp_path).pilot
    pilot.close()
    assert "Upgrade" in cli("replay", "demo", pilot.path, status=2)["error"]


def test_the_autopilots_jerk_limit_a_reset_and_slowing_are_recomputed(demo_policy, tmp_path):
    fault = FAULTS["odometry-reset"]()
    trip = logged_trip(demo_policy, tmp_path, fault=fault, vehicle="sluggish")
    trip.pilot.set_vehicle_limits(0, VehicleLimits(5, 1, 2, zones=(Zone(((0, 0),), 90, True),)))
    fault.began = 0.5
    assert "slower" in trip.go().fly(1.5).pilot.status.reason
    trip.pilot.stop(trip.now)
    assert_recomputed_exactly(trip.fly(0.5), demo_policy)


@pytest.mark.parametrize(
    ("name", "ending"), [("format_1", "odometry_jump"), ("format_2", "stopped")]
)
def test_a_stored_log_is_recomputed_as_it_was_flown(name, ending, cli):
    """Each meets a small reset. The first has a vehicle that lags, and the second a jerk limit."""
    log = Path(__file__).parents[2] / "data" / "logs" / f"{name}.mcap"
    result = cli("replay", "demo", log, "--backend", "onnx")
    assert result["flown"]["final_state"] == result["final_state"] == ending
    assert result["flown"]["setpoints"] == result["setpoints"] > 40
    # An earlier Pilot flew them.
    assert result["difference"]["position_m"] < 5e-3


def test_a_stop_that_the_mounting_caused_is_never_blamed_on_the_margin(demo_policy, tmp_path):
    place = world(trees=[(5, 1, 0.3), (7, -1.2, 0.3), (9, 0.5, 0.3)])
    askew = Conditions(pitch_error_deg=15)
    trip = logged_trip(demo_policy, tmp_path, place=place, conditions=askew, **NED_LIDAR).go()
    trip.fly(6, until=State.WRONG_MOUNTING).fly(1).pilot.close()
    replay = Replay(trip.pilot.path)
    summary = replay.run(demo_policy)
    assert summary.difference == Difference()
    assert summary.measured["camera_pitch_deg"] == pytest.approx(15, abs=1)
    assert "Set camera_pitch_deg to 1" in replay.warnings[0]
    blocked = Status(State.BLOCKED, "")
    assert settings_behind(blocked, summary.suspects) == ["camera_pitch_deg"]
    assert "clearance_margin" in settings_behind(blocked, [])
    mended = Replay(trip.pilot.path, {"camera_pitch_deg": 15}).run(demo_policy)
    assert State.WRONG_MOUNTING not in mended.recomputed.stop_counts
