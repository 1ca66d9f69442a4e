"""How closely the vehicle follows its setpoints, and how fast it may fly to keep that so."""

import math

from policy_trt.flight.reference import Reference
from policy_trt.flight.settings import PilotSettings
from policy_trt.flight.states import State, Status
from policy_trt.flight.watchdogs.odometry_track import Fix
from policy_trt.flight.watchdogs.wander import Wander
from policy_trt.geometry.triples import ZERO, Triple, dot, plus

# The error that counts is the one that its present growth would give this much later. A brake
# acts sooner than a slower plan, so it looks less far.
_LOOK_AHEAD_S, _BRAKE_AHEAD_S = 1.0, 0.5
_SMOOTHING_S = 0.12
# Shares of `max_tracking_error`. A lag at setting off is left alone under the first, and otherwise
# held to the second. At the third the plans slow down, and at the fourth the reference brakes.
_HARMLESS, _AIMED_FOR, _SLOW_AT, _BRAKE_AT = 0.35, 0.6, 0.8, 0.9
# Slowing ends here or at half the speed limit, so a vehicle that is held fast is left behind.
_SLOWEST_M_S = 0.5
# A lag that would call for less than this is mostly the estimator's noise.
_SLOWEST_AFTER_SET_OFF_M_S = 1.0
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
        return max(_AIMED_FOR * most_error / lag_per_speed, _SLOWEST_AFTER_SET_OFF_M_S)


class Tracking:
    """Slows the reference while the vehicle strays from it, and gives up at the limit.

    It slows in two ways, and both keep to checked paths: the network is asked for slower ones,
    and when that would come too late, the reference brakes along the one that it is on.
    """

    def __init__(self, settings: PilotSettings, reference: Reference) -> None:
        self._settings, self._reference = settings, reference
        self.error, self.wander = 0.0, Wander()
        self.restart()

    def restart(self) -> None:
        self.is_braking = self._has_slowed = False
        self._time = -math.inf
        self._smooth = self._smoother = self._offset_at_rest = ZERO
        self._set_off = SetOff()
        self._reference.speed_cap = self._after_set_offs = self._after_brakes = math.inf

    @property
    def cautions(self) -> list[str]:
        return [SLOWED] if self._has_slowed else []

    def update(self, time: float, vehicle: Fix) -> Status | None:
        """The fault, if the vehicle is too far from its setpoint."""
        reference, place = self._reference, vehicle.position_at(time)
        state = reference.trajectory.state(time)
        position, velocity, _ = state.tolist()
        offset = plus(place.tolist(), -1, position)
        self.error = math.hypot(*offset)
        self.wander.add(time, offset, velocity)
        if self._settings.slow_when_lagging:
            self._govern(time, plus(ZERO, -1, offset), velocity)
        if self.error <= self._settings.max_tracking_error:
            return None
        if reference.is_at_rest(time):
            # A far setpoint would make a held vehicle lunge when it is let go.
            reference.trajectory = reference.limits.glide(state[0], place, time)
        return Status(State.TRACKING_ERROR, f"the vehicle is {self.error:.1f} m from its setpoint")

    def _govern(self, time: float, offset: Triple, velocity: Triple) -> None:
        """`offset` leads from the vehicle to its setpoint, and `velocity` is the setpoint's."""
        reference, speed, most = (
            self._reference,
            math.hypot(*velocity),
            self._settings.max_tracking_error,
        )
        elapsed, self._time = min(time - self._time, _SMOOTHING_S), time
        share = elapsed / _SMOOTHING_S
        self._smooth = plus(self._smooth, share, plus(offset, -1, self._smooth))
        self._smoother = plus(self._smoother, share, plus(self._smooth, -1, self._smoother))
        self._after_brakes += _SLOW_RECOVERY_M_S2 * elapsed
        after_set_offs = min(self._after_set_offs, self._set_off.fastest(most))
        cap = reference.speed_cap + _RECOVERY_M_S2 * elapsed
        if speed:
            cap = min(cap, self._react(time, offset, velocity, speed))
        else:
            # What is left at rest, as in a steady wind, is no result of speed.
            self._offset_at_rest, self._set_off, self.is_braking = offset, SetOff(), False
            self._after_set_offs = after_set_offs
        limit = reference.limits.speed
        cap = min(cap, after_set_offs, self._after_brakes)
        reference.speed_cap = max(cap, min(_SLOWEST_M_S, limit / 2))
        self._has_slowed = reference.cruise < limit * (1 if self._has_slowed else _NOTICEABLE)

    def _react(self, time: float, offset: Triple, velocity: Triple, speed: float) -> float:
        """Brake if need be. Returns the speed that the present error allows."""
        most = self._settings.max_tracking_error
        # Not from the reported velocity, which an estimator's bias or a slow simulation falsifies.
        growth = plus(self._smooth, -1, self._smoother)
        ahead = plus(ZERO, 1 / speed, velocity)

        lag, error = _lag_and_error(plus(offset, _BRAKE_AHEAD_S / _SMOOTHING_S, growth), ahead)
        must_brake = error > _BRAKE_AT * most and lag > _HARMLESS * most and speed > _SLOWEST_M_S
        if must_brake and not self.is_braking:
            self._after_brakes = _SHARE_AFTER_BRAKE * speed
            self._reference.brake(time)
        self.is_braking = must_brake

        lag, error = _lag_and_error(plus(offset, _LOOK_AHEAD_S / _SMOOTHING_S, growth), ahead)
        self._set_off.add(speed, lag - dot(self._offset_at_rest, ahead))
        return speed * _SLOW_AT * most / error if error > _SLOW_AT * most else math.inf


def _lag_and_error(offset: Triple, ahead: Triple) -> tuple[float, float]:
    """The error leaves out how far the vehicle has run ahead, which slowing would add to."""
    lag = dot(offset, ahead)
    return lag, math.sqrt(max(dot(offset, offset) - min(lag, 0) ** 2, 0))
