"""Estimator resets and steps in the stamps, which a flight should ride through if it can."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support.flying import (
    START,
    Trip,
    assert_sound,
    camera_at,
    guard_over,
    rest_to_rest,
    room_on_the_way,
    world,
)

from policy_trt import DepthFrame, Odometry, PilotSettings, State, make_pilot
from policy_trt.flight.monitors.odometry import OdometryMonitor
from policy_trt.flight.monitors.timing import SLOW_CLOCK, Pace, Refusal, StampReader
from policy_trt.geometry.frames import Pose, quaternion_from_rotation, rotation_from_euler
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.perception import DepthReader
from policy_trt.sim.depth_camera import DEFAULT_CAMERA, DepthCamera
from policy_trt.sim.faults import FAULTS, Fault
from policy_trt.vehicle.twist import TwistReader

LEVEL, EAST, EPOCH = np.array([0.0, 0, 0, 1]), np.array([1.0, 0, 0]), 1.8e9
TREES = world((16, 0, 2), [(7, 0.2, 0.3), (10, -1.2, 0.3), (11, 1.3, 0.2)])
seeds = st.integers(0, 10_000)


def facing(yaw):
    return quaternion_from_rotation(rotation_from_euler(yaw=yaw))


def true_path(trip, seconds):
    return np.array([trip.fly(0.02).position for _ in range(round(seconds * 50))])


class Restamped(Fault):
    def __init__(self, error_at):
        super().__init__()
        self._error_at = error_at

    def odometry(self, odometry):
        return replace(odometry, stamp=odometry.stamp + self._error_at(odometry.stamp))


def test_after_a_small_reset_it_flies_on_over_the_same_ground_to_the_goals_numbers(demo_policy):
    fault = FAULTS["odometry-reset"]()
    trip, undisturbed = (Trip(demo_policy, TREES, fault=f).go().fly(2) for f in (fault, None))
    fault.began = trip.now
    assert_allclose(true_path(trip, 0.3), true_path(undisturbed, 0.3), atol=0.01)
    trip.fly(10, until=State.ARRIVED)
    assert not any(state.is_fault for state in trip.states)
    assert_allclose(trip.last.position, TREES.goal, atol=0.01)
    assert_sound(trip.commands[101:], trip.settings)


def test_a_reset_in_the_last_moment_still_ends_on_the_goal(demo_policy):
    place, fault = world((4, 0, 2)), FAULTS["odometry-reset"]()
    arrives_at = Trip(demo_policy, place).go().fly(9, until=State.ARRIVED).now
    fault.began = arrives_at - 0.1
    trip = Trip(demo_policy, place, fault=fault).go().fly(9, until=State.ARRIVED)
    assert_allclose(trip.last.position, place.goal, atol=0.01)


def test_the_stop_moves_with_a_small_reset(demo_policy):
    fault = FAULTS["odometry-reset"]()
    trips = [Trip(demo_policy, TREES, fault=f).go().fly(2) for f in (fault, None)]
    fault.began = trips[0].now
    for trip in trips:
        trip.pilot.stop(trip.now)
    assert_allclose(true_path(trips[0], 1.5), true_path(trips[1], 1.5), atol=0.01)
    assert trips[0].state is State.STOPPED


def test_the_limit_for_resets_can_be_nothing(demo_policy):
    fault = FAULTS["odometry-reset"]()
    trip = Trip(demo_policy, fault=fault, max_odometry_reset=0).go().fly(0.5)
    fault.began = trip.now
    assert "was reset, by 0.37 m and 4 degrees" in trip.fly(0.1).pilot.status.reason


@pytest.mark.parametrize(
    ("offset", "frame_is_under_way"), [(0, False), (0.45, False), (0.45, True)]
)
def test_a_wall_seen_before_a_reset_is_still_kept_clear_of(demo_policy, offset, frame_is_under_way):
    """The goal is 0.65 m short of the wall, less the offset of the reset."""
    pilot, wall = make_pilot(demo_policy, PilotSettings()), world(walls=[(2.65, -9, 2.65, 9)])
    views = [DepthCamera().render(place, Pose(START, np.eye(3))) for place in (wall, world())]

    def report(now, resets):
        pilot.receive_odometry(
            now, Odometry(now, START - offset * resets * EAST, LEVEL, 0 * EAST, "", resets)
        )

    def plan(now, pixels, meanwhile=lambda: None):
        pilot.receive_depth(now, DepthFrame(now, pixels))
        job = pilot.take_job(now)
        job.run()
        meanwhile()
        found = pilot.finish_job(now + 0.01, job)
        pilot.setpoint(now + 0.01)
        return found

    report(0, 0)
    if frame_is_under_way:
        plan(0, views[0], lambda: report(0.01, 1))
    else:
        plan(0, views[0])
        report(0.01, 1)
    pilot.set_goal(0.02, START + 2 * EAST)
    pilot.setpoint(0.02)
    # The wall has left the newest frame, so only the memory holds it.
    found = plan(0.04, views[1])
    flies_straight_to_the_goal = found.candidate is None and found.trajectory is not None
    assert flies_straight_to_the_goal == (offset == 0)


@given(seeds)
def test_the_map_follows_a_correction_of_odometry(demo_policy, seed):
    rng, camera = np.random.default_rng(seed), Pose(START, rotation_from_euler(0.1, 0.1, 0.2))
    shift = Pose(rng.normal(0, 5, 3), rotation_from_euler(yaw=rng.uniform(-3, 3)))
    reader = DepthReader(demo_policy.spec, DEFAULT_CAMERA, PilotSettings().depth_rules())
    forest = world(trees=rng.uniform((1.5, -2, 0.1), (4, 2, 0.2), (3, 3)))
    away = Pose(START, rotation_from_euler(yaw=3))
    moved, unmoved = Surroundings(), Surroundings()
    for each in (moved, unmoved):
        each.update(reader.view(DepthCamera().render(forest, camera), camera))
        each.vouch(START, 0.8)
    moved.shift(shift)
    unmoved.update(reader.view(DepthCamera().render(forest, away), away))
    moved.update(
        reader.view(DepthCamera().render(forest, away), shift.compose(away), moved.map_from_world)
    )
    moved.flush(), unmoved.flush()
    for offset in rng.uniform((1, -3, -1), (3, 3, 1), (5, 3)):
        ways = (shift.place(START), shift.place(START + offset)), (START, START + offset)
        rooms = [
            guard_over(each, 0, 1, 0.2).room(rest_to_rest(*way))
            for each, way in zip((moved, unmoved), ways, strict=True)
        ]
        assert rooms[0] == pytest.approx(rooms[1], abs=1e-4)
    assert room_on_the_way(moved, *ways[0]) == pytest.approx(
        room_on_the_way(unmoved, *ways[1]), abs=1e-4
    )


@given(seeds)
def test_a_reset_is_measured_apart_from_the_motion_and_moves_the_earlier_poses(seed):
    rng, track = np.random.default_rng(seed), OdometryMonitor(PilotSettings())
    velocity, offset = rng.uniform(-4, 4, 3), rng.uniform(-0.25, 0.25, 3)
    rate, turn, start = rng.uniform(-1.5, 1.5), rng.uniform(-0.25, 0.25), rng.normal(0, 50, 3)
    for time in (0, 0.03, 0.06):
        track.add(
            time, time, Odometry(time, start + velocity * time, facing(rate * time), velocity)
        )
    before, here = camera_at(track, 0.04), start + velocity * 0.09
    found = track.add(
        0.09, 0.09, Odometry(0.09, here + offset, facing(rate * 0.09 + turn), velocity, "", 1)
    )
    assert found.fault is None
    assert_allclose(found.shift.place(here), here + offset, atol=1e-9)
    assert_allclose(found.shift.rotation, rotation_from_euler(yaw=turn), atol=1e-9)
    assert_allclose(camera_at(track, 0.04).position, found.shift.place(before.position), atol=1e-9)
    assert_allclose(
        camera_at(track, 0.04).rotation, found.shift.rotation @ before.rotation, atol=1e-9
    )


@given(seeds)
def test_resets_stop_the_flight_exactly_when_they_add_up_to_a_large_one(seed):
    rng, track = np.random.default_rng(seed), OdometryMonitor(PilotSettings())
    moves = np.cumsum([np.zeros(4), *rng.normal(0, (0.1, 0.1, 0.1, 0.06), (30, 4))], axis=0)
    for count, (*offset, yaw) in enumerate(moves):
        for time in (0.04 * count, 0.04 * count + 0.02):
            found = track.add(
                time, time, Odometry(time, np.array(offset), facing(yaw), 0 * EAST, "", count)
            )
            if found and found.fault:
                break
        is_large = np.linalg.norm(offset) >= 0.5 or abs(yaw) >= np.radians(15)
        assert (track.problem(time) is not None) == is_large
        if is_large:
            break


@settings(max_examples=12)
@given(st.floats(-0.5, 0.5), st.sampled_from(["reference", "odometry"]))
def test_a_step_in_odometrys_stamps_leaves_the_flight_as_it_was(demo_policy, step, plan_from):
    stepped, undisturbed = (
        Trip(demo_policy, TREES, "realistic", fault, plan_from=plan_from).go().fly(2.4)
        for fault in (Restamped(lambda time: step * (time > 1.8)), None)
    )
    assert stepped.states == undisturbed.states
    # A step shorter than the time between two messages cannot be told from a late message.
    unseen = abs(step) <= 0.02
    assert_allclose(stepped.last.position, undisturbed.last.position, atol=0.3 if unseen else 0.02)
    if plan_from == "reference":
        assert_sound(stepped.commands, stepped.settings)


def test_a_clock_that_drifts_and_is_set_again_and_again_stops_nothing(demo_policy):
    """PX4 sends one message on its own clock when it starts to synchronise anew."""
    fault = Restamped(lambda time: -1e9 if 0 < time % 2.01 < 0.02 else -0.24 * (time % 2.01))
    trip = Trip(demo_policy, TREES, "realistic", fault).go().fly(12, until=State.ARRIVED)
    assert not any(state.is_fault for state in trip.states)
    assert_sound(trip.commands, trip.settings)


@given(seeds, st.floats(0.7, 1), st.integers(0, 1200))
def test_px4s_messages_count_as_fresh_however_far_its_clock_has_drifted(seed, pace, first):
    """As PX4's simulator sends them: it falls behind, and is set right every 14 s."""
    rng, reader, queued = np.random.default_rng(seed), StampReader(0.5), StampReader(0.5)
    refusals, ages = 0, []
    for tick in range(first, first + 1600):
        sent = tick / 100
        drift = (1 - pace) * (sent % 14)
        now, stamp = EPOCH + sent + rng.uniform(0, 0.008), EPOCH + sent - drift
        timing = reader.read(now, stamp if tick % 1400 else sent, prompt=True)
        refusals += isinstance(timing, Refusal)
        ages.append(0 if isinstance(timing, Refusal) else timing.age)
        # From any other source, that would be a queue that grows.
        assert isinstance(queued.read(now, stamp), Refusal) or drift < 0.51
    assert refusals <= 2
    assert np.abs(ages).max() < 0.07


