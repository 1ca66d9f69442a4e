"""Where to look and what to aim for, given that the camera sees only what is ahead."""

import math

import numpy as np

from policy_trt.geometry.frames import bearing, clamp, norm, wrap
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.limits import Limits

# Nearer than this, a bearing means little.
BESIDE_M = 0.4
_GLANCE_RAD, _FARTHEST_LOOK_RAD = math.radians(20), math.radians(30)
_GAZE_DISTANCE_M = 2.5
_STEEPEST_SLOPE, _RAMP_SLOPE = math.tan(math.radians(24)), math.tan(math.radians(19))
_LONGEST_RAMP_M = 5.0


def level_offset_ahead(trajectory: Trajectory) -> tuple[float, float]:
    """East and north, to the first place on the path that is far enough to look at."""
    return kernel.level_offset_ahead(trajectory, _GAZE_DISTANCE_M)


def course_of(trajectory: Trajectory) -> float | None:
    """The yaw that points the camera down the path, unless the path goes nowhere."""
    east, north = level_offset_ahead(trajectory)
    return math.atan2(north, east) if math.hypot(east, north) > BESIDE_M else None


def with_course_in_view(yaw: float, course: float) -> float:
    """The nearest to `yaw` from which the camera still sees both sides of the way ahead."""
    return wrap(course + clamp(wrap(yaw - course), _FARTHEST_LOOK_RAD))


def gaze(course: float, start: np.ndarray, aim: np.ndarray) -> float:
    """Along `course`, with a glance towards `aim`."""
    to_aim = math.atan2(aim.item(1) - start.item(1), aim.item(0) - start.item(0))
    return wrap(course + clamp(wrap(to_aim - course) / 2, _GLANCE_RAD))


def switchback(
    position: np.ndarray, yaw: float, goal: np.ndarray, limits: Limits
) -> np.ndarray | None:
    """For a near goal too steep to be seen: the end of a ramp from which it is less so."""
    level, rise = norm((goal - position)[:2]), float(goal[2] - position[2])
    if level > _LONGEST_RAMP_M or abs(rise) <= max(_STEEPEST_SLOPE * level, BESIDE_M):
        return None
    length = min((abs(rise) / _RAMP_SLOPE + level) / 2, _LONGEST_RAMP_M)
    direction = bearing(goal - position) if level > BESIDE_M else yaw
    step = np.array([math.cos(direction), math.sin(direction), math.copysign(_RAMP_SLOPE, rise)])
    with np.errstate(divide="ignore", invalid="ignore"):
        room = (np.where(step > 0, limits.highest, limits.lowest) - position) / step
    return position + step * min(length, max(np.abs(room[:2]).min() - 0.1, 0))
