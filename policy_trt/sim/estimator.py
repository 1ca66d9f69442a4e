"""Odometry that drifts, and the controller that flies by it."""

import math

import numpy as np

from policy_trt.flight.messages import Setpoint
from policy_trt.geometry.frames import Pose, norm, rotation_from_euler
from policy_trt.sim.conditions import Conditions


class Estimator:
    """Adds up the vehicle's steps, each a little wrong, so its frame slides over the true one."""

    def __init__(self, start: np.ndarray, conditions: Conditions, rng: np.random.Generator) -> None:
        bearing = rng.uniform(0, math.tau)
        self._error_per_m = conditions.drift * np.array([math.cos(bearing), math.sin(bearing), 0])
        self._turn_per_m = math.radians(conditions.yaw_drift_deg)
        self._position, self._yaw_error = start, 0.0
        self._offset, self._rotation = np.zeros(3), np.eye(3)

    def follow(self, position: np.ndarray) -> None:
        step, self._position = position - self._position, position
        self._yaw_error += self._turn_per_m * norm(step)
        self._rotation = rotation_from_euler(yaw=self._yaw_error)
        self._offset = self._offset + self._rotation @ step - step + self._error_per_m * norm(step)

    def estimated(self, pose: Pose, velocity: np.ndarray) -> tuple[Pose, np.ndarray]:
        believed = Pose(pose.position + self._offset, self._rotation @ pose.rotation)
        return believed, self._rotation @ velocity

    def in_true_frame(self, setpoint: Setpoint) -> Setpoint:
        position = setpoint.position - self._offset
        way, back = position - self._position, self._rotation.T
        return Setpoint(
            position + (back @ way - way),
            back @ setpoint.velocity,
            back @ setpoint.acceleration,
            setpoint.yaw - self._yaw_error,
            setpoint.yaw_rate,
        )
