"""Ray-cast depth images, and the flaws that a stereo camera adds to them."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose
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

_LOST_SHARE, _SPARE_NOISE = 0.02, 1 << 18


@lru_cache(maxsize=4)
def _noise(pixels: int) -> np.ndarray:
    """Each frame takes a stretch of it, since fresh noise would cost more than drawing the frame.

    It has unit variance, and is NaN for a pixel that is lost.
    """
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(pixels + _SPARE_NOISE, dtype=np.float32)
    noise[rng.random(len(noise)) < _LOST_SHARE] = np.nan
    return noise


class _Stereo(NamedTuple):
    min_range: float
    max_range: float
    noise_per_m2: float
    disparity_at_1_m: float


def surfaces(
    camera: Camera, world: World, pose: Pose, farthest: float, thinnest: float = 0
) -> np.ndarray:
    """Exact depths, which are negative for a blank surface."""
    things = world.trees, world.walls, world.boxes, world.capsules
    rows = tuple(np.ascontiguousarray(each, float) for each in things)
    depth = np.empty((camera.height, camera.width), np.float32)
    kernel.draw(camera, pose, rows, farthest, thinnest, depth)
    if world.hills:
        kernel.draw_hills(camera, pose, world.hills, depth)
    return depth


class DepthCamera:
    def __init__(self, camera: Camera = DEFAULT_CAMERA, conditions: Conditions = FAIR) -> None:
        self.camera, self._conditions = camera, conditions
        self._stereo = _Stereo(
            conditions.min_range, conditions.max_range, _NOISE_PER_M2, camera.fx * _BASELINE_M
        )

    def render(self, world: World, pose: Pose) -> np.ndarray:
        """Metres along the optical axis, with `RANGE_M` for sky."""
        return np.abs(surfaces(self.camera, world, pose, RANGE_M))

    def photograph(
        self, world: World, pose: Pose, index: int, rng: np.random.Generator
    ) -> np.ndarray:
        """A stereo camera's frame of that `index`, which also misses what is thin or blank."""
        return self.as_stereo(
            surfaces(self.camera, world, pose, RANGE_M, _THINNEST_RAD[index % 2]), rng
        )

    def as_stereo(self, depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Millimetres, with noise that grows with distance, and 0 wherever stereo fails.

        A negative depth is that of a blank surface.
        """
        (height, width), first = depth.shape, rng.integers(_SPARE_NOISE)
        noise = _noise(depth.size)[first : first + depth.size]
        pixels = kernel.measure(
            self._stereo,
            np.ascontiguousarray(depth, np.float32),
            noise,
            np.empty(depth.shape, np.uint16),
        )
        for row, column, size in (rng.random((6, 3)) * (height, width, 0.06 * width)).tolist():
            pixels[int(row) : int(row + size), int(column) : int(column + size)] = 0
        self._add_false_readings(pixels, rng)
        return pixels

    def _add_false_readings(self, pixels: np.ndarray, rng: np.random.Generator) -> None:
        nearest_mm, specks = 1000 * self._conditions.min_range, rng.poisson(self._conditions.dust)
        for _ in range(specks):
            pixels.flat[rng.integers(pixels.size)] = rng.uniform(nearest_mm, 3000)
        # A RealSense's false patches are about a degree wide, and most lie in an outer tenth.
        for _ in range(rng.poisson(self._conditions.false_patches)):
            across = rng.uniform(-0.1, 0.1) % 1 if rng.random() < 0.8 else rng.random()
            row, column = rng.integers(len(pixels)), int(across * pixels.shape[1])
            size = math.ceil(self.camera.fx * math.radians(rng.uniform(0.4, 1.5)))
            pixels[row : row + size, column : column + size] = nearest_mm + rng.uniform(100, 700)
