"""Telling a new goal from one that its publisher only repeats, or keeps moving."""

import math
from enum import Enum, auto

import numpy as np

from policy_trt.flight.states import Status
from policy_trt.flight.task import Request
from policy_trt.geometry.frames import norm

SAME_GOAL_M = 0.5
# `ros2 topic pub` repeats once a second unless it is told not to.
_PAUSE_S = 1.5
# A goal moves once it has taken so many steps in a row, none of them faster than this.
_STEPS_OF_A_MOVING_GOAL, _FASTEST_GOAL_M_S = 2, 10.0
_NOTE = f". The goal keeps coming, and counts again only after a pause of {_PAUSE_S:g} s"


class Novelty(Enum):
    NEW = auto()
    MOVED = auto()
    REPEATED = auto()


class GoalRequests:
    """Taken as new, each message would starve the planning, and undo a stop or a fault."""

    def __init__(self) -> None:
        self._last: Request | None = None
        self._last_time, self._steps = -math.inf, 0

    def judge(self, time: float, request: Request, on_the_way: bool) -> Novelty:
        if request.task is not None:
            # A publisher that goes on meanwhile is still the same one.
            return Novelty.NEW
        last, elapsed = self._last, time - self._last_time
        self._last, self._last_time = request, time
        if last is None or last.frame_id != request.frame_id or not len(request.points):
            self._steps = 0
            return Novelty.NEW
        is_same = np.array_equal(last.points, request.points)
        step = norm(request.points[-1] - last.points[-1]) if len(last.points) else math.inf
        goes_on = elapsed < _PAUSE_S and step <= SAME_GOAL_M + _FASTEST_GOAL_M_S * elapsed
        self._steps = self._steps + 1 if goes_on else 0
        if is_same and last.final_yaw == request.final_yaw and (on_the_way or goes_on):
            return Novelty.REPEATED
        return Novelty.MOVED if self._steps >= _STEPS_OF_A_MOVING_GOAL else Novelty.NEW


def noting_the_repeats(ending: Status) -> Status:
    """So that a user can see why the vehicle stays where it is."""
    return Status(ending.state, ending.reason.removesuffix(_NOTE) + _NOTE, ending.bears_on)
