"""Who flies, and so what may be sent to the vehicle.

The promise: the vehicle is given a guarded path or a stop, or else it is sent nothing at all. An
autopilot that would not stop by itself in that silence is never taken over. Every setpoint for a
vehicle is a `Command` from here.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import Footing, Setpoint, State, Status
from policy_trt.geometry.frames import shortened
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.limits import UNLIMITED, VehicleLimits

# The last setpoint is repeated for this long, because any one message may be lost.
_REPEAT_S = 0.15
# PX4 starts its failsafe after 1 s without a heartbeat, and would end it at the next one.
_LONGEST_GAP_S = 0.75
# After silence, the first message must follow this soon on the report that allowed it.
_FRESH_REPORT_S = 0.4
# An autopilot that is still in Offboard after this much of our silence is being fed by another.
_FAILSAFE_IS_OVERDUE_S = 2.0
# What arrives this soon after a gap may have waited in a queue all through it.
_BACKLOG_S = 0.2
REPORTS_TO_COMMAND, REPORTS_TO_OFFER = 3.0, 1.5
_FIRST_REPORT_S = 3.0
# A vehicle that keeps this speed for this long after a stop is not obeying our setpoints.
_STRAYING_M_S, _STRAYING_S = 0.5, 2.5
_MOST_STEERED_M = 1.0

_ABANDONED = Status(State.STOPPED, "an internal error; flying the last plan's stop")
_NO_REPORT_YET = Status(State.WAITING, "the autopilot's next report of its mode is awaited")
_MODE_UNKNOWN = Status(State.MODE_UNKNOWN, "the autopilot does not report its mode")
_WOULD_RESUME = Status(
    State.STANDBY,
    "a heartbeat could end the autopilot's failsafe, so none is sent; "
    "to hand over again, first select another mode",
)
_UNREACHABLE = Status(
    State.WAITING,
    "the autopilot does not subscribe to the setpoints; check that px4_msgs matches the firmware",
)
_FAILSAFE_IS_DUE = Status(State.WAITING, "silent, to let the autopilot's failsafe act")
_SILENCES = (State.ODOMETRY_LATE, State.DEPTH_LATE, State.MODE_UNKNOWN)
_ON_THE_GROUND = Status(State.STANDBY, "the node takes over in Guided once the take-off is over")


class Mode(Enum):
    """What an autopilot reports, as far as handover is concerned."""

    OTHER = auto()  # PX4 is disarmed, or in a mode that our messages cannot change
    OFFBOARD = auto()  # PX4 obeys us for as long as it hears a heartbeat
    SUSPENDED = auto()  # PX4 has left Offboard, and a heartbeat might bring it back
    UNREACHABLE = auto()  # in any mode, PX4 would hear our heartbeat but not our setpoints
    GUIDED = auto()  # ArduPilot obeys us
    GROUNDED = auto()  # ArduPilot is in Guided, where a setpoint would cancel its take-off
    NOT_GUIDED = auto()  # ArduPilot is disarmed, or in another mode


# Neither our silence nor our messages change ArduPilot's mode, so it needs no offer or heartbeat.
_OF_ARDUPILOT = (Mode.GUIDED, Mode.GROUNDED, Mode.NOT_GUIDED)
_WHY_SILENT: dict[Mode | None, Status] = {
    Mode.GROUNDED: _ON_THE_GROUND,
    Mode.SUSPENDED: _WOULD_RESUME,
    Mode.UNREACHABLE: _UNREACHABLE,
    Mode.OFFBOARD: _FAILSAFE_IS_DUE,
}


class Instant(NamedTuple):
    """`now` is for the Pilot. `steady` never runs back, and passes when `now` stands still."""

    now: float
    steady: float


class Terms(NamedTuple):
    """What follows from an autopilot's own settings."""

    limits: VehicleLimits = UNLIMITED
    objection: Status | None = None  # why control may not be taken
    caution: str = ""
    # If positive, no position is sent. An error in it adds this much velocity for each metre.
    position_gain: float = 0.0
    footing: Footing | None = None


class Purpose(Enum):
    FLY = auto()
    OFFER = auto()  # Before handover. It stands still.
    HALT = auto()  # Before silence. Only its velocity and yaw rate count, so any frame will do.


_UNSET = np.full(3, np.nan)
_HALT = Setpoint(_UNSET, np.zeros(3), _UNSET, math.nan, 0.0)


