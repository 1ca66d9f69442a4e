"""How fast the vehicle may fly, so that it stays within `max_tracking_error` of its setpoint."""

import math
from operator import mul

from policy_trt.geometry.frames import Triple
from policy_trt.kernel import kernel

# Shares of `max_tracking_error`. Speed is set for the first. At the second the reference brakes.
_AIMED_FOR, _BRAKE_AT = 0.7, 0.9
# Slowing ends here or at half the speed limit, so a vehicle that is held fast is left behind.
_SLOWEST_M_S = 0.5
_RECOVERY_M_S2 = 1.0

SLOWED = "flying slower, because the vehicle does not keep up with its setpoints"


class SpeedGovernor:
    """The speed is that at which the estimated lag, and so the overshoot of a stop, uses up the
    error that is aimed for. What the estimate did not foresee lowers it for as long as it lasts.
    """

    def __init__(self, estimator: kernel.ResponseEstimator, most_error: float) -> None:
        self._estimator, self._most_error = estimator, most_error
        self.cap, self.must_brake, self._time = math.inf, False, -math.inf

    def update(self, time: float, velocity: Triple, speed_limit: float) -> None:
        """`velocity` is the setpoint's."""
        estimator, speed = self._estimator, math.hypot(*velocity)
        aimed_for = _AIMED_FOR * self._most_error
        cap = self.cap + _RECOVERY_M_S2 * (time - self._time)
        # Any vehicle seems to lag at first, while it leans over and before it has gone anywhere.
        if estimator.lag and estimator.worst_error > aimed_for / 3:
            cap = min(cap, aimed_for / estimator.lag)
        (x, y, z), (east, north, up), span = (
            estimator.offset,
            estimator.drift,
            kernel.RESPONSE_TIME_S,
        )
        soon = x + span * east, y + span * north, z + span * up
        # Slowing would add to how far the vehicle has run ahead, so that is left out.
        ahead = sum(map(mul, soon, velocity)) / speed if speed else 0.0
        error = math.sqrt(max(math.hypot(*soon) ** 2 - max(ahead, 0) ** 2, 0))
        if speed and error > aimed_for:
            cap = min(cap, speed * aimed_for / error)
        is_behind = error > _BRAKE_AT * self._most_error and -ahead > error / 2
        self.must_brake = is_behind and speed > _SLOWEST_M_S
        self.cap, self._time = max(cap, min(_SLOWEST_M_S, speed_limit / 2)), time
