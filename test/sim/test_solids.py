"""Boxes, capsules and people: how they look, how far off they are, and the layouts made of them."""

import json
from dataclasses import astuple, replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flying import START, world

from policy_trt import InputError, PilotSettings
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.sim.depth_camera import DEFAULT_CAMERA, DepthCamera
from policy_trt.sim.environment import ForestEnv
from policy_trt.sim.layouts import Layout, generate_world
from policy_trt.sim.world import box
from policy_trt.sim.worlds_file import read_worlds

LEVEL = Pose(START, np.eye(3))


def traced(place, origin, ray):
    """Depth by stepping along the ray as far as the clearance allows, which shares no renderer."""
    depth, length = 0.0, np.linalg.norm(ray)
    for _ in range(400):
        room = place.clearance(origin + depth * ray)
        if room < 1e-4 or depth > 20:
            return min(depth, 20)
        depth += room / length
    return None


@settings(max_examples=12)
@given(st.integers(0, 10_000))
def test_solids_are_drawn_where_their_distance_is_zero(seed):
    rng = np.random.default_rng(seed)
    centres = rng.normal((1, 0, 3), 3, (12, 3))
    boxes = [box(c, rng.uniform(0.1, 4, 3), *rng.uniform(-3, 3, 2), seed % 2) for c in centres[:6]]
    ends = centres[6:] + rng.normal(0, 2, (6, 3)) * (rng.random((6, 1)) < 0.8)
    capsules = np.column_stack([centres[6:], ends, rng.uniform(0.05, 0.8, 6)])
    place = replace(world(), boxes=np.array(boxes), capsules=capsules)
    pose = Pose(START, rotation_from_euler(*rng.normal(0, 0.5, 3)))
    if place.clearance(START) < 0.1:
        return
    depth = DepthCamera().render(place, pose)[::11, ::13].ravel()
    rays = (pose.rotation @ DEFAULT_CAMERA.rays()[:, ::11, ::13].reshape(3, -1)).T
    for ray, reading in zip(rays, depth, strict=True):
        expected = traced(place, START, ray)
        assert expected is None or reading == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("distance", "frames"), [(4, 0), (2.5, 2), (0.8, 4)])
def test_stereo_sees_a_wire_only_nearby_and_at_first_in_every_second_frame(distance, frames):
    place = replace(world(), capsules=np.array([(distance, -9, 2.13, distance, 9, 2.13, 0.01)]))
    rng, camera = np.random.default_rng(0), DepthCamera()
    images = [camera.photograph(place, LEVEL, index, rng)[:45] / 1000 for index in range(4)]
    columns_seen = [(np.abs(image - distance) < 0.2).any(axis=0).mean() for image in images]
    assert sorted(columns_seen) == pytest.approx([0] * (4 - frames) + [0.95] * frames, abs=0.1)


def test_a_blank_box_hides_what_is_behind_it_and_gives_no_reading():
    place = replace(world(trees=[(5, 0, 1)]), boxes=box((3, 0, 2), (0.1, 2, 2), blank=True)[None])
    camera, middle = DepthCamera(), np.s_[30:60, 65:95]
    assert camera.render(place, LEVEL)[middle] == pytest.approx(2.95)
    assert not camera.photograph(place, LEVEL, 0, np.random.default_rng(0))[middle].any()


def test_a_person_sets_out_when_the_vehicle_is_near_and_can_be_hit():
    env = ForestEnv(replace(world(), people=np.array([(4.0, 2, 4, -9, 1, 3)])), control_rate=10)
    env.reset(seed=0)

    def hover(x, steps):
        return [env.step(np.array([x, 0, 1, *np.zeros(8)]))[2] for _ in range(steps)]

    assert not any(hover(0, 40))
    assert hover(4, 20).index(True) == 15


def has_a_way(place, room):
    """By flooding a level grid, at the start's height or else lower or higher."""
    xs, ys = np.arange(place.start[0], place.goal[0] + 0.01, 0.25), np.arange(-4, 4.01, 0.04)
    reached = {(0, 100)}
    queue = list(reached)
    while queue:
        i, j = queue.pop()
        if i == len(xs) - 1:
            return True
        for step in ((i - 1, j), (i, j - 1), (i, j + 1), (i + 1, j)):
            if step not in reached and 0 <= step[0] < len(xs) and 0 <= step[1] < len(ys):
                reached.add(step)
                points = ((xs[step[0]], ys[step[1]], z) for z in (place.start[2], 0.75))
                if any(place.clearance(np.array(point)) >= room for point in points):
                    queue.append(step)
    return False


@pytest.mark.parametrize("layout", ["rooms", "gateway", "overhang"])
@pytest.mark.parametrize("seed", range(2))
def test_built_layouts_have_a_way_through(layout, seed):
    assert has_a_way(generate_world(layout, np.random.default_rng(seed)), room=0.58)


@pytest.mark.parametrize("layout", get_args(Layout))
def test_a_layout_is_seeded_and_leaves_room_at_both_ends(layout):
    one, same = (generate_world(layout, np.random.default_rng(3)) for _ in range(2))
    np.testing.assert_equal(astuple(one), astuple(same))
    assert min(one.clearance(one.start), one.clearance(one.goal)) > 0.399


def test_a_height_band_that_puts_the_start_in_a_ceiling_is_refused():
    limits = PilotSettings(min_height=2.4).limits(2)
    with pytest.raises(InputError, match="no room for the rooms layout"):
        generate_world("rooms", np.random.default_rng(0), limits)


def test_solids_and_people_in_a_worlds_file(tmp_path):
    path = tmp_path / "w.json"
    stored = {
        "start": [0, 0, 2],
        "goal": [9, 0, 2],
        "boxes": [{"centre": [4, 0, 2], "size": [4, 0.2, 1], "yaw_deg": 90}],
        "capsules": [{"ends": [[7, -1, 3], [7, 1, 3]], "radius": 0.1}],
        "people": [{"start": [2, 5], "goal": [2, -5]}],
    }
    path.write_text(json.dumps(stored))
    (place,) = read_worlds(path)
    assert place.clearance(np.array([3.0, 1.5, 2])) == pytest.approx(0.9)
    assert place.clearance(np.array([7.0, 0, 2.5])) == pytest.approx(0.4)
    walked = place.with_people_placed(np.array([2.5]))
    assert walked.clearance(np.array([2.0, 2.5, 1])) == pytest.approx(0.25)
    path.write_text(json.dumps(stored).replace("centre", "center"))
    with pytest.raises(InputError, match=r"boxes\.0\.centre` is missing"):
        read_worlds(path)
