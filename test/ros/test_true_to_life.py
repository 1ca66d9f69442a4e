"""What real autopilots do in ordinary flight, none of which may stop the node or mislead it."""

import math

import numpy as np
import pytest
from numpy.linalg import norm

pytest.importorskip("rclpy", reason="needs ROS 2")

from support.autopilots.airframe import GOAL, START, EstimatorFrame
from support.autopilots.manoeuvres import AHEAD, column, set_off, take_control
from support.stage import STEP_S

pytestmark = pytest.mark.ros


def assert_no_step(received):
    position, velocity = column(received, "position"), column(received, "velocity")
    assert norm(np.diff(position, axis=0) - velocity[1:] * STEP_S, axis=1).max() < 0.05


def test_px4s_heading_reset_and_time_synchronisation_neither_stop_nor_move_the_flight(fly):
    px4 = fly("px4")
    take_control(px4)
    first, first_state = len(px4.received), len(px4.states)
    px4.clock_pace = 0.7
    set_off(px4, GOAL)

    # EKF2 turns its heading about the vehicle, whose position stays as it was.
    place, yaw = px4.vehicle.position, math.radians(4)
    px4.reset_estimator(EstimatorFrame(tuple(place - EstimatorFrame(yaw=yaw).place(place)), yaw))
    px4.wait(1.5)
    assert px4.stamp_offset < -0.5
    # While it synchronises again, PX4 stamps a message with the time since its boot.
    px4.stamp_offset = 1 - px4.now_ns * 1e-9
    px4.wait(STEP_S / 2)
    px4.stamp_offset = 0.0

    px4.until(lambda: px4.state == "arrived" or px4.faults(first_state))
    assert px4.state == "arrived"
    assert norm(px4.frame.place(px4.vehicle.position) - GOAL) < 0.5
    assert px4.airframe.least_clearance > 0.2
    assert_no_step(px4.received[first:])
    assert any("use_sim_time" in state for state in px4.states), "the slow clock was not named"


def test_a_vehicle_that_lags_like_px4s_own_is_flown_more_slowly(fly):
    px4 = fly("px4", {"airframe": "sluggish"}, speed=4)
    take_control(px4)
    first_state = len(px4.states)
    px4.send_goal(START + 15 * AHEAD)
    px4.until(lambda: px4.state == "arrived" or px4.faults(first_state))
    assert px4.state == "arrived"
