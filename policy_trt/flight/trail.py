"""The way that the vehicle has come, which is a known way back."""

import math

import numpy as np

from policy_trt.flight.goals import MOST_WAYPOINTS
from policy_trt.geometry.frames import Pose

# Two places this near are less than a vehicle apart, so no wall stands between them.
_STEP_M = 0.5


class Trail:
    """Loops are cut out as they close, so the way back skips every dead end that was tried."""

    def __init__(self) -> None:
        self._points, self._count = np.empty((MOST_WAYPOINTS, 3)), 0
        self._last = [math.inf] * 3

    def add(self, position: np.ndarray) -> None:
        here = position.tolist()
        if math.dist(here, self._last) < _STEP_M:
            return
        self._last, points = here, self._points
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

    def way_back(self) -> np.ndarray:
        return self._points[: self._count][::-1].copy()
