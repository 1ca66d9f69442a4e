"""Keeping a height above the ground: the z to make for, and the aim and route that lead there."""

import math
from typing import NamedTuple

from policy_trt.flight.mission.waypoints import NEGLIGIBLE_M
from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import Triple
from policy_trt.geometry.route import LOOK_AHEAD_M, STRAIGHT_M, Route
from policy_trt.navigation.ground import ground_at
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.map import Surroundings

AHEAD_M = 4.0
# A steeper way would take the body out of the view.
_USED_VIEW = 0.8


class Climb(NamedTuple):
    z: float  # that is wanted AHEAD_M on
    slope: float  # of the way there, as far as the view allows

    @classmethod
    def to(
        cls,
        height: float,
        here: Triple,
        aim: Triple,
        around: Surroundings,
        limits: Limits,
        sight: FieldOfView,
    ) -> "Climb | None":
        """To that height above the ground. None where none has been seen."""
        share = AHEAD_M / max(math.dist(aim[:2], here[:2]), AHEAD_M)
        east, north = share * (aim[0] - here[0]), share * (aim[1] - here[1])
        if (ground := ground_at(around, (here[0] + east, here[1] + north, here[2]))) is None:
            return None
        rise = limits.slope[0] * east + limits.slope[1] * north
        low, high = limits.lowest[2] + rise + NEGLIGIBLE_M, limits.highest[2] + rise - NEGLIGIBLE_M
        z = min(max(ground.height + height, low), high)
        angle = math.atan2(z - here[2], AHEAD_M)
        return cls(z, math.tan(min(max(angle, -_USED_VIEW * sight.down), _USED_VIEW * sight.up)))

    def tilted(self, here: Triple, aim: Triple, reach: float) -> Triple:
        """The policy is aimed along the slope, as far off as it is used to."""
        if (level := math.dist(aim[:2], here[:2])) <= AHEAD_M:
            return aim
        share = min(reach / level, 1)
        x, y = (start + share * (end - start) for start, end in zip(here[:2], aim, strict=False))
        return x, y, here[2] + share * level * self.slope

    def draped(self, here: Triple, whole: Route) -> Route:
        """A route spreads its change of height over all its length, which the ground does not."""
        route, near = whole.after(whole.nearest(here, LOOK_AHEAD_M)[0]), 1.5 * AHEAD_M
        start, turn, end = route.corners[0], route.point_at(near), route.corners[-1]
        spread = (end[2] - start[2]) * near / max(route.length, near)
        # One that leads over or under something is left as it is.
        if route.length <= near or abs(turn[2] - start[2]) > abs(spread) + STRAIGHT_M:
            return whole
        later = route.after(near).corners
        first = [*route.corners[: len(route.corners) - len(later) + 1], later[0]]
        lifted = ((x, y, here[2] + self.slope * math.dist((x, y), start[:2])) for x, y, _ in first)
        return Route([*lifted, *later[1:]])
