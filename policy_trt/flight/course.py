"""Where to look and what to aim for, given that the camera sees only what is ahead."""

import math

import numpy as np

from policy_trt.geometry.frames import clamp, wrap
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.route import BESIDE_M, LOOK_AHEAD_M

# The camera faces a way within the first angle, and has both sides of it in view within twice that.
# A policy that heads off its aim by the second has gone astray.
FACING_RAD, ASTRAY_RAD = math.radians(15), math.radians(70)


def course_of(trajectory: Trajectory) -> float | None:
    """The yaw that points the camera down the path, unless the path goes nowhere."""
    east, north, _ = kernel.offset_ahead(trajectory, LOOK_AHEAD_M)
    return math.atan2(north, east) if math.hypot(east, north) > BESIDE_M else None


def with_course_in_view(yaw: float, course: float) -> float:
    """The nearest to `yaw` from which the camera still sees both sides of the way ahead."""
    return wrap(course + clamp(wrap(yaw - course), 2 * FACING_RAD))


def gaze(course: float, start: np.ndarray, aim: np.ndarray) -> float:
    """Along `course`, with a glance towards `aim`."""
    to_aim = math.atan2(aim.item(1) - start.item(1), aim.item(0) - start.item(0))
    return wrap(course + clamp(wrap(to_aim - course), 3 * FACING_RAD) / 2)