class Command(NamedTuple):
    """A heartbeat and its setpoint.

    The heartbeat is dated `contact_time`, when the autopilot was last heard, on the clock of `now`.
    One that is held up, by a broken link or by a stall before it is sent, is then too old to end
    the failsafe.
    """

    setpoint: Setpoint
    purpose: Purpose = Purpose.FLY
    contact_time: float = 0.0
    steering: np.ndarray | None = None  # a velocity to send in place of the position and velocity

    @property
    def flown(self) -> Setpoint | None:
        return self.setpoint if self.purpose is Purpose.FLY else None


class _PlannedStop(NamedTuple):
    """The rest of the last plan. It was guarded as far as its end."""

    path: Trajectory
    lead: float  # of the path's clock on steady time
    yaw: float

    def is_over(self, time: float) -> bool:
        return time + self.lead > self.path.rest_time + _REPEAT_S

    def command(self, time: float) -> Command:
        position, velocity, acceleration = self.path.state(time + self.lead)
        return Command(Setpoint(position, velocity, acceleration, self.yaw, 0.0))

    def skipped_to_its_end(self, time: float) -> "_PlannedStop":
        ends_at = min(time + self.lead, self.path.rest_time)
        return self._replace(path=Trajectory.hold(self.path.stop, ends_at))


class Handover:
    """For a vehicle that reports no mode: the Pilot has control, and is silent until a goal.

    It keeps the stop of the last plan that was sent, so that the stop can be flown without a Pilot.
    """

    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot
        self._is_abandoned = False
        self._stop: _PlannedStop | None = None

    @property
    def has_control(self) -> bool:
        return not self._is_abandoned

    def status(self, at: Instant) -> Status:
        return _ABANDONED if self._is_abandoned else self._pilot.status

    def tick(self, at: Instant) -> Command | None:
        """Call at the control rate. None means that nothing may be sent, not even a heartbeat."""
        return self._go_on_stopping(at) if self._is_abandoned else self._ask_pilot(at)

    def hear_odometry(self, at: Instant, speed: float) -> None:
        """The autopilot's own."""

    def hear_mode(self, at: Instant, mode: Mode) -> None:
        """The autopilot's report."""

    def hear_terms(self, at: Instant, terms: Terms) -> None:
        """Before the autopilot's first report, and whenever they change."""

    def last_command(self, at: Instant) -> Command | None:
        """What to leave in force, in place of any further tick."""
        return None

    def abandon_pilot(self) -> None:
        """After an error: fly the stop, fall silent for good, and call the Pilot no more."""
        self._is_abandoned = True

    def brake(self, at: Instant) -> bool:
        """Drop the goal. Returns whether the vehicle is still being brought to rest."""
        if not self.has_control:
            return self._stop is not None
        if self._pilot.is_busy or self._pilot.is_moving:
            self._pilot.stop(at.now)
        return self._pilot.is_moving

    def _ask_pilot(self, at: Instant) -> Command | None:
        setpoint = self._pilot.setpoint(at.now)
        if setpoint is None:
            self._stop = None
            return None
        ahead = self._pilot.path_ahead()
        self._stop = ahead and _PlannedStop(ahead[0], ahead[1] - at.steady, setpoint.yaw)
        return Command(setpoint)

    def _go_on_stopping(self, at: Instant) -> Command | None:
        if self._stop and self._stop.is_over(at.steady):
            self._stop = None
        return self._stop.command(at.steady) if self._stop else None


class _Phase(Enum):
    SILENT = auto()
    OFFERING = auto()
    COMMANDING = auto()
    STOPPING = auto()
    HALTING = auto()


