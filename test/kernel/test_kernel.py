"""The compiled loops against the same rules written the slow, plain way."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support.flying import (
    START,
    bodiless_guard,
    fit,
    guard_over,
    proposal_of,
    rest_to_rest,
    room_on_the_way,
)

from policy_trt import Camera, PilotSettings
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.geometry.path import Path, at_rest, quintic
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.perception import CELL_RAD, DepthReader
from policy_trt.navigation.selection import Selector
from policy_trt.policy.bundle import Bundle
from policy_trt.policy.kinds import proposer_for
from policy_trt.policy.proposal import Situation

SPEC = Bundle.open("demo").spec
RULES = PilotSettings().depth_rules()
LEVEL = Pose(START, np.eye(3))
seeds = st.integers(0, 10_000)


def read(camera, pixels, rules=RULES):
    return DepthReader(SPEC, camera, rules).read(pixels)


def cluttered(rng, camera):
    """Millimetres: a far wall, and poles before it that are as little as one pixel wide."""
    pixels = np.full((camera.height, camera.width), 15_000, np.uint16)
    for column, wide in rng.random((8, 2)) * (camera.width, 12):
        pixels[:, int(column) : int(column + wide) + 1] = rng.integers(1500, 7000)
    return pixels


def obstacle_points(camera, pixels, pose):
    size = max(1, round(CELL_RAD * camera.fx))
    cells = camera.binned(size)
    return np.array(
        [
            pose.position + pose.rotation @ cells.rays()[:, row, column] * nearest
            for row, column in np.ndindex(cells.height, cells.width)
            if (nearest := pixels[row * size :, column * size :][:size, :size].min() / 1000) < 8
        ]
    )


@settings(max_examples=40)
@given(seeds, st.sampled_from([0, 5e6]))
def test_clearance_is_that_of_the_nearest_obstacle_even_far_from_the_origin(seed, far):
    rng = np.random.default_rng(seed)
    # The larger the image, the more pixels a cell has: here from 2 to 37 each way.
    size = rng.integers((70, 50), (140, 90)) * rng.choice([1, 2, 3, 6])
    camera = Camera.from_fov(*size.tolist(), rng.choice([60, 90]))
    pose = Pose(START + far, rotation_from_euler(*rng.normal(0, (0.2, 0.2, 2))))
    pixels, surroundings = cluttered(rng, camera), Surroundings()
    image = pixels if seed % 2 else pixels / np.float32(1000)
    surroundings.update(DepthReader(SPEC, camera, RULES).view(image, pose))
    end = pose.position + pose.rotation @ rng.uniform((2, -1, -0.5), (4.5, 1, 0.5))
    path = rest_to_rest(pose.position, end)

    samples = path.path.points(200)
    offsets = samples[:, None] - obstacle_points(camera, pixels, pose)
    clearance = np.linalg.norm(offsets, axis=2).min()
    assert room_on_the_way(surroundings, pose.position, end) == pytest.approx(
        min(clearance, 1), abs=0.01 if clearance > 0.15 else 0.06
    )
    if 0.15 < clearance < 1:
        guard = guard_over(surroundings, 0, 1.1, body_radius=0)
        for radius, passes in ((clearance - 1e-3, True), (clearance + 0.01, False)):
            assert (replace(guard, radius=radius).room(path) is not None) == passes


@given(seeds, st.sampled_from([np.uint16, np.float32]))
def test_the_layout_in_memory_changes_nothing(seed, dtype):
    rng, camera = np.random.default_rng(seed), Camera.from_fov(131, 77, 80)
    pixels = (cluttered(rng, camera) * (rng.random((77, 131)) > 0.3)).astype(dtype)
    pixels = pixels / dtype(1000) if dtype is np.float32 else pixels
    rules = replace(RULES, mask=rng.random((9, 16)) < 0.1 if seed % 2 else None)
    unaligned = np.frombuffer(b"\0" + pixels.tobytes(), dtype, offset=1).reshape(pixels.shape)
    plain = read(camera, pixels, rules=rules)
    for same in (
        np.asfortranarray(pixels),
        pixels[::-1, ::-1].copy()[::-1, ::-1],
        np.pad(pixels, 3)[3:-3, 3:-3],
        np.repeat(pixels, 2, axis=1)[:, ::2],
        unaligned,
    ):
        reading = read(camera, same, rules=rules)
        assert_array_equal(reading.network_input, plain.network_input)
        assert reading.valid_fraction == plain.valid_fraction


def test_the_network_is_shown_each_reading_as_a_share_of_its_range():
    geometry = SPEC.geometry
    size = (geometry.image_width, geometry.image_height)
    camera = Camera.from_fov(*size, geometry.horizontal_fov_deg, geometry.vertical_fov_deg)
    pixels = np.random.default_rng(0).integers(201, 65536, size[::-1]).astype(np.uint16)
    for image in (pixels, pixels / np.float32(1000)):
        shown = read(camera, image).network_input[0, 0]
        assert_allclose(shown, np.minimum(pixels / 20_000, 1), atol=1e-6)


@pytest.mark.parametrize("row", range(236, 244))
def test_the_guard_sees_a_wire_in_a_row_that_the_network_is_not_shown(row):
    camera, pixels = Camera.from_fov(640, 480, 90), np.full((480, 640), 15_000, np.uint16)
    pixels[row], surroundings = 3000, Surroundings()
    surroundings.update(DepthReader(SPEC, camera, RULES).view(pixels, LEVEL))
    assert room_on_the_way(surroundings, START, START + np.array([3, 0, 0])) < 0.15


@settings(max_examples=40)
@given(seeds, st.sampled_from([0.05, 0.3, 1.0]))
def test_the_choice_is_the_first_with_room_to_spare_or_else_the_roomiest(seed, comfort):
    rng, camera = np.random.default_rng(seed), Camera.from_fov(96, 72, 100)
    surroundings, limits = Surroundings(), PilotSettings().limits(3)
    surroundings.update(DepthReader(SPEC, camera, RULES).view(cluttered(rng, camera), LEVEL))
    selector = Selector(limits, bodiless_guard(surroundings, 0.2, 0.2 + comfort))
    ends = rng.normal(
        [(4, 0, 0), (0, 0, 0), (0, 0, 0)], [(0.2, 1, 0.4), [0] * 3, [0] * 3], (8, 3, 3)
    )
    scores, start = rng.integers(0, 4, 8).astype(np.float32), at_rest(START)

    def judged(cell):
        alone = proposal_of(start, ends[cell : cell + 1], scores[:1], 4.0)
        path = selector.best_clear(alone, start, 0).trajectory
        # With no margin, the whole path passes and only its room is left.
        return path and replace(selector.guard, radius=0).room(path)

    rooms = {cell: judged(cell) for cell in np.argsort(scores, kind="stable").tolist()}
    clear = {cell: room for cell, room in rooms.items() if room is not None}
    chosen = selector.best_clear(proposal_of(start, ends, scores, 4.0), start, 0).candidate
    if not clear:
        assert chosen is None
        return
    # A path that is wanted less must be roomier by a voxel, or have all the room that is preferred.
    assert clear[chosen] >= max(clear.values()) - 0.1
    assert all(room < clear[chosen] for room in list(clear.values())[: list(clear).index(chosen)])


@given(seeds, st.integers(8, 40), st.integers(8, 40), st.floats(20, 150))
def test_any_bits_in_an_image_give_the_network_a_sound_input(seed, width, height, fov):
    pixels = np.frombuffer(np.random.default_rng(seed).bytes(4 * width * height), np.float32)
    shown = read(Camera.from_fov(width, height, fov), pixels.reshape(height, width)).network_input
    assert ((shown >= 0) & (shown <= 1)).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("row", range(3))
def test_a_state_that_is_not_finite_gives_no_path(bad, row):
    limits, start, end = PilotSettings().limits(3), at_rest(START), at_rest(START + np.eye(3)[0])
    assert fit(limits, start, end, 3) and limits.arrival(start, end[0], 0, 0)
    start[row, 1] = bad
    assert fit(limits, start, end, 3) is None
    assert limits.arrival(start, end[0], 0, 0) is None


def test_arrays_of_the_wrong_size_or_type_are_refused_not_read():
    reader = DepthReader(SPEC, Camera.from_fov(64, 48, 90), RULES)
    for pixels in (np.ones((40, 64), np.uint16), np.ones((48, 64)), np.ones((48, 64), ">u2")):
        with pytest.raises(ValueError, match="image"):
            reader.view(pixels, LEVEL)
    for start in (np.zeros(3), np.zeros((3, 3), np.float32)):
        with pytest.raises(ValueError, match="needs 9 items"):
            quintic(start, np.zeros((3, 3)), 1)
    with pytest.raises(ValueError, match="PyCapsule"):
        kernel.share_gone_missing(None, None)


@given(seeds)
def test_the_situation_is_changed_only_as_far_as_training_demands(seed):
    rng, geometry, speed = np.random.default_rng(seed), SPEC.geometry, 3
    start, offset = rng.normal(0, 2, (3, 3)), rng.normal(0, 1, 3) * rng.choice([0.5, 5, 50])
    facing = rng.uniform(-np.pi, np.pi)
    rotation = rotation_from_euler(*rng.normal(0, 0.3, 2), facing)
    situation = replace(
        Situation.level(start, start[0] + offset, speed), world_from_camera=rotation
    )
    # The middle cell looks straight ahead, so it is told each vector in the camera's own frame.
    shares = proposer_for(SPEC).state(situation)[0, :, 1, 2].reshape(3, 3) @ rotation.T
    scales = (speed, SPEC.acceleration_scale(speed))
    *motion, told = shares * np.array([*scales, geometry.reach_m])[:, None]

    for shown, real, scale in zip(motion, start[1:], scales, strict=True):
        assert_allclose(shown, real * min(1, 1.2 * scale / np.linalg.norm(real)), atol=1e-5)
    length = min(np.linalg.norm(offset), geometry.reach_m)
    highest = length * np.sin(np.radians(geometry.vertical_fov_deg / 2))
    widest = np.radians(geometry.horizontal_fov_deg / 2)
    told_turn, turn = (np.angle(complex(*v[:2]) / np.exp(1j * facing)) for v in (told, offset))
    assert_allclose(
        [np.linalg.norm(told), told[2], told_turn],
        [length, np.clip(offset[2], -highest, highest), np.clip(turn, -widest, widest)],
        atol=1e-4,
    )


@given(seeds)
def test_the_gaze_rests_on_the_first_place_far_enough_or_else_on_the_end(seed):
    rng = np.random.default_rng(seed)
    path = Path.through(rng.normal(0, rng.choice([0.3, 3]), (3, 3, 3)), [0.7, 1.3])
    offset = np.array(kernel.offset_ahead(Trajectory(path), 2.5))
    offsets = path.points(12) - path.origin
    far = np.flatnonzero(np.linalg.norm(offsets, axis=1) >= 2.5)
    before, after = offsets[[far[0] - 1, far[0]] if len(far) else [-1, -1]]
    assert math.dist(before, offset) + math.dist(offset, after) == pytest.approx(
        math.dist(before, after), abs=1e-9
    )
