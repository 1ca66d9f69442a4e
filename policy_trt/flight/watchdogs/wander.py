"""How far gusts and a loose controller move the vehicle across its way."""

import math

import numpy as np

from policy_trt.geometry.triples import ZERO, Triple, dot, plus

# An offset that lasts longer than the first is steady. The second is how long a gust is remembered.
_STEADY_S, _REMEMBERED_S = 1.0, 4.0
_DEVIATIONS = 2.5
# `clearance_margin` already holds the first. Beyond the second no gap would be left to fly through.
_ALLOWED_FOR_M, _MOST_M = 0.1, 0.2


class Wander:
    """The guard is told the present offset anyway, so only its changes call for more margin."""

    def __init__(self) -> None:
        self.margin = 0.0
        # As from a crosswind. A lag along the way is left out, because it ends with the stop.
        self.steady_offset = np.zeros(3)
        self._time, self._variance = -math.inf, 0.0
        self._steady = self._way = ZERO

    def add(self, time: float, offset: Triple, velocity: Triple) -> None:
        """`offset` is the vehicle's from its setpoint, and `velocity` is the setpoint's."""
        elapsed, self._time = time - self._time, time
        if elapsed > _STEADY_S:
            self._steady, self._variance = offset, 0.0
        else:
            change, speed = plus(offset, -1, self._steady), math.hypot(*velocity)
            self._steady = plus(self._steady, elapsed / _STEADY_S, change)
            # The way is kept at rest, because the overshoot of a stop is along it too.
            self._way = plus(ZERO, 1 / speed, velocity) if speed else self._way
            across = max(dot(change, change) - dot(change, self._way) ** 2, 0)
            self._variance += (across - self._variance) * (elapsed / _REMEMBERED_S)
        self.margin = min(max(_DEVIATIONS * math.sqrt(self._variance) - _ALLOWED_FOR_M, 0), _MOST_M)
        self.steady_offset = np.array(plus(self._steady, -dot(self._steady, self._way), self._way))
