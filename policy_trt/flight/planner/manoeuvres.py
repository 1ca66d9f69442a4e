"""Paths of our own, for when none of the policy's will do. The same guard and limits judge them."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import norm
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Guard, Ruling, Verdict
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.route import BESIDE_M, STRAIGHT_M, Route
from policy_trt.navigation.selection import Selector
from policy_trt.policy.proposal import Proposal

# How far along the route a path may end, beyond the shortest.
_STRIDES_M = (2.6, 1.6, 0.9, 0.4, 0.0)
# To the left and up. The route is too coarse to find the middle of a narrow gap.
_NUDGES_M = ((0.1, 0), (-0.1, 0), (0.22, 0), (-0.22, 0), (0, 0.15), (0, -0.15))
# To the left and up, and the time that it takes.
_SWERVES = (
    *((0.3 * math.cos(i * math.pi / 4), 0.3 * math.sin(i * math.pi / 4), 0.65) for i in range(8)),
    *((side * left, 0, time) for left, time in ((0.7, 1.0), (1.4, 1.4)) for side in (1, -1)),
)
# Level steps away from a place of rest, the shortest first.
_STEPS = [
    length * np.array([math.cos(turn), math.sin(turn), 0])
    for length in (0.25, 0.7, 1.4, 2.2)
    for turn in np.linspace(0, math.tau, 24 if length > 1 else 12, endpoint=False)
]
# The miss distance that a metre of retreat must gain.
_RETREAT_PRICE = 0.1


class Stride(NamedTuple):
    trajectory: Trajectory | None
    unseen: np.ndarray | None  # the nearest place on the route that the camera has yet to show
    ruling: Ruling | None  # on the shortest path that was refused


def along_the_route(
    route: Route, limits: Limits, guard: Guard, sight: FieldOfView, start: np.ndarray, time: float
) -> Stride:
    """The longest clear path that follows the route and ends at rest on it, or else beside it."""
    unseen = refusal = None
    unseen_targets = []
    for stride in _STRIDES_M:
        # Shorter ones would creep up to the unknown, until it is too near to be seen.
        along = sight.room + stride
        if stride and (route.bulge(along) > STRAIGHT_M or along - BESIDE_M > route.length):
            continue
        target = route.point_at(along)
        trajectory = limits.arrival(start, target, 0, time)
        if trajectory is None:
            continue
        ruling = guard.judge(trajectory)
        if ruling.verdict is Verdict.CLEAR:
            return Stride(trajectory, unseen, refusal)
        refusal = ruling
        if ruling.verdict is Verdict.CROSSED:
            # A shorter one would only bring the vehicle nearer to where it must wait.
            return Stride(None, None, refusal)
        if ruling.verdict is Verdict.NOT_SEEN:
            unseen = ruling.place
            unseen_targets.append(target)
        if ruling.verdict is Verdict.TOO_NEAR and along < route.length:
            nudged = target + np.dot(_NUDGES_M, _left_and_up(target - start[0]))
            if trajectory := _roomiest(nudged, limits, guard, start, time):
                return Stride(trajectory, unseen, refusal)
    for target in unseen_targets[-2:]:
        if trajectory := _better_seen(target, limits, guard, sight, start, time):
            return Stride(trajectory, unseen, refusal)
    return Stride(None, unseen, refusal)


def _better_seen(
    target: np.ndarray,
    limits: Limits,
    guard: Guard,
    sight: FieldOfView,
    start: np.ndarray,
    time: float,
) -> Trajectory | None:
    """The way towards `target`, but climbing or sinking more as the middle of the view does."""
    level = norm((target - start[0])[:2])
    best_seen = np.array([*target[:2], start[0, 2] + level * math.tan(sight.middle)])
    if level < sight.room / 2:
        return None
    for share in (0.25, 0.5, 0.75, 1):
        end = target + share * (best_seen - target)
        if trajectory := _roomiest([end], limits, guard, start, time):
            return trajectory
    return None


def viewpoint(
    unseen: np.ndarray,
    limits: Limits,
    guard: Guard,
    sight: FieldOfView,
    start: np.ndarray,
    time: float,
) -> np.ndarray | None:
    """The nearest place, by a clear way, from which the camera can show `unseen`. Failing that, the
    one that is farthest from it, since what is too steep or too near to see is less so from there.
    """
    here, fallback = start[0], None
    farthest = norm((unseen - here)[:2]) + kernel.VOXEL_M
    for step in _STEPS:
        for slope in (math.tan(sight.middle), 0.0, 0.5, -0.5):
            place = here + step + (0, 0, slope * norm(step))
            shows, away = sight.shows(unseen - place), norm((unseen - place)[:2])
            if (shows or away > farthest) and _roomiest([place], limits, guard, start, time):
                if shows:
                    return place
                fallback, farthest = place, away
    return fallback


def _left_and_up(way: np.ndarray) -> np.ndarray:
    left = np.array([-way[1], way[0], 0])
    return np.array([left / max(norm(left), 1e-9), (0, 0, 1)])


def _roomiest(
    ends: Iterable[np.ndarray], limits: Limits, guard: Guard, start: np.ndarray, time: float
) -> Trajectory | None:
    best, most_room = None, 0.0
    for end in ends:
        trajectory = limits.arrival(start, end, 0, time)
        room = guard.room(trajectory) if trajectory else None
        if room is not None and room > most_room:
            best, most_room = trajectory, room
    return best


def swerve(limits: Limits, guard: Guard, start: np.ndarray, time: float) -> Trajectory | None:
    """The smallest clear step aside, for a vehicle that is too fast to stop short."""
    velocity, swerves = start[1], np.array(_SWERVES)
    durations = np.column_stack([swerves[:, 2], np.full(len(swerves), kernel.FORESEEN_S / 2)])
    knots = np.zeros((len(swerves), 2, 3, 3))
    aside = swerves[:, :2] @ _left_and_up(velocity)
    knots[:, :, 0] = aside[:, None] + durations.cumsum(axis=1)[:, :, None] * 0.9 * velocity
    knots[:, :, 1] = 0.85 * velocity
    proposal = Proposal.by_cost(start, knots, durations, swerves[:, 2])
    return Selector(limits, guard).best_clear(proposal, start, time).trajectory


def _misses(guard: Guard, trajectory: Trajectory, time: float, braked: bool) -> np.ndarray:
    """The miss distance if the movers halt at each of several times, and last if they go on."""
    halts = [*np.linspace(0, kernel.FORESEEN_S, 7).tolist(), math.inf]
    return np.array([guard.miss_distance(trajectory, time, braked, halt) for halt in halts])


def is_no_worse(guard: Guard, move: Trajectory, stop: Trajectory, time: float) -> bool:
    """Than `stop`, wherever on its course a mover may halt."""
    needed = _misses(guard, stop, time, braked=True).clip(max=guard.radius)
    return bool((_misses(guard, move, time, braked=False).clip(min=0) >= needed).all())


def retreat(
    limits: Limits, guard: Guard, start: np.ndarray, stop: Trajectory, time: float
) -> Trajectory | None:
    """The move through free space that keeps farthest from the movers, if any beats `stop`."""
    enough, rest = 1.5 * guard.preferred_clearance, stop.stop

    def worth(each: np.ndarray) -> float:
        return float(each[-1] + each[:-1].mean())

    held, moves = _misses(guard, stop, time, braked=True).clip(0, enough), []
    to_beat = worth(held)
    for step in _STEPS:
        if move := limits.arrival(start, rest + step, 0, time):
            moved = _misses(guard, move, time, braked=False).clip(0, enough)
            gain = worth(moved) - to_beat - _RETREAT_PRICE * norm(step)
            if gain > 0:
                moves.append((gain, move))
    among_still_things = replace(guard, movers=b"")
    moves.sort(key=lambda scored: -scored[0])
    clear = (move for _, move in moves if among_still_things.room(move) is not None)
    return next((move for move in clear if is_no_worse(guard, move, stop, time)), None)
