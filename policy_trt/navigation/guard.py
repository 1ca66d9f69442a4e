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
    """Passes a path only if all of it up to its stop was seen to be empty, with room to spare."""

    radius: float
    preferred_clearance: float
    camera_offset: float
    surroundings: Surroundings

    @property
    def blind_radius(self) -> float:
        # A path enters the view of a camera that is off its line only further on.
        return _BLIND_RADIUS_M + 2 * self.camera_offset

    @property
    def views(self) -> list[View]:
        return self.surroundings.views

    def room(self, trajectory: Trajectory) -> float | None:
        """None unless all of the path is clear. Otherwise its clearance, up to the preferred."""
        return kernel.judge(self, trajectory, math.inf)
