"""Keeping a route to one goal up to date, and aiming a policy along it."""

import math
import struct
from dataclasses import dataclass, replace
from enum import IntFlag
from typing import Any

import numpy as np

from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import Pose, Triple, norm
from policy_trt.geometry.route import BESIDE_M, Route
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Guard, Response
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.map import Surroundings

# A search that fails has tried every column, so it is repeated less often.
_SEARCH_PERIOD_S, HOPELESS_PERIOD_S = 0.25, 1.0
# A route that strays less than the first from a straight line, or adds less than the second, goes
# round no more than a few trees. The policy sees farther than the map, and does that better.
_POLICYS_DETOUR_M, _POLICYS_EXCESS_M = 1.0, 2.5
_MOST_REFUSALS = 64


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
    zones: bytes = b""


def find_route(
    grid: Any, request: RouteRequest, world_from_map: Pose, refusals: np.ndarray
) -> Route | Bounds:
    corners, met = kernel.find_route(grid, request, world_from_map, refusals)
    return Route(struct.iter_unpack("3d", corners)) if corners else Bounds(met)


def _ramps(request: RouteRequest, world_from_map: Pose, sight: FieldOfView) -> list[RouteRequest]:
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


def _aim_along(route: Route, reach: float, is_a_ramp: bool) -> Triple | None:
    """None if the policy may be aimed at the goal itself."""
    start, end = route.corners[0], route.corners[-1]
    if route.bulge(reach, towards=end) < _POLICYS_DETOUR_M:
        return end if is_a_ramp else None
    along = min(reach, route.length)
    while route.bulge(along) > _POLICYS_DETOUR_M / 2:
        along *= 0.8
    way = route.point_at(along) - start
    # A near aim would make the policy slow down, as for a goal.
    east, north, _ = (way * (reach / max(norm(way), 1e-9))).tolist()
    return start[0] + east, start[1] + north, start[2] + way.item(2)


@dataclass(frozen=True)
class Rules:
    tolerance: float
    most_detour: float
    reach: float  # of the policy's paths
    lays_ramps: bool = True  # A vehicle that is carried would never get to the end of one.


@dataclass(slots=True)
class _Search:
    """One question, as the vehicle stood when it was asked, and then its answer.

    The route is the setpoint's, which is `here`. The vehicle may fly steadily beside it.
    """

    rules: Rules
    here: Triple
    yaw: float
    goal: Triple
    is_a_ramp: bool
    farthest: float
    most_age: float
    refusals: list[np.ndarray]
    limits: Limits
    guard: Guard
    sight: FieldOfView
    found: Route | Bounds = Bounds.NONE
    aim: Triple | None = None

    def run(self, grid: Any) -> None:
        into_map, offset = (
            self.guard.map_from_world,
            np.array(Response(*self.guard.response).steady_offset),
        )
        world_from_map, refusals = into_map.inverse(), np.array(self.refusals, float)

        def search(request: RouteRequest) -> Route | Bounds:
            return find_route(grid, request, world_from_map, refusals)

        request = self._request(offset)
        self.found = found = search(request)
        if isinstance(found, Bounds):
            return
        may_climb = self.rules.lays_ramps and not self.is_a_ramp
        if may_climb and found.bulge(found.length) < _POLICYS_DETOUR_M:
            for ramp in map(search, _ramps(request, world_from_map, self.sight)):
                if isinstance(ramp, Route) and len(ramp.corners) == 2:
                    found, self.is_a_ramp = ramp, True
                    break
        self.found = found.moved(Pose(world_from_map.position - offset, world_from_map.rotation))
        self.aim = _aim_along(self.found, self.rules.reach, self.is_a_ramp)

    def _request(self, offset: np.ndarray) -> RouteRequest:
        guard, limits, into_map = self.guard, self.limits, self.guard.map_from_world
        in_gusts = guard.body_radius + kernel.ALLOWANCE_M + max(Response(*guard.response).gusts)
        # The search knows only a level band, so one that slopes is widened by what it sees of that.
        spare = np.array([0, 0, math.hypot(*limits.slope) * kernel.SURFACE_RANGE_M])
        radius = max(guard.radius, in_gusts)
        goal = *self.goal[:2], min(self.goal[2], limits.highest[2] + spare[2])
        return RouteRequest(
            into_map.place(offset + self.here),
            into_map.rotation[:2, :2].dot((math.cos(self.yaw), math.sin(self.yaw))),
            into_map.place(offset + goal),
            self.rules.tolerance,
            radius,
            max(self.farthest, math.dist(self.goal, self.here) + radius),
            self.most_age,
            offset + limits.lowest - spare,
            offset + limits.highest + spare,
            limits.zones,
        )


