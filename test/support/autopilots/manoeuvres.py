"""Steps and checks that the tests of the vehicles share."""

import math

import numpy as np
from numpy.linalg import norm

from support.autopilots.airframe import GOAL, START, START_YAW

AHEAD = np.array([math.cos(START_YAW), math.sin(START_YAW), 0])
LEFT = np.cross([0, 0, 1], AHEAD)
FAR_AHEAD = START + 500 * AHEAD


def take_control(stand_in):
    if hasattr(stand_in, "hand_over"):
        stand_in.until_state("standby")
        stand_in.hand_over()
    stand_in.until_state("ready")


def set_off(stand_in, goal=FAR_AHEAD, speed=1):
    stand_in.send_goal(goal)
    stand_in.until(lambda: stand_in.state == "flying" and stand_in.speed > speed)


def is_at_rest(command):
    """Guided is steered to its place by a small velocity."""
    return norm(command.velocity) < 0.1 and not command.acceleration.any()


def come_to_rest(stand_in):
    stand_in.until(lambda: is_at_rest(stand_in.received[-1].command))
    stand_in.until(lambda: stand_in.speed < 0.1)


def column(received, name):
    return np.array([getattr(each.command, name) for each in received])


def farthest_from_the_vehicle(received):
    return max(norm(each.command.position - each.vehicle_position) for each in received)


def agreement(values, rates):
    """1 where the rates point along the changes of the values, whatever the time between them."""
    changes, rates = np.diff(values, axis=0), rates[1:] + rates[:-1]
    return np.sum(changes * rates) / np.sum(norm(changes, axis=1) * norm(rates, axis=1))


def assert_holds(stand_in):
    place, first = stand_in.vehicle.position, len(stand_in.received)
    stand_in.until(lambda: len(stand_in.received) > first + 50)
    assert stand_in.state == "ready"
    assert norm(column(stand_in.received[first:], "position") - place, axis=1).max() < 0.3


def assert_flies_around_the_tree(stand_in):
    first = len(stand_in.received)
    stand_in.send_goal(GOAL)
    stand_in.until_state("arrived")
    come_to_rest(stand_in)
    assert norm(stand_in.vehicle.position - GOAL) < 0.5
    assert stand_in.airframe.least_clearance > 0.2

    # Position feedback alone would arrive, and hide a wrong sign in what is fed forward.
    flight = stand_in.received[first:]
    velocity, yaw = column(flight, "velocity"), np.unwrap(column(flight, "yaw"))
    for axis in ([0], [1], [2]):
        assert agreement(column(flight, "position")[:, axis], velocity[:, axis]) > 0.7
        assert agreement(velocity[:, axis], column(flight, "acceleration")[:, axis]) > 0.5
    assert agreement(yaw[:, None], column(flight, "yaw_rate")[:, None]) > 0.7
    assert math.cos(yaw[0] - START_YAW) > 0.95
    forward = velocity[:, 0] * np.cos(yaw) + velocity[:, 1] * np.sin(yaw)
    assert forward.sum() > 0.85 * norm(velocity, axis=1).sum()
    assert not stand_in.breaches