class AutopilotHandover(Handover):
    """For an autopilot that reports its mode every `report_period` seconds.

        SILENT --other mode--> OFFERING --our mode--> COMMANDING --mode unknown--> STOPPING
          ^  ^                                           |   |                        |
          |  +-- a failsafe, or a gap in the heartbeat --+   +- nothing left to send -+-> HALTING
          +-----------------------------------------------------------------------------------+

    Only a report ends silence, and only one which shows that a message cannot change the mode.
    ArduPilot goes from SILENT straight to COMMANDING.
    """

    def __init__(self, pilot: Pilot, report_period: float, at: Instant) -> None:
        super().__init__(pilot)
        self._report_period = report_period
        self._phase = _Phase.SILENT
        self._mode: Mode | None = None
        self._terms = Terms()
        self._in_contact_since = self._straying_since = math.inf
        self._speed, self._has_commanded, self._halts_until = 0.0, False, -math.inf
        self._reported_at = self._contact_at = self._deaf_until = -math.inf
        self._may_send_until = -math.inf
        # The node that ran before this one may have sent until a moment ago.
        self._sent_at = at.steady
        pilot.set_control(at.now, False)

    @property
    def has_control(self) -> bool:
        return self._phase is _Phase.COMMANDING

    def status(self, at: Instant) -> Status:
        status = super().status(at)
        if status.state is State.STANDBY:
            status = self._why_not_in_control(at, status)
        objection = self._terms.objection
        if objection and objection.state is State.WAITING and status.state in _SILENCES:
            # An autopilot's streams falter while its parameters are being downloaded.
            status = Status(State.WAITING, status.reason)
        return status.noting([self._terms.caution]) if self._terms.caution else status

    def _why_not_in_control(self, at: Instant, standby: Status) -> Status:
        if not self._was_reported_within(REPORTS_TO_COMMAND, at):
            since = self._in_contact_since
            is_starting = self._reported_at < since and at.steady < since + _FIRST_REPORT_S
            return _NO_REPORT_YET if is_starting else _MODE_UNKNOWN
        if self._terms.objection:
            return self._terms.objection
        if self._phase is _Phase.OFFERING or self._mode is Mode.NOT_GUIDED:
            return standby
        return _WHY_SILENT.get(self._mode, _NO_REPORT_YET)

    def hear_terms(self, at: Instant, terms: Terms) -> None:
        if terms.limits != self._terms.limits and not self._is_abandoned:
            self._pilot.set_vehicle_limits(at.now, terms.limits)
        if terms.footing and terms.footing != self._terms.footing and not self._is_abandoned:
            self._pilot.set_footing(at.now, terms.footing)
        self._terms = terms
        if terms.objection and self._phase in (_Phase.OFFERING, _Phase.COMMANDING):
            self._enter(_Phase.STOPPING if self.has_control else _Phase.SILENT, at)

    def hear_odometry(self, at: Instant, speed: float) -> None:
        self._note_contact(at)
        self._speed = speed

    def hear_mode(self, at: Instant, mode: Mode) -> None:
        if mode in _OF_ARDUPILOT:
            self._mode, self._deaf_until = mode, -math.inf
        self._note_contact(at)
        if at.steady >= self._deaf_until:
            if self._phase is _Phase.SILENT:
                self._may_send_until = at.steady + _FRESH_REPORT_S
            self._mode, self._reported_at = mode, at.steady
            self._enter(self._phase_after(mode, at), at)
        elif mode is not Mode.OFFBOARD:
            self._enter(_Phase.SILENT, at)

    def tick(self, at: Instant) -> Command | None:
        self._mind_gaps(at)
        if self.has_control and not self._was_reported_within(REPORTS_TO_COMMAND, at):
            self._enter(_Phase.STOPPING, at)
        command = self._command(at)
        if command is None or self._is_disobeyed(command.setpoint, at):
            command = self._halt(at)
        if command is not None:
            self._sent_at, self._has_commanded = at.steady, command.purpose is Purpose.FLY
            steering = self._steering(command.setpoint) if self._terms.position_gain else None
            return Command(command.setpoint, command.purpose, self._contact_time(at), steering)
        if self._phase is not _Phase.OFFERING:
            self._enter(_Phase.SILENT, at)
        return None

    def last_command(self, at: Instant) -> Command | None:
        self._mind_gaps(at)
        return Command(_HALT, Purpose.HALT, self._contact_time(at)) if self._has_commanded else None

    def abandon_pilot(self) -> None:
        super().abandon_pilot()
        if self._phase is not _Phase.HALTING:
            self._phase = _Phase.STOPPING if self._stop else _Phase.SILENT

    def _halt(self, at: Instant) -> Command | None:
        if self._has_commanded:
            self._halts_until = at.steady + _REPEAT_S
            self._enter(_Phase.HALTING, at)
        is_due = self._phase is _Phase.HALTING and at.steady < self._halts_until
        return Command(_HALT, Purpose.HALT) if is_due else None

    def _steering(self, setpoint: Setpoint) -> np.ndarray:
        """Guided is told no position. In silence it would fly back to the last one, unguarded."""
        here = self._pilot.vehicle_position() if self.has_control else None
        if here is None:
            return setpoint.velocity
        error = shortened(setpoint.position - here, _MOST_STEERED_M)
        steering: np.ndarray = setpoint.velocity + self._terms.position_gain * error
        return steering

    def _contact_time(self, at: Instant) -> float:
        return at.now - (at.steady - self._contact_at)

    def _command(self, at: Instant) -> Command | None:
        if self.has_control:
            return self._ask_pilot(at)
        if not self._is_abandoned:
            # Without control this only makes the Pilot check its inputs and follow the vehicle.
            self._pilot.setpoint(at.now)
        if self._phase is _Phase.OFFERING and self._was_reported_within(REPORTS_TO_OFFER, at):
            return self._offer()
        return self._go_on_stopping(at)

    def _offer(self) -> Command | None:
        here = self._pilot.standby_setpoint()
        if here is None:
            return None
        # The autopilot obeys an offer until we hear of the handover, so it must be a stop.
        still = Setpoint(here.position, np.zeros(3), np.zeros(3), here.yaw, 0.0)
        return Command(still, Purpose.OFFER)

    def _is_disobeyed(self, setpoint: Setpoint, at: Instant) -> bool:
        """PX4 keeps its velocity if it hears the heartbeat but cannot read the setpoints."""
        has_given_up = self.has_control and self._pilot.status.state.is_fault
        if not (has_given_up and self._speed > _STRAYING_M_S):
            self._straying_since = math.inf
        elif not setpoint.velocity.any():
            self._straying_since = min(self._straying_since, at.steady)
        return at.steady - self._straying_since > _STRAYING_S

    def _phase_after(self, mode: Mode, at: Instant) -> _Phase:
        is_unwilling = self._is_abandoned or self._terms.objection is not None
        if mode is Mode.OTHER and not is_unwilling:
            return _Phase.OFFERING
        if mode not in (Mode.OFFBOARD, Mode.GUIDED):
            return _Phase.SILENT
        if self._phase in (_Phase.STOPPING, _Phase.HALTING) or is_unwilling:
            return self._phase
        failsafe_may_be_near = (
            mode is Mode.OFFBOARD
            and self._phase is _Phase.SILENT
            # What we sent into a broken link may have arrived only as it came back.
            and at.steady - max(self._sent_at, self._deaf_until) < _FAILSAFE_IS_OVERDUE_S
        )
        return _Phase.SILENT if failsafe_may_be_near else _Phase.COMMANDING

    def _note_contact(self, at: Instant) -> None:
        """The link is up, so what we last sent has got through."""
        self._mind_gaps(at)
        if at.steady - self._contact_at > _LONGEST_GAP_S - _REPEAT_S:
            self._in_contact_since = at.steady
        self._contact_at = at.steady
        self._may_send_until = max(self._may_send_until, self._sent_at + _LONGEST_GAP_S)

    def _mind_gaps(self, at: Instant) -> None:
        """Fall silent before PX4 can have missed our heartbeat, for whatever reason."""
        if self._mode in _OF_ARDUPILOT:
            return
        if at.steady - self._contact_at > _LONGEST_GAP_S - _REPEAT_S:
            self._reported_at, self._deaf_until = -math.inf, at.steady + _BACKLOG_S
        last_call = self._may_send_until - _REPEAT_S
        if at.steady > self._may_send_until:
            self._enter(_Phase.SILENT, at)
        elif at.steady > last_call and self._stop:
            # There is no time to fly the stop, and what stays in force must not be a velocity.
            self._stop = self._stop.skipped_to_its_end(last_call)
            self._enter(_Phase.STOPPING, at)

    def _was_reported_within(self, periods: float, at: Instant) -> bool:
        return at.steady - self._reported_at < periods * self._report_period

    def _enter(self, phase: _Phase, at: Instant) -> None:
        had_control, self._phase = self.has_control, phase
        if phase not in (_Phase.COMMANDING, _Phase.STOPPING):
            self._stop, self._has_commanded = None, False
        if self.has_control != had_control:
            self._pilot.set_control(at.now, self.has_control)


def make_handover(pilot: Pilot, report_period: float | None, at: Instant) -> Handover:
    """`report_period` is None for a vehicle that reports no mode."""
    return AutopilotHandover(pilot, report_period, at) if report_period else Handover(pilot)
