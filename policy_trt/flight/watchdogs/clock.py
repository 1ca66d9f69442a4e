"""Flight time, which runs on steadily whatever the driver's clock does."""

import math

from policy_trt.flight.states import State, Status


class FlightClock:
    def __init__(self, period: float, timeout: float) -> None:
        self.time = 0.0
        self._period = period
        self._timeout = timeout
        self._now: float | None = None
        self._now_at_last_tick: float | None = None
        self._stalled = self._time_at_last_tick = 0.0

    def advance(self, now: float, tick: bool) -> Status | None:
        """Follow the driver's clock to `now`, and report it if it has jumped or paused."""
        fault = self._follow(now, tick)
        if tick:
            self._time_at_last_tick = self.time
        return fault

    def _follow(self, now: float, tick: bool) -> Status | None:
        if self._now is None or not math.isfinite(self._now):
            self._now = now
        step, self._now = (now - self._now, now) if math.isfinite(now) else (0.0, self._now)
        paused = tick and self._now == self._now_at_last_tick
        if tick:
            self._now_at_last_tick = self._now

        if paused:
            # Ticks come at the control rate, so they can stand in for the clock.
            self.time += self._period
            self._stalled += self._period
            if self._stalled >= self._timeout:
                return Status(State.CLOCK_PAUSED, "the clock stands still; check use_sim_time")
        elif step:
            # A coarse clock catches up on what the ticks have already counted.
            counted, self._stalled = self._stalled, 0.0
            if step < -self._period or step - counted > self._timeout + self._period:
                self.time = max(self.time, self._time_at_last_tick + self._period)
                return Status(State.CLOCK_JUMP, f"the clock jumped by {step:+.2f} s")
            self.time += max(step - counted, 0)
        return None