@pytest.mark.parametrize("step", [-4200, -0.9, 0.9])
def test_stamps_that_leave_and_come_back_stop_the_flight_but_move_no_setpoint(demo_policy, step):
    class AndLagging(Restamped):
        def odometry(self, odometry):
            lag = min(odometry.stamp, 1) * 0.3 * EAST
            return super().odometry(replace(odometry, position=odometry.position - lag))

    fault = AndLagging(lambda time: step * (2 < time < 2.4))
    trip = Trip(demo_policy, fault=fault, max_odometry_jump=0.2).go().fly(4)
    assert trip.state is State.ODOMETRY_STAMP
    assert_sound(trip.commands, trip.settings)


@given(seeds, st.sampled_from([10, 30, 100]), st.floats(0.21, 0.45), st.sampled_from([-1, 1]))
def test_ages_stay_true_through_a_step_and_the_slew_that_undoes_it(seed, rate, size, sign):
    rng, reader, refused = np.random.default_rng(seed), StampReader(0.5), 0
    for measured in np.arange(0, 30, 1 / rate):
        age = 0.02 + rng.uniform(0, 0.008)
        error = sign * size * np.interp(measured, [2.99, 3, 5, 25], [0, 1, 1, 0])
        timing = reader.read(EPOCH + measured + age, EPOCH + measured + error)
        refused += isinstance(timing, Refusal)
        assert isinstance(timing, Refusal) or timing.age == pytest.approx(age, abs=0.06)
    assert refused <= 1


