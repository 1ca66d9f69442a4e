"""Quintic paths, and stopping on them.

A *state* is a [3, 3] array: position, velocity and acceleration, each as x, y, z.

A trajectory brakes by slowing the time of its own path. So it stops on ground that was
checked, and position, velocity and acceleration stay continuous.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from policy_trt.kernel import kernel

BRAKE_RAMP_S = kernel.BRAKE_RAMP_S

_DIFFERENTIATE = np.diag(np.arange(1.0, 6), k=1)
# Turns the powers of time into the rows that give position, velocity and acceleration.
_DERIVATIVES = np.stack([np.eye(6), _DIFFERENTIATE, _DIFFERENTIATE @ _DIFFERENTIATE])


def at_rest(position: np.ndarray) -> np.ndarray:
    state = np.zeros((3, 3))
    state[0] = position
    return state


def quintic(start: np.ndarray, end: np.ndarray, duration: float) -> np.ndarray:
    """Coefficients [xyz, rising power] of the path from `start` to `end`."""
    return kernel.join(start, end, duration, np.empty((3, 6)))


def time_powers(times: np.ndarray) -> np.ndarray:
    """[..., power, time] for times [..., time]."""
    powers = np.empty((*times.shape[:-1], 6, times.shape[-1]))
    powers[..., 0, :] = 1
    for power in range(1, 6):
        np.multiply(powers[..., power - 1, :], times, out=powers[..., power, :])
    return powers


def evaluate(coefficients: np.ndarray, times: np.ndarray) -> np.ndarray:
    """States [..., derivative, xyz, time] of paths [..., xyz, 6] at times [..., time]."""
    derivatives = coefficients[..., None, :, :] @ _DERIVATIVES.transpose(0, 2, 1)
    states: np.ndarray = derivatives @ time_powers(times)[..., None, :, :]
    return states


@dataclass(frozen=True)
class Trajectory:
    """A path flown from `start_time`. Unless it is replaced, it brakes after `brake_after`."""

    coefficients: np.ndarray
    duration: float
    start_time: float = 0.0
    brake_after: float = math.inf
    brake_time: float = 2 * BRAKE_RAMP_S
    brake_ramp: float = BRAKE_RAMP_S  # or half of `brake_time`, if that is less

    @classmethod
    def hold(cls, position: np.ndarray, time: float) -> "Trajectory":
        coefficients = np.zeros((3, 6))
        coefficients[:, 0] = position
        return cls(coefficients, 0.0, time)

    @property
    def rest_time(self) -> float:
        """When it stands still. A path that is flown to its end must end at rest."""
        if self.brake_after >= self.duration:
            return self.start_time + self.duration
        return self.start_time + self.brake_after + self.brake_time

    @property
    def path(self) -> tuple[np.ndarray, float, float, float, float]:
        """As the kernel takes it."""
        return self.coefficients, self.duration, self.brake_after, self.brake_time, self.brake_ramp

    def state(self, time: float) -> np.ndarray:
        state = kernel.flown_state(self.path, max(time - self.start_time, 0.0), np.empty((3, 3)))
        if time >= self.rest_time:
            state[1:] = 0
        return state

    def moved(self, rotation: np.ndarray, translation: np.ndarray) -> "Trajectory":
        coefficients = rotation @ self.coefficients
        coefficients[:, 0] += translation
        return replace(self, coefficients=coefficients)
