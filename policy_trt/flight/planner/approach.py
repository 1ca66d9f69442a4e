"""The last stretch: the straight way to a near goal, which a policy's paths would pass by."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from policy_trt.flight.cockpit import Cockpit
from policy_trt.flight.control.response_estimator import STEADY_S
from policy_trt.geometry.frames import norm
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.route import LOOK_AHEAD_M
from policy_trt.navigation.selection import Selector
from policy_trt.policy.proposal import Proposal

_LAST_MOMENTS_S = 1.5
# A turn of over 130 degrees leaves nothing to round, and begins with a stop.
_SHARPEST_TURN = math.cos(math.radians(130 / 2))
# With this much of the run out left, the vehicle is round the corner.
_OUT_M = 1.6

_Passage = tuple[np.ndarray, np.ndarray]  # a place, and the velocity there


def _curve(
    selector: Selector, time: float, start: np.ndarray, passages: list[_Passage]
) -> Trajectory | None:
    knots, durations = np.zeros((1, len(passages), 3, 3)), []
    for knot, (before, after) in zip(
        knots[0], pairwise([(start[0], start[1]), *passages]), strict=True
    ):
        knot[:2] = after[0] - start[0], after[1]
        way = after[0] - before[0]
        length = max(norm(way), 1e-3)
        last = max(after[1].dot(way) / length, norm(after[1]) / 2)
        first = max(before[1].dot(way) / length, last)
        # Planned afresh at each frame, a quintic slows evenly only with this mean speed.
        durations.append(length / (0.45 * first + 0.55 * last))
    proposal = Proposal.by_cost(start, knots, np.array([durations]), np.zeros(1))
    # A curve is slow on purpose, and must not be hastened to the cruise speed.
    unhurried = Selector(replace(selector.limits, cruise=0.0), selector.guard)
    return unhurried.best_clear(proposal, start, time).trajectory


class Approach:
    def __init__(self, cockpit: Cockpit) -> None:
        self._settings, self._reference = cockpit.settings, cockpit.reference
        self._yaw_rate = math.radians(cockpit.settings.max_yaw_rate_deg)
        self._corner: _Passage | None = None
        self._exit: _Passage | None = None
        self.abandon()

    def abandon(self) -> None:
        self._arrival_time = -math.inf

    def is_ending(self, time: float) -> bool:
        return -math.inf < self._arrival_time < time + _LAST_MOMENTS_S

    def has_settled(self, time: float, goal: np.ndarray) -> bool:
        """Whether the setpoint has stood on the goal for so long that the vehicle is no nearer."""
        path = self._reference.trajectory
        return (
            time > max(path.rest_time, self._arrival_time) + STEADY_S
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
        """Round a waypoint in a curve, and the slower the sharper the turn for `then`."""
        distance, onward = norm(goal - start[0]), norm(then - goal)
        way_in, way_out = (goal - start[0]) / max(distance, 1e-9), (then - goal) / max(onward, 1e-9)
        selector, between = self._gentler(selector, start), (way_in + way_out) / 2
        # The length of `between` is the cosine of half the turn.
        straightness, cruise = norm(between), 0.95 * selector.limits.speed
        if straightness > _SHARPEST_TURN:
            # The camera must turn with the vehicle, in time to see round the corner.
            turn_s = 2 * math.acos(min(straightness, 1)) / self._yaw_rate
            may_stop = math.sqrt(selector.limits.acceleration / 2 * onward)
            speed = min(_OUT_M / max(turn_s, 1e-3), cruise, may_stop)
            # The vehicle swings out before the corner, which makes that seem ever less sharp.
            speed = min(speed, norm(self._corner[1])) if self._corner else speed
            run_out = min(onward, LOOK_AHEAD_M)
            turning = goal, between * (speed / straightness)
            leaving = goal + run_out * way_out, speed * way_out
            if trajectory := _curve(selector, time, start, [turning, leaving]):
                self._corner = leaving
                return trajectory
        return selector.arrival(start, goal, time, 0)

    @property
    def is_before_a_corner(self) -> bool:
        return self._corner is not None

    def pass_waypoint(self) -> None:
        self.abandon()
        self._exit, self._corner = self._corner, None

    def out_of_the_corner(
        self, selector: Selector, time: float, start: np.ndarray
    ) -> Trajectory | None:
        """The rest of the curve round the last waypoint. A policy would swing wide there."""
        leaving, trajectory = self._exit, None
        if leaving and (leaving[0] - start[0]).dot(leaving[1]) > _OUT_M * norm(leaving[1]):
            trajectory = _curve(selector, time, start, [leaving])
        self._exit = leaving if trajectory else None
        return trajectory

    def _gentler(self, selector: Selector, start: np.ndarray) -> Selector:
        """Within the speed that the vehicle keeps up with, or else no faster than it is."""
        limits, cruise = selector.limits, self._reference.cruise
        if cruise >= limits.speed:
            return selector
        speed = min(max(cruise, 1.05 * norm(start[1])), limits.speed)
        return replace(selector, limits=replace(limits, speed=speed))