@pytest.mark.parametrize("apart", [0, 3])
def test_a_second_source_with_the_same_stamps_is_noticed_and_a_mere_copy_is_not(apart):
    track = OdometryMonitor(PilotSettings())
    for time in np.arange(0, 1, 0.02):
        for offset in (0, apart):
            found = track.add(time, time, Odometry(time, (time + offset) * EAST, LEVEL, EAST))
            assert found is None or found.shift is None
    assert (track.problem(time) is not None) == bool(apart)


def test_late_messages_keep_their_age_and_one_out_of_order_is_refused():
    reader = StampReader(0.5)
    arrivals = [(0.02, 0), (0.04, 0.02), (0.24, 0.04), (0.241, 0.06), (0.242, 0.22), (0.26, 0.24)]
    assert [reader.read(*pair).age for pair in arrivals] == [now - at for now, at in arrivals]
    assert reader.read(0.27, 0.1) is reader.read(0.275, 0.1) is Refusal.REPEATED
    assert reader.read(0.28, 0.26) == (pytest.approx(0.02), False)


@given(st.floats(-0.5, 0.5))
def test_a_velocity_taken_from_positions_is_not_upset_by_a_step(step):
    reader = TwistReader("none")
    for time in np.arange(0, 1, 0.01):
        velocity = reader.velocity_world(
            time + step * (time > 0.5), 4 * time * EAST, LEVEL, 0 * EAST
        )
        assert time < 0.2 or velocity[0] == pytest.approx(4, rel=0.25)


