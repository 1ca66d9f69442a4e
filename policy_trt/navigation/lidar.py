"""A lidar's scan as four views, and the depth image that a policy is shown in a camera's place."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from policy_trt.geometry.camera import Camera
from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import (
    CELL_RAD,
    DepthReader,
    DepthRules,
    View,
    pose_at,
    upright,
)
from policy_trt.policy.spec import PolicySpec

# Each view has two pixels to a cell's side, and reaches 7 degrees into its neighbours.
_FOCAL, _WIDTH = 2 / CELL_RAD, 102
_STEEPEST_DEG = 55.0
_LEAST_POINTS = 20


class Band(NamedTuple):
    """Where a lidar sits and looks."""

    mounting: Pose
    lowest_deg: float
    highest_deg: float

    def face(self) -> tuple[Pose, Camera]:
        """The upright view that looks most nearly ahead, in the body's frame.

        Its top and bottom are planes, which touch the band's edges and lie inside them elsewhere.
        """
        axes = upright(self.mounting).rotation
        is_turned = self.mounting.rotation[2, 2] < 0
        down, up = (self.highest_deg, -self.lowest_deg)[:: 1 if is_turned else -1]
        above, below = (_FOCAL * math.tan(math.radians(min(a, _STEEPEST_DEG))) for a in (up, down))
        height = 2 * int((above + below) / 2)
        # Whole cells leave a little of the band out, and that is taken from its wider side.
        centre = height - below if below < above else above
        turn = rotation_from_euler(yaw=math.atan2(axes[0, 1], axes[0, 0]))
        camera = Camera(_WIDTH, height, _FOCAL, _FOCAL, (_WIDTH - 1) / 2, centre - 0.5)
        return Pose(self.mounting.position, axes @ turn), camera

    def field_of_view(self, min_range: float, radius: float) -> FieldOfView:
        ahead, camera = self.face()
        return FieldOfView.of(camera, ahead, min_range, radius, kernel.BORDER_RAD / 4)


class Sweep(NamedTuple):
    """A scan as the kernel reads it, with the estimates round its start, middle and end."""

    points: np.ndarray
    shares: np.ndarray | None  # how far through the scan each point was measured
    is_placed: bool
    poses: tuple[Any, Any, Any]


class ScanReader:
    def __init__(self, spec: PolicySpec, band: Band, rules: DepthRules) -> None:
        self._mounting, (self._ahead, camera) = band.mounting, band.face()
        self._reader = DepthReader(spec, camera, replace(rules, mounting=self._ahead))

    def views(self, sweep: Sweep, map_from_world: Pose) -> tuple[View, ...]:
        """The first looks ahead. There are none if nothing was measured, and nothing presumed."""
        first, middle, last = sweep.poses
        ahead = pose_at(middle, self._ahead)
        into_view = ahead.inverse()
        start, end = (
            into_view if sweep.is_placed else into_view.compose(pose_at(at, self._mounting))
            for at in (first, last)
        )
        views, binned = kernel.scan_views(
            self._reader.native, sweep.points, sweep.shares, start, end, ahead, map_from_world
        )
        return (
            views
            if binned >= _LEAST_POINTS or ahead.position[2] > self._reader.open_air_height
            else ()
        )


class DrawnCamera:
    """The camera that the policy was trained with, at the lidar's place."""

    def __init__(self, spec: PolicySpec, rules: DepthRules) -> None:
        trained, self._mounting = spec.training, rules.mounting
        size = trained.image_width, trained.image_height
        camera = Camera.from_fov(*size, trained.horizontal_fov_deg, trained.vertical_fov_deg)
        self.reader, self._range = DepthReader(spec, camera, rules), trained.depth_range_m

    def image(
        self, views: tuple[View, ...], voxels: Any, bracket: Any, map_from_world: Pose
    ) -> np.ndarray:
        camera, pose = self.reader.camera, map_from_world.compose(pose_at(bracket, self._mounting))
        ground = pose.position[2] - max(kernel.outlook(view)[3] for view in views)
        pixels = np.empty((camera.height, camera.width), np.float32)
        return kernel.draw_surroundings(camera, pose, views, voxels, ground, self._range, pixels)
