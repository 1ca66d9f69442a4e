"""Which goals may be flown to, and which of a dense line of them matter."""

import math

import numpy as np

from policy_trt.navigation.limits import Limits

MOST_WAYPOINTS = 5000
# Paths keep a little inside the limits, so a goal right on one could not be reached.
_INSET_M = 0.03
_SAME_HEIGHT_M = 0.05
# A waypoint is left out if it is within the first of a straight leg no longer than the second.
_ON_THE_LEG_M, _LONGEST_LEG_M = 0.2, 4.0


def why_goals_are_unusable(points: np.ndarray, final_yaw: float | None = None) -> str:
    if not len(points):
        return "there is no waypoint; send at least one"
    if len(points) > MOST_WAYPOINTS:
        return f"there are {len(points)} waypoints; send at most {MOST_WAYPOINTS}"
    if not (np.abs(points).max() < 1e7 and math.isfinite(final_yaw or 0)):
        return "the goal is non-finite or absurdly far; send another"
    return ""


def why_frame_is_unknown(frame_id: str, odometry_frame_id: str) -> str:
    theirs, ours = frame_id.lstrip("/"), odometry_frame_id.lstrip("/")
    if not (theirs and ours) or theirs == ours:
        return ""
    return (
        f"the goal is in frame {theirs[:60]!r}, to which no transform is known; "
        f"send it in odometry's, {ours[:60]!r}"
    )


def why_goals_are_out_of_bounds(points: np.ndarray, limits: Limits) -> str:
    outside = points[((points < limits.lowest) | (points > limits.highest)).any(axis=1)]
    if not len(outside):
        return ""
    return (
        "the goal ({:g}, {:g}, {:g}) is outside the fence or the height band; "
        "widen them, or set flat_goals for RViz".format(*outside[0])
    )


def height_cautions(asked: np.ndarray, height: float) -> list[str]:
    """What to say of goals that are flown at `height`, if that is a real change."""
    if np.abs(asked[..., 2] - height).max() <= _SAME_HEIGHT_M:
        return []
    return [f"flat_goals is set, so the goal's z is ignored and the height stays {height:.1f} m"]


def just_inside(position: np.ndarray, limits: Limits) -> np.ndarray:
    inside: np.ndarray = np.clip(position, limits.lowest + _INSET_M, limits.highest - _INSET_M)
    return inside


def corners_among(points: np.ndarray) -> list[int]:
    """The indices of the waypoints to steer for. A planner's path has one every few centimetres,
    and the vehicle would crawl from each to the next.
    """
    rows, corners = points.tolist(), [0]
    way: list[float] | None = None
    reached = 0.0
    for index, point in enumerate(rows):
        if way is not None:
            corner = rows[corners[-1]]
            along = sum(w * (p - c) for w, p, c in zip(way, point, corner, strict=True))
            length = math.dist(point, corner)
            strays = length**2 - along**2 > _ON_THE_LEG_M**2 or along < reached - _ON_THE_LEG_M
            reached = max(reached, along)
            if strays or length > _LONGEST_LEG_M:
                corners.append(index - 1)
                way = None
        corner = rows[corners[-1]]
        if way is None and (reached := math.dist(point, corner)) > _ON_THE_LEG_M:
            way = [(p - c) / reached for p, c in zip(point, corner, strict=True)]
    return sorted({*corners, len(rows) - 1})