@given(
    seeds, st.sampled_from([0.3, 0.9, 0.95, 1.0]), st.floats(-0.5, 0.5), st.sampled_from([10, 100])
)
def test_a_slow_clock_is_told_from_steps_and_late_messages(seed, share, step, rate):
    rng, pace, now = np.random.default_rng(seed), Pace(), 0
    for sent in np.arange(0, 8, 1 / rate):
        now = max(now, sent + rng.uniform(0, 0.01) + 0.15 * (rng.random() < 1 / rate))
        pace.add(EPOCH + now, share * sent + step * (sent > 5))
        assert share < 1 or not pace.is_slow
    assert pace.is_slow == (share < 1)
    assert pace.share == pytest.approx(share, abs=0.15)


@pytest.mark.parametrize("use_stamps", [True, False])
def test_a_slow_simulation_is_named_beside_whatever_state_it_brings(demo_policy, use_stamps):
    trip = Trip(demo_policy, fault=Restamped(lambda time: -0.3 * time), use_stamps=use_stamps)
    assert trip.fly(2.5).state is (State.ODOMETRY_STAMP if use_stamps else State.READY)
    assert SLOW_CLOCK in trip.pilot.status.reason
    assert trip.pilot.measurements()["odometry_clock_pace"] == pytest.approx(0.7)
