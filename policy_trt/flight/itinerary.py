"""A request's waypoints, placed in odometry's frame."""

from itertools import accumulate

import numpy as np

from policy_trt.flight.goals import (
    NEGLIGIBLE_M,
    corners_among,
    just_inside,
    why_goals_are_out_of_bounds,
)
from policy_trt.flight.task import Request
from policy_trt.geometry.frames import UNMOVED, Pose, heading
from policy_trt.navigation.limits import Limits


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

    def goals(self, limits: Limits, last: int = 0) -> list[np.ndarray]:
        return list(just_inside(self._points[-last:], limits))

    def left(self, corners: int) -> tuple[int, float]:
        """With so many corners to go: the request's waypoints, and the metres after the next."""
        passed = self._corners[-corners - 1] + 1 if corners < len(self._corners) else 0
        return len(self.request.points) - passed, self._to_the_end[corners - 1]
