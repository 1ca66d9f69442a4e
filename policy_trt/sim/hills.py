"""Ground that is not level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Hills:
    """Heights at the corners of a square grid, [x, y]. Beyond it they go on as at its edge."""

    heights: np.ndarray
    corner: tuple[float, float]
    spacing: float

    @cached_property
    def steepest(self) -> float:
        rises = (abs(np.diff(self.heights, axis=axis)).max() for axis in (0, 1))
        return float(np.hypot(*rises)) / self.spacing

    def height_at(self, places: np.ndarray) -> np.ndarray:
        """Of one place or of many, each beginning with x and y."""
        last = np.subtract(self.heights.shape, 1.001)
        whole, part = np.divmod(((places[..., :2] - self.corner) / self.spacing).clip(0, last), 1)
        (i, j), (east, north) = whole.astype(int).T, part.T
        west_side, east_side = (
            (1 - north) * self.heights[column, j] + north * self.heights[column, j + 1]
            for column in (i, i + 1)
        )
        heights: np.ndarray = (west_side + east * (east_side - west_side)).T
        return heights

    def slope_at(self, place: np.ndarray) -> float:
        west, east, south, north = self.height_at(
            place[:2] + np.array([(-1, 0), (1, 0), (0, -1), (0, 1)]) / 4
        )
        return 2 * float(np.hypot(east - west, north - south))
