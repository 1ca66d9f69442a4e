"""The grid of cells: a vehicle state into the network, and end states out of it.

Cells are in image order. The camera frame has x forward, y left and z up.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from policy_trt.kernel import kernel
from policy_trt.policy.yopo.spec import YopoSpec

_UNROTATED = np.eye(3)


class _Scales(NamedTuple):
    """What the network's numbers are shares of. A goal nearer than `full_goal` reads as shorter."""

    reach: float
    full_goal: float
    speed: float
    acceleration: float


class Lattice:
    def __init__(self, spec: YopoSpec) -> None:
        self._spec, self._scales = spec, lru_cache(1)(self._scales_at)
        geometry = spec.geometry

        def anchors(cells: int, fov_deg: float) -> np.ndarray:
            return np.radians(fov_deg) / cells * ((cells - 1) / 2 - np.arange(cells))

        azimuth = np.tile(anchors(geometry.columns, geometry.horizontal_fov_deg), geometry.rows)
        elevation = np.repeat(anchors(geometry.rows, geometry.vertical_fov_deg), geometry.columns)
        self.anchors = np.stack([azimuth, elevation])
        steering_deg = [[geometry.horizontal_steering_deg], [geometry.vertical_steering_deg]]
        self.half_steering = np.radians(steering_deg) / 2
        forward = _directions(self.anchors)
        left = np.stack([-np.sin(azimuth), np.cos(azimuth), np.zeros_like(azimuth)], axis=1)
        self.camera_from_cell = np.stack([forward, left, np.cross(forward, left)], axis=2)

        self._state_shape = spec.input_shapes["state"]
        steering = np.broadcast_to(self.half_steering, self.anchors.shape)
        columns = [self.anchors.T, steering.T, self.camera_from_cell.reshape(-1, 9)]
        self._cells = np.ascontiguousarray(np.hstack(columns))
        half_view = np.radians([geometry.horizontal_fov_deg, geometry.vertical_fov_deg]) / 2
        self._whole_views = np.tile([0, 0, *half_view, *_UNROTATED.flat], (len(self._cells), 1))

    def _scales_at(self, speed: float) -> _Scales:
        spec, reach = self._spec, self._spec.geometry.reach_m
        full_goal = reach if spec.goal_shrinks_within_reach else 1e-9
        return _Scales(reach, full_goal, speed, spec.acceleration_scale(speed))

    def state_input(
        self, told: np.ndarray, speed: float, rotation: np.ndarray = _UNROTATED
    ) -> np.ndarray:
        """[1, 9, rows, columns], from a velocity, an acceleration and the offset of the goal.

        Those rows of `told` are in the camera's frame, or in the one that `rotation` maps it to.
        """
        state = np.empty(self._state_shape, np.float32)
        return kernel.state_input(self._cells, told, self._scales(speed), rotation, state)

    def end_states(
        self, outputs: np.ndarray, speed: float, rotation: np.ndarray = _UNROTATED
    ) -> np.ndarray:
        """[cell, (offset, velocity, acceleration), xyz] from the first nine of [channel, cell].

        They are in the camera's frame, or in the one that `rotation` maps it to.
        """
        return self._decoded(self._cells, outputs, speed, rotation)

    def free_end_states(
        self, outputs: np.ndarray, speed: float, rotation: np.ndarray = _UNROTATED
    ) -> np.ndarray:
        """As `end_states`, with each cell looking straight ahead and steering over all the view."""
        return self._decoded(self._whole_views, outputs, speed, rotation)

    def _decoded(
        self, cells: np.ndarray, outputs: np.ndarray, speed: float, rotation: np.ndarray
    ) -> np.ndarray:
        return kernel.end_states(
            cells,
            np.ascontiguousarray(outputs[:9], np.float32),
            self._scales(speed),
            rotation,
            np.empty((len(cells), 3, 3)),
        )


def _directions(angles: np.ndarray) -> np.ndarray:
    cosine, sine = np.cos(angles), np.sin(angles)
    return np.array([cosine[1] * cosine[0], cosine[1] * sine[0], sine[1]]).T
