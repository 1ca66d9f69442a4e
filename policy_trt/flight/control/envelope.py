"""The limits in force: those of the settings, the autopilot and a flight plan, over the ground."""

import math
from collections.abc import Mapping
from dataclasses import replace

from policy_trt.documents import validate
from policy_trt.errors import InputError
from policy_trt.navigation.ground import Ground
from policy_trt.navigation.limits import UNLIMITED, Limits, Zone
from policy_trt.settings import BOUNDS, PilotSettings

# The map makes the ground this much thicker to the guard than it is.
_COARSENESS_M = 0.1


class Envelope:
    """Change any attribute, and then call `renew`."""

    def __init__(self, settings: PilotSettings) -> None:
        self.settings, self.speed, self.of_the_vehicle = settings, settings.speed, UNLIMITED
        self.plans_speed = math.inf
        self.plans_zones: tuple[Zone, ...] = ()
        self.follows_the_ground = settings.height_reference == "ground"
        self.ground: Ground | None = None
        self.renew()

    def set_bounds(self, bounds: Mapping[str, float]) -> None:
        """Raises InputError."""
        for name in bounds.keys() - BOUNDS:
            raise InputError(f"`{name}` is no bound. Give any of {', '.join(BOUNDS)}.")
        values = self.settings.model_dump() | dict(bounds)
        self.settings = validate(type(self.settings), values, "The new bounds")

    def renew(self) -> None:
        vehicle = replace(self.of_the_vehicle, zones=self.of_the_vehicle.zones + self.plans_zones)
        self._own = self.settings.limits(min(self.speed, self.plans_speed), vehicle)

    @property
    def limits(self) -> Limits:
        """With the height band as it lies where the vehicle is."""
        if not (self.follows_the_ground and self.ground):
            return self._own
        settings, vehicle, (height, slope, _) = self.settings, self.of_the_vehicle, self.ground
        low, high = (
            min(max(height + bound, vehicle.min_height), vehicle.max_height)
            for bound in (settings.min_height, settings.max_height)
        )
        is_level = low == vehicle.min_height or high == vehicle.max_height
        return replace(self._own.between(low, high), slope=(0.0, 0.0) if is_level else slope)

    def for_goals(self, are_above_the_ground: bool) -> Limits:
        """A goal's z can be held to the band beforehand only if both are measured alike."""
        settings, vehicle = self.settings, self.of_the_vehicle
        if are_above_the_ground and self.follows_the_ground:
            return self._own.between(settings.min_height, settings.max_height)
        if are_above_the_ground:
            return self._own.between(settings.guard_radius + _COARSENESS_M, math.inf)
        if self.follows_the_ground:
            return self._own.between(vehicle.min_height, vehicle.max_height)
        return self._own
