"""The ground as the map knows it, and whether a view shows a place on it to be fit to land on."""

import math
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.frames import Pose, Vector
from policy_trt.kernel import kernel
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.perception import View

_STEEPEST_DEG, _ROUGHEST_M = 8.0, 0.07
# Each square of this side must show some reading, so that nothing larger hides in a shadow.
_SQUARE_M = 0.3
# A few readings may be noise.
_STRAY_READINGS = 3

NOT_IN_VIEW = "the place is not all in view"


class Ground(NamedTuple):
    height: float
    slope: tuple[float, ...] = (0.0, 0.0)  # its rise along x and along y
    is_near: bool = False  # whether it was seen just there, and is not carried on from afar


def ground_at(around: Surroundings, place: Vector) -> Ground | None:
    """In the world's frame. None unless some was seen within about 10 m."""
    into_map = around.map_from_world
    if (found := kernel.ground_at(around.voxels, into_map.place(place))) is None:
        return None
    slope = found[1:3] @ into_map.rotation[:2, :2]
    return Ground(found[0] - into_map.position.item(2), tuple(slope.tolist()), bool(found[3]))


class Site(NamedTuple):
    """A place to land on. What lies above `top` is left to the guard."""

    centre: tuple[float, float]
    radius: float
    top: float


class Inspection(NamedTuple):
    objection: str  # empty if the site is level and clear
    height: float = math.nan


def inspect(site: Site, view: View, map_from_world: Pose) -> Inspection:
    """From one view alone, since two would differ by their poses' errors as much as by a stone."""
    centre = map_from_world.place((*site.centre, site.top))
    points = np.frombuffer(kernel.readings_round(view, centre, site.radius)).reshape(-1, 3) - centre
    points = points[points[:, 2] < 0]
    if len(points) < 4 * _STRAY_READINGS:
        return Inspection(NOT_IN_VIEW)
    across = np.column_stack([points[:, :2], np.ones(len(points))])
    plane = np.linalg.lstsq(across, points[:, 2], rcond=None)[0]
    misfits = np.sort(abs(points[:, 2] - across @ plane))
    if misfits[-_STRAY_READINGS - 1] > _ROUGHEST_M:
        return Inspection("something stands there, or the ground is rough")
    steps = np.arange(-site.radius, site.radius, _SQUARE_M / 3)
    middles = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    middles = middles[np.hypot(*middles.T) < site.radius - _SQUARE_M / 2]
    if abs(middles[:, None] - points[:, :2]).max(axis=2).min(axis=1).max() > _SQUARE_M / 2:
        return Inspection(NOT_IN_VIEW)
    if math.degrees(math.atan(math.hypot(*plane[:2]))) > _STEEPEST_DEG:
        return Inspection(f"the ground slopes by over {_STEEPEST_DEG:g} degrees")
    return Inspection("", site.top + float(plane[2]))
