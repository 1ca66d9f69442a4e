"""Which goals may be flown to, and which of a dense line of them matter."""

import math

import numpy as np

from policy_trt.navigation.limits import Limits
from policy_trt.navigation.route import STRAIGHT_M

MOST_WAYPOINTS = 5000
# A goal may be moved by this much without a word. Paths keep a little inside the limits, so one
# that lies right on a limit has to be.
NEGLIGIBLE_M = 0.03
# Waypoints that are farther apart than this were each meant, and are never left out.
_DENSE_M = 2.0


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
    if np.abs(asked[..., 2] - height).max() <= 2 * NEGLIGIBLE_M:
        return []
    return [f"flat_goals is set, so the goal's z is ignored and the height stays {height:.1f} m"]


def just_inside(position: np.ndarray, limits: Limits) -> np.ndarray:
    inside: np.ndarray = np.clip(
        position, limits.lowest + NEGLIGIBLE_M, limits.highest - NEGLIGIBLE_M
    )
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
            strays = length**2 - along**2 > STRAIGHT_M**2 or along < reached - STRAIGHT_M
            reached = max(reached, along)
            if strays or math.dist(point, rows[index - 1]) > _DENSE_M:
                corners.append(index - 1)
                way = None
        corner = rows[corners[-1]]
        if way is None and (reached := math.dist(point, corner)) > STRAIGHT_M:
            way = [(p - c) / reached for p, c in zip(point, corner, strict=True)]
    return sorted({*corners, len(rows) - 1})
