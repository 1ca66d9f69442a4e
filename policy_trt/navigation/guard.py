"""The clearance guard: which paths may be flown, given what the camera has seen."""

import math
from dataclasses import dataclass

from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View
from policy_trt.navigation.surroundings import Surroundings

MIN_LOOKAHEAD_M, HORIZON_M = kernel.MIN_LOOKAHEAD_M, kernel.HORIZON_M
# No camera sees the space right beside it.
_BLIND_RADIUS_M = 0.5


@dataclass(frozen=True)
class Guard:
    radius: float
    preferred_clearance: float
    camera_offset: float
    surroundings: Surroundings

    def packed(self, reaction_time: float) -> tuple[float, float, float, float, list[View]]:
        """As the kernel takes it."""
        # A path enters the view of a camera that is off its line only further on.
        blind_radius = _BLIND_RADIUS_M + 2 * self.camera_offset
        views = self.surroundings.views
        return self.radius, self.preferred_clearance, blind_radius, reaction_time, views

    def room(self, trajectory: Trajectory, reaction_time: float) -> float | None:
        """None unless all of the path is clear. Otherwise its clearance, up to the preferred."""
        return kernel.judge(self.packed(reaction_time), trajectory.path, math.inf)
