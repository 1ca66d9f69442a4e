"""Vehicles that do not follow well: the Pilot slows down, and gives up only if that is no help."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flying import Trip, assert_sound, world

from policy_trt import Odometry, PilotSettings, State
from policy_trt.flight.watchdogs.odometry_track import OdometryTrack
from policy_trt.flight.watchdogs.tracking import SLOWED, SetOff
from policy_trt.geometry.frames import shortened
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
        4, until=State.TRACKING_ERROR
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
    assert trip.fly(10).speeds[-1] > 3.5
    assert SLOWED not in trip.pilot.status.reason


@given(st.floats(0.2, 0.55), st.floats(2, 6))
def test_a_lag_that_grows_with_speed_gives_the_speed_that_keeps_it_small(lag_per_speed, top):
    set_off = SetOff()
    for speed in np.linspace(0, top, 200):
        set_off.add(speed, lag_per_speed * speed)
    for speed in (top, top / 2, top):
        set_off.add(speed, 0)
    assert set_off.fastest(1) * lag_per_speed == pytest.approx(0.6, rel=0.02)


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
    rng, track = np.random.default_rng(seed), OdometryTrack(PilotSettings())
    swing, direction = rng.uniform(-2, 2, 3), rng.normal(0, 1, 3)
    direction /= np.linalg.norm(direction)
    for time in np.arange(0, 6, 0.04):
        resets = int(time > 5.8)
        position, velocity = swing * np.sin(time) + 0.2 * resets, swing * np.cos(time)
        sent = Odometry(
            time, position, np.eye(4)[3], velocity + size * direction, "", resets, is_px4s
        )
        track.add(time + 0.01, time + 0.01, sent)
    correction = track.velocity_bias.correction
    expected = is_px4s * np.clip(size - 0.1, 0, 1) * direction
    np.testing.assert_allclose(0 * swing if correction is None else correction, expected, atol=0.02)
