"""A way to the goal as a line of corners, and the search of the map that finds it."""

import math
from dataclasses import dataclass, replace
from enum import IntFlag
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import Pose, norm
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


class Bounds(IntFlag):
    """What a search came up against, besides obstacles. The kernel's Bounds are the same."""

    NONE = 0
    FENCE = 1
    DETOUR = 2
    CROWDED_GOAL = 4


@dataclass(frozen=True)
class RouteRequest:
    """What a route is sought for. RouteRequest in kernel.h explains each."""

    start: np.ndarray
    facing: np.ndarray
    goal: np.ndarray
    tolerance: float
    radius: float
    farthest: float
    most_age: float
    lowest: np.ndarray
    highest: np.ndarray


def find_route(
    grid: Any, voxels: Any, request: RouteRequest, world_from_map: Pose, refusals: np.ndarray
) -> Route | Bounds:
    corners, met = kernel.find_route(grid, voxels, request, world_from_map, refusals)
    return Route(np.frombuffer(corners).reshape(-1, 3)) if corners else Bounds(met)


def landings(request: RouteRequest, world_from_map: Pose, sight: FieldOfView) -> list[RouteRequest]:
    """For a near goal too steep to be seen: requests up ramps that make it less so, best first."""
    east, north, rise = (request.goal - request.start).tolist()
    level = math.hypot(east, north)
    # The body's far side must stay in view too, so a way cannot use all of the camera's angle.
    edge = min(sight.up if rise > 0 else sight.down, math.pi / 4)
    steepest, slope = math.tan(0.8 * edge), math.tan(0.6 * max(edge, 0.01))
    if level > kernel.HORIZON_M or abs(rise) <= max(steepest * level, BESIDE_M):
        return []
    wanted = min((abs(rise) / slope + level) / 2, kernel.HORIZON_M)
    if wanted < 3 * sight.room:
        # The way back from a short ramp would begin too near to the goal to see it.
        wanted, slope = 3 * sight.room, slope * wanted / (3 * sight.room)
    heading = complex(east, north) / level if level > BESIDE_M else complex(*request.facing)
    here, ramps = world_from_map.place(request.start), []
    for eighths in (0, 1, -1, 2, -2, 3, -3, 4):
        way = heading * 1j ** (eighths / 2)
        step = np.array([way.real, way.imag, math.copysign(slope, rise)])
        level_step = world_from_map.rotation.dot(step)[:2]
        to_fence = np.where(level_step > 0, request.highest[:2], request.lowest[:2]) - here[:2]
        room = (np.abs(to_fence) / np.maximum(np.abs(level_step), 1e-9)).min() - 0.1
        ramps += [step * min(length, room) for length in (wanted, wanted / 2)]
    ramps.sort(key=lambda ramp: -round(norm(ramp), 1))
    return [
        replace(request, goal=request.start + ramp, farthest=2 * kernel.HORIZON_M)
        for ramp in ramps
        if norm(ramp) > 2 * BESIDE_M
    ]
