"""The node's states as short texts for a ground station, at a pace that a telemetry radio bears."""

import math
import threading
from typing import NamedTuple

from policy_trt.flight.messages import State, Status

# MAVLink's STATUSTEXT holds this many characters. At this pace that is 130 bytes a second.
_LONGEST, _LEAST_GAP_S = 50, 0.5
# MAV_SEVERITY. QGroundControl reads errors and worse aloud.
_ERROR, _WARNING, _INFO = 3, 4, 6


class StatusText(NamedTuple):
    severity: int
    text: str

    @classmethod
    def of(cls, status: Status) -> "StatusText":
        is_blocked = status.state is State.BLOCKED
        severity = _ERROR if status.state.is_fault else _WARNING if is_blocked else _INFO
        text = f"Planner {status}".encode("ascii", "replace").decode()
        return cls(severity, text if len(text) <= _LONGEST else text[:_LONGEST].rpartition(" ")[0])


class StatusTexts:
    """A state waits in the queue once at most, so none is lost and no backlog grows."""

    def __init__(self) -> None:
        self._waiting: dict[State, Status] = {}
        self._state: State | None = None
        self._sent_at, self._lock = -math.inf, threading.Lock()

    def note(self, status: Status) -> None:
        with self._lock:
            if status.state is not self._state:
                self._state = status.state
                self._waiting.pop(status.state, None)
                self._waiting[status.state] = status

    def take(self, time: float) -> StatusText | None:
        """The next one, if it is due."""
        with self._lock:
            if not self._waiting or time - self._sent_at < _LEAST_GAP_S:
                return None
            self._sent_at = time
            return StatusText.of(self._waiting.pop(next(iter(self._waiting))))