class Router:
    """It asks for a search after a frame, and takes the answer up before a later one."""

    def __init__(self, goal: Triple, rules: Rules) -> None:
        self.goal, self._rules = goal, rules
        self.route: Route | None = None
        self.no_way: Bounds | None = None
        # The end of a ramp, on the way to a goal that is too steep to be seen.
        self.climb_waypoint: Triple | None = None
        self.next_search, self._nearest = -math.inf, math.inf
        self._aim: Triple | None = None
        self._search: _Search | None = None
        self._refusals: list[np.ndarray] = []
        self._first_frame: int | None = None
        self._is_a_detour, self._trusts_older_frames = False, True

    def move_goal(self, goal: Triple) -> None:
        self._nearest += math.dist(goal, self.goal)
        self.goal = goal

    def aim(self, is_leading: bool) -> Triple:
        """Where the policy is told to go. A route that leads is followed even if hardly longer."""
        return (self._aim if is_leading or self._is_a_detour else None) or self.goal

    def shift(self, shift: Pose) -> None:
        self.route = self.route and self.route.moved(shift)
        self._aim = self.climb_waypoint = self._search = None
        self.next_search = -math.inf

    def refuse(self, place_in_map: np.ndarray) -> None:
        """The guard will not pass here, though the map shows no reason."""
        self._refusals = [*self._refusals[1 - _MOST_REFUSALS :], place_in_map]
        self.next_search = -math.inf

    def ask(
        self,
        time: float,
        around: Surroundings,
        here: Triple,
        yaw: float,
        limits: Limits,
        guard: Guard,
        sight: FieldOfView,
    ) -> None:
        self.next_search = time + _SEARCH_PERIOD_S
        self._nearest = min(self._nearest, math.dist(self.goal, here))
        self._first_frame = min(self._first_frame or around.frames, around.frames)
        most_age = math.inf if self._trusts_older_frames else around.frames - self._first_frame + 1
        goal, is_a_ramp = self.climb_waypoint or self.goal, self.climb_waypoint is not None
        bounds = self._nearest + self._rules.most_detour, most_age, self._refusals
        self._search = _Search(
            self._rules, here, yaw, goal, is_a_ramp, *bounds, limits, guard, sight
        )
        around.search(self._search.run)

    def refresh(self, time: float, here: Triple, is_searching: bool) -> None:
        if self.climb_waypoint and math.dist(self.climb_waypoint, here) < BESIDE_M:
            self.climb_waypoint, self._search, self.next_search = None, None, -math.inf
        if self._search is None or is_searching:
            return
        answer, self._search = self._search, None
        self._aim = answer.aim
        if isinstance(answer.found, Route):
            self.route, self.no_way = answer.found, None
            start, *_, end = self.route.corners
            excess = self.route.length - math.dist(start, end)
            self._is_a_detour = excess > _POLICYS_EXCESS_M or answer.is_a_ramp
            if answer.is_a_ramp and self.climb_waypoint is None:
                self.climb_waypoint = end
        elif self.climb_waypoint:
            self.climb_waypoint, self.next_search = None, -math.inf
        elif self._trusts_older_frames:
            # A door may have been opened since an earlier flight, and a gap that was refused may be
            # passable now that the vehicle is steadier. So both are looked at again.
            self._trusts_older_frames, self.next_search, self._refusals = False, -math.inf, []
        else:
            self.route, self.no_way = None, answer.found
            self.next_search = time + HOPELESS_PERIOD_S
