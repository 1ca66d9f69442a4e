"""Which goals may be flown to."""

import numpy as np

from policy_trt.geometry.frames import norm
from policy_trt.navigation.limits import Limits

# Paths keep a little inside the limits, so a goal right on one could not be reached.
_INSET_M = 0.03
_SAME_HEIGHT_M = 0.05


def why_goal_is_unusable(position: np.ndarray, frame_id: str, odometry_frame_id: str) -> str:
    if not norm(position) < 1e7:
        return "the goal is non-finite or absurdly far; send another"
    frames = frame_id.lstrip("/"), odometry_frame_id.lstrip("/")
    if all(frames) and frames[0] != frames[1]:
        return f"the goal is in frame {frames[0][:60]!r}; send it in odometry's, {frames[1][:60]!r}"
    return ""


def why_goal_is_out_of_bounds(goal: np.ndarray, limits: Limits) -> str:
    if limits.contains(goal):
        return ""
    return (
        f"the goal ({goal[0]:g}, {goal[1]:g}, {goal[2]:g}) is outside the fence or the "
        "height band; widen them, or set flat_goals for RViz"
    )


def flatten(goal: np.ndarray, height: float) -> list[str]:
    """Move the goal to this height. Returns the caution to show, if that is a real change."""
    asked, goal[2] = goal[2], height
    if abs(asked - height) <= _SAME_HEIGHT_M:
        return []
    return [f"flat_goals is set, so the goal's z is ignored and the height stays {height:.1f} m"]


def just_inside(position: np.ndarray, limits: Limits) -> np.ndarray:
    inside: np.ndarray = np.clip(position, limits.lowest + _INSET_M, limits.highest - _INSET_M)
    return inside
