"""The guard on a few frames, with a proposal that points straight ahead."""

import numpy as np
import pytest
from support.flying import START, proposal_of, rest_to_rest, world

from policy_trt import Camera, PilotSettings
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.navigation.guard import EXACT
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.perception import DepthReader
from policy_trt.navigation.selection import Selector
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
            self.surroundings = Surroundings()
            self.surroundings.vouch(START, self.settings.field_of_view().room)

        def see(self, pixels, pose=LEVEL):
            reader = DepthReader(demo_policy.spec, CAMERA, self.settings.depth_rules())
            self.reading = reader.read(pixels)
            self.surroundings.flush()
            self.surroundings.update(reader.view(pixels, pose))
            return self

        def look_round(self, **obstacles):
            for yaw in (1.2, 0.6, -1.2, -0.6, 0):
                pose = Pose(START, rotation_from_euler(yaw=yaw))
                self.see(picture(pose, **obstacles), pose)
            return self

        def choice(self, bearings_deg=(0,), speed=4.0, position=START, **response):
            """Which of these straight paths is flown. Earlier ones score better."""
            angles = np.radians(bearings_deg)
            ways = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
            ends = np.stack([9 * ways, 3.6 * ways, 0 * ways], axis=1)
            start = np.array([position, 0.9 * speed * ways[0], np.zeros(3)])
            guard = self.settings.guard_over(self.surroundings, EXACT._replace(**response))
            selector = Selector(self.settings.limits(4), guard)
            return selector.best_clear(
                proposal_of(start, ends, np.arange(len(ends)), 2.5), start, 0
            ).candidate

    return Scene


def test_the_best_clear_path_is_flown(scene):
    assert scene().see(picture()).choice((0, 30, -30), speed=0) == 0
    assert scene().look_round(trees=[(3, 0, 0.3)]).choice((0, 30, -30), speed=0) == 1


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
    "where", [np.s_[100:260, 240:400], np.s_[:, 400:432], np.s_[110:205, 380:500]]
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


def test_a_far_gap_under_a_canopy_is_open(scene):
    canopy = millimetres(picture())
    canopy[:40] = 6000
    assert scene().see(canopy).choice() == 0


def test_a_hole_in_a_wall_may_be_something_near_unless_it_is_trusted_or_was_seen_free(scene):
    wall = millimetres(picture(walls=[(7, -20, 7, 20)]))
    holed = wall.copy()
    holed[100:240, 240:400] = 0
    assert scene().see(holed).choice() is None
    assert scene(trust_enclosed_holes=True).see(holed).choice() == 0
    assert scene().see(wall).see(holed).choice() == 0


def test_a_puddle_is_ground(scene):
    field = millimetres(picture())
    field[280:320, 280:360] = 0
    assert scene().see(field).choice() == 0


def test_a_blank_door_hangs_from_its_measured_edge(scene):
    field = millimetres(picture())
    field[240:250] = 2500
    field[:240] = 0
    assert scene().see(field).choice() is None


@pytest.mark.parametrize("false_mm", [100, 400, 1500])
def test_a_lone_false_reading_is_no_obstacle(scene, false_mm):
    field = millimetres(picture())
    dusty = field.copy()
    dusty[178:180, 320:322] = false_mm
    assert scene().see(dusty).choice() == 0
    assert scene().see(field).see(dusty).see(field).choice() == 0


def test_a_small_thing_that_stays_is_one(scene):
    field, seen = millimetres(picture()), scene()
    field[178:180, 320:322] = 1500
    for _ in range(5):
        seen.see(field)
    assert seen.choice() is None


def test_the_bodys_sides_must_have_been_seen_too(scene):
    assert scene().see(picture()).choice((30,), speed=0) is None
    assert scene().look_round().choice((30,), speed=0) == 0


def test_the_path_must_be_clear_from_where_the_vehicle_is_too(scene):
    seen = scene().see(picture(trees=[(2, 0.8, 0.2)]))
    seen.surroundings.vouch(START, 1.5)
    assert seen.choice() == 0
    for response in ({"offset": (0, 0.4, 0)}, {"gusts": (0.45, 0.45, 0)}, {"drift": (0, 1, 0)}):
        assert seen.choice(**response) is None


