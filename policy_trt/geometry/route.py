"""A way as a line of corners."""

import math
from itertools import accumulate, pairwise

import numpy as np

from policy_trt.geometry.frames import Pose
from policy_trt.kernel import kernel

# A place this near is as good as here, and its bearing means little.
BESIDE_M = 0.4
# A straight line stands for a way that strays less than this from it.
STRAIGHT_M = 0.2
# The vehicle looks, and checks its course, this far ahead.
LOOK_AHEAD_M = kernel.HORIZON_M / 2


class Route:
    def __init__(self, corners: np.ndarray) -> None:
        self.corners = corners
        legs = (math.dist(*ends) for ends in pairwise(corners.tolist()))
        self._marks = np.array([0.0, *accumulate(legs)])
        self.length = float(self._marks[-1])

    def point_at(self, along: float) -> np.ndarray:
        """So far from the start, or else the end."""
        leg = min(int(self._marks.searchsorted(along, side="right")), len(self._marks) - 1)
        begins, ends = self._marks[leg - 1 : leg + 1].tolist()
        share = min((along - begins) / max(ends - begins, 1e-9), 1)
        point: np.ndarray = (1 - share) * self.corners[leg - 1] + share * self.corners[leg]
        return point

    def nearest(self, point: np.ndarray, within: float) -> tuple[float, float]:
        """How far along its first `within` metres the route is nearest to `point`, and how near."""
        legs = min(int(self._marks.searchsorted(within)), len(self._marks) - 1)
        lengths = np.diff(self._marks[: legs + 1])
        ways, offsets = np.diff(self.corners[: legs + 1], axis=0), point - self.corners[:legs]
        shares = ((ways * offsets).sum(axis=1) / np.maximum(lengths**2, 1e-12)).clip(0, 1)
        misses = ((offsets - shares[:, None] * ways) ** 2).sum(axis=1)
        leg = int(misses.argmin())
        return float(self._marks[leg] + shares[leg] * lengths[leg]), math.sqrt(misses[leg])

    def after(self, along: float) -> "Route":
        later = self.corners[1:-1][self._marks[1:-1] > along]
        return Route(np.vstack([self.point_at(along), later, self.corners[-1]]))

    def bulge(self, along: float, towards: np.ndarray | None = None) -> float:
        """How far the first `along` metres stray from the straight line over them, or `towards`."""
        start, end = self.corners[0], self.point_at(along)
        way = (end if towards is None else towards) - start
        offsets = np.vstack([self.corners[self._marks < along], end]) - start
        shares = (offsets.dot(way) / max(way.dot(way), 1e-12)).clip(0, 1)
        return math.sqrt(((offsets - shares[:, None] * way) ** 2).sum(axis=1).max())

    def moved(self, shift: Pose) -> "Route":
        return Route(self.corners @ shift.rotation.T + shift.position)
