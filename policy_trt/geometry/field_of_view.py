"""What a mounted camera shows of the space round a hovering vehicle, and what follows from that."""

import math
from dataclasses import dataclass

import numpy as np

from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose
from policy_trt.kernel import kernel


@dataclass(frozen=True)
class FieldOfView:
    up: float  # how far the view reaches above the horizon, in radians
    down: float  # and below it
    blind_distance: float  # from the body's centre, on the level, nothing nearer is measured
    # How far round the body's centre the user must vouch for. From there on, the body is in view
    # as it leaves along the middle of the view.
    room: float
    # Whether the body's top and bottom are in view, within the map's reach, on a level way.
    holds_a_level_way: bool

    @classmethod
    def of(
        cls,
        camera: Camera,
        mounting: Pose,
        min_range: float,
        radius: float,
        border: float = kernel.BORDER_RAD,
    ) -> "FieldOfView":
        top, bottom = _edges(camera.cy, camera.fy, camera.height, border)
        if mounting.rotation.item(2, 2) < 0:
            top, bottom = bottom, top
        elevation = math.asin(mounting.rotation.item(2, 0))
        up, down = top + elevation, bottom - elevation
        ahead, aside, above = mounting.rotation.T.dot(mounting.position).tolist()
        # The spare part is for a vehicle that does not leave exactly along the middle.
        body = radius + kernel.ALLOWANCE_M + kernel.VOXEL_M / 4
        in_view_from = max(
            (body + abs(above)) / math.tan((top + bottom) / 2),
            (body + abs(aside)) / math.tan(min(_edges(camera.cx, camera.fx, camera.width, border))),
            min_range + 6 * kernel.ALLOWANCE_M,
        )
        room = math.ceil(100 * math.hypot(max(ahead + in_view_from, body), body)) / 100
        narrowest = math.tan(min(up, down, 1.0))
        holds = body + abs(above) <= kernel.SURFACE_RANGE_M * narrowest
        return cls(up, down, ahead + min_range, room, holds)

    @property
    def middle(self) -> float:
        """The elevation of the way that is best seen."""
        return (self.up - self.down) / 2

    def shows(self, offset: np.ndarray) -> bool:
        """Whether a place at `offset` from the body is well in view, once the camera faces it."""
        east, north, rise = offset.tolist()
        level, spare = math.hypot(east, north), kernel.VOXEL_M
        is_in_the_band = -self.down < math.atan2(rise - spare, level) and (
            math.atan2(rise + spare, level) < self.up
        )
        return is_in_the_band and level > self.blind_distance + spare


def _edges(centre: float, focal: float, size: int, border: float) -> tuple[float, float]:
    """The angles from the optical axis to the first and last edge of the image's trusted part."""
    first, last = (math.atan2(pixels, focal) for pixels in (centre + 0.5, size - 0.5 - centre))
    return max(first - border, 1e-3), max(last - border, 1e-3)
