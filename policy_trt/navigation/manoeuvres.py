"""Paths of our own, for when none of the policy's will do. The same guard and limits judge them."""

import cmath
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.frames import norm
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.guard import Guard, Ruling, Verdict
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.route import Route
from policy_trt.navigation.selection import Selector
from policy_trt.policy.proposal import Proposal

# How far along the route a path may end, beyond the shortest, and how much corner it may cut.
_STRIDES_M, _MOST_CUT_M = (2.6, 1.6, 0.9, 0.4, 0.0), 0.2
# To the left and up. The route is too coarse to find the middle of a narrow gap.
_NUDGES_M = ((0.1, 0), (-0.1, 0), (0.22, 0), (-0.22, 0), (0, 0.15), (0, -0.15))
# To the left and up, and the time that it takes.
_SWERVES = (
    *((0.3 * math.cos(i * math.pi / 4), 0.3 * math.sin(i * math.pi / 4), 0.65) for i in range(8)),
    *((side * left, 0, time) for left, time in ((0.7, 1.0), (1.4, 1.4)) for side in (1, -1)),
)
_STRAIGHT_ON_S = 1.5
_RETREATS = [way * cmath.exp(1j * math.tau * i / 16) for way in (0.7, 1.4, 2.2) for i in range(16)]
# The miss distance that a metre of retreat must gain.
_RETREAT_PRICE = 0.1


class Stride(NamedTuple):
    trajectory: Trajectory | None
    unseen: np.ndarray | None  # the nearest place on the route that the camera has yet to show
    ruling: Ruling | None  # on the shortest path that was refused


def shortest_stride(guard: Guard) -> float:
    """Shorter ones would end where the guard is blind, and so could creep into anything."""
    return guard.blind_radius + 0.1


def along_the_route(
    route: Route, limits: Limits, guard: Guard, start: np.ndarray, time: float
) -> Stride:
    """The longest clear path that follows the route and ends at rest on it."""
    unseen = refusal = None
    for stride in _STRIDES_M:
        along = shortest_stride(guard) + stride
        if stride and route.bulge(along) > _MOST_CUT_M:
            continue
        target = route.point_at(along)
        trajectory = limits.arrival(start, target, 0, time)
        if trajectory is None:
            continue
        ruling = guard.judge(trajectory)
        if ruling.verdict is Verdict.CLEAR:
            return Stride(trajectory, unseen, refusal)
        refusal = ruling
        if ruling.verdict is Verdict.NOT_SEEN:
            unseen = ruling.place
        may_miss_the_gap = ruling.verdict is Verdict.TOO_NEAR and along < route.length
        if may_miss_the_gap and (nudged := _nudged(target, limits, guard, start, time)):
            return Stride(nudged, unseen, refusal)
    return Stride(None, unseen, refusal)


def _left_and_up(way: np.ndarray) -> np.ndarray:
    left = np.array([-way[1], way[0], 0])
    return np.array([left / max(norm(left), 1e-9), (0, 0, 1)])


def _nudged(
    target: np.ndarray, limits: Limits, guard: Guard, start: np.ndarray, time: float
) -> Trajectory | None:
    best, most_room = None, 0.0
    for nudge in np.dot(_NUDGES_M, _left_and_up(target - start[0])):
        trajectory = limits.arrival(start, target + nudge, 0, time)
        room = guard.room(trajectory) if trajectory else None
        if room is not None and room > most_room:
            best, most_room = trajectory, room
    return best


def swerve(limits: Limits, guard: Guard, start: np.ndarray, time: float) -> Trajectory | None:
    """The smallest clear step aside, for a vehicle that is too fast to stop short."""
    velocity, swerves = start[1], np.array(_SWERVES)
    durations = np.column_stack([swerves[:, 2], np.full(len(swerves), _STRAIGHT_ON_S)])
    knots = np.zeros((len(swerves), 2, 3, 3))
    aside = swerves[:, :2] @ _left_and_up(velocity)
    knots[:, :, 0] = aside[:, None] + durations.cumsum(axis=1)[:, :, None] * 0.9 * velocity
    knots[:, :, 1] = 0.85 * velocity
    proposal = Proposal.by_cost(start, knots, durations, swerves[:, 2])
    return Selector(limits, guard).best_clear(proposal, start, time).trajectory


def retreat(
    limits: Limits, guard: Guard, start: np.ndarray, stop: Trajectory, time: float
) -> Trajectory | None:
    """The move through free space that keeps farthest from the movers, if any beats `stop`."""
    enough, rest = 1.5 * guard.preferred_clearance, stop.state(stop.rest_time)[0]
    to_beat, moves = guard.miss_distance(stop, time, braked=True), []
    for step in _RETREATS:
        if move := limits.arrival(start, rest + np.array((step.real, step.imag, 0)), 0, time):
            miss = min(guard.miss_distance(move, time, braked=False), enough)
            if miss > to_beat + _RETREAT_PRICE * abs(step):
                moves.append((_RETREAT_PRICE * abs(step) - miss, move))
    among_still_things = replace(guard, movers=[])
    moves.sort(key=lambda scored: scored[0])
    return next((move for _, move in moves if among_still_things.room(move) is not None), None)
