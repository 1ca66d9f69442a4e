"""Keeping a route to one goal up to date, and aiming a policy along it."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import Pose, norm
from policy_trt.navigation.guard import Guard
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.route import BESIDE_M, Bounds, Route, RouteRequest, find_route, landings

# A search that fails has tried every column, so it is repeated less often.
_SEARCH_PERIOD_S, HOPELESS_PERIOD_S = 0.25, 1.0
# A route that strays less than the first from a straight line, or adds less than the second, goes
# round no more than a few trees. The policy sees farther than the map, and does that better.
_POLICYS_DETOUR_M, _POLICYS_EXCESS_M = 1.0, 2.5
_MOST_REFUSALS = 64


@dataclass(frozen=True)
class Rules:
    tolerance: float
    most_detour: float
    reach: float  # of the policy's paths
    lays_ramps: bool = True  # A vehicle that is carried would never get to the end of one.


@dataclass(frozen=True)
class _Answer:
    """In the map's frame. Without an `aim`, the policy is aimed at the goal itself."""

    found: Route | Bounds
    aim: np.ndarray | None = None
    is_to_a_landing: bool = False


class Router:
    """Searches are left for the Surroundings to do later, and their answer is taken up with the
    next frame. So no plan waits for one, and a replay finds the same routes.
    """

    def __init__(self, goal: np.ndarray, surroundings: Surroundings, rules: Rules) -> None:
        self.goal = goal
        # Whether the policy is aimed along the route even where that is hardly longer.
        self.is_leading = False
        self._aim: np.ndarray | None = None
        self._is_a_detour = False
        self.route: Route | None = None
        self.no_way: Bounds | None = None
        # The end of a ramp, on the way to a goal that is too steep to be seen.
        self.landing: np.ndarray | None = None
        self._surroundings, self._rules = surroundings, rules
        self._answer: _Answer | None = None
        self._next_search, self._nearest = -math.inf, math.inf
        self._refusals = np.empty((0, 3))
        self._first_frame = surroundings.frames
        self._trusts_older_frames = True

    def move_goal(self, goal: np.ndarray) -> None:
        self._nearest += norm(goal - self.goal)
        self.goal = goal

    @property
    def aim(self) -> np.ndarray:
        is_needed = self.is_leading or self._is_a_detour
        return self._aim if is_needed and self._aim is not None else self.goal

    def shift(self, shift: Pose) -> None:
        self.route = self.route and self.route.moved(shift)
        self._aim, self.landing, self._next_search = None, None, -math.inf

    def refuse(self, place: np.ndarray) -> None:
        """The guard will not pass here, though the map shows no reason."""
        in_map = self._surroundings.map_from_world.place(place)
        self._refusals = np.vstack([self._refusals[1 - _MOST_REFUSALS :], in_map])
        self._next_search = -math.inf

    def refresh(
        self,
        time: float,
        here: np.ndarray,
        yaw: float,
        limits: Limits,
        guard: Guard,
        sight: FieldOfView,
    ) -> None:
        """The route is the setpoint's, which is `here`. The vehicle may fly steadily beside it."""
        offset, radius = guard.response.steady_offset, guard.radius_in_gusts
        if self.landing is not None and norm(self.landing - here) < BESIDE_M:
            self.landing, self._answer, self._next_search = None, None, -math.inf
        if self._answer is not None:
            self._take_up(time, self._answer, offset)
        if time < self._next_search:
            return
        self._next_search = time + _SEARCH_PERIOD_S
        self._nearest = min(self._nearest, norm(self.goal - here))
        around, rules = self._surroundings, self._rules
        into_map = around.map_from_world
        goal = (self.goal if self.landing is None else self.landing) + offset
        goal[2] = min(goal[2], limits.highest[2] + offset[2])
        request = RouteRequest(
            into_map.place(here + offset),
            into_map.rotation[:2, :2].dot((math.cos(yaw), math.sin(yaw))),
            into_map.place(goal),
            rules.tolerance,
            radius,
            max(self._nearest + rules.most_detour, norm(self.goal - here) + radius),
            math.inf if self._trusts_older_frames else around.frames - self._first_frame,
            limits.lowest + offset,
            limits.highest + offset,
        )
        has_landing = self.landing is not None
        search = partial(
            self._search, around.map, around.world_from_map, request, sight, has_landing
        )
        around.later("route", search)

    def _search(
        self,
        voxels: Any,
        world_from_map: Pose,
        request: RouteRequest,
        sight: FieldOfView,
        has_landing: bool,
    ) -> None:
        def search(request: RouteRequest) -> Route | Bounds:
            grid = self._surroundings.search_grid
            return find_route(grid, voxels, request, world_from_map, self._refusals)

        found = search(request)
        if isinstance(found, Bounds):
            self._answer = _Answer(found)
            return
        if (
            self._rules.lays_ramps
            and not has_landing
            and found.bulge(found.length) < _POLICYS_DETOUR_M
        ):
            for ramp in map(search, landings(request, world_from_map, sight)):
                if isinstance(ramp, Route) and len(ramp.corners) == 2:
                    self._answer = _Answer(ramp, ramp.corners[-1], is_to_a_landing=True)
                    return
        self._answer = _Answer(found, self._aim_along(found, has_landing), has_landing)

    def _aim_along(self, route: Route, is_to_a_landing: bool) -> np.ndarray | None:
        start, end, reach = route.corners[0], route.corners[-1], self._rules.reach
        if route.bulge(reach, towards=end) < _POLICYS_DETOUR_M:
            return end if is_to_a_landing else None
        along = min(reach, route.length)
        while route.bulge(along) > _POLICYS_DETOUR_M / 2:
            along *= 0.8
        point = route.point_at(along)
        # A near aim would make the policy slow down, as for a goal.
        aim: np.ndarray = start + (point - start) * (reach / max(norm(point - start), 1e-9))
        aim[2] = point[2]
        return aim

    def _take_up(self, time: float, answer: _Answer, offset: np.ndarray) -> None:
        self._answer = None
        into_world = self._surroundings.world_from_map
        into_world = replace(into_world, position=into_world.position - offset)
        self._aim = None if answer.aim is None else into_world.place(answer.aim)
        if isinstance(answer.found, Route):
            self.route, self.no_way = answer.found.moved(into_world), None
            excess = self.route.length - norm(self.route.corners[-1] - self.route.corners[0])
            self._is_a_detour = excess > _POLICYS_EXCESS_M or answer.is_to_a_landing
            if answer.is_to_a_landing and self.landing is None:
                self.landing = self.route.corners[-1]
        elif self.landing is not None:
            self.landing, self._next_search = None, -math.inf
        elif self._trusts_older_frames:
            # A door may have been opened since an earlier flight, and a gap that was refused may be
            # passable now that the vehicle is steadier. So both are looked at again.
            self._trusts_older_frames, self._next_search = False, -math.inf
            self._refusals = np.empty((0, 3))
        else:
            self.route, self.no_way = None, answer.found
            self._next_search = time + HOPELESS_PERIOD_S
