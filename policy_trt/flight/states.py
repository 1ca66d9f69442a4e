"""Every state the Pilot can report. docs/safety.md says what each one means."""

from dataclasses import dataclass, field, replace
from enum import Enum


class State(Enum):
    WAITING = "waiting"
    STANDBY = "standby"
    READY = "ready"
    TURNING = "turning"
    FLYING = "flying"
    ASSISTED = "assisted"
    GIVING_WAY = "giving_way"
    BRAKING = "braking"
    SEARCHING = "searching"
    BLOCKED = "blocked"
    PAUSED = "paused"
    ARRIVED = "arrived"
    STOPPED = "stopped"

    DEPTH_LATE = "depth_late"
    DEPTH_FROZEN = "depth_frozen"
    DEPTH_INVALID = "depth_invalid"
    DEPTH_MALFORMED = "depth_malformed"
    DEPTH_STAMP = "depth_stamp"
    ODOMETRY_LATE = "odometry_late"
    ODOMETRY_INVALID = "odometry_invalid"
    ODOMETRY_JUMP = "odometry_jump"
    ODOMETRY_STAMP = "odometry_stamp"
    ATTITUDE_FROZEN = "attitude_frozen"
    FRAME_MISMATCH = "frame_mismatch"
    INFERENCE_ERROR = "inference_error"
    INFERENCE_NAN = "inference_nan"
    INFERENCE_LATE = "inference_late"
    TRACKING_ERROR = "tracking_error"
    CLOCK_JUMP = "clock_jump"
    CLOCK_PAUSED = "clock_paused"
    MODE_UNKNOWN = "mode_unknown"
    GOAL_REJECTED = "goal_rejected"

    @property
    def is_fault(self) -> bool:
        return self not in _SOUND

    @classmethod
    def announced_in(cls, line: str) -> "State":
        """The state in a line of the ~/state topic, which is a Status as text."""
        return cls(line.partition(":")[0])


# Any other state is a fault, so that a new one errs on the side of alarm.
_SOUND = {
    *(State.WAITING, State.STANDBY, State.READY, State.TURNING, State.FLYING, State.BRAKING),
    *(State.SEARCHING, State.BLOCKED, State.PAUSED, State.ARRIVED, State.STOPPED),
    *(State.ASSISTED, State.GIVING_WAY),
}


@dataclass(frozen=True)
class Status:
    """Logic reads the `state`. The `reason` is for people, and may be reworded at any time."""

    state: State
    reason: str
    # The settings that decide it, where the state alone does not tell.
    bears_on: tuple[str, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return f"{self.state.value}: {self.reason}"

    def noting(self, cautions: list[str]) -> "Status":
        """With things that a user should know, though they did not bring this state about."""
        return replace(self, reason=". Note: ".join([self.reason, *cautions])) if cautions else self


READY = Status(State.READY, "send a goal")
STOPPED = Status(State.STOPPED, "asked to stop; send a goal to go on")
REPLACED = Status(State.STOPPED, "replaced by a newer goal")
STANDBY = Status(State.STANDBY, "the autopilot has control; goals count only after handover")
