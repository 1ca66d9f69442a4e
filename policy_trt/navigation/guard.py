"""The clearance guard: which paths may be flown, given what the camera has seen."""

import math
from dataclasses import dataclass, field

import numpy as np

from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.surroundings import Surroundings

MIN_LOOKAHEAD_M, HORIZON_M = kernel.MIN_LOOKAHEAD_M, kernel.HORIZON_M


@dataclass(frozen=True)
class Guard:
    """Passes a path only if all that the body sweeps up to its stop was seen to be empty, and no
    obstacle comes within `radius`. That must hold on the path, and `vehicle_offset` beside it.
    """

    surroundings: Surroundings
    radius: float
    preferred_clearance: float
    body_radius: float
    blind_radius: float  # no camera sees the space this near to the vehicle's centre
    vehicle_offset: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def allowing_for(self, vehicle_offset: np.ndarray, wander: float) -> "Guard":
        """For a vehicle that is off its setpoint, and may stray by `wander` more."""
        return Guard(
            self.surroundings,
            self.radius + wander,
            self.preferred_clearance + wander,
            self.body_radius,
            self.blind_radius,
            vehicle_offset,
        )

    def room(self, trajectory: Trajectory) -> float | None:
        """None unless all of the path is clear. Otherwise its clearance, up to the preferred."""
        return kernel.judge(self, trajectory, math.inf)
