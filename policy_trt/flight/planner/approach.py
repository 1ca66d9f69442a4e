"""The last stretch: the straight way to a near goal, which a policy's paths would pass by."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from policy_trt.flight.planner.jobs import ApproachState, Leg, Passage, PlanRequest
from policy_trt.geometry.frames import norm
from policy_trt.geometry.route import LOOK_AHEAD_M
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.selection import Selector
from policy_trt.policy.proposal import Proposal
from policy_trt.settings import PilotSettings

# A turn of over 130 degrees leaves nothing to round, and begins with a stop.
_SHARPEST_TURN = math.cos(math.radians(130 / 2))
# With this much of the run out left, the vehicle is round the corner.
_OUT_M = 1.6


def way_in(
    request: PlanRequest, leg: Leg, is_near: bool, settings: PilotSettings
) -> tuple[Trajectory | None, ApproachState]:
    """The rest of the curve round the last waypoint, or else the way to or round a near one."""
    time, start, state = request.time, np.array(request.start), leg.approach
    selector, leaving = Selector(request.limits, request.guard), state.exit
    # A policy would swing wide out of a corner.
    is_in_the_corner = leaving and (leaving[0] - start[0]).dot(leaving[1]) > _OUT_M * norm(
        leaving[1]
    )
    if leaving and is_in_the_corner and (trajectory := _curve(selector, time, start, [leaving])):
        return trajectory, state
    if not is_near:
        return None, ApproachState(corner=state.corner)
    if leg.next_goal:
        yaw_rate, ahead = request.limits.yaw_rate, np.array([leg.goal, leg.next_goal])
        trajectory, corner = _through(
            _gentler(selector, start), time, start, ahead, state.corner, yaw_rate
        )
        return trajectory, ApproachState(corner=corner)

    remaining, current = state.arrival_time - time, request.trajectory
    has_movers = request.guard is not None and bool(request.guard.movers)
    is_last = remaining > -math.inf and current.brake_after == math.inf
    if is_last and not (settings.shadow or has_movers):
        # The rest of the way to the goal takes less than the time to react, so it is kept.
        return current, state
    trajectory = _gentler(selector, start).arrival(start, leg.goal, time, remaining)
    return trajectory, ApproachState(time + trajectory.path.duration if trajectory else -math.inf)


def _curve(
    selector: Selector, time: float, start: np.ndarray, passages: list[Passage]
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


def _through(
    selector: Selector,
    time: float,
    start: np.ndarray,
    waypoints: np.ndarray,
    corner: Passage | None,
    yaw_rate: float,
) -> tuple[Trajectory | None, Passage | None]:
    """Round the first waypoint in a curve, and the slower the sharper the turn for the second."""
    goal, then = waypoints
    distance, onward = norm(goal - start[0]), norm(then - goal)
    way_in, way_out = (goal - start[0]) / max(distance, 1e-9), (then - goal) / max(onward, 1e-9)
    between = (way_in + way_out) / 2
    # The length of `between` is the cosine of half the turn.
    straightness, cruise = norm(between), 0.95 * selector.limits.speed
    if straightness > _SHARPEST_TURN:
        # The camera must turn with the vehicle, in time to see round the corner.
        turn_s = 2 * math.acos(min(straightness, 1)) / yaw_rate
        may_stop = math.sqrt(selector.limits.acceleration / 2 * onward)
        speed = min(_OUT_M / max(turn_s, 1e-3), cruise, may_stop)
        # The vehicle swings out before the corner, which makes that seem ever less sharp.
        speed = min(speed, norm(corner[1])) if corner else speed
        turning = goal, between * (speed / straightness)
        leaving = goal + min(onward, LOOK_AHEAD_M) * way_out, speed * way_out
        if trajectory := _curve(selector, time, start, [turning, leaving]):
            return trajectory, leaving
    return selector.arrival(start, goal, time, 0), corner


def _gentler(selector: Selector, start: np.ndarray) -> Selector:
    """Within the speed that the vehicle keeps up with, or else no faster than it is."""
    limits = selector.limits
    speed = min(max(limits.cruise, 1.05 * norm(start[1])), limits.speed)
    return Selector(replace(limits, speed=speed), selector.guard)
