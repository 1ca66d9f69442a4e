"""Latitudes, longitudes and altitudes, placed in an autopilot's local frame."""

import math
from typing import NamedTuple

from geographiclib.geodesic import Geodesic


class Home(NamedTuple):
    """One place in both frames. The position is east-north-up.

    Each firmware lays its frame on a sphere of its own, which differs from the real Earth by up to
    half a percent. A goal must be placed on that same sphere, or the vehicle ends up elsewhere.
    """

    latitude: float
    longitude: float
    position: tuple[float, float, float]
    altitude: float = 0.0  # above mean sea level
    earth_radius: float | None = None  # None is WGS 84

    def place(self, latitude: float, longitude: float) -> tuple[float, float]:
        earth = Geodesic(self.earth_radius, 0) if self.earth_radius else Geodesic.WGS84
        way = earth.Inverse(self.latitude, self.longitude, latitude, longitude)
        azimuth, (x, y, _) = math.radians(way["azi1"]), self.position
        return x + way["s12"] * math.sin(azimuth), y + way["s12"] * math.cos(azimuth)


def is_on_earth(latitude: float, longitude: float) -> bool:
    return abs(latitude) <= 90 and abs(longitude) <= 180
