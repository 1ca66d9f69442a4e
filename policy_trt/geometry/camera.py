"""A pinhole camera's intrinsics."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Camera:
    """In pixels, with (0, 0) the centre of the top left one, as in ROS's CameraInfo."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_fov(
        cls, width: int, height: int, horizontal_deg: float, vertical_deg: float | None = None
    ) -> "Camera":
        """A centred camera. Without `vertical_deg` its pixels are square."""
        fx = width / 2 / math.tan(math.radians(horizontal_deg) / 2)
        fy = height / 2 / math.tan(math.radians(vertical_deg) / 2) if vertical_deg else fx
        return cls(width, height, fx, fy, (width - 1) / 2, (height - 1) / 2)

    @property
    def is_plausible(self) -> bool:
        """Whether it sees between about 10 and 160 degrees each way, around its own axis."""
        return all(
            size / 12 < focal < size * 6 and -size < centre < 2 * size
            for size, focal, centre in (
                (self.width, self.fx, self.cx),
                (self.height, self.fy, self.cy),
            )
        )

    def resized(self, width: int, height: int) -> "Camera":
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return Camera(width, height, self.fx * x, self.fy * y, cx, cy)

    def binned(self, size: int) -> "Camera":
        """The camera whose pixels are squares of `size` of these; edge squares may be partial."""
        cx, cy = (self.cx + 0.5) / size - 0.5, (self.cy + 0.5) / size - 0.5
        width, height = -(-self.width // size), -(-self.height // size)
        return Camera(width, height, self.fx / size, self.fy / size, cx, cy)

    def rays(self) -> np.ndarray:
        """[xyz, row, column]: the point each pixel sees at a depth of 1."""
        rays = np.ones((3, self.height, self.width), np.float32)
        rays[1] = (self.cx - np.arange(self.width)) / self.fx
        rays[2] = ((self.cy - np.arange(self.height)) / self.fy)[:, None]
        return rays

    def projection(self) -> np.ndarray:
        """Maps a point to (column, row, 1) times its depth, measured from the image's corner."""
        return np.array([[self.cx + 0.5, -self.fx, 0], [self.cy + 0.5, 0, -self.fy], [1, 0, 0]])
