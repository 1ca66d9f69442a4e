from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flying import START, Trip, assert_sound, camera_at, world

from policy_trt import DepthFrame, Odometry, PilotSettings, State
from policy_trt.flight.monitors.odometry import OdometryMonitor
from policy_trt.geometry.frames import Pose, heading, quaternion_from_rotation, rotation_from_euler
from policy_trt.sim.faults import FAULTS

LEVEL = np.array([0.0, 0, 0, 1])
# While the clock stands still, odometry repeats its stamp.
DISTRUSTED = (
    "attitude-frozen",
    "clock-pause",
    "odometry-late",
    "odometry-nan",
    "odometry-zero-quaternion",
    "odometry-stamp",
)
NOTICED_AFTER_S = {"odometry-resets": 0.6, "attitude-frozen": 1}


def at_speed(policy, name, **options):
    fault = FAULTS[name]()
    trip = Trip(policy, world((60, 0, 2)), fault=fault, speed=6, **options).go().fly(2)
    assert trip.speeds[-1] > 4
    trip.states.clear()
    fault.began = trip.flight.time
    return trip, fault


@pytest.mark.parametrize("name", [name for name in FAULTS if not FAULTS[name]().passes])
def test_each_fault_is_named_once_and_stops_smoothly(demo_policy, name):
    trip, fault = at_speed(demo_policy, name)
    began = len(trip.commands)
    trip.fly(2.4 + NOTICED_AFTER_S.get(name, 0))
    assert [state for state in trip.states if state is not State.FLYING] == [fault.expected]
    assert trip.pilot.goal is None
    assert (trip.last is None) == (name in DISTRUSTED)
    began += round(NOTICED_AFTER_S.get(name, 0) * 50)
    # After a jump the frame itself has moved, and the setpoints with it.
    sound_from = began if fault.expected is State.ODOMETRY_JUMP else 0
    assert_sound(trip.commands[sound_from:], trip.settings)
    if name != "tracking-error":
        assert trip.speeds[-1] < 0.01
        # Timeout, a period to notice and one to act; then a fifth of a second of brake shows.
        braking = began + round((0.25 + 0.04) * 50)
        assert trip.speeds[braking + 10] < trip.speeds[braking] - 0.1


def test_a_short_depth_gap_resumes_by_itself(demo_policy):
    trip, _ = at_speed(demo_policy, "depth-gap")
    assert trip.fly(4).states == [State.FLYING, State.DEPTH_LATE, State.FLYING]
    assert trip.speeds[-1] > 4
    assert_sound(trip.commands, trip.settings)


@pytest.mark.parametrize(
    "name", ["depth-late", "odometry-late", "odometry-nan", "inference-nan", "inference-hang"]
)
def test_after_a_fault_only_a_new_goal_flies_again(demo_policy, name):
    trip, fault = at_speed(demo_policy, name)
    trip.fly(2.5)
    fault.began = None
    assert trip.fly(1).state is fault.expected
    assert np.linalg.norm(trip.env.vehicle.velocity) == 0
    assert trip.go().fly(2).speeds[-1] > 3
    assert_sound(trip.commands[-100:], trip.settings)


def test_a_repeated_goal_undoes_no_stop_until_it_has_paused(demo_policy):
    trip = Trip(demo_policy, world((90, 0, 2))).go().fly(1).go().fly(1)
    trip.pilot.stop(trip.now)
    for _ in range(4):
        trip.go().fly(1)
    assert trip.states[-2:] == [State.FLYING, State.STOPPED]
    assert trip.speeds[-1] == 0
    assert trip.pilot.status.reason.count("The goal keeps coming") == 1
    trip.fly(0.6).go().fly(0.5, until=State.FLYING)


def test_another_goal_flies_at_once_after_a_stop(demo_policy):
    trip = Trip(demo_policy).go().fly(0.5)
    trip.pilot.stop(trip.now)
    trip.fly(0.1, until=State.STOPPED).go((31, 0, 2)).fly(0.5, until=State.FLYING)
    assert trip.pilot.goal[0] == 31


