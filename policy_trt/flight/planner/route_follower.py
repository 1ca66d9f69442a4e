"""The route's part in a mission: when the policy's path will do, and the slow way on if not."""

import math
from dataclasses import replace

import numpy as np

from policy_trt.flight.cockpit import Cockpit
from policy_trt.flight.control.reference import ASTRAY_RAD, FACING_RAD, course_of
from policy_trt.flight.planner.manoeuvres import along_the_route, viewpoint
from policy_trt.geometry.frames import bearing, norm, wrap
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Guard, Verdict
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.route import LOOK_AHEAD_M, STRAIGHT_M, Route
from policy_trt.navigation.router import Router
from policy_trt.navigation.selection import Author

# After the route has had to step in, the policy's paths must keep to it for LOOK_AHEAD_M. So far
# along its path, the policy may then be so far from the route.
_CORRIDOR_M = ((1.0, 0.35), (2.5, 0.7))
# A vehicle that has faced a place for this long has seen all that it will see of it.
_LOOKED_S = 0.6


class Assistant:
    def __init__(self, guide: Router, cockpit: Cockpit) -> None:
        self._worker, self._estimator = cockpit.worker, cockpit.estimator
        self._guide, self._reference = guide, cockpit.reference
        self._speed = cockpit.settings.assist_speed
        self._near_m = 0.8 * cockpit.reach_m
        self._half_turn_s = 180 / cockpit.settings.max_yaw_rate_deg
        self._stepped_in_at: np.ndarray | None = None
        self._look_at: np.ndarray | None = None
        # Where the vehicle backs off to, to see a place that is too near or too steep.
        self._viewpoint: np.ndarray | None = None
        self.waits_for_a_mover = False
        self._viewpoints = self._handbacks = 0
        self._approved_since = math.inf
        self._stuck_at, self._stuck_since, self._facing_since = np.full(3, np.inf), 0.0, 0.0

    def step_in(self, here: np.ndarray) -> None:
        self._stepped_in_at, self._guide.is_leading = here, True

    def _route_from(self, here: np.ndarray) -> Route | None:
        route = self._guide.route
        return route and route.after(route.nearest(here, LOOK_AHEAD_M)[0])

    def approves(self, trajectory: Trajectory) -> bool:
        """Whether a clear path of the policy's may be flown.

        Each time that the route has to take over again, the policy must offer a way on for longer
        before it gets the vehicle back. So the two do not swap back and forth.
        """
        time = trajectory.start_time
        if self._viewpoint is not None or not self._leads_on(trajectory):
            self._approved_since = math.inf
            return False
        if self._reference.author is not Author.ROUTE or self._stepped_in_at is None:
            return True
        self._approved_since = min(self._approved_since, time)
        if time - self._approved_since < min(self._handbacks / 2, 2) * _LOOKED_S:
            return False
        self._approved_since = math.inf
        self._handbacks += 1
        return True

    def _leads_on(self, trajectory: Trajectory) -> bool:
        here, course = trajectory.path.origin, course_of(trajectory)
        to_aim = self._guide.aim - here
        # A policy turns wide, and would circle a goal that is close beside it or overrun it.
        distance = norm(to_aim)
        most = ASTRAY_RAD if distance > self._near_m / 2 else 3 * FACING_RAD
        if course is None or abs(wrap(course - bearing(to_aim))) > most:
            return False
        is_near = distance < self._near_m
        if is_near and norm(trajectory.stop - here) > distance:
            return False
        if self._stepped_in_at is not None and norm(here - self._stepped_in_at) > LOOK_AHEAD_M:
            self._stepped_in_at, self._guide.is_leading = None, False
            self._handbacks = 0
        route = None if self._stepped_in_at is None else self._route_from(here)
        if route is None:
            return True
        for ahead, width in _CORRIDOR_M:
            point = here + kernel.offset_ahead(trajectory, ahead)
            along, miss = route.nearest(point, 2 * ahead)
            if miss > width or along < min(ahead / 2, route.length):
                return False
        return True

    def way_on(
        self, time: float, start: np.ndarray, limits: Limits, guard: Guard
    ) -> Trajectory | None:
        """A slow path along the route. A faster vehicle must brake first."""
        here, sight, self.waits_for_a_mover = start[0], self._worker.field_of_view, False
        limits = replace(limits, speed=min(self._speed, self._reference.cruise))
        if trajectory := self._to_the_viewpoint(time, start, limits, guard):
            return trajectory
        route, self._look_at = self._route_from(here), None
        if route is None:
            return None
        self._look_at = route.point_at(LOOK_AHEAD_M)
        if norm(start[1]) > limits.speed:
            return None
        self.step_in(here)
        trajectory, unseen, ruling = along_the_route(route, limits, guard, sight, start, time)
        if unseen is not None:
            self._look_at = unseen
            # From nearer, that place may be too steep to see, so the camera turns to it first.
            off_view = abs(wrap(bearing(unseen - here) - self._reference.yaw))
            if off_view > ASTRAY_RAD and sight.shows(unseen - here):
                trajectory = None
        self.waits_for_a_mover = ruling is not None and ruling.verdict is Verdict.CROSSED
        # A vehicle that is still settling on its setpoint may yet have room.
        is_waiting = self.waits_for_a_mover or not self._estimator.has_settled(strictly=False)
        if not self._is_stuck(time, here, is_waiting or trajectory is not None):
            return trajectory
        # If three viewpoints have not helped, the route is wrong.
        self._viewpoints += 1
        if unseen is not None and not sight.shows(unseen - here) and self._viewpoints % 4:
            self._viewpoint = viewpoint(unseen, limits, guard, sight, start, time)
        # Refusing the goal itself would make it seem to be in an obstacle.
        beyond = sight.room + guard.body_radius
        if self._viewpoint is None and route.length > beyond + guard.radius:
            self._guide.refuse(route.point_at(beyond))
        return None

    def _to_the_viewpoint(
        self, time: float, start: np.ndarray, limits: Limits, guard: Guard
    ) -> Trajectory | None:
        if self._viewpoint is None:
            return None
        is_there = norm(self._viewpoint - start[0]) < kernel.ALLOWANCE_M
        has_looked = is_there and self._reference.has_turned()
        trajectory = limits.arrival(start, self._viewpoint, 0, time)
        if trajectory and not has_looked and guard.room(trajectory) is not None:
            return trajectory
        self._viewpoint = None
        return None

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
        is_moving = is_waiting or norm(here - self._stuck_at) > STRAIGHT_M
        if is_moving or not self._reference.is_at_rest(time) or has_looked:
            self._stuck_at, self._stuck_since, self._facing_since = here, time, time
            return has_looked and not is_moving and self._reference.is_at_rest(time)
        return False
