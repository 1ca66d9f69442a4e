"""What the Pilot knows, as it is shown to people: the same in RViz, the log and pictures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from policy_trt.geometry.frames import Pose, Vector
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Verdict
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.selection import Plan

# For each verdict: what it is called, and its red, green and blue.
LEGEND = {
    Verdict.UNTRIED: ("not tried", (0.6, 0.6, 0.6)),
    Verdict.CLEAR: ("clear", (0.1, 0.8, 0.2)),
    Verdict.OVER_A_LIMIT: ("over a limit", (1.0, 0.7, 0.0)),
    Verdict.TOO_SHORT: ("too short", (0.55, 0.35, 0.15)),
    Verdict.TOO_NEAR: ("too near", (0.9, 0.1, 0.1)),
    Verdict.NOT_SEEN: ("unseen", (0.2, 0.4, 1.0)),
    Verdict.CROSSED: ("meets a mover", (0.8, 0.2, 0.9)),
}


@dataclass(frozen=True)
class Sight:
    """A copy that any thread may read. Taking it is quick, and unpacking waits for a reader."""

    route: np.ndarray  # [corner, xyz], which is empty without a route
    _origin: Vector
    _blocks: bytes
    _world_from_map: Pose

    @classmethod
    def of(cls, surroundings: Surroundings, route: np.ndarray | None) -> "Sight":
        origin, blocks = surroundings.obstacle_blocks()
        corners = np.empty((0, 3)) if route is None else route
        return cls(corners, origin, blocks, surroundings.world_from_map)

    @cached_property
    def obstacles(self) -> np.ndarray:
        """[voxel, xyz]: a point in each near voxel that was measured to be occupied."""
        blocks = np.frombuffer(self._blocks, np.float32).reshape(-1, 3, kernel.BLOCK_POINTS)
        points = blocks.transpose(0, 2, 1).reshape(-1, 3)
        # A block that is not full repeats its last point.
        points = points[np.diff(points, axis=0, prepend=np.inf).any(axis=1)] + self._origin
        placed: np.ndarray = points @ self._world_from_map.rotation.T
        return placed + self._world_from_map.position


def judged_candidates(plan: Plan, points: int) -> list[tuple[Verdict, np.ndarray]]:
    """Each of the policy's paths as a line of so many points, the most wanted first."""
    proposal = plan.proposal
    paths = (proposal.path(candidate).points(points) for candidate in proposal.order)
    return list(zip(plan.verdicts, paths, strict=True))