def test_a_stop_after_a_jump_does_not_pull_the_vehicle_sideways(demo_policy):
    trip, _ = at_speed(demo_policy, "odometry-jump")
    before = trip.position
    assert np.abs(trip.fly(2).position - before)[1:].max() < 0.3


def test_a_jump_hidden_in_a_gap_moves_the_stop_too(demo_policy):
    trip, fault = at_speed(demo_policy, "odometry-late")
    trip.fly(0.4).flight.fault = jump = FAULTS["odometry-jump"]()
    jump.began, before = fault.began, trip.position
    assert np.abs(trip.fly(2).position - before)[1:].max() < 0.3


def test_the_upstream_profile_loses_no_time_to_inference(demo_policy):
    trip = Trip(demo_policy, profile="upstream").go().fly(2)
    pilot, now = trip.pilot, trip.now
    pilot.receive_depth(now, DepthFrame(now, trip.flight.observation["depth"]))
    job = pilot.take_job(now)
    job.run()
    during = [pilot.setpoint(now) for _ in range(3)][-1]
    pilot.finish_job(now, job)
    step = pilot.setpoint(now).position - during.position
    np.testing.assert_allclose(step, during.velocity / 50, atol=2e-3)


def test_a_snagged_vehicle_gets_its_setpoint_back(demo_policy):
    trip, _ = at_speed(demo_policy, "tracking-error")
    assert np.linalg.norm(trip.fly(12).last.position - trip.position) < 0.1


@pytest.mark.parametrize("name", FAULTS)
def test_the_upstream_profile_sends_nothing_non_finite(demo_policy, name):
    fault = FAULTS[name]()
    trip = Trip(demo_policy, fault=fault, profile="upstream").go().fly(0.2)
    fault.began = trip.flight.time
    trip.fly(0.2)
    fault.began = None
    sent = len(trip.commands)
    assert len(trip.go().fly(0.2).commands) > sent
    assert np.isfinite(trip.commands).all()


def test_a_frame_is_paired_with_the_pose_at_its_stamp():
    track = OdometryMonitor(PilotSettings())
    for time in np.arange(0, 0.5, 0.1):
        orientation = quaternion_from_rotation(rotation_from_euler(yaw=3 + time))
        # Flight time, the driver's clock and the stamp all differ.
        track.add(
            time + 0.02,
            time + 100.02,
            Odometry(time + 100, np.array([2 * time, 0, 1]), orientation, np.array([2.0, 0, 0])),
        )
    pose = camera_at(track, 0.15)
    np.testing.assert_allclose(pose.position, (0.3, 0, 1), atol=1e-9)
    assert heading(pose.rotation) == pytest.approx(3.15 - 2 * np.pi, abs=1e-4)


@given(st.integers(0, 10_000), st.floats(-0.05, 0.15))
def test_the_camera_rides_on_the_body_between_reports_and_beyond_them(seed, time):
    rng = np.random.default_rng(seed)
    names = [f"camera_{name}" for name in ("x", "y", "z", "roll_deg", "pitch_deg", "yaw_deg")]
    mounted = PilotSettings(
        **dict(zip(names, rng.uniform(-1, 1, 6) * np.repeat([0.3, 25], 3), strict=True))
    )
    velocity, rates = rng.uniform(-1.5, 1.5, (2, 3))
    # A first attitude that is tilted by over 60 degrees is refused.
    angles = rng.uniform(-1, 1, 3) * (0.7, 0.7, np.pi)
    track = OdometryMonitor(mounted)
    for stamp in (0, 0.1):
        # Estimators send either sign.
        xyzw = rng.choice([-1, 1]) * quaternion_from_rotation(
            rotation_from_euler(*angles + rates * stamp)
        )
        assert track.add(stamp, stamp, Odometry(stamp, velocity * stamp, xyzw, velocity)) is None
    body = Pose(velocity * time, rotation_from_euler(*angles + rates * np.clip(time, 0, 0.1)))
    camera, expected = (
        camera_at(track, time, mounted.body_from_camera()),
        body.compose(mounted.body_from_camera()),
    )
    np.testing.assert_allclose(camera.position, expected.position, atol=0.005)
    np.testing.assert_allclose(camera.rotation, expected.rotation, atol=0.01)


