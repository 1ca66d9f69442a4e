"""Where to look and what to aim for, given that the camera sees only what is ahead."""

import math

import numpy as np

from policy_trt.geometry.frames import clamp, wrap
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel

# Nearer than this, a bearing means little.
BESIDE_M = 0.4
_GLANCE_RAD, _FARTHEST_LOOK_RAD = math.radians(20), math.radians(30)
_GAZE_DISTANCE_M = 2.5


def course_of(trajectory: Trajectory) -> float | None:
    """The yaw that points the camera down the path, unless the path goes nowhere."""
    east, north, _ = kernel.offset_ahead(trajectory, _GAZE_DISTANCE_M)
    return math.atan2(north, east) if math.hypot(east, north) > BESIDE_M else None


def with_course_in_view(yaw: float, course: float) -> float:
    """The nearest to `yaw` from which the camera still sees both sides of the way ahead."""
    return wrap(course + clamp(wrap(yaw - course), _FARTHEST_LOOK_RAD))


def gaze(course: float, start: np.ndarray, aim: np.ndarray) -> float:
    """Along `course`, with a glance towards `aim`."""
    to_aim = math.atan2(aim.item(1) - start.item(1), aim.item(0) - start.item(0))
    return wrap(course + clamp(wrap(to_aim - course) / 2, _GLANCE_RAD))
