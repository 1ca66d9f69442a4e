"""A camera's intrinsics."""

import math
from dataclasses import dataclass, replace

import numpy as np

from policy_trt.errors import InputError

# A real lens's axis meets the image within this share of its size from the middle.
_MOST_OFF_CENTRE, _MOST_STRETCHED = 0.12, 1.1


@dataclass(frozen=True)
class Camera:
    """In pixels, with (0, 0) the centre of the top left one, as in ROS's CameraInfo.

    Images with `distortion` are read as a pinhole with the same intrinsics would take them.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # OpenCV's coefficients
    is_fisheye: bool = False  # whether they are of its equidistant model
    is_cropped: bool = False  # whether the image is a part of the sensor's, and so off centre

    @classmethod
    def from_fov(
        cls, width: int, height: int, horizontal_deg: float, vertical_deg: float | None = None
    ) -> "Camera":
        """A centred camera. Without `vertical_deg` its pixels are square."""
        fx = width / 2 / math.tan(math.radians(horizontal_deg) / 2)
        fy = height / 2 / math.tan(math.radians(vertical_deg) / 2) if vertical_deg else fx
        return cls(width, height, fx, fy, (width - 1) / 2, (height - 1) / 2)

    @property
    def is_calibrated(self) -> bool:
        """ROS leaves the intrinsics of an uncalibrated camera at zero."""
        return bool(self.fx or self.fy)

    def why_not_of(self, width: int, height: int) -> str:
        """What shows that an image of this size is not this camera's, scaled or not."""
        size = f"{self.width}x{self.height}"
        axes = (self.width, self.fx, self.cx), (self.height, self.fy, self.cy)
        is_finite = math.isfinite(sum(self.distortion))
        if not (is_finite and all(n / 12 < f < 6 * n and -n < c < 2 * n for n, f, c in axes)):
            return f"its intrinsics give no view of 10 to 160 degrees over {size} pixels"
        if not 1 / _MOST_STRETCHED < self.width * height / (self.height * width) < _MOST_STRETCHED:
            return f"it is for an image of {size}, and this one is {width}x{height}"
        if any(abs(c / n - 0.5) > _MOST_OFF_CENTRE for n, _, c in axes) and not self.is_cropped:
            point = f"({self.cx:.0f}, {self.cy:.0f})"
            return f"its principal point {point} is far from the middle of {size}"
        return ""

    def resized(self, width: int, height: int) -> "Camera":
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(
            self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy
        )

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


def camera_of(shape: tuple[int, ...], described: Camera | None, fov_deg: float) -> Camera:
    """The camera that took an image of this shape. Raises InputError."""
    height, width = shape
    if described is None or not described.is_calibrated:
        return Camera.from_fov(width, height, fov_deg)
    if reason := described.why_not_of(width, height):
        raise InputError(
            f"The CameraInfo cannot be this image's: {reason}. "
            "Give the depth camera's own calibration, or none, and then set camera_fov_deg."
        )
    is_whole = (described.width, described.height) == (width, height)
    return described if is_whole else described.resized(width, height)
