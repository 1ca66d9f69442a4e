"""Which goals may be flown to, which of a dense line of them matter, and the way back."""

import math
import re
from itertools import accumulate

import numpy as np

from policy_trt.flight.messages import ABOVE_GROUND, AT_THIS_HEIGHT, Request
from policy_trt.geometry.frames import UNMOVED, Pose, Triple, heading
from policy_trt.geometry.route import STRAIGHT_M
from policy_trt.navigation.limits import Limits

MOST_WAYPOINTS = 5000
# A goal may be moved by this much without a word. Paths keep a little inside the limits, so one
# that lies right on a limit has to be.
NEGLIGIBLE_M = 0.03
# Waypoints that are farther apart than this were each meant, and are never left out.
_DENSE_M = 2.0
_IN_DEGREES = re.compile(
    r"(?i)(wgs[-_ ]?84|epsg[:_]?4(326|979)|ll[ah]|lat_?lon\w*"
    r"|geo(detic|graphic)?|global_\w*alt\w*)(_\w+)?"
)
# These may be in degrees, or far from odometry's origin. Only TF can say otherwise.
_OF_THE_GLOBE = ("gps", "gnss", "navsat", "utm", "earth", "ecef", "global")


def why_goals_are_unusable(points: np.ndarray, final_yaw: float | None = None) -> str:
    if not len(points):
        return "there is no waypoint; send at least one"
    if len(points) > MOST_WAYPOINTS:
        return f"there are {len(points)} waypoints; send at most {MOST_WAYPOINTS}"
    if not (np.abs(points).max() < 1e7 and math.isfinite(final_yaw or 0)):
        return "the goal is non-finite or absurdly far; send another"
    return ""


def is_geographic(frame_id: str) -> bool:
    """Whether a frame is named as those of latitude and longitude are."""
    return bool(_IN_DEGREES.fullmatch(frame_id.rpartition("/")[2]))


def why_frame_is_unknown(frame_id: str, odometry_frame_id: str) -> str:
    theirs, ours = frame_id.lstrip("/"), odometry_frame_id.lstrip("/")
    if theirs != ours and (is_geographic(theirs) or theirs.lower() in _OF_THE_GLOBE):
        return (
            f"the goal's frame {theirs[:60]!r} is geographic, and goals are in metres from "
            "odometry's origin; send latitude and longitude on goal_fix"
        )
    if not (theirs and ours) or theirs in (ours, ABOVE_GROUND, AT_THIS_HEIGHT):
        return ""
    return (
        f"the goal is in frame {theirs[:60]!r}, to which no transform is known; "
        f"send it in odometry's, {ours[:60]!r}"
    )


def why_goals_are_out_of_bounds(points: np.ndarray, limits: Limits) -> str:
    outside = points[((points < limits.lowest) | (points > limits.highest)).any(axis=1)]
    if len(outside):
        return (
            "the goal ({:g}, {:g}, {:g}) is outside the fence or the height band, which is from "
            "{:g} to {:g} m; widen them, or set flat_goals for RViz"
        ).format(*outside[0], limits.lowest[2], limits.highest[2])
    if point := next(filter(limits.is_outside_the_zones, points.tolist()), None):
        return (
            "the goal ({:g}, {:g}, {:g}) is outside the autopilot's fence or the plan's, or in "
            "its margin; "
            "move the goal, or change that fence"
        ).format(*point)
    return ""


def height_cautions(asked: np.ndarray, height: float) -> list[str]:
    """What to say of goals that are flown at `height`, if that is a real change."""
    if np.abs(asked[..., 2] - height).max() <= 2 * NEGLIGIBLE_M:
        return []
    return [f"flat_goals is set, so the goal's z is ignored and the height stays {height:.1f} m"]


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


class Itinerary:
    """It keeps the request as it came, so that it can be placed anew when its frame is corrected.

    `height` replaces that of every waypoint.
    """

    def __init__(self, request: Request, frame: Pose | None, height: float | None) -> None:
        self.request, self._height = request, height
        self._frame = frame or UNMOVED
        self._corners = corners_among(request.points)
        self._points = self._placed(self._frame)
        legs = np.linalg.norm(np.diff(self._points, axis=0), axis=1)
        # From each corner to the last, listed from the last.
        self._to_the_end = [0.0, *accumulate(legs[::-1].tolist())]

    def _placed(self, frame: Pose) -> np.ndarray:
        points: np.ndarray = self.request.points[self._corners] @ frame.rotation.T + frame.position
        if self._height is not None:
            points[:, 2] = self._height
        return points

    def follow(self, frame: Pose) -> bool:
        """Returns whether the waypoints have moved."""
        points = self._placed(frame)
        if np.abs(points - self._points).max() < NEGLIGIBLE_M:
            return False
        self._frame, self._points = frame, points
        return True

    @property
    def final_yaw(self) -> float | None:
        yaw = self.request.final_yaw
        return None if yaw is None else yaw + heading(self._frame.rotation)

    def why_out_of_bounds(self, limits: Limits, last: int = 0) -> str:
        """Of all the corners, or of the `last` so many."""
        # The node may have taken over outside the limits, and then returns as near as they allow.
        if self.request.is_way_home:
            return ""
        return why_goals_are_out_of_bounds(self._points[-last:], limits)

    def goals(self, limits: Limits, last: int = 0) -> list[Triple]:
        return list(map(tuple, limits.inside(self._points[-last:], NEGLIGIBLE_M).tolist()))

    def left(self, corners: int) -> tuple[int, float]:
        """With so many corners to go: the request's waypoints, and the metres after the next."""
        passed = self._corners[-corners - 1] + 1 if corners < len(self._corners) else 0
        return len(self.request.points) - passed, self._to_the_end[corners - 1]


# Two places this near are less than a vehicle apart, so no wall stands between them.
_STEP_M = 0.5


class Trail:
    """Loops are cut out as they close, so the way back skips every dead end that was tried."""

    def __init__(self) -> None:
        self._points, self._count = np.empty((MOST_WAYPOINTS, 3)), 0
        self._last: Triple = (math.inf,) * 3

    def add(self, position: Triple) -> None:
        if math.dist(position, self._last) < _STEP_M:
            return
        self._last, points = position, self._points
        offsets = points[: self._count] - position
        passed = np.flatnonzero((offsets * offsets).sum(axis=1) < _STEP_M**2)
        if len(passed):
            self._count = int(passed[0]) + 1
            return
        if self._count == len(points):
            self._count //= 2
            points[: self._count] = points[::2].copy()
        points[self._count] = position
        self._count += 1

    def shift(self, shift: Pose) -> None:
        points = self._points[: self._count]
        points[:] = points @ shift.rotation.T + shift.position

    @property
    def has_left_its_start(self) -> bool:
        return self._count > 1

    def way_back(self) -> np.ndarray:
        return self._points[: self._count][::-1].copy()
