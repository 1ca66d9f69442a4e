"""Flights within `max_jerk`, or within the autopilot's own limit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flying import START, Trip, assert_sound, jerks, world

from policy_trt import Odometry, PilotSettings, State
from policy_trt.navigation.limits import VehicleLimits
from policy_trt.sim.faults import FAULTS

TREES = world((40, 0, 2), [(6, 0.3, 0.3), (11, -1, 0.3), (12, 1.6, 0.2), (17, 0, 0.3)])
STOPS = ["depth-late", "depth-invalid", "odometry-late", "inference-hang", "tracking-error"]


@settings(max_examples=15)
@given(st.floats(1, 20), st.floats(1, 6), st.floats(0.5, 4), st.sampled_from([*STOPS, "goal-nan"]))
def test_every_stop_keeps_the_limit(demo_policy, jerk, speed, after, name):
    fault = FAULTS[name]()
    trip = Trip(demo_policy, TREES, fault=fault, speed=speed, max_jerk=jerk).go().fly(after)
    fault.began = trip.now
    assert_sound(trip.fly(6).commands, trip.settings)
    assert name == "tracking-error" or not trip.pilot.is_moving


@pytest.mark.parametrize(("jerk", "goal"), [(5, (22, 0, 2)), (5, (0.5, 0, 2)), (1, (9, 2, 3))])
def test_it_arrives_within_the_limit(demo_policy, jerk, goal):
    trip = Trip(demo_policy, TREES, max_jerk=jerk).go(goal).fly(30, until=State.ARRIVED)
    assert_sound(trip.commands, trip.settings)


@pytest.mark.parametrize("jerk", [1.5, 5])
def test_the_longer_stop_still_ends_clear_of_a_wall(demo_policy, jerk):
    wall = world((60, 0, 2), walls=[(30, -90, 30, 90)])
    trip = Trip(demo_policy, wall, speed=6, max_jerk=jerk).go()
    places = np.array([trip.fly(0.02).position for _ in range(800)])
    assert 22 < places[:, 0].max() < 30 - trip.settings.guard_radius
    assert_sound(trip.commands, trip.settings)


@pytest.mark.parametrize(("typed", "least", "most"), [(0, 3, 5), (2, 1, 2), (30, 3, 5)])
def test_the_autopilots_limit_holds_unless_a_lower_one_is_typed(demo_policy, typed, least, most):
    trip = Trip(demo_policy, vehicle="guided", max_jerk=typed).go().fly(4)
    trip.pilot.stop(trip.now)
    assert least < jerks(trip.fly(3).commands, trip.settings).max() <= most


def test_a_vehicle_that_limits_its_jerk_overruns_only_a_stop_that_ignores_it(demo_policy):
    def overrun(jerk):
        trip = Trip(demo_policy, vehicle="guided")
        trip.pilot.set_vehicle_limits(trip.now, VehicleLimits(jerk))
        trip.go().fly(5)
        trip.pilot.stop(trip.now)
        return max(trip.fly(0.02).position[0] - trip.last.position[0] for _ in range(150))

    assert overrun(5) < 0.15 < 0.7 < overrun(1000)


def test_the_stop_at_a_moving_handover_keeps_the_autopilots_limit(demo_policy):
    pilot, commands = Trip(demo_policy).pilot, []
    pilot.set_control(0, False)
    position, velocity = START, np.array([4.0, 0, 0])
    for now in np.arange(0, 3, 0.02):
        tilted = np.array([0, now / 100, 0, 1])
        pilot.receive_odometry(now, Odometry(now, position, tilted, velocity))
        if not now:
            pilot.set_vehicle_limits(now, VehicleLimits(jerk=5))
            pilot.set_control(now, True)
        commands.append(pilot.setpoint(now).as_vector())
        position, velocity = commands[-1][:3], commands[-1][3:6]
    assert_sound(commands, PilotSettings(speed=4, max_jerk=5))
    assert not velocity.any()


def test_a_limit_too_low_to_fly_with_is_refused():
    with pytest.raises(ValueError, match="at least 1, or 0"):
        PilotSettings(max_jerk=0.1)
