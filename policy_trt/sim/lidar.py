"""A lidar whose rays fall at random within its band, as a Livox's do, a quarter turn at a time."""

import math
from functools import lru_cache

import numpy as np

from policy_trt.flight.messages import Scan
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.sensor_settings import Sensor
from policy_trt.sim.depth_camera import surfaces
from policy_trt.sim.world import World

RANGE_M, PERIOD_S = 40.0, 0.1
_STEEPEST_DEG, _FOCAL, _PATTERNS, _NOISE_M = 60.0, 80, 7, 0.02
_QUARTERS = [Pose(np.zeros(3), rotation_from_euler(yaw=i * math.pi / 2)) for i in range(4)]


def band_of(sensor: Sensor) -> tuple[float, float]:
    """In degrees. No rays are played near the poles."""
    return max(sensor.min_elevation_deg, -_STEEPEST_DEG), min(
        sensor.max_elevation_deg, _STEEPEST_DEG
    )


@lru_cache(4)
def _patterns(band: tuple[float, float], rays: int) -> tuple[Camera, np.ndarray, np.ndarray]:
    """A camera that holds a quarter of the band, sets of its pixels, and the ray of each pixel."""
    below, above = (_FOCAL * math.sqrt(2) * abs(math.tan(math.radians(edge))) for edge in band)
    camera = Camera(2 * _FOCAL, math.ceil(above + below), _FOCAL, _FOCAL, _FOCAL - 0.5, above - 0.5)
    ways = camera.rays().reshape(3, -1).T
    lengths = np.linalg.norm(ways, axis=1).astype(float)
    elevations = np.degrees(np.arcsin(ways[:, 2] / lengths))
    shares = (elevations >= band[0]) * (elevations <= band[1]) / lengths**3
    rng = np.random.default_rng(0)
    return camera, rng.choice(len(ways), (_PATTERNS, rays // 4), p=shares / shares.sum()), ways


class Lidar:
    """It measures blank surfaces too, and things of any thickness that a ray happens to meet."""

    def __init__(self, sensor: Sensor, rays: int, rng: np.random.Generator) -> None:
        self._sensor, self._rng = sensor, rng
        self._camera, self._patterns, self._ways = _patterns(band_of(sensor), rays)
        self._quarters: list[tuple[float, np.ndarray]] = []
        self._taken = 0

    def whole_scan(self, world: World, body: Pose, time: float) -> Scan:
        """As from a vehicle that has stood still."""
        scans = [self._turn_on(world, body, time) for _ in _QUARTERS]
        assert scans[-1]
        return scans[-1]

    def step(self, world: World, body: Pose, time: float) -> Scan | None:
        """A scan, each time that one is complete."""
        scan = None
        # After a stall, whole scans are left out.
        self._taken += 4 * max(int(time / PERIOD_S - self._taken / 4), 0)
        while time >= (self._taken - 3) * PERIOD_S / 4 - 1e-9:
            scan = self._turn_on(world, body, time) or scan
        return scan

    def _turn_on(self, world: World, body: Pose, time: float) -> Scan | None:
        quarter, pixels = _QUARTERS[self._taken % 4], self._patterns[self._taken % _PATTERNS]
        self._taken += 1
        pose = body.compose(self._sensor.mounting).compose(quarter)
        depths = abs(surfaces(self._camera, world, pose, RANGE_M).ravel()[pixels])
        points = self._ways[pixels] * depths[:, None]
        ranges = np.sqrt(np.einsum("ij,ij->i", points, points))
        noise = 1 + _NOISE_M * self._rng.standard_normal(len(ranges), np.float32) / ranges
        is_read = (ranges >= self._sensor.min_range) & (ranges < 0.999 * RANGE_M)
        points *= (noise * is_read)[:, None]
        self._quarters.append((time, points @ quarter.rotation.T.astype(np.float32)))
        if len(self._quarters) < len(_QUARTERS):
            return None
        (times, parts), self._quarters = zip(*self._quarters, strict=True), []
        offsets = np.subtract(times, times[0], dtype=np.float32).repeat(len(pixels))
        return Scan(times[0], np.concatenate(parts), offsets)