def test_a_jump_is_seen_by_a_caller_who_reuses_one_array():
    track, position = OdometryMonitor(PilotSettings()), np.zeros(3)
    track.add(0, 0, Odometry(0, position, LEVEL, np.zeros(3)))
    position += 5
    fault = track.add(0.02, 0.02, Odometry(0.02, position, LEVEL, np.zeros(3)))
    assert fault.fault.state is State.ODOMETRY_JUMP


def test_poses_are_kept_for_the_oldest_frame_that_can_count_and_not_for_ever():
    settings = PilotSettings(max_stamp_offset=3, inference_timeout=2)
    track, east = OdometryMonitor(settings), np.array([1.0, 0, 0])
    for time in np.arange(901) / 30:
        assert track.add(time, time, Odometry(time, time * east, LEVEL, east)) is None
    assert camera_at(track, 30 - 2 * 3 - 2).position[0] == pytest.approx(22)
    assert camera_at(track, 0).position[0] > 15


def test_only_the_newest_frame_is_planned_on(demo_policy):
    pilot = Trip(demo_policy).pilot
    pilot.receive_odometry(0, Odometry(0, START, LEVEL, np.zeros(3)))
    for stamp in (0.01, 0.02, 0.03):
        pilot.receive_depth(stamp, DepthFrame(stamp, np.full((90, 160), 9, np.float32)))
    assert pilot.take_job(0.03).frame.stamp == 0.03
    assert pilot.take_job(0.03) is None


coordinate = st.one_of(st.floats(-12, 12), st.sampled_from([np.nan, np.inf, 1e300]))
events = st.one_of(
    st.tuples(st.just("goal"), st.tuples(st.floats(-9, 14), st.floats(-7, 7), st.floats(1, 4))),
    st.tuples(st.just("goal"), st.tuples(coordinate, coordinate, coordinate)),
    st.tuples(st.just("speed"), st.sampled_from([0, 0.01, 0.5, 2, 5, 6])),
    st.tuples(st.just("stop"), st.none()),
    st.tuples(
        st.just("odometry"), st.sampled_from(["position", "orientation_xyzw", "velocity_world"])
    ),
    st.tuples(st.just("frame"), st.sampled_from([0, np.nan, -np.inf, -1, 0.4, np.inf])),
    st.tuples(st.just("depth loss"), st.booleans()),
)


@settings(max_examples=20)
@given(st.lists(st.tuples(events, st.integers(0, 40)), min_size=3, max_size=8))
def test_commands_stay_finite_continuous_and_within_limits(demo_policy, script):
    loss = FAULTS["depth-late"]()
    box = {
        "fence_min_x": -9,
        "fence_max_x": 14,
        "fence_min_y": -7,
        "fence_max_y": 7,
        "max_height": 4,
    }
    place = world((13, 0, 2), [(5, 0.3, 0.3), (8, -2, 0.2), (-3, 2, 0.3)])
    trip = Trip(demo_policy, place, fault=loss, speed=6, **box).go().fly(1)
    pilot = trip.pilot
    for (kind, value), ticks in script:
        if kind == "goal":
            trip.go(value)
        elif kind == "speed":
            pilot.set_speed(trip.now, value)
        elif kind == "stop":
            pilot.stop(trip.now)
        elif kind == "odometry":
            sound = Odometry(trip.now, trip.position, LEVEL, np.zeros(3))
            pilot.receive_odometry(
                trip.now, replace(sound, **{value: getattr(sound, value) * np.nan})
            )
        elif kind == "frame":
            pilot.receive_depth(
                trip.now, DepthFrame(trip.now + 1e-3, np.full((48, 64), value, np.float32))
            )
        else:
            loss.began = trip.now if value else None
        trip.fly(ticks / 50)
    assert_sound(trip.commands, trip.settings)
