"""Slow paths along a route, and to places from which more of it can be seen."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from policy_trt.flight.planner.evasion import STEPS
from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import left_and_up, norm
from policy_trt.geometry.route import BESIDE_M, STRAIGHT_M, Route
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Guard, Ruling, Verdict
from policy_trt.navigation.limits import Limits

# How far along the route a path may end, beyond the shortest.
_STRIDES_M = (2.6, 1.6, 0.9, 0.4, 0.0)
# To the left and up. The route is too coarse to find the middle of a narrow gap.
_NUDGES_M = ((0.1, 0), (-0.1, 0), (0.22, 0), (-0.22, 0), (0, 0.15), (0, -0.15))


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
            nudged = target + np.dot(_NUDGES_M, left_and_up(target - start[0]))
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
    for step in STEPS:
        for slope in (math.tan(sight.middle), 0.0, 0.5, -0.5):
            place = here + step + (0, 0, slope * norm(step))
            shows, away = sight.shows(unseen - place), norm((unseen - place)[:2])
            if (shows or away > farthest) and _roomiest([place], limits, guard, start, time):
                if shows:
                    return place
                fallback, farthest = place, away
    return fallback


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
