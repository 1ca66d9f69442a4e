"""The clearance guard: which paths may be flown, given what the camera has seen."""

from collections.abc import Sequence
from dataclasses import dataclass

from policy_trt.kernel import kernel
from policy_trt.planning.surroundings import Surroundings
from policy_trt.planning.trajectory import Trajectory

MIN_LOOKAHEAD_M, HORIZON_M = kernel.MIN_LOOKAHEAD_M, kernel.HORIZON_M
# No camera sees the space right beside it.
_BLIND_RADIUS_M = 0.5


@dataclass(frozen=True)
class Guard:
    radius: float
    preferred_clearance: float
    camera_offset: float
    surroundings: Surroundings

    def judge(
        self, trajectory: Trajectory, reaction_time: float, lookahead: float
    ) -> tuple[float, Sequence[float]] | None:
        """None unless the path can be flown as far as its stop, and for at least `lookahead`.

        Otherwise its clearance up to the horizon, at most the preferred one, and where it is then.
        """
        # A path enters the view of a camera that is off its line only further on.
        blind_radius = _BLIND_RADIUS_M + 2 * self.camera_offset
        return kernel.judge(
            self.radius,
            self.preferred_clearance,
            blind_radius,
            reaction_time,
            self.surroundings.views,
            trajectory.path,
            lookahead,
        )
