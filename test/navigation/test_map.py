"""The map, against the exact geometry of the worlds that it is shown."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flying import START, room_on_the_way, world

from policy_trt import PilotSettings
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.kernel import kernel
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.perception import DepthReader
from policy_trt.navigation.sight import Sight
from policy_trt.policy.bundle import Bundle
from policy_trt.sim.depth_camera import DEFAULT_CAMERA, DepthCamera
from policy_trt.sim.world import box

UNSEEN, FREE, OCCUPIED = range(3)
READER = DepthReader(Bundle.open("demo").spec, DEFAULT_CAMERA, PilotSettings().depth_rules())
LEVEL = Pose(START, np.eye(3))
WALL = world(walls=[(2.05, -9, 2.05, 9)])
ON_THE_WALL = np.array([2.05, 0.05, 2.05])
seeds = st.integers(0, 10_000)


class Mapper:
    def __init__(self):
        self.surroundings = Surroundings()

    def see(self, place, pose=LEVEL, times=1):
        return self.read(DepthCamera().render(place, pose), pose, times)

    def read(self, pixels, pose=LEVEL, times=1):
        for _ in range(times):
            self.surroundings.update(READER.view(pixels, pose), self.surroundings.frames / 30)
        self.surroundings.flush()
        return self

    def at(self, point):
        return kernel.occupancy(self.surroundings.voxels, np.array(point, float))


def cluttered(rng):
    boxes = [
        box(rng.uniform((2, -2, 1), (4, 2, 3)), rng.uniform(0.3, 1, 3), *rng.uniform(-1, 1, 2))
        for _ in range(3)
    ]
    trees = rng.uniform((2, -3, 0.1), (4, 3, 0.3), (3, 3))
    return replace(world(trees=trees), boxes=np.array(boxes))


@settings(max_examples=15)
@given(seeds)
def test_what_is_free_is_empty_and_what_is_occupied_is_near_a_surface(seed):
    rng, mapper = np.random.default_rng(seed), Mapper()
    place = cluttered(rng)
    for _ in range(4):
        mapper.see(
            place, Pose(START + rng.normal(0, 0.3, 3), rotation_from_euler(*rng.normal(0, 0.2, 3)))
        )
    points = rng.uniform((0.5, -2, 1), (4, 2, 3), (600, 3))
    found = np.array([mapper.at(point) for point in points])
    clearances = np.array([place.clearance(point) for point in points])
    # A point is at most 0.09 m from its voxel's middle.
    assert clearances[found == FREE].min() > -0.09
    assert np.abs(clearances[found == OCCUPIED]).max(initial=0) < 0.2
    assert (found == FREE).sum() > 100


@settings(max_examples=15)
@given(seeds, st.sampled_from([0, -5e6]))
def test_a_wall_parts_the_free_from_the_unseen_anywhere(seed, far):
    rng, shift = np.random.default_rng(seed), np.array([far, far, 0])
    pose = Pose(START + shift + rng.uniform(0.5, 1, 3), np.eye(3))
    mapper = Mapper().see(world(walls=[(far + 2.05, far - 9, far + 2.05, far + 9)]), pose)
    line = [mapper.at((far + x, *pose.position[1:])) for x in (-1, 1.5, 2.05, 2.6)]
    assert line == [UNSEEN, FREE, OCCUPIED, UNSEEN]


def test_an_obstacle_stays_until_it_is_seen_to_be_gone():
    mapper = Mapper().see(WALL, times=10)
    assert (
        mapper.see(world(), Pose(START, rotation_from_euler(yaw=3)), 200).at(ON_THE_WALL)
        == OCCUPIED
    )
    assert mapper.see(world(), times=2).at(ON_THE_WALL) == OCCUPIED
    assert mapper.see(world(), times=15).at(ON_THE_WALL) == FREE


def test_what_is_seen_in_every_second_frame_stays():
    mapper = Mapper()
    for _ in range(10):
        assert mapper.see(WALL).see(world()).at(ON_THE_WALL) == OCCUPIED


@pytest.mark.parametrize(("metres_flown", "expected"), [(20, OCCUPIED), (40, UNSEEN)])
def test_the_way_flown_makes_old_evidence_doubtful(metres_flown, expected):
    mapper = Mapper().see(WALL)
    for step in range(metres_flown):
        mapper.see(WALL, Pose(START - [3 + step % 2, 0, 0], rotation_from_euler(yaw=3)))
    assert mapper.at(ON_THE_WALL) == expected


def test_places_that_share_memory_are_not_mistaken_for_each_other():
    mapper = Mapper().see(WALL)
    for axis, maps_width in enumerate((51.2, 51.2, 12.8)):
        assert mapper.at(ON_THE_WALL + maps_width * np.eye(3)[axis]) == UNSEEN


@given(seeds, st.sampled_from([0, 1e7, 1e300]))
def test_any_bits_in_an_image_leave_the_space_behind_the_camera_unseen(seed, far):
    pixels = np.frombuffer(np.random.default_rng(seed).bytes(4 * 160 * 90), np.float32)
    mapper = Mapper()
    mapper.surroundings.update(READER.view(pixels.reshape(90, 160), Pose(START + far, np.eye(3))))
    mapper.surroundings.flush()
    assert mapper.at(START + far - [1, 0, 0]) == UNSEEN


@pytest.mark.parametrize("distance", [2.05, 6.05])
@pytest.mark.parametrize("behind", [[], [(9, -20, 9, 20)]], ids=["sky", "wall"])
def test_a_surface_that_stops_giving_readings_is_not_forgotten(distance, behind):
    empty = world(walls=behind)
    place = replace(empty, boxes=box((distance + 0.05, 0, 2.5), (0.1, 1, 1.5))[None])
    shown, background = (DepthCamera().render(each, LEVEL) for each in (place, empty))
    measured = np.where(shown < 12, shown, 0)
    mapper = Mapper().read(measured).read(np.where(shown < background, 0, measured), times=60)
    voxels = Sight.of(mapper.surroundings, None).obstacles
    on_the_panel = voxels[np.abs(voxels - (distance, 0, 2.5)).max(axis=1) < 0.8]
    assert np.ptp(on_the_panel, axis=0)[1:].min() > 0.6


def test_a_blank_wall_is_an_obstacle_but_is_not_reported_as_measured():
    near = world(walls=[(3.5, -9, 3.5, 9)])
    shown, ground = (
        DepthCamera().render(each, pose := Pose(START / 2, np.eye(3))) for each in (near, world())
    )
    mapper = Mapper().read(np.where(shown < ground, 0, shown), pose)
    assert mapper.at((2, 0, 1)) == FREE and mapper.at((3.8, 0, 1)) == UNSEEN
    assert room_on_the_way(mapper.surroundings, pose.position, np.array([3.5, 0, 1])) < 0.15
    assert Sight.of(mapper.surroundings, None).obstacles[:, 2].max() < 0.2


@settings(max_examples=15)
@given(seeds)
def test_what_has_left_is_cleared_up_to_the_images_border(seed):
    rng, room = np.random.default_rng(seed), world(walls=[(3.9, -9, 3.9, 9)])
    x = rng.uniform(1, 3)
    visited = replace(room, trees=np.array([(x, x * rng.uniform(0.8, 1), 0.25)]))
    mapper = Mapper().see(visited, times=5).see(room, times=15)
    assert max(map(room.clearance, Sight.of(mapper.surroundings, None).obstacles)) < 0.25


def test_where_the_body_has_been_is_free_though_no_frame_showed_it():
    mapper = Mapper().read(np.zeros((90, 160), np.float32))
    assert [mapper.at(START + np.array([x, 0.05, 0.05])) for x in (-0.05, 0.05, 0.35)] == [
        FREE,
        FREE,
        UNSEEN,
    ]
