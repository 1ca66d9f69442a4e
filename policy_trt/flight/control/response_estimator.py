"""How the vehicle follows its setpoints: its lag, its steady offset and its gusts."""

import math
from bisect import insort
from collections import deque

import numpy as np

from policy_trt.geometry.triples import ZERO, Triple, dot, plus
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import RESPONSE_TIME_S, Response

# An offset that lasts longer than this is steady. Evidence of lag and gusts is kept for longer.
STEADY_S, _REMEMBERED_S = 2.0, 6.0
# A smaller change of velocity moves the vehicle less than odometry's noise does.
_TELLING_M_S = 0.3
# Slower than this, a hovering vehicle's velocity is odometry's noise.
RESTING_M_S = 0.1


class _Spread:
    """The standard deviation, across the way, of a signal about its steady part."""

    def __init__(self) -> None:
        self.steady, self._level, self._upright = ZERO, 0.0, 0.0

    def add(self, value: Triple, way: Triple, elapsed: float, age: float) -> None:
        self.steady = self.steady if age > elapsed else value
        change = plus(value, -1, self.steady)
        # Until there is a past to go by, both averages are over as much as there is.
        self.steady = plus(self.steady, min(elapsed / min(STEADY_S, age / 4), 1), change)
        east, north, up = plus(change, -dot(change, way), way)
        share = min(elapsed / min(_REMEMBERED_S, age), 1)
        self._level += (east * east + north * north - self._level) * share
        self._upright += (up * up - self._upright) * share

    @property
    def deviations(self) -> tuple[float, float]:
        return math.sqrt(self._level), math.sqrt(self._upright)


class ResponseEstimator:
    """The model is that each change of velocity, once felt, moves the vehicle back by `lag` times
    that change. It holds for a delay, and for drag. A controller's integral hides the offset after
    some seconds, but gives it back as an overshoot at the next stop, so it holds for that too.

    `lag` is the upper quartile of what recent changes have shown, so that one stall of the link
    does not count.
    """

    def __init__(self, control_rate: float) -> None:
        self._most_samples = round(_REMEMBERED_S * control_rate)
        self.offset = ZERO
        self.forget()

    def forget(self) -> None:
        self.lag = self.worst_error = 0.0
        self._began = self._time = -math.inf
        self._felt = self._integrated = ZERO
        self._way: Triple = (1.0, 0.0, 0.0)
        # The time, the felt velocity and the offset.
        self._history: deque[tuple[float, Triple, Triple]] = deque()
        self._lags: deque[float] = deque()
        self._sorted_lags: list[float] = []
        # Of the offset itself, of what the lag leaves of it, and of what it leaves if an integral
        # takes it back.
        self._spreads = _Spread(), _Spread(), _Spread()

    def add(self, time: float, offset: Triple, velocity: Triple) -> None:
        """`offset` is the vehicle's from its setpoint, and `velocity` is the setpoint's."""
        elapsed, history = time - self._time, self._history
        self._time, self.offset = time, offset
        self.worst_error = max(math.hypot(*offset), self.worst_error)
        if elapsed > RESPONSE_TIME_S:
            history.clear()
            self._began, self._felt, self._integrated = time, velocity, velocity
        elif elapsed > 0:
            share = elapsed / (RESPONSE_TIME_S + elapsed)
            self._felt = plus(self._felt, share, plus(velocity, -1, self._felt))
            # The way is kept at rest, because the overshoot of a stop is along it too.
            speed = math.hypot(*self._felt)
            self._way = plus(ZERO, 1 / speed, self._felt) if speed > _TELLING_M_S else self._way
            uncorrected = plus(self._felt, -1, self._integrated)
            self._integrated = plus(self._integrated, elapsed / (2 * STEADY_S), uncorrected)
            for spread, cause in zip(self._spreads, (ZERO, self._felt, uncorrected), strict=True):
                spread.add(plus(offset, self.lag, cause), self._way, elapsed, time - self._began)
        history.append((time, self._felt, offset))
        while time - history[0][0] > 2 * RESPONSE_TIME_S:
            history.popleft()
        change, moved = plus(self._felt, -1, history[0][1]), plus(offset, -1, history[0][2])
        if (squared := dot(change, change)) > _TELLING_M_S**2:
            self._add_lag(-dot(moved, change) / squared)

    def _add_lag(self, lag: float) -> None:
        self._lags.append(lag)
        insort(self._sorted_lags, lag)
        if len(self._lags) > self._most_samples:
            self._sorted_lags.remove(self._lags.popleft())
        self.lag = max(self._sorted_lags[3 * len(self._lags) // 4], 0)

    @property
    def gusts(self) -> tuple[float, float]:
        """Three deviations of what the lag does not explain: on the level, and upright."""
        level, upright = map(min, *(spread.deviations for spread in self._spreads))
        return 3 * level, 3 * upright

    @property
    def drift(self) -> Triple:
        """How fast the offset changes. The reported velocity may be biased, so it is not used."""
        history = self._history
        if len(history) < 2:
            return ZERO
        then, _, offset = history[max(-len(history), -2 - len(history) // 5)]
        return plus(ZERO, 1 / max(self._time - then, 1e-3), plus(self.offset, -1, offset))

    def has_settled(self, strictly: bool) -> bool:
        """Whether the vehicle moves about its setpoint no faster than its gusts make it."""
        resting = RESTING_M_S / 3 if strictly else RESTING_M_S
        return math.hypot(*self.drift) <= resting + max(self.gusts[0] - 0.1, 0)

    @property
    def is_finding_its_place(self) -> bool:
        """A wind moves a vehicle that has just been handed over, and nothing yet says how far."""
        return self._time - self._began < STEADY_S and math.hypot(*self.drift) > RESTING_M_S

    def response(self, offset: np.ndarray) -> Response:
        """For paths from whose start the vehicle is now `offset` away."""
        # A lag along the way is left out of the steady offset, because it ends with the stop.
        steady, way = self._spreads[0].steady, self._way
        level, upright = (max(gust - kernel.ALLOWANCE_M, 0) for gust in self.gusts)
        drift = self.drift
        across = [plus(each, -dot(each, way), way) for each in (steady, drift)]
        rows = np.array((across[0], self._felt, across[1], (level, level, upright)))
        return Response(offset, rows[0], rows[1], rows[2], rows[3], self.lag)
