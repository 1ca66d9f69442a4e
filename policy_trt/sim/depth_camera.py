"""Ray-cast depth images, and the flaws that a stereo camera adds to them."""

import math

import numpy as np

from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose, heading
from policy_trt.kernel import kernel
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.world import World

RANGE_M = 20.0
FAIR = Conditions()
DEFAULT_CAMERA = FAIR.camera(90)

# Like a RealSense D435: 50 mm between its lenses, and a tenth of a pixel of error at 424 px/rad.
_BASELINE_M = 0.05
_NOISE_PER_M2 = 0.1 / (424 * _BASELINE_M)
# The least angle that a capsule must fill, in even frames and in odd ones. A 2 cm wire is seen from
# 3 m in every second frame, and from 1 m in all.
_THINNEST_RAD = (0.02 / 3, 0.02 / 1)


class DepthCamera:
    def __init__(self, camera: Camera = DEFAULT_CAMERA, conditions: Conditions = FAIR) -> None:
        self.camera, self._conditions = camera, conditions
        self._rays = camera.rays().reshape(3, -1)
        self._bearing_step = 1 / (8 * camera.fx)

    def render(self, world: World, pose: Pose) -> np.ndarray:
        """Metres along the optical axis, with `RANGE_M` for sky."""
        return np.abs(self._surfaces(world, pose, thinnest=0))

    def photograph(
        self, world: World, pose: Pose, index: int, rng: np.random.Generator
    ) -> np.ndarray:
        """A stereo camera's frame of that `index`, which also misses what is thin or blank."""
        return self.as_stereo(self._surfaces(world, pose, _THINNEST_RAD[index % 2]), rng)

    def _surfaces(self, world: World, pose: Pose, thinnest: float) -> np.ndarray:
        depth = self._ground_trees_and_walls(world, pose)
        return kernel.draw(self.camera, pose, world.boxes, world.capsules, RANGE_M, thinnest, depth)

    def _ground_trees_and_walls(self, world: World, pose: Pose) -> np.ndarray:
        # Trees and walls are upright, so how far off one stands depends on a ray's bearing alone.
        facing = heading(pose.rotation)
        cosine, sine = math.cos(facing), math.sin(facing)
        level = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
        forward, left, up = (level @ pose.rotation).astype(np.float32) @ self._rays
        steps = np.rint(np.arctan2(left, forward) / self._bearing_step).astype(np.intp)
        first = int(steps.min())
        bearings = np.arange(first, steps.max() + 1) * self._bearing_step
        distances = _level_distances(world, pose.position, facing, bearings).astype(np.float32)

        spread = np.maximum(np.sqrt(forward * forward + left * left), 1e-6)
        to_ground = np.float32(max(pose.position[2], 1e-3)) / np.maximum(-up, 1e-6)
        depth = np.minimum(distances[steps - first] / spread, to_ground)
        image: np.ndarray = np.minimum(depth, np.float32(RANGE_M))
        return image.reshape(self.camera.height, self.camera.width)

    def as_stereo(self, depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Millimetres, with noise that grows with distance, and 0 wherever stereo fails.

        A negative depth is that of a blank surface.
        """
        (height, width), conditions = depth.shape, self._conditions
        hole, depth = depth < 0, np.abs(depth)
        noise = rng.standard_normal(depth.shape, dtype=np.float32)
        noisy = depth + noise * np.float32(_NOISE_PER_M2) * depth * depth
        hole |= (noisy < conditions.min_range) | (depth > conditions.max_range)

        # The second lens misses what a nearer surface covers, and what is off its own image.
        seen_at = np.arange(width) - self.camera.fx * _BASELINE_M / np.maximum(depth, 1e-3)
        leftmost_beyond = np.minimum.accumulate(seen_at[:, ::-1], axis=1)[:, ::-1]
        hole |= (seen_at > leftmost_beyond) | (seen_at < -0.5)

        hole |= rng.random(depth.shape, dtype=np.float32) < 0.02
        for row, column, size in rng.random((6, 3)) * (height, width, 0.06 * width):
            hole[int(row) : int(row + size), int(column) : int(column + size)] = True
        pixels = np.where(hole, 0, noisy * 1000).astype(np.uint16)
        self._add_false_readings(pixels, rng)
        return pixels

    def _add_false_readings(self, pixels: np.ndarray, rng: np.random.Generator) -> None:
        nearest_mm, specks = 1000 * self._conditions.min_range, rng.poisson(self._conditions.dust)
        pixels.flat[rng.integers(pixels.size, size=specks)] = rng.uniform(nearest_mm, 3000, specks)
        # A RealSense's false patches are about a degree wide, and most lie in an outer tenth.
        for _ in range(rng.poisson(self._conditions.false_patches)):
            across = rng.uniform(-0.1, 0.1) % 1 if rng.random() < 0.8 else rng.random()
            row, column = rng.integers(len(pixels)), int(across * pixels.shape[1])
            size = math.ceil(self.camera.fx * math.radians(rng.uniform(0.4, 1.5)))
            pixels[row : row + size, column : column + size] = nearest_mm + rng.uniform(100, 700)


def _level_distances(
    world: World, position: np.ndarray, facing: float, bearings: np.ndarray
) -> np.ndarray:
    """How far a level ray gets along each of the evenly spaced `bearings` from `facing`."""
    distances = np.full(len(bearings), np.inf)
    east, north = (world.trees[:, :2] - position[:2]).T
    centre_distance, radius = np.hypot(east, north), world.trees[:, 2]
    direction = (np.arctan2(north, east) - facing + np.pi) % (2 * np.pi) - np.pi
    half_width = np.arcsin(np.minimum(radius / np.maximum(centre_distance, 1e-9), 1))
    first, last = np.searchsorted(bearings, [direction - half_width, direction + half_width])
    counts = (last - first) * (centre_distance - radius < 2 * RANGE_M)

    # One entry for each pair of a tree and a bearing that hits it.
    tree = np.repeat(np.arange(len(counts)), counts)
    ray = np.arange(len(tree)) + (first - (np.cumsum(counts) - counts))[tree]
    aside = bearings[ray] - direction[tree]
    miss = centre_distance[tree] * np.sin(aside)
    inside = np.sqrt(np.maximum(radius[tree] ** 2 - miss**2, 0))
    np.minimum.at(distances, ray, np.maximum(centre_distance[tree] * np.cos(aside) - inside, 0.01))

    if len(world.walls):
        dx, dy = np.cos(bearings + facing), np.sin(bearings + facing)
        x, y = (world.walls[:, :2] - position[:2]).T[:, :, None]
        along_x, along_y = (world.walls[:, 2:] - world.walls[:, :2]).T[:, :, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            crossing = dx * along_y - dy * along_x
            reach, share = (x * along_y - y * along_x) / crossing, (x * dy - y * dx) / crossing
        hit = (reach > 0) & (share >= 0) & (share <= 1)
        distances = np.minimum(distances, np.where(hit, reach, np.inf).min(axis=0))
    return distances
