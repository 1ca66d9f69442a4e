"""Flight time, and the stamps of streams whose clocks may be set or run slow."""

import math
from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from policy_trt.flight.messages import State, Status
from policy_trt.geometry.frames import clamp

# A message that is this much younger than those before it shows that its clock was set forward.
_LEAST_STEP_S = 0.02
# The share of each message in the running estimates of the usual age and of the clock's error.
_SMOOTHING = 0.1
# Stamps near 2e9 s carry this much rounding, which must not decide a step right at the limit.
_ROUNDING_S = 1e-5
# A source that queues nothing is taken to be this late at most, and its clock this far off.
_PROMPT_AGE_S, _PROMPT_CLOCK_ERROR_S = 0.02, 30.0
_PACE_SPAN_S, _PACE_SPANS = 0.25, 20
# A clock counts as slow once it has lost this much within the spans that are kept.
_NOTICEABLE_LOSS_S = 0.1

SLOW_CLOCK_REMEDY = "publish /clock and set use_sim_time"
SLOW_CLOCK = (
    "odometry's clock runs slower than this one, as a simulation's does when it cannot keep up; "
    + SLOW_CLOCK_REMEDY
)
_PAUSED = Status(State.CLOCK_PAUSED, "the clock stands still; check use_sim_time")


class Timing(NamedTuple):
    age: float
    stepped: bool = False  # whether the sender's clock was set just before this message


class Refusal(Enum):
    REPEATED = auto()
    MISSTAMPED = auto()


class StampReader:
    """Tells how old each message is, across steps in the sender's clock.

    Time synchronisation sets a clock while its messages keep coming as before. A step towards
    the present is believed. After a step away from it, messages are taken to be as old as they
    usually were, so they still pair with those of a stream on another clock.

    An age that creeps up may be a slow clock or a growing queue. It is believed, unless the
    source is `prompt`, which rules out the queue.
    """

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._now = self._stamp = self._age = self._usual_age = math.nan
        self._clock_error = 0.0
        # The stamp and apparent age of the last message, if it went back in time.
        self._stray: tuple[float, float] | None = None

    def read(self, now: float, stamp: float, prompt: bool = False) -> Timing | Refusal:
        apparent_age, usual, error = now - stamp, self._usual_age, self._clock_error
        furthest = self._tolerance + _ROUNDING_S
        age = apparent_age - error
        stepped = age < min(usual, self._age) - _LEAST_STEP_S or (
            self._stray is not None and self._follows_stray(now, stamp, *self._stray)
        )
        if prompt and not abs(usual) <= _PROMPT_AGE_S:
            usual, stepped = clamp(apparent_age, _PROMPT_AGE_S), True
        if stepped or (prompt and age > furthest and stamp > self._stamp):
            error = 0.0 if abs(apparent_age) <= abs(usual) else apparent_age - usual
        elif abs(apparent_age - usual) < abs(age - usual):
            error = 0.0
        age = apparent_age - error

        went_back = stamp <= self._stamp and now >= self._now
        most_error = _PROMPT_CLOCK_ERROR_S if prompt else furthest
        if (went_back and not stepped) or not (abs(age) <= furthest and abs(error) <= most_error):
            if stamp == self._stamp:
                return Refusal.REPEATED
            if went_back or self._stray:
                self._stray = (stamp, apparent_age)
            return Refusal.REPEATED if abs(apparent_age) <= furthest else Refusal.MISSTAMPED

        if error or prompt:
            # The clock may drift on, or be slewed back.
            error = clamp(error + _SMOOTHING * (age - usual), most_error)
        elif stepped or math.isnan(usual):
            usual = age
        else:
            usual += _SMOOTHING * (age - usual)
        self._now, self._stamp, self._stray = now, stamp, None
        self._age, self._usual_age, self._clock_error = age, usual, error
        return Timing(age, stepped)

    def _follows_stray(
        self, now: float, stamp: float, stray_stamp: float, stray_age: float
    ) -> bool:
        """One message from the past is out of order. A second after it shows a clock set back."""
        if stamp == self._stamp:
            return False
        apparent_age = now - stamp
        from_usual = abs(apparent_age - self._clock_error - self._usual_age)
        return stamp > stray_stamp and abs(apparent_age - stray_age) < from_usual


class Pace:
    """How fast a stream's clock runs, as a share of the speed of the clock that receives it."""

    def __init__(self) -> None:
        self.share = 1.0
        self.is_slow = False
        # For each span, when its youngest message came and its age. Late ones then do not count.
        self._youngest: deque[tuple[float, float]] = deque(maxlen=_PACE_SPANS)
        self._span_began = self._stamp = math.nan

    def add(self, now: float, stamp: float) -> None:
        if stamp == self._stamp or not math.isfinite(now - stamp):
            return
        self._stamp = stamp
        if not 0 <= now - self._span_began < _PACE_SPAN_S:
            self._measure()
            self._span_began = now
            self._youngest.append((now, now - stamp))
        elif now - stamp < self._youngest[-1][1]:
            self._youngest[-1] = (now, now - stamp)

    def _measure(self) -> None:
        # A late message can fill a span by itself, so each span takes its successor's age if less.
        floors = [(now, min(age, after)) for (now, age), (_, after) in pairwise(self._youngest)]
        changes = sorted((b[1] - a[1], b[0] - a[0]) for a, b in pairwise(floors))
        # The two greatest rises in age may be a clock set back, and a sharp fall one set forward.
        steady = [(loss, span) for loss, span in changes[:-2] if -_NOTICEABLE_LOSS_S < loss < span]
        lost, elapsed = sum(loss for loss, _ in steady), sum(span for _, span in steady)
        if elapsed > 0:
            self.share = 1 - lost / elapsed
            # The lower bar for staying slow keeps a borderline clock from being announced often.
            self.is_slow = bool(lost > _NOTICEABLE_LOSS_S / (3 if self.is_slow else 1))


class FlightClock:
    """Flight time, which runs on steadily whatever the driver's clock does."""

    def __init__(self, period: float, timeout: float, on_fault: Callable[[Status], None]) -> None:
        self._period, self._timeout, self._on_fault = period, timeout, on_fault
        self.time = self._stalled = self._time_at_last_tick = 0.0
        self._now = self._now_at_last_tick = math.nan

    def advance(self, now: float, tick: bool = False) -> float:
        """Follow the driver's clock to `now`, and report it if it has jumped or paused."""
        before = self._now if math.isfinite(self._now) else now
        step, self._now = (now - before, now) if math.isfinite(now) else (0.0, before)
        if tick and self._now == self._now_at_last_tick:
            # Ticks come at the control rate, so they can stand in for the clock.
            self.time += self._period
            self._stalled += self._period
            if self._stalled >= self._timeout:
                self._on_fault(_PAUSED)
        elif step:
            # A coarse clock catches up on what the ticks have already counted.
            counted, self._stalled = self._stalled, 0.0
            if step < -self._period or step - counted > self._timeout + self._period:
                self.time = max(self.time, self._time_at_last_tick + self._period)
                self._on_fault(Status(State.CLOCK_JUMP, f"the clock jumped by {step:+.2f} s"))
            else:
                self.time += max(step - counted, 0)
        if tick:
            self._now_at_last_tick, self._time_at_last_tick = self._now, self.time
        return self.time