def test_the_stop_must_have_room_for_the_vehicles_overshoot(scene):
    seen = scene().see(picture(walls=[(3.8, -9, 3.8, 9)]))
    assert seen.choice(felt_velocity=(3.6, 0, 0), lag=0.02) == 0
    assert seen.choice(felt_velocity=(3.6, 0, 0), lag=0.35) is None


def test_being_too_near_one_obstacle_excuses_no_other(scene):
    near, ahead = (0.25, -0.25, 0.1), (1.5, 0.45, 0.15)
    behind = Pose(START - [1, 0, 0], np.eye(3))
    for trees, choice in (([near], 0), ([near, ahead], None)):
        seen = scene().see(picture(behind, trees=trees), behind)
        seen.see(picture(behind, trees=trees), behind).surroundings.vouch(START, 2)
        assert seen.choice(speed=0, position=START + np.array([0.3, 0, 0])) == choice


def test_it_does_not_fly_where_it_has_not_looked(scene):
    seen = scene().see(picture())
    assert seen.choice((70,), speed=0) is None
    assert seen.look_round().choice((70,), speed=0) == 0


def test_an_obstacle_that_has_left_the_view_is_remembered(scene):
    tree = {"trees": [(1.5, 0.35, 0.05)]}
    beside = Pose(START + np.array([1.25, 0, 0]), np.eye(3))
    newcomer = scene().see(picture(beside, **tree), beside)
    newcomer.surroundings.vouch(beside.position, 0.55)
    assert newcomer.choice(position=beside.position) == 0
    remembering = scene().see(picture(**tree)).see(picture(beside, **tree), beside)
    assert remembering.choice(position=beside.position) is None
    for _ in range(100):
        remembering.see(picture(beside, **tree), beside)
    assert remembering.choice(position=beside.position) is None


def test_a_mask_hides_the_propellers(scene, tmp_path):
    import cv2

    pixels, mask = picture(), np.zeros((90, 160), np.uint8)
    pixels[:60, 120:240], mask[:16, 28:62] = 0.32, 255
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    assert scene().see(pixels).choice() is None
    masked = scene(depth_mask=str(tmp_path / "mask.png")).see(pixels)
    assert masked.choice() == 0
    assert masked.reading.network_input.min() > 0.1


@pytest.mark.parametrize("reading", [-np.inf, 0.2])
def test_propellers_are_no_obstacle_and_need_no_mask(scene, reading):
    pixels = picture()
    pixels[:50, :120] = pixels[:50, -120:] = reading
    seen = scene(vehicle_radius=0.39, depth_min_range=0.2).see(pixels).see(pixels)
    assert seen.choice() == 0 and seen.reading.network_input.min() > 0.1


def test_a_dead_border_shows_neither_an_obstacle_nor_free_space(scene):
    for dead_columns, choice in ((0, 0), (150, None)):
        pixels = millimetres(picture())
        pixels[:, :dead_columns] = 0
        seen = scene().see(pixels)
        assert seen.choice((0,), speed=0) == 0
        seen.surroundings.vouch(START, 0.9)
        assert seen.choice((25,), speed=0) == choice


@pytest.mark.parametrize("rise", [0.02, 0.1, 0.3, -0.1])
def test_steps_however_short_never_leave_the_room_upwards_or_downwards(scene, rise):
    seen, here = scene().see(picture()), START
    guard = seen.settings.guard_over(seen.surroundings)
    for _ in range(50):
        if guard.room(rest_to_rest(here, there := here + np.array([0, 0, rise]))) is not None:
            here, pose = there, Pose(there, np.eye(3))
            seen.see(picture(pose), pose)
    assert 0.1 < abs(here[2] - START[2]) < 0.55 - 0.2


def test_what_is_seen_inside_the_room_is_kept_clear_of(scene):
    seen = scene().see(picture(trees=[(0.5, 0.28, 0.03)]))
    assert seen.choice(speed=0) is None
