"""Routes, against the exact geometry of the worlds that the map is shown."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flying import START, world

from policy_trt import PilotSettings
from policy_trt.geometry.frames import UNMOVED, Pose, rotation_from_euler
from policy_trt.kernel import kernel
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.perception import DepthReader
from policy_trt.navigation.router import Bounds, RouteRequest, find_route
from policy_trt.navigation.sight import Sight
from policy_trt.policy.bundle import Bundle
from policy_trt.sim.depth_camera import DEFAULT_CAMERA, DepthCamera

READER = DepthReader(Bundle.open("demo").spec, DEFAULT_CAMERA, PilotSettings().depth_rules())
RADIUS, GOAL = 0.35, np.array([6.0, 0, 2])
ROOM = [(-2, -2, 2, -2), (2, -2, 2, 2), (2, 2, -2, 2), (-2, 2, -2, -2)]
seeds = st.integers(0, 10_000)


def seen_all_round(place):
    around = Surroundings()
    for yaw in np.arange(0, math.tau, 0.7):
        pose = Pose(START, rotation_from_euler(yaw=yaw))
        around.update(READER.view(DepthCamera().render(place, pose), pose))
    around.flush()
    return around


def route_in(place, farthest=30.0, **limits):
    around, box = seen_all_round(place), PilotSettings(**limits).limits(1)
    request = RouteRequest(
        START, np.array([1.0, 0]), GOAL, 0.2, RADIUS, farthest, math.inf, box.lowest, box.highest
    )
    kernel.copy_map(around.search_grid, around.voxels)
    return find_route(around.search_grid, request, UNMOVED, np.empty((0, 3)))


@settings(max_examples=15)
@given(seeds)
def test_a_route_leads_round_a_wall_that_was_seen_and_is_not_much_too_long(seed):
    rng = np.random.default_rng(seed)
    x, (right, left) = rng.uniform(1.2, 2.5), rng.uniform(0.5, 2, 2)
    place = world(walls=[(x, -right, x, left)])
    route = route_in(place)
    np.testing.assert_array_equal([route.corners[0], route.corners[-1]], [START, GOAL])
    points = [route.point_at(along) for along in np.arange(0, route.length, 0.05)]
    assert min(map(place.clearance, points)) > RADIUS - 0.1
    aside = min(right, left) + 2 * RADIUS
    assert route.length < 1.2 * (math.hypot(x, aside) + math.hypot(6 - x, aside))


@pytest.mark.parametrize(
    ("walls", "options", "met"),
    [
        (ROOM, {}, Bounds.NONE),
        ([(2, -3, 2, 3)], {"fence_min_y": -2, "fence_max_y": 2, "fence_min_x": -1}, Bounds.FENCE),
        (ROOM[:3], {"farthest": 7.0}, Bounds.DETOUR),
    ],
)
def test_without_a_way_it_says_what_it_came_up_against(walls, options, met):
    assert route_in(world(walls=walls), **options) == met


def test_the_obstacles_that_are_shown_lie_on_the_walls_even_after_a_correction():
    place = world(walls=ROOM)
    around = seen_all_round(place)
    around.shift(Pose(np.array([5.0, 0, 0]), np.eye(3)))
    points = Sight.of(around, None).obstacles - (5, 0, 0)
    assert len(np.unique(points, axis=0)) == len(points) > 1000
    assert max(abs(place.clearance(point)) for point in points[::20]) < 0.2
