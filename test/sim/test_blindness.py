"""The check on the guard's rule must itself be able to fail."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flying import START, world

from policy_trt.sim.blindness import Footage, Views, _are_hidden, blind_metres
from policy_trt.sim.depth_camera import DEFAULT_CAMERA
from policy_trt.sim.world import box


def blind(place, corners, room=0.55, min_range=0.3, max_range=16, frames=slice(None)):
    """Through the corners, with a level camera that looks along x."""
    legs = [np.linspace(*ends, 100) for ends in zip([(0, 0, 0), *corners], corners, strict=False)]
    path = START + np.vstack(legs)
    steps = np.arange(len(path))[frames]
    level = np.tile(np.eye(3), (len(steps), 1, 1))
    footage = Footage(Views(DEFAULT_CAMERA, min_range, max_range), steps, path[steps], level)
    return blind_metres(place, path, 0.2, room, [footage])


def test_a_flight_straight_ahead_and_back_is_not_blind():
    assert blind(world(), [(5, 0, 0), (0, 0, 0)]) == 0


@pytest.mark.parametrize("way", [(0, 2, 0), (0, 0, 2), (-2, 0, 0)])
def test_a_flight_out_of_view_is_blind_from_the_end_of_the_room(way):
    assert blind(world(), [way]) == pytest.approx(2 - 0.35, abs=0.07)


def test_too_little_room_or_too_long_a_least_range_makes_the_start_blind():
    assert 0 < blind(world(), [(5, 0, 0)], room=0.3) < 0.4
    assert 0 < blind(world(), [(5, 0, 0)], min_range=0.8) < 0.6


def test_what_lies_beyond_the_range_or_behind_a_trunk_was_not_seen():
    first = slice(1)
    assert blind(world(), [(5, 0, 0)], frames=first) == 0
    assert blind(world(), [(5, 0, 0)], max_range=3, frames=first) == pytest.approx(2.2, abs=0.1)
    corners, trunk = [(2, 0, 0), (5, 1.5, 0)], world(trees=[(2.5, 0.8, 0.2)])
    assert blind(world(), corners, frames=first) == 0
    assert blind(trunk, corners, frames=first) > 0.5


@settings(max_examples=20)
@given(st.integers(0, 10_000))
def test_a_line_of_sight_is_hidden_if_it_touches_a_shape(seed):
    rng = np.random.default_rng(seed)
    low, high = (-2, -2, 0.5), (2, 2, 4)
    place = replace(
        world(trees=[(*rng.uniform(-2, 2, 2), 0.3)], walls=[rng.uniform(-2, 2, 4)]),
        boxes=box(rng.uniform(low, high), rng.uniform(0.3, 1.5, 3), *rng.uniform(-1, 1, 2))[None],
        capsules=np.array([(*rng.uniform(low, high, (2, 3)).ravel(), 0.2)]),
    )
    eyes, points = rng.uniform(low, high, (2, 8, 3))
    for eye, point, is_hidden in zip(eyes, points, _are_hidden(place, eyes, points), strict=True):
        least = min(map(place.clearance, np.linspace(eye, point, 150)))
        assert least < 0.02 if is_hidden else least > 0
