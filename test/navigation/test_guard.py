"""The guard on single frames, with a proposal that points straight ahead."""

import numpy as np
import pytest
from support.flying import START, proposal_of, world

from policy_trt import Camera, PilotSettings
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.navigation.perception import DepthReader
from policy_trt.navigation.selection import Selector
from policy_trt.navigation.surroundings import Surroundings
from policy_trt.sim.depth_camera import DepthCamera

CAMERA = Camera.from_fov(640, 360, 90)
LEVEL = Pose(START, np.eye(3))


def picture(pose=LEVEL, **obstacles):
    return DepthCamera(CAMERA).render(world(**obstacles), pose)


def millimetres(metres):
    """As a stereo camera reports it: nothing beyond 12 m."""
    return np.where(metres < 12, metres * 1000, 0).astype(np.uint16)


@pytest.fixture
def scene(demo_policy):
    class Scene:
        def __init__(self, **settings):
            self.settings = PilotSettings(**settings)
            self.surroundings = Surroundings(self.settings.memory_time)

        def see(self, pixels, pose=LEVEL, time=0.0):
            reader = DepthReader(demo_policy.spec, CAMERA, self.settings.depth_rules())
            self.reading = reader.read(pixels)
            self.surroundings.update(time, reader.view(pixels, pose))
            return self

        def choice(self, bearings_deg=(0,), speed=4.0, position=START):
            """Which of these straight paths is flown. Earlier ones score better."""
            angles = np.radians(bearings_deg)
            ways = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
            ends = np.stack([9 * ways, 3.6 * ways, 0 * ways], axis=1)
            start = np.array([position, 0.9 * speed * ways[0], np.zeros(3)])
            selector = Selector(
                self.settings.limits(4), self.settings.guard_over(self.surroundings)
            )
            return selector.best_clear(
                proposal_of(start, ends, np.arange(len(ends)), 2.5), start, 0
            ).candidate

    return Scene


def test_the_best_clear_path_is_flown(scene):
    assert scene().see(picture()).choice((0, 30, -30), speed=0) == 0
    assert scene().see(picture(trees=[(3, 0, 0.3)])).choice((0, 30, -30), speed=0) == 1


def test_the_vehicles_radius_decides_a_gap(scene):
    gap = picture(trees=[(2, 0.7, 0.2), (2, -0.7, 0.2)])
    assert scene(vehicle_radius=0.2).see(gap).choice() == 0
    assert scene(vehicle_radius=0.5).see(gap).choice() is None


def test_the_lower_the_jerk_limit_the_farther_it_must_be_clear(scene):
    wall = picture(walls=[(4.2, -9, 4.2, 9)])
    assert scene().see(wall).choice() == scene(max_jerk=5).see(picture()).choice() == 0
    assert scene(max_jerk=5).see(wall).choice() is None


def test_the_faster_the_farther_it_must_be_clear(scene):
    wall = picture(walls=[(2.6, -9, 2.6, 9)])
    assert scene().see(wall).choice(speed=1) == 0
    assert scene().see(wall).choice(speed=4) is None


@pytest.mark.parametrize("column", range(316, 324))
@pytest.mark.parametrize("encode", [np.copy, millimetres])
def test_a_pole_one_pixel_wide_is_not_lost(scene, column, encode):
    pixels = picture()
    pixels[:, column] = 2
    assert scene().see(encode(pixels)).choice() is None


@pytest.mark.parametrize("too_near", [0, np.nan, -np.inf])
@pytest.mark.parametrize(
    "where", [np.s_[100:260, 240:400], np.s_[:, 400:432], np.s_[130:250, 380:500]]
)
def test_an_obstacle_too_near_to_measure_is_not_painted_over(scene, too_near, where):
    pixels = picture(walls=[(10, -20, 10, 20)])
    pixels[where] = too_near
    assert scene().see(pixels).choice(speed=0) is None


def test_small_holes_take_the_nearest_reading_around_them(scene):
    for distance, choice in ((10, 0), (2, None)):
        pixels = picture(walls=[(distance, -20, distance, 20)])
        pixels[160:200, 300:340] = 0
        pixels[np.random.default_rng(0).random(pixels.shape) < 0.3] = 0
        seen = scene().see(pixels)
        assert seen.choice() == choice
        assert seen.reading.network_input[0, 0, 47, 80] == pytest.approx(distance / 20, abs=0.01)


def test_open_sky_is_free_as_far_as_the_ground_is_seen(scene):
    assert scene().see(millimetres(picture())).choice() == 0
    assert scene().see(np.where(picture() < 20, picture(), np.float32(np.inf))).choice() == 0


@pytest.mark.parametrize(("distance", "pitch"), [(2.5, 0), (2.5, 0.3)])
def test_a_blank_wall_is_not_sky(scene, distance, pitch):
    pose = Pose(START, rotation_from_euler(pitch=pitch))
    wall = picture(pose, walls=[(distance, -20, distance, 20)])
    blank = np.where(wall < picture(pose), 0, millimetres(wall)).astype(np.uint16)
    assert scene().see(blank, pose).choice() is None


def test_an_enclosed_hole_is_unknown_unless_trusted(scene):
    canopy = millimetres(picture())
    canopy[:40] = 6000
    assert scene().see(canopy).choice() is None
    assert scene(trust_enclosed_holes=True).see(canopy).choice() == 0


def test_it_does_not_fly_where_it_has_not_looked(scene):
    seen = scene().see(picture())
    assert seen.choice((70,), speed=0) is None
    left = Pose(START, rotation_from_euler(yaw=1.2))
    assert seen.see(picture(left), left, 0.3).see(picture(), time=0.6).choice((70,), speed=0) == 0


def test_an_obstacle_that_has_left_the_view_is_remembered(scene):
    tree = {"trees": [(1.5, 0.35, 0.05)]}
    beside = Pose(START + np.array([1.25, 0, 0]), np.eye(3))
    assert scene().see(picture(beside, **tree), beside).choice(position=beside.position) == 0
    remembering = scene().see(picture(**tree)).see(picture(beside, **tree), beside, 0.4)
    assert remembering.choice(position=beside.position) is None
    assert remembering.see(picture(beside, **tree), beside, 9).choice(position=beside.position) == 0


def test_a_mask_hides_the_propellers(scene, tmp_path):
    import cv2

    pixels, mask = picture(), np.zeros((90, 160), np.uint8)
    pixels[:60, 120:240], mask[:16, 28:62] = 0.32, 255
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    assert scene().see(pixels).choice() is None
    masked = scene(depth_mask=str(tmp_path / "mask.png")).see(pixels)
    assert masked.choice() == 0
    assert masked.reading.network_input.min() > 0.1
