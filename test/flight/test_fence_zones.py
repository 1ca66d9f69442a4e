"""Flights inside an autopilot's fence of circles and polygons, drawn at random."""

import math

import numpy as np
import pytest
from support.flying import START, Trip, world

from policy_trt import State
from policy_trt.kernel import kernel
from policy_trt.navigation.limits import VehicleLimits, Zone, pack_zones

GOAL = (36, 0, 2)


def star(rng, centre, size):
    """A polygon that may be concave."""
    angles = np.linspace(0, math.tau, rng.integers(3, 8), endpoint=False) + rng.uniform(0, 6)
    reach = size * rng.uniform(0.6, 1, len(angles))
    corners = centre + reach[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return tuple(map(tuple, corners.tolist()))


def distance_outside(corners, place):
    """By dense samples of the edges and by the winding angle, unlike the kernel."""
    ring = np.array([*corners, corners[0]]) - place
    samples = np.linspace(ring[:-1], ring[1:], 2000).reshape(-1, 2)
    winding = np.diff(np.unwrap(np.arctan2(ring[:, 1], ring[:, 0]))).sum()
    return np.hypot(*samples.T).min() * (-1 if abs(winding) > 1 else 1)


def test_the_depth_in_zones_is_the_distance_to_the_nearest_edge():
    rng = np.random.default_rng(0)
    for _ in range(200):
        field, block, place = star(rng, (0, 0), 20), star(rng, (5, 0), 4), rng.uniform(-20, 20, 2)
        zones = [Zone(field, -1, True), Zone(block, 2, False), Zone(((3, 4),), 15, True)]
        expected = min(
            -distance_outside(field, place) - 1,
            distance_outside(block, place) - 2,
            15 - math.dist(place, (3, 4)),
        )
        assert kernel.depth_in_zones(pack_zones(zones), *place) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_it_goes_round_a_block_without_entering_it_or_dawdling(demo_policy, seed):
    rng = np.random.default_rng(seed)
    block = Zone(star(rng, (17, rng.uniform(-2, 2)), rng.uniform(2, 5)), 2, False)
    zones = (block, Zone(((0, 0),), 38, True))
    trip = Trip(demo_policy, world(GOAL), vehicle="guided")
    trip.pilot.set_vehicle_limits(trip.now, VehicleLimits(5, 1, 1.5, zones=zones))
    assert trip.go().fly(35, until=State.ARRIVED).state is State.ARRIVED
    packed = pack_zones(zones)
    assert min(kernel.depth_in_zones(packed, *each[:2]) for each in trip.commands) > -0.05


def test_a_fence_that_comes_to_shut_the_goal_out_ends_the_flight(demo_policy):
    trip = Trip(demo_policy, world(GOAL)).go().fly(2)
    trip.pilot.set_vehicle_limits(trip.now, VehicleLimits(zones=(Zone(((0, 0),), 25, True),)))
    assert trip.fly(3).state is State.GOAL_REJECTED
    assert "autopilot's fence" in trip.pilot.status.reason
    assert 3 < trip.position[0] < 15


def test_a_vehicle_in_the_margin_can_fly_out_of_it(demo_policy):
    trip = Trip(demo_policy, world((15, 0, 2)))
    behind = Zone(((START[0] - 2, START[1]),), 3, False)
    trip.pilot.set_vehicle_limits(trip.now, VehicleLimits(zones=(behind,)))
    assert trip.go().fly(15, until=State.ARRIVED).state is State.ARRIVED
