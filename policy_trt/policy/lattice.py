"""The grid of cells: a vehicle state into the network, and end states out of it.

Cells are in image order. The camera frame has x forward, y left and z up.
"""

import numpy as np

from policy_trt.policy.spec import PolicySpec


class Lattice:
    def __init__(self, spec: PolicySpec) -> None:
        self._spec = spec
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
        self._cell_from_camera = np.ascontiguousarray(self.camera_from_cell.transpose(0, 2, 1))

    def state_input(
        self,
        velocity_camera: np.ndarray,
        acceleration_camera: np.ndarray,
        goal_offset_camera: np.ndarray,
        speed: float,
    ) -> np.ndarray:
        """The network's state input, [1, 9, rows, columns]."""
        spec = self._spec
        shortest = spec.geometry.reach_m if spec.goal_shrinks_within_reach else 1e-9
        goal_scale = max(float(np.linalg.norm(goal_offset_camera)), shortest)
        vectors = np.array(
            [
                velocity_camera / speed,
                acceleration_camera / spec.acceleration_scale(speed),
                goal_offset_camera / goal_scale,
            ]
        )
        in_cells = (vectors @ self.camera_from_cell).reshape(-1, 9)
        return in_cells.T.astype(np.float32, order="C").reshape(spec.input_shapes["state"])

    def end_states(self, outputs: np.ndarray, speed: float) -> np.ndarray:
        """[cell, (offset, velocity, acceleration), xyz] in the camera frame, from [10, cell]."""
        outputs = outputs.astype(np.float64)
        states = np.empty((outputs.shape[1], 3, 3))
        distance = (1 + outputs[2]) * (self._spec.geometry.reach_m / 2)
        steered = self.anchors + outputs[:2] * self.half_steering
        states[:, 0] = distance[:, None] * _directions(steered)
        states[:, 1:] = outputs[3:9].T.reshape(-1, 2, 3) @ self._cell_from_camera
        states[:, 1] *= speed
        states[:, 2] *= self._spec.acceleration_scale(speed)
        return states


def _directions(angles: np.ndarray) -> np.ndarray:
    cosine, sine = np.cos(angles), np.sin(angles)
    return np.array([cosine[1] * cosine[0], cosine[1] * sine[0], sine[1]]).T
