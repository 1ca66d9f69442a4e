"""What goes into and comes out of a Pilot. SI units, in the z-up odometry frame."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from policy_trt.errors import InputError
from policy_trt.geometry.camera import Camera
from policy_trt.navigation.limits import Zone


@dataclass(frozen=True)
class Odometry:
    stamp: float
    position: np.ndarray
    orientation_xyzw: np.ndarray
    velocity_world: np.ndarray
    frame_id: str = ""
    resets: int = 0  # changes when the estimator reports a reset
    prompt: bool = False  # straight from the autopilot, which drops messages and queues none
    is_steered_by: bool = False  # whether the autopilot's controller uses this very velocity


@dataclass(frozen=True)
class DepthFrame:
    """`pixels` is uint16 millimetres or float32 metres, and must not change afterwards."""

    stamp: float
    pixels: np.ndarray
    camera: Camera | None = None


MOST_POINTS = 600_000


@dataclass(frozen=True)
class Scan:
    """`points` has a row of x, y and z for each return, and must not change afterwards.

    They are in the lidar's frame, with x forward and z up, or with `is_placed` in odometry's.
    """

    stamp: float
    points: np.ndarray
    times: np.ndarray | None = None  # of each point, in seconds after the stamp
    is_placed: bool = False


class Reading(NamedTuple):
    """Of one of the further sensors, once it has been accepted."""

    name: str
    data: DepthFrame | Scan
    captured_at: float  # of a scan, in its middle
    span: tuple[float, float] = (0.0, 0.0)  # the first and last of its points' times


@dataclass(frozen=True)
class Setpoint:
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    yaw: float
    yaw_rate: float
    # Upstream's brake: the last command again, with a flag that tells its controller to hold.
    frozen: bool = False

    @classmethod
    def from_vector(cls, vector: np.ndarray) -> "Setpoint":
        return cls(vector[0:3], vector[3:6], vector[6:9], float(vector[9]), float(vector[10]))

    def as_vector(self) -> np.ndarray:
        angles = [self.yaw, self.yaw_rate]
        return np.concatenate([self.position, self.velocity, self.acceleration, angles])


class State(Enum):
    """docs/safety.md says what each one means."""

    WAITING = "waiting"
    STANDBY = "standby"
    READY = "ready"
    TAKING_OFF = "taking_off"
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
    LANDING = "landing"
    LANDED = "landed"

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
    WRONG_MOUNTING = "wrong_mounting"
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

    @property
    def level(self) -> int:
        """As in ROS's diagnostics: 0 is well, 1 a warning and 2 an error."""
        return 2 if self.is_fault else int(self in _HELD_UP)

    @classmethod
    def announced_in(cls, line: str) -> "State":
        """The state in a line of the ~/state topic, which is a Status as text."""
        return cls(line.partition(":")[0])


NEAR_THE_GROUND = (State.TAKING_OFF, State.LANDING, State.LANDED)
_HELD_UP = {
    *(State.WAITING, State.BLOCKED, State.BRAKING),
    *(State.SEARCHING, State.ASSISTED, State.GIVING_WAY),
}
# Any other state is a fault, so that a new one errs on the side of alarm.
_SOUND = {
    *(State.WAITING, State.STANDBY, State.READY, State.TURNING, State.FLYING, State.BRAKING),
    *(State.SEARCHING, State.BLOCKED, State.PAUSED, State.ARRIVED, State.STOPPED),
    *(State.ASSISTED, State.GIVING_WAY, *NEAR_THE_GROUND),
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
GIVING_WAY = Status(State.GIVING_WAY, "keeping clear of something that moves; the policy waits")
REPLACED = Status(State.STOPPED, "replaced by a newer goal")
STANDBY = Status(State.STANDBY, "the autopilot has control; goals count only after handover")
LANDED = Status(State.LANDED, "on the ground")
TAKE_OFF_FIRST = Status(State.GOAL_REJECTED, "the vehicle is on the ground; take off first")

# A goal in these frames has odometry's x and y. Its z is a height above the ground, or is ignored.
ABOVE_GROUND, AT_THIS_HEIGHT = "above_ground", "at_this_height"


class Footing(str, Enum):
    """What an autopilot reports of the ground. One that does so also lands by itself."""

    AIRBORNE = "airborne"
    ON_THE_GROUND = "on_the_ground"
    AWAITS_ITS_TAKE_OFF = "awaits_its_take_off"  # armed and ours, but it lifts off only by itself


class Errand(NamedTuple):
    """What the autopilot is asked to do by itself: take off to this height, or with None, land."""

    height: float | None


class Step(NamedTuple):
    """A waypoint without x and y keeps the last ones. A landing without them is where it is."""

    kind: Literal["take_off", "waypoint", "speed", "wait", "return", "land"]
    item: int  # its number in the plan's file
    x: float | None = None
    y: float | None = None
    value: float = 0.0  # a z; or m/s, where 0 is the limit; or seconds
    is_above_ground: bool = False  # whether that z is a height above the ground


class FlightPlan(NamedTuple):
    steps: tuple[Step, ...]
    zones: tuple[Zone, ...] = ()  # its own fence, which holds while it is flown


class Column(Enum):
    """A way straight up or down, which the camera cannot see while it is flown."""

    SEEN = auto()
    VOUCHED = auto()


@dataclass(eq=False)
class Task:
    """One mission as its caller sees it. The Pilot keeps it up to date with each setpoint."""

    outcome: Status | None = None  # None while it is under way; on success, ARRIVED or LANDED
    waypoints_left: int = 0
    distance_left: float = 0.0  # in metres, along the route as far as that is known


@dataclass(frozen=True, eq=False)
class Request:
    """With a `task`, someone waits for the outcome, so being blocked ends the mission."""

    points: np.ndarray  # [waypoint, xyz]
    frame_id: str = ""
    final_yaw: float | None = None
    task: Task | None = None
    is_way_home: bool = False
    column: Column | None = None
    keeps_its_z: bool = False  # whatever flat_goals says


def as_points(positions: ArrayLike) -> np.ndarray:
    """A copy, with one row for each of one or more positions."""
    try:
        points = np.array(positions, float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError("The waypoints are not all numbers. Give each as x, y, z.") from error
    if points.size and points.shape[1:] != (3,):
        raise InputError(f"The waypoints have the shape {points.shape}. Give each as x, y, z.")
    return points.reshape(-1, 3)
