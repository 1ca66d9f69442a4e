"""From the other sensors' readings to views in the map. All of it runs on the planning thread."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from policy_trt.flight.messages import DepthFrame, Reading, Scan
from policy_trt.geometry.camera import camera_of
from policy_trt.geometry.frames import Pose
from policy_trt.navigation.lidar import ScanReader, Sweep
from policy_trt.navigation.perception import DepthReader, View, pose_at, upright
from policy_trt.policy.spec import PolicySpec
from policy_trt.settings import PilotSettings

# Gives one reading's views, from the map's pose of the world.
Viewer = Callable[[Pose], tuple[View, ...]]


class Fusion:
    def __init__(self, spec: PolicySpec, settings: PilotSettings) -> None:
        self._spec, self._sensors = spec, settings.sensors
        common = replace(settings.depth_rules(), mask=None) if settings.sensors else None
        self._rules = {
            name: replace(common, mounting=sensor.mounting, min_range=sensor.min_range)
            for name, sensor in settings.sensors.items()
            if common
        }
        self._lidars = {
            n: ScanReader(spec, band, self._rules[n]) for n, band in settings.bands().items()
        }
        self._cameras: dict[str, tuple[object, DepthReader]] = {}

    def viewer(self, reading: Reading, around: Callable[[float], Any]) -> Viewer:
        """`around` gives the estimates round a time. It is called now, and the rest is deferred."""
        middle, (first, last) = reading.captured_at, reading.span
        if isinstance(reading.data, DepthFrame):
            return partial(self._view_of, reading.name, reading.data, around(middle))
        poses = (
            around(middle - (last - first) / 2),
            around(middle),
            around(middle + (last - first) / 2),
        )
        return partial(self._views_of, reading, reading.data, poses)

    def _views_of(
        self, reading: Reading, scan: Scan, poses: tuple[Any, Any, Any], map_from_world: Pose
    ) -> tuple[View, ...]:
        points, shares, (first, last) = scan.points, None, reading.span
        if points.dtype != np.float32 or points.strides[1] != points.itemsize:
            with np.errstate(over="ignore"):
                points = np.ascontiguousarray(points, np.float32)
        if scan.times is not None and last > first and not scan.is_placed:
            shares = np.subtract(scan.times, first, dtype=np.float32)
            shares /= last - first
        sweep = Sweep(points, shares, scan.is_placed, poses)
        return self._lidars[reading.name].views(sweep, map_from_world)

    def _view_of(
        self, name: str, frame: DepthFrame, poses: Any, map_from_world: Pose
    ) -> tuple[View, ...]:
        kind, rules = (frame.pixels.shape, frame.camera), self._rules[name]
        if name not in self._cameras or self._cameras[name][0] != kind:
            camera = camera_of(*kind, self._sensors[name].fov_deg)
            self._cameras[name] = kind, DepthReader(self._spec, camera, rules)
        pose = pose_at(poses, upright(rules.mounting))
        return (self._cameras[name][1].view(frame.pixels, pose, map_from_world),)
