"""Telling a new goal from one that its publisher only repeats."""

import numpy as np

from policy_trt.flight.states import State, Status

# `ros2 topic pub` repeats once a second unless it is told not to.
_PAUSE_S = 1.5
_NOTE = f". The same goal keeps coming, and counts again only after a pause of {_PAUSE_S:g} s"


class GoalRequests:
    """Taken as new, each repeat would starve the planning, and undo a stop or a fault."""

    def __init__(self) -> None:
        self._last: tuple[list[float], str] | None = None
        self._last_time = 0.0

    def is_new(self, time: float, position: np.ndarray, frame_id: str, on_the_way: bool) -> bool:
        request = (list(map(float, position)), frame_id)
        repeats = request == self._last and (on_the_way or time - self._last_time < _PAUSE_S)
        self._last, self._last_time = request, time
        return not repeats


def noting_the_repeats(ending: Status) -> Status:
    """So that a user can see why the vehicle stays where it is."""
    if ending.state is State.ARRIVED:
        return ending
    return Status(ending.state, ending.reason + _NOTE)
