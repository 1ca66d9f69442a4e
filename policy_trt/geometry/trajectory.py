"""A path as it is flown: from a given time, and with its stop."""

import math
from dataclasses import dataclass, replace

import numpy as np

from policy_trt.geometry.path import Path
from policy_trt.kernel import kernel

BRAKE_RAMP_S = kernel.BRAKE_RAMP_S


@dataclass(slots=True)
class Trajectory:
    """A path flown from `start_time`. Unless it is replaced, it brakes after `brake_after`.

    It brakes by slowing the time of its own path. So it stops on ground that was checked, and
    position, velocity and acceleration stay continuous.
    """

    path: Path
    start_time: float = 0.0
    brake_after: float = math.inf
    brake_time: float = 2 * BRAKE_RAMP_S
    brake_ramp: float = BRAKE_RAMP_S  # or half of `brake_time`, if that is less

    @classmethod
    def hold(cls, position: np.ndarray, time: float) -> "Trajectory":
        return cls(Path.straight(position, np.zeros(3), 0.0), time)

    @property
    def rest_time(self) -> float:
        """When it stands still. A path that is flown to its end must end at rest."""
        duration = self.path.duration
        if self.brake_after >= duration:
            return self.start_time + duration
        return self.start_time + self.brake_after + self.brake_time

    @property
    def stop(self) -> np.ndarray:
        """Where it comes to rest."""
        place: np.ndarray = self.state(self.rest_time)[0]
        return place

    def state(self, time: float) -> np.ndarray:
        state = kernel.flown_state(self, max(time - self.start_time, 0.0), np.empty((3, 3)))
        if time >= self.rest_time:
            state[1:] = 0
        return state

    def moved(self, rotation: np.ndarray, translation: np.ndarray) -> "Trajectory":
        return replace(self, path=self.path.moved(rotation, translation))
