"""A path as it is flown: from a given time, and with its stop."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from policy_trt.geometry.frames import Vector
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
    # When it stands still. A path that is flown to its end must end at rest.
    rest_time: float = field(init=False)

    def __post_init__(self) -> None:
        duration = sum(self.path.durations)
        is_braked = self.brake_after < duration
        lasts = self.brake_after + self.brake_time if is_braked else duration
        self.rest_time = self.start_time + lasts

    @classmethod
    def hold(cls, position: Vector, time: float) -> "Trajectory":
        return cls(Path.straight(position, np.zeros(3), 0.0), time)

    @property
    def stop(self) -> np.ndarray:
        """Where it comes to rest."""
        return np.array(kernel.state_at(self, self.rest_time)[0])

    def state(self, time: float) -> np.ndarray:
        """Before its start, it is traced backwards."""
        return np.array(kernel.state_at(self, time))

    def moved(self, rotation: np.ndarray, translation: np.ndarray) -> "Trajectory":
        return replace(self, path=self.path.moved(rotation, translation))
