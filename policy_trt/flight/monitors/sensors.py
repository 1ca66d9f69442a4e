"""Whether one input stream is alive. Liveness is judged by arrival, never by stamps."""

import math

from policy_trt.flight.messages import State, Status
from policy_trt.flight.monitors.timing import Refusal, StampReader, Timing
from policy_trt.settings import PilotSettings


class StreamMonitor:
    def __init__(
        self,
        name: str,
        timeout: float,
        settings: PilotSettings,
        late: State,
        repeated: State,
        misstamped: State,
    ) -> None:
        self.last_usable = self.usable_until = -math.inf
        self.received = 0
        self.refused = 0
        self._name, self._timeout = name, timeout
        self._late, self._repeated, self._misstamped = late, repeated, misstamped
        self._stamps = StampReader(settings.max_stamp_offset) if settings.use_stamps else None
        self._refusal: Status | None = None
        self._refused_at = -math.inf

    def read_stamp(
        self, time: float, now: float, stamp: float, prompt: bool = False
    ) -> Timing | Refusal:
        """How old a new message is, or why its stamp rules it out."""
        self.received += 1
        timing = self._stamps.read(now, stamp, prompt) if self._stamps else Timing(0.0)
        if timing is Refusal.REPEATED:
            self.refuse(time, Status(self._repeated, f"{self._name} repeats the same stamp"))
        elif timing is Refusal.MISSTAMPED:
            side = "past" if now > stamp else "future"
            remedy = "synchronise the clocks, or set use_stamps to false"
            reason = f"{self._name} is stamped {abs(now - stamp):.1f} s in the {side}; {remedy}"
            self.refuse(time, Status(self._misstamped, reason))
        return timing

    def accept(self, time: float) -> None:
        self.last_usable, self.usable_until = time, time + self._timeout
        self._refusal = None

    def refuse(self, time: float, why: Status) -> None:
        self.refused += 1
        self._refused_at = time
        if self._refusal is None or self._refusal.state is not why.state:
            self._refusal = why

    def measurements(self, time: float) -> dict[str, float]:
        figures = {
            "received": self.received,
            "refused": self.refused,
            "age_s": time - self.last_usable,
        }
        return {f"{self._name}_{key}": value for key, value in figures.items()}

    def problem(self, time: float) -> Status | None:
        if time <= self.usable_until:
            return None
        # A slow stream of bad messages should not flicker between two states.
        if self._refusal is not None and time - self._refused_at <= max(self._timeout, 2.0):
            return self._refusal
        if self.last_usable == -math.inf:
            return Status(State.WAITING, f"no {self._name} yet")
        return Status(self._late, f"no {self._name} for over {self._timeout:g} s")
