"""An autopilot's fence, from latitudes and longitudes to zones in its local frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from policy_trt.navigation.limits import Zone

# MAVLink's mission commands for a fence, and whether each marks where the vehicle must stay.
_POLYGONS, _CIRCLES = {5001: True, 5002: False}, {5003: True, 5004: False}


class Home(NamedTuple):
    """One place in both frames. The position is east-north-up."""

    latitude: float
    longitude: float
    position: tuple[float, float, float]


class FenceItem(NamedTuple):
    command: int
    size: float  # a circle's radius, or the number of its polygon's corners
    latitude: float
    longitude: float


def zone(
    corners: Sequence[tuple[float, float]], radius: float, allowed: bool, margin: float
) -> Zone:
    return Zone(tuple(corners), radius - margin if allowed else radius + margin, allowed)


def zones_of(
    items: Sequence[FenceItem], home: Home, earth_radius: float, margin: float
) -> list[Zone]:
    """Placed as the autopilots place them: on a sphere, which is flat across one flight."""

    def place(item: FenceItem) -> tuple[float, float]:
        north = math.radians(item.latitude - home.latitude)
        east = math.radians(math.remainder(item.longitude - home.longitude, 360))
        east *= math.cos(math.radians(home.latitude) + north / 2)
        return home.position[0] + east * earth_radius, home.position[1] + north * earth_radius

    zones, corners = [], []
    for item in items:
        if item.command in _CIRCLES:
            zones.append(zone([place(item)], item.size, _CIRCLES[item.command], margin))
        elif item.command in _POLYGONS:
            corners.append(place(item))
            if len(corners) >= item.size:
                zones.append(zone(corners, 0, _POLYGONS[item.command], margin))
                corners = []
    return zones
