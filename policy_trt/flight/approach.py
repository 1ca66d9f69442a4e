"""The last stretch: the straight way to a near goal, which a policy's paths would pass by."""

import math
from dataclasses import replace

import numpy as np

from policy_trt.flight.cockpit import Cockpit
from policy_trt.geometry.frames import norm
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.selection import Selector

_LAST_MOMENTS_S, _SETTLING_S = 1.5, 2.0


class Approach:
    def __init__(self, cockpit: Cockpit) -> None:
        self._settings, self._reference = cockpit.settings, cockpit.reference
        self.abandon()

    def abandon(self) -> None:
        self._arrival_time = -math.inf

    def is_ending(self, time: float) -> bool:
        return -math.inf < self._arrival_time < time + _LAST_MOMENTS_S

    def has_settled(self, time: float, goal: np.ndarray) -> bool:
        """Whether the setpoint has stood on the goal for so long that the vehicle is no nearer."""
        path = self._reference.trajectory
        return (
            time > max(path.rest_time, self._arrival_time) + _SETTLING_S
            and self._arrival_time > -math.inf
            and norm(path.state(time)[0] - goal) <= self._settings.goal_tolerance
        )

    def to_rest(
        self, selector: Selector, time: float, start: np.ndarray, goal: np.ndarray
    ) -> Trajectory | None:
        remaining, current = self._arrival_time - time, self._reference.trajectory
        has_movers = selector.guard is not None and bool(selector.guard.movers)
        is_last = remaining > -math.inf and current.brake_after == math.inf
        if is_last and not (self._settings.shadow or has_movers):
            # The rest of the way to the goal takes less than the time to react, so it is kept.
            return current
        trajectory = self._gentler(selector, start).arrival(start, goal, time, remaining)
        self._arrival_time = time + trajectory.path.duration if trajectory else -math.inf
        return trajectory

    def through(
        self, selector: Selector, time: float, start: np.ndarray, goal: np.ndarray, then: np.ndarray
    ) -> Trajectory | None:
        """Past a waypoint, and the slower the sharper the turn for `then`."""
        way_in, way_out = (way / max(norm(way), 1e-9) for way in (goal - start[0], then - goal))
        run_out = min(norm(then - goal), self._settings.near_distance(selector.limits.speed) / 2)
        selector = self._gentler(selector, start)
        for beyond in (run_out * max(way_in.dot(way_out), 0) ** 2, 0):
            if trajectory := selector.arrival(start, goal + beyond * way_in, time, 0):
                return trajectory
        return None

    def _gentler(self, selector: Selector, start: np.ndarray) -> Selector:
        """A vehicle that lags also overshoots, and the more so the faster it comes in."""
        limits, cruise = selector.limits, self._reference.cruise
        if cruise >= limits.speed:
            return selector
        speed = min(max(cruise / 2, 1.05 * norm(start[1])), limits.speed)
        return replace(selector, limits=replace(limits, speed=speed))
