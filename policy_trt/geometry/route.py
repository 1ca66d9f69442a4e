"""A way as a line of corners."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from policy_trt.geometry.frames import Pose, Triple
from policy_trt.kernel import kernel

# A place this near is as good as here, and its bearing means little.
BESIDE_M = 0.4
# A straight line stands for a way that strays less than this from it.
STRAIGHT_M = 0.2
# The vehicle looks, and checks its course, this far ahead.
LOOK_AHEAD_M = kernel.HORIZON_M / 2


def _between(start: Sequence[float], end: Sequence[float], share: float) -> Triple:
    (x, y, z), (to_x, to_y, to_z) = start, end
    return x + share * (to_x - x), y + share * (to_y - y), z + share * (to_z - z)


def _nearest_on(start: Triple, end: Sequence[float], point: Sequence[float]) -> tuple[float, float]:
    """How far along a straight leg it is nearest to `point`, and how near."""
    length = math.dist(start, end)
    # By the law of cosines.
    ahead = length**2 + math.dist(start, point) ** 2 - math.dist(end, point) ** 2
    share = min(max(ahead / max(2 * length**2, 1e-12), 0), 1)
    return share * length, math.dist(_between(start, end, share), point)


class Route:
    """It has few corners and is read at each frame, so it keeps them as plain numbers."""

    def __init__(self, corners: Iterable[Sequence[float]]) -> None:
        self.corners = list(map(tuple, corners))
        self._marks = [0.0, *accumulate(map(math.dist, self.corners, self.corners[1:]))]
        self.length = self._marks[-1]

    def _at(self, along: float) -> Triple:
        leg = min(bisect_right(self._marks, along), len(self._marks) - 1)
        begins, ends = self._marks[leg - 1], self._marks[leg]
        share = min((along - begins) / max(ends - begins, 1e-9), 1)
        return _between(self.corners[leg - 1], self.corners[leg], share)

    def point_at(self, along: float) -> np.ndarray:
        """So far from the start, or else the end."""
        return np.array(self._at(along))

    def nearest(self, point: Sequence[float], within: float) -> tuple[float, float]:
        """How far along its first `within` metres the route is nearest to `point`, and how near."""
        best = 0.0, math.inf
        for leg in range(min(bisect_left(self._marks, within), len(self._marks) - 1)):
            along, miss = _nearest_on(self.corners[leg], self.corners[leg + 1], point)
            best = (self._marks[leg] + along, miss) if miss < best[1] else best
        return best

    def after(self, along: float) -> "Route":
        later = self.corners[max(bisect_right(self._marks, along), 1) : -1]
        return Route([self._at(along), *later, self.corners[-1]])

    def bulge(self, along: float, towards: Triple | None = None) -> float:
        """How far the first `along` metres stray from the straight line over them, or `towards`."""
        end, inner = self._at(along), self.corners[1 : bisect_left(self._marks, along)]
        points = [*inner, end] if towards else inner
        return max(
            (_nearest_on(self.corners[0], towards or end, at)[1] for at in points), default=0
        )

    def moved(self, shift: Pose) -> "Route":
        return Route((self.corners @ shift.rotation.T + shift.position).tolist())
