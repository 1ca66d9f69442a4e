"""Making up for an autopilot whose velocity estimate disagrees with its own positions."""

import numpy as np

from policy_trt.geometry.frames import norm, shortened

_SMOOTHING_S = 1.0
# A sound estimator stays under the first, and gets its setpoints unchanged.
_IGNORED_M_S, _MOST_M_S = 0.1, 1.0


class VelocityBias:
    """How much the reported velocity exceeds the rate at which the position changes.

    The autopilot steers by both, so a bias holds the vehicle off its setpoint: with PX4's default
    gains, by a metre for each m/s, however slowly it flies. The same bias in the velocity that it
    is asked for cancels that. It is measured without the setpoints, so a vehicle that is held fast
    or blown off course winds nothing up.
    """

    def __init__(self) -> None:
        self._bias = np.zeros(3)

    def add(self, elapsed: float, moved: np.ndarray, mean_velocity: np.ndarray) -> None:
        self._bias += ((mean_velocity - self._bias) * elapsed - moved) / (_SMOOTHING_S + elapsed)

    @property
    def correction(self) -> np.ndarray | None:
        """What to add to a setpoint's velocity, if anything."""
        size = norm(self._bias)
        if size <= _IGNORED_M_S:
            return None
        return shortened(self._bias, min(size - _IGNORED_M_S, _MOST_M_S))
