"""An autopilot's fence, from latitudes and longitudes to zones in its local frame."""

from collections.abc import Sequence
from typing import NamedTuple

from policy_trt.navigation.limits import Zone
from policy_trt.vehicle.geodesy import Home

# MAVLink's mission commands for a fence, and whether each marks where the vehicle must stay.
_POLYGONS, _CIRCLES = {5001: True, 5002: False}, {5003: True, 5004: False}


class FenceItem(NamedTuple):
    command: int
    size: float  # a circle's radius, or the number of its polygon's corners
    latitude: float
    longitude: float


def zone(
    corners: Sequence[tuple[float, float]], radius: float, allowed: bool, margin: float
) -> Zone:
    return Zone(tuple(corners), radius - margin if allowed else radius + margin, allowed)


def zones_of(items: Sequence[FenceItem], home: Home, margin: float) -> list[Zone]:
    zones, corners = [], []
    for item in items:
        if item.command in _CIRCLES:
            zones.append(
                zone(
                    [home.place(item.latitude, item.longitude)],
                    item.size,
                    _CIRCLES[item.command],
                    margin,
                )
            )
        elif item.command in _POLYGONS:
            corners.append(home.place(item.latitude, item.longitude))
            if len(corners) >= item.size:
                zones.append(zone(corners, 0, _POLYGONS[item.command], margin))
                corners = []
    return zones
