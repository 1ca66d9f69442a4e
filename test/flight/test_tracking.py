"""Vehicles that do not follow well: the Pilot slows down, and gives up only if that is no help."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flying import Trip, assert_sound, world

from policy_trt import Odometry, PilotSettings, State
from policy_trt.flight.control.speed_governor import SLOWED
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.flight.monitors.odometry import OdometryMonitor
from policy_trt.geometry.frames import shortened
from policy_trt.geometry.path import Path
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.sim import vehicles
from policy_trt.sim.faults import FAULTS

TREES = world((22, 0, 2), [(6, 0.3, 0.3), (11, -1, 0.3), (12, 1.6, 0.2), (17, 0, 0.3)])


def assert_arrives_without_a_fault(trip):
    trip.fly(40, until=State.ARRIVED)
    assert not any(state.is_fault for state in trip.states)
    assert_sound(trip.commands, trip.settings)


@pytest.mark.parametrize("speed", [3, 4, 6])
def test_a_sluggish_vehicle_is_slowed_and_arrives(demo_policy, speed):
    trip = Trip(demo_policy, TREES, "sluggish", speed=speed).go().fly(4)
    assert SLOWED in trip.pilot.status.reason
    assert 1 < trip.pilot.measurements()["cruise_speed_m_s"] < 2.5
    assert_arrives_without_a_fault(trip)
    assert State.TURNING not in trip.states
    assert SLOWED not in trip.pilot.status.reason


def test_without_slowing_it_is_stopped(demo_policy):
    Trip(demo_policy, TREES, "sluggish", slow_when_lagging=False).go().fly(
        5, until=State.TRACKING_ERROR
    )


def test_it_stays_slow_enough_to_stop_after_its_controller_has_caught_up(demo_policy):
    trip = Trip(demo_policy, world((200, 0, 2)), "sluggish", speed=3).go().fly(30)
    assert trip.pilot.measurements()["tracking_error_m"] < 0.2
    trip.pilot.stop(trip.now)
    assert trip.fly(4).state is State.STOPPED


def test_a_vehicle_that_follows_well_is_flown_as_if_nothing_watched(demo_policy):
    watched, unwatched = (
        Trip(demo_policy, TREES, "realistic", speed=6, slow_when_lagging=slow).go().fly(5)
        for slow in (True, False)
    )
    np.testing.assert_array_equal(watched.commands, unwatched.commands)


@settings(max_examples=4)
@given(st.floats(1.3, 3), st.floats(3.5, 5))
def test_a_vehicle_with_a_lower_top_speed_arrives(demo_policy, top_speed, speed):
    class Limited(vehicles.Quadrotor):
        def _step(self, *arguments):
            super()._step(*arguments)
            self.velocity = shortened(self.velocity, top_speed)

    trip = Trip(demo_policy, TREES, "realistic", speed=speed)
    trip.env.vehicle = Limited(trip.position, 0)
    assert_arrives_without_a_fault(trip.go())


@settings(max_examples=10)
@given(st.floats(0.5, 6), st.floats(0, 3))
def test_a_vehicle_that_is_held_fast_always_ends_in_the_fault(demo_policy, speed, held_at):
    fault = FAULTS["tracking-error"]()
    trip = Trip(demo_policy, world((60, 0, 2)), fault=fault, speed=speed).go().fly(held_at + 0.1)
    fault.began = trip.now
    while trip.pilot.goal is not None and trip.now < fault.began + 16:
        trip.fly(0.1)
    # A vehicle that is held does not turn either, which may be noticed first.
    assert trip.state in (State.TRACKING_ERROR, State.ATTITUDE_FROZEN)
    assert_sound(trip.commands, trip.settings)


def test_speed_comes_back_after_a_gust(demo_policy):
    trip = Trip(demo_policy, world((200, 0, 2)), "realistic").go().fly(5)
    for _ in range(50):
        trip.env.vehicle.velocity[1] += 6 * 0.02
        trip.fly(0.02)
    assert trip.pilot.measurements()["cruise_speed_m_s"] < 3.6
    assert trip.fly(5).speeds[-1] > 3.5
    assert SLOWED not in trip.pilot.status.reason


def estimated(offset_at, velocity_at, seconds=10):
    estimator = kernel.ResponseEstimator(50)
    for time in np.arange(0, seconds, 0.02):
        setpoint = Trajectory(Path.straight(np.zeros(3), velocity_at(time), 1), time)
        estimator.add(
            time, setpoint, StateEstimate(time, offset_at(time), (0, 0, 0, 1), (0, 0, 0), 0)
        )
    return estimator


def setting_off(time):
    return (4 * (1 - np.exp(-max(time, 0))), 0, 0)


@settings(max_examples=20)
@given(st.floats(0, 0.4))
def test_the_lag_of_a_vehicle_with_drag_is_found_and_kept_through_a_cruise(lag):
    estimator = estimated(lambda time: (-lag * setting_off(time - 0.4)[0], 0, 0), setting_off, 20)
    assert 0.9 * lag <= estimator.lag <= 1.3 * lag + 1e-9


@settings(max_examples=20)
@given(st.floats(0.3, 2), st.floats(0.05, 0.3))
def test_one_stall_of_the_link_is_not_taken_for_a_lag(begins, lasts):
    def offset_at(time):
        return (-3 * (time - begins) * (0 < time - begins < lasts), 0, 0)

    assert estimated(offset_at, setting_off).lag < 0.02


@pytest.mark.parametrize(
    ("offset", "level", "upright"),
    [
        (lambda time: (0, 0.5, 0), 0, 0),
        (lambda time: (0.3 * np.sin(3 * time), 0, 0), 0, 0),
        (lambda time: (0, 0.15 * np.sin(3 * time), 0), 0.32, 0),
        (lambda time: (0, 0, 0.4 * np.sin(3 * time)), 0, 0.85),
    ],
    ids=["steady", "along the way", "gusts", "storm"],
)
def test_gusts_are_three_deviations_of_what_changes_across_the_way(offset, level, upright):
    gusts = estimated(offset, lambda time: (3.0, 0, 0)).gusts
    assert gusts == pytest.approx((level, upright), rel=0.15, abs=1e-6)


def test_a_sluggish_vehicle_does_not_overshoot_into_a_wall_and_arrives_at_rest(demo_policy):
    place = world((9, 0, 2), walls=[(9.55, -4, 9.55, 4)])
    trip = Trip(demo_policy, place, "sluggish", speed=3).go().fly(20, until=State.ARRIVED)
    assert np.linalg.norm(trip.env.vehicle.velocity) < 0.12
    assert max(position[0] for position in trip.fly(4).flight.path) < 9.55 - 0.3


@pytest.mark.parametrize("corrected", [True, False])
def test_a_biased_velocity_is_made_up_for_in_a_hover(demo_policy, corrected):
    fault = FAULTS["velocity-bias"]()
    trip = Trip(demo_policy, None, "sluggish", fault, correct_velocity_bias=corrected)
    trip.go((0.1, 0, 2)).fly(1, until=State.ARRIVED)
    fault.began = trip.now
    farthest = max(abs(trip.fly(0.2).position[1]) for _ in range(50))
    assert trip.state is (State.ARRIVED if corrected else State.TRACKING_ERROR)
    assert (farthest < 0.4) == corrected


@given(st.integers(0, 10_000), st.floats(0, 3), st.booleans())
def test_only_px4s_own_bias_is_corrected_and_never_its_motion_or_a_reset(seed, size, is_px4s):
    rng, track = np.random.default_rng(seed), OdometryMonitor(PilotSettings())
    swing, direction = rng.uniform(-2, 2, 3), rng.normal(0, 1, 3)
    direction /= np.linalg.norm(direction)
    for time in np.arange(0, 6, 0.04):
        resets = int(time > 5.8)
        position, velocity = swing * np.sin(time) + 0.2 * resets, swing * np.cos(time)
        sent = Odometry(
            time, position, np.eye(4)[3], velocity + size * direction, "", resets, is_px4s, is_px4s
        )
        track.add(time + 0.01, time + 0.01, sent)
    correction = track.velocity_bias.correction
    expected = is_px4s * np.clip(size - 0.1, 0, 1) * direction
    np.testing.assert_allclose(0 * swing if correction is None else correction, expected, atol=0.02)
