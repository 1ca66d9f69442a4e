"""Noticing odometry whose attitude stays the same while the vehicle manoeuvres."""

import math

import numpy as np

from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.geometry.frames import Triple, norm, rotation_from_quaternion, wrap

_GRAVITY = 9.81
# An attitude may come less often than the position, and is then repeated.
_LONGEST_REPEAT_S = 1.0
_LEAST_TRAVEL_M, _LEAST_CHANGE_M_S = 0.5, 0.3
# A simulated attitude settles by ever smaller changes, until they are lost in rounding.
_SETTLED = 1e-6
_LEAST_TURN_RAD = math.radians(20)

FROZEN_ATTITUDE = (
    "odometry's attitude stays the same while the vehicle manoeuvres, "
    "so obstacles would be misplaced; check that its source measures it"
)


class AttitudeMonitor:
    """A measured attitude never repeats to the last bit, but a simulated one may.

    So a repeat counts only against evidence that it should have changed: a multirotor cannot
    change its velocity except as it tilts, nor keep its heading when it is told to turn.
    """

    def __init__(self) -> None:
        self.is_frozen = False
        # Whether the source has ever shown roll or pitch changing. A point mass does not.
        self.has_tilted = False
        self._attitude: Triple = ()
        self._first: tuple[float, StateEstimate] | None = None
        self._is_repeating = self._was_lively = False
        self._first_told_yaw: float | None = None

    def add(self, time: float, vehicle: StateEstimate) -> None:
        attitude = vehicle.orientation
        if self._first is None or attitude != self._attitude:
            if self._first:
                self._was_lively = math.dist(attitude, self._attitude) > _SETTLED
                self.has_tilted = self.has_tilted or _tilt_differs(self._attitude, attitude)
            self._attitude, self._first, self._first_told_yaw = attitude, (time, vehicle), None
            self.is_frozen = self._is_repeating = False
            return
        since, first = self._first
        self._is_repeating = time - since > _LONGEST_REPEAT_S
        if self._is_repeating and not self.is_frozen:
            self.is_frozen = self._contradicts(first, vehicle, time - since)

    def tell_yaw(self, yaw: float) -> None:
        """The heading that the vehicle is being told to take."""
        if self._first_told_yaw is None:
            self._first_told_yaw = yaw
        elif self._is_repeating and abs(wrap(yaw - self._first_told_yaw)) > _LEAST_TURN_RAD:
            self.is_frozen = True

    def _contradicts(self, first: StateEstimate, last: StateEstimate, elapsed: float) -> bool:
        change = np.subtract(last.velocity, first.velocity)[:2]
        # An attitude that has settled may be leaning against drag, at a steady speed.
        is_steady = norm(change) < _LEAST_CHANGE_M_S and not self._was_lively
        if is_steady or math.dist(last.position[:2], first.position[:2]) < _LEAST_TRAVEL_M:
            return False
        thrust = rotation_from_quaternion(first.orientation)[:, 2]
        from_the_tilt = _GRAVITY * elapsed * thrust[:2] / max(thrust[2], 0.1)
        return norm(change - from_the_tilt) > _LEAST_CHANGE_M_S


def _tilt_differs(*attitudes_xyzw: Triple) -> bool:
    """By the vertical's forward and left parts in the body's frame, which no turn changes."""
    before, after = ((x * z - w * y, y * z + w * x) for x, y, z, w in attitudes_xyzw)
    return math.dist(before, after) > _SETTLED
