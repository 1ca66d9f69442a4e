"""The route's part in a mission: when the policy's path will do, and the slow way on if not."""

import math
from dataclasses import replace

import numpy as np

from policy_trt.flight.cockpit import Cockpit
from policy_trt.flight.course import course_of
from policy_trt.geometry.frames import bearing, norm, wrap
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Guard, Ruling, Verdict
from policy_trt.navigation.guide import Guide
from policy_trt.navigation.manoeuvres import along_the_route, shortest_stride
from policy_trt.navigation.route import Route

_ASTRAY_RAD, _PASSING_RAD = math.radians(70), math.radians(45)
# After the route has had to step in, the policy's paths must keep to it for this far.
_ON_PROBATION_M = 2.0
# So far along its path, the policy may then be so far from the route.
_CORRIDOR_M = ((1.0, 0.35), (2.5, 0.7))
_LOOK_AHEAD_M = 2.0
# A vehicle that has faced a place for this long has seen all that it will see of it.
_LOOKED_S, _MOVED_M = 0.6, 0.15


class Assistant:
    def __init__(self, guide: Guide, cockpit: Cockpit) -> None:
        self.refusal: Ruling | None = None
        self._guide, self._reference = guide, cockpit.reference
        self._speed = cockpit.settings.assist_speed
        self._near_m = 0.8 * cockpit.reach_m
        self._half_turn_s = 180 / cockpit.settings.max_yaw_rate_deg
        self._stepped_in_at: np.ndarray | None = None
        self._look_at: np.ndarray | None = None
        self._stuck_at, self._stuck_since, self._facing_since = np.full(3, np.inf), 0.0, 0.0

    def step_in(self, here: np.ndarray) -> None:
        self._stepped_in_at, self._guide.is_leading = here, True

    def _route_from(self, here: np.ndarray) -> Route | None:
        route = self._guide.route
        return route and route.after(route.nearest(here, _LOOK_AHEAD_M)[0])

    def approves(self, trajectory: Trajectory) -> bool:
        """Whether a clear path of the policy's leads on."""
        here, course = trajectory.path.origin, course_of(trajectory)
        to_aim = self._guide.aim - here
        # A policy turns wide, and would circle a goal that is close beside it or overrun it.
        distance = norm(to_aim)
        most = _ASTRAY_RAD if distance > self._near_m / 2 else _PASSING_RAD
        if course is None or abs(wrap(course - bearing(to_aim))) > most:
            return False
        is_near = distance < self._near_m
        if is_near and norm(trajectory.state(trajectory.rest_time)[0] - here) > distance:
            return False
        if self._stepped_in_at is not None and norm(here - self._stepped_in_at) > _ON_PROBATION_M:
            self._stepped_in_at, self._guide.is_leading = None, False
        route = None if self._stepped_in_at is None else self._route_from(here)
        if route is None:
            return True
        for ahead, width in _CORRIDOR_M:
            point = here + kernel.offset_ahead(trajectory, ahead)
            along, miss = route.nearest(point, 2 * ahead)
            if miss > width or along < min(ahead / 2, route.length):
                return False
        return True

    def way_on(self, time: float, start: np.ndarray, guard: Guard) -> Trajectory | None:
        """A slow path along the route. A faster vehicle must brake first."""
        limits, route = self._reference.limits, self._route_from(start[0])
        speed, self._look_at = min(self._speed, self._reference.cruise), None
        if route is None:
            return None
        self._look_at = route.point_at(_LOOK_AHEAD_M)
        if norm(start[1]) > speed:
            return None
        self.step_in(start[0])
        stride = along_the_route(route, replace(limits, speed=speed), guard, start, time)
        self.refusal = stride.ruling
        if stride.unseen is not None:
            self._look_at = stride.unseen
        is_waiting = stride.ruling is not None and stride.ruling.verdict is Verdict.CROSSED
        if self._is_stuck(time, start[0], is_waiting):
            self._guide.refuse(route.point_at(shortest_stride(guard) + guard.body_radius))
        return stride.trajectory

    def look_ahead(self, time: float) -> None:
        """Point the camera where the route enters the unknown, or else down it."""
        if self._look_at is not None:
            self._reference.look_at(self._look_at, time)

    def _is_stuck(self, time: float, here: np.ndarray, is_waiting: bool) -> bool:
        if not self._reference.has_turned():
            self._facing_since = time
        has_looked = (
            time - self._facing_since > _LOOKED_S
            or time - self._stuck_since > self._half_turn_s + 2 * _LOOKED_S
        )
        is_moving = is_waiting or norm(here - self._stuck_at) > _MOVED_M
        if is_moving or not self._reference.is_at_rest(time) or has_looked:
            self._stuck_at, self._stuck_since, self._facing_since = here, time, time
            return has_looked and not is_moving and self._reference.is_at_rest(time)
        return False
