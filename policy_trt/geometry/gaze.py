"""Where to look, given that the camera sees only what is ahead."""

import math

from policy_trt.geometry.frames import Triple, bearing_between, wrap
from policy_trt.geometry.route import BESIDE_M, LOOK_AHEAD_M
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel

# The camera faces a way within the first angle, and has both sides of it in view within twice that.
# A policy that heads off its aim by the second has gone astray.
FACING_RAD, ASTRAY_RAD = math.radians(15), math.radians(70)


def course_of(trajectory: Trajectory) -> float | None:
    """The yaw that points the camera down the path, unless the path goes nowhere."""
    east, north, _ = kernel.offset_ahead(trajectory, LOOK_AHEAD_M)
    return math.atan2(north, east) if math.hypot(east, north) > BESIDE_M else None


def gaze(course: float, here: Triple, aim: Triple | None) -> float:
    """Along `course`, with a glance towards `aim`."""
    turn = math.remainder(bearing_between(here, aim) - course, math.tau) if aim else 0.0
    return course + max(-3 * FACING_RAD, min(turn, 3 * FACING_RAD)) / 2


def has_turned(yaw: float, wanted_yaw: float) -> bool:
    return abs(wrap(wanted_yaw - yaw)) < math.radians(5)
