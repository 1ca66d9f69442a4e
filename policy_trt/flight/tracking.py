"""How closely the vehicle follows its setpoints, and how fast it may fly to keep that so."""

import math

import numpy as np

from policy_trt.flight.odometry_track import Fix
from policy_trt.flight.reference import Reference
from policy_trt.flight.settings import PilotSettings
from policy_trt.flight.states import State, Status
from policy_trt.planning.frames import norm

# The error that counts is the one that the present velocities would give this much later.
_LOOK_AHEAD_S, _BRAKE_AHEAD_S = 1.0, 0.5
_VELOCITY_SMOOTHING_S = 0.2
# Shares of `max_tracking_error`: a smaller error is left alone, the speed is chosen to keep it
# under the second, and at the third the reference brakes.
_HARMLESS, _AIMED_FOR, _SLOW_AT, _BRAKE_AT = 0.35, 0.7, 0.8, 0.9
# Slowing ends here or at half the speed limit, so a vehicle that is held fast is left behind.
_WALKING_M_S = 1.0
# Speed comes back at the first rate up to a share of that at which the reference had to brake,
# and beyond it at the second.
_RECOVERY_M_S2, _SHARE_AFTER_BRAKE, _SLOW_RECOVERY_M_S2 = 0.5, 0.75, 0.02
# A cruise above this share of the speed limit is not worth a word.
_NOTICEABLE = 0.9

SLOWED = "flying slower, because the vehicle does not keep up with its setpoints"


class SetOff:
    """How far the vehicle fell behind as it gained speed, since it was last at rest.

    A controller's integral soon hides that lag, but gives it back as an overshoot at the next
    stop. So the speed that this allows still holds, however well the vehicle follows.
    """

    def __init__(self) -> None:
        self._top_speed = self._worst_lag = self._lag_over_speeds = 0.0

    def add(self, speed: float, lag: float) -> None:
        if speed > self._top_speed:
            self._worst_lag = max(self._worst_lag, lag)
            self._lag_over_speeds += self._worst_lag * (speed - self._top_speed)
            self._top_speed = speed

    def fastest(self, most_error: float) -> float:
        if self._worst_lag <= _HARMLESS * most_error:
            return math.inf
        # Were the lag proportional to the speed, its integral would be this times speed^2 / 2.
        lag_per_speed = 2 * self._lag_over_speeds / self._top_speed**2
        return _AIMED_FOR * most_error / lag_per_speed


class Tracking:
    """Slows the reference while the vehicle strays from it, and gives up at the limit.

    It slows in two ways, and both keep to checked paths: the network is asked for slower ones,
    and when that would come too late, the reference brakes along the one that it is on.
    """

    def __init__(self, settings: PilotSettings, reference: Reference) -> None:
        self._settings, self._reference = settings, reference
        self.error = 0.0
        self.restart()

    def restart(self) -> None:
        self.is_braking = self._has_slowed = False
        self._time = -math.inf
        self._drift, self._offset_at_rest = np.zeros(3), np.zeros(3)
        self._set_off = SetOff()
        self._reference.speed_cap = self._after_set_offs = self._after_brakes = math.inf

    @property
    def cautions(self) -> list[str]:
        return [SLOWED] if self._has_slowed else []

    def update(self, time: float, vehicle: Fix, pace: float) -> Status | None:
        """The fault, if the vehicle is too far from its setpoint.

        `pace` is how fast the vehicle's time passes, which in a slow simulation is under 1.
        """
        reference, place = self._reference, vehicle.position_at(time)
        position, velocity, _ = reference.trajectory.state(time)
        self.error = norm(place - position)
        if self._settings.slow_when_lagging:
            self._govern(time, position - place, velocity, velocity - pace * vehicle.velocity)
        if self.error <= self._settings.max_tracking_error:
            return None
        if reference.is_at_rest(time):
            # A far setpoint would make a held vehicle lunge when it is let go.
            reference.trajectory = reference.limits.glide(position, place, time)
        return Status(State.TRACKING_ERROR, f"the vehicle is {self.error:.1f} m from its setpoint")

    def _govern(
        self, time: float, offset: np.ndarray, velocity: np.ndarray, drift: np.ndarray
    ) -> None:
        """`offset` and `drift` lead from the vehicle's position and velocity to the setpoint's."""
        reference, most, speed = self._reference, self._settings.max_tracking_error, norm(velocity)
        elapsed, self._time = min(time - self._time, _VELOCITY_SMOOTHING_S), time
        self._drift += (drift - self._drift) * (elapsed / _VELOCITY_SMOOTHING_S)
        set_off_allows = min(self._after_set_offs, self._set_off.fastest(most))
        self._after_brakes += _SLOW_RECOVERY_M_S2 * elapsed
        cap = min(
            set_off_allows, self._after_brakes, reference.speed_cap + _RECOVERY_M_S2 * elapsed
        )
        was_braking, self.is_braking = self.is_braking, False
        if speed:
            ahead, coming = velocity / speed, offset + _LOOK_AHEAD_S * self._drift
            lag = float(coming @ ahead)
            self._set_off.add(speed, lag - float(self._offset_at_rest @ ahead))
            # A vehicle that has run ahead would only be farther from a slower setpoint.
            error = norm(coming - min(lag, 0) * ahead)
            if error > _SLOW_AT * most:
                cap = min(cap, speed * _SLOW_AT * most / error)
            soon = float((offset + _BRAKE_AHEAD_S * self._drift) @ ahead)
            self.is_braking = soon > _BRAKE_AT * most and speed > _WALKING_M_S
        else:
            # What is left at rest, as in a steady wind, is no result of speed.
            self._offset_at_rest, self._set_off = offset, SetOff()
            self._after_set_offs = set_off_allows
        if self.is_braking and not was_braking:
            self._after_brakes = _SHARE_AFTER_BRAKE * speed
            reference.brake(time)
        limit = reference.limits.speed
        reference.speed_cap = max(cap, min(_WALKING_M_S, limit / 2))
        self._has_slowed = reference.cruise < limit * (1 if self._has_slowed else _NOTICEABLE)
