"""An attitude that never changes: a fault on a real vehicle, and a remark in a simple script."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.flying import START, Trip, world

from policy_trt import Odometry, State
from policy_trt.flight.monitors.attitude import FROZEN_ATTITUDE, AttitudeMonitor
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.geometry.frames import quaternion_from_rotation, rotation_from_euler
from policy_trt.sim.faults import Fault
from policy_trt.sim.vehicles import attitude

LEVEL = np.array([0.0, 0, 0, 1])


class Reported(Fault):
    def __init__(self, attitude_for):
        super().__init__()
        self._attitude_for = attitude_for

    def odometry(self, odometry):
        return replace(odometry, orientation_xyzw=self._attitude_for(odometry))


def under_an_autopilot(policy, attitude_for):
    trip = Trip(policy, vehicle="realistic", fault=Reported(attitude_for)).fly(0.1)
    trip.pilot.set_control(trip.now, True)
    return trip


@pytest.mark.parametrize("goal", [(30, 0, 2), (-30, 5, 2)], ids=["ahead", "behind"])
def test_an_autopilot_that_sends_no_attitude_is_stopped_early_and_left_to_itself(demo_policy, goal):
    trip = under_an_autopilot(demo_policy, lambda _: LEVEL).go(goal)
    trip.fly(2, until=State.ATTITUDE_FROZEN).fly(2)
    assert trip.last is None
    assert np.linalg.norm(trip.position - START) < 2
    assert trip.go().fly(1).last is None


def test_no_handover_is_offered_once_the_vehicle_has_moved_without_tilting(demo_policy):
    trip = Trip(demo_policy, fault=Reported(lambda _: LEVEL))
    trip.pilot.set_control(0, False)
    assert trip.fly(3).pilot.standby_setpoint()
    trip.pilot.receive_odometry(
        trip.now, Odometry(trip.now, START + 0.2, LEVEL, np.ones(3), "odom")
    )
    later = trip.now + 0.2
    trip.pilot.receive_odometry(later, Odometry(later, START + 0.4, LEVEL, np.ones(3), "odom"))
    trip.pilot.setpoint(later)
    assert trip.state is State.ATTITUDE_FROZEN
    assert trip.pilot.standby_setpoint() is None


def test_an_attitude_that_comes_less_often_than_the_position_is_no_fault(demo_policy):
    heard = {}
    trip = under_an_autopilot(
        demo_policy, lambda sent: heard.setdefault(sent.stamp // 0.25, sent.orientation_xyzw)
    )
    trip.go((8, 5, 2)).fly(12, until=State.ARRIVED).fly(5)
    assert not any(state.is_fault for state in trip.states)


@pytest.mark.parametrize("turns", [False, True])
def test_a_script_whose_vehicle_never_tilts_is_told_so_and_flies_on(demo_policy, turns):
    def untilted(_):
        return quaternion_from_rotation(rotation_from_euler(yaw=turns * trip.env.vehicle.yaw))

    # This simulator's camera does tilt, unlike such a script's.
    trip = Trip(demo_policy, world((20, 1, 2)), fault=Reported(untilted), check_mounting=False)
    trip.go().fly(3)
    assert turns or FROZEN_ATTITUDE in trip.pilot.status.reason
    trip.fly(12, until=State.ARRIVED)
    assert not any(state.is_fault for state in trip.states)


@given(st.integers(0, 10_000), st.sampled_from(["rest", "climb", "cruise", "brake"]))
def test_motion_that_needs_no_change_of_attitude_is_never_taken_for_a_frozen_one(seed, motion):
    rng, watch = np.random.default_rng(seed), AttitudeMonitor()
    level = rng.uniform(-4, 4, 3) * (1, 1, 0)
    velocity = level * (motion in ("cruise", "brake"))
    acceleration = {"climb": np.array([0, 0, 1.0]), "brake": -level / 2}.get(motion, np.zeros(3))
    drag = 0.3 * velocity * (motion == "cruise")
    held = quaternion_from_rotation(
        attitude(acceleration + drag + (0, 0, 9.81), rng.uniform(-3, 3))
    )
    for time in np.arange(0, 5, 0.05):
        position = velocity * time + acceleration * time**2 / 2 + rng.normal(0, 0.03, 3)
        noise = rng.normal(0, 0.2 if motion == "rest" else 0.02, 3)
        odometry = Odometry(time, position, held, velocity + acceleration * time + noise)
        watch.add(time, StateEstimate.of(odometry, time))
        watch.tell_yaw(1.0)
    assert not watch.is_frozen
