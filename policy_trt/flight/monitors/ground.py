"""Where the ground is, and whether the vehicle stands on it."""

import math

from policy_trt.flight.messages import Footing
from policy_trt.geometry.frames import Triple
from policy_trt.navigation.ground import Ground, ground_at
from policy_trt.navigation.map import Surroundings
from policy_trt.settings import PilotSettings

_STANDING_M_S = 0.2


class GroundMonitor:
    """An autopilot's word is taken. Without one, the camera and the height have to tell."""

    def __init__(self, settings: PilotSettings) -> None:
        self.footing: Footing | None = None
        self.below: Ground | None = None  # None until some has been seen
        self.took_off_at: Triple | None = None
        self.stands_at: Triple | None = None  # after a landing, or by the user's word
        self.has_flown = settings.shadow
        self._settings, self._seems_grounded, self._seems_aloft = settings, False, False

    @property
    def is_on_the_ground(self) -> bool:
        if self.footing:
            return self.footing is not Footing.AIRBORNE
        return self.stands_at is not None or (self._seems_grounded and not self.has_flown)

    @property
    def may_take_off(self) -> bool:
        """Where nothing tells, whoever asks for a take-off is believed."""
        return self.is_on_the_ground or not (self.footing or self.has_flown or self._seems_aloft)

    def note_lift_off(self) -> None:
        self.stands_at, self.has_flown = None, True

    def look(self, around: Surroundings, here: Triple) -> Ground:
        """Returns the ground to lay the height band on."""
        self.below = ground_at(around, here) or (self.below and Ground(self.below.height))
        low, high = self._settings.min_height, self._settings.max_height
        # Until it is seen, the vehicle is taken to be low in its band.
        return self.below or Ground(here[2] - min(low + 1, (low + high) / 2))

    def follow(self, here: Triple, speed: float, has_moved: bool, is_flown: bool) -> None:
        near, below = self._settings.guard_radius, self.below
        if self.stands_at and here[2] > self.stands_at[2] + near:
            self.stands_at = None
        self._seems_aloft = below is not None and here[2] - below.height > near
        # A camera on the ground sees little of it, but most odometry starts there.
        is_at_zero = abs(here[2]) < min(near, self._settings.min_height)
        # What it moves over, or what lies farther below than its legs reach, may be a table.
        gap = here[2] - below.height if below and below.is_near else math.inf
        rests_on_it = gap < self._settings.vehicle_radius and speed < _STANDING_M_S
        self._seems_grounded = not self._seems_aloft and (is_at_zero or rests_on_it)
        obeys = is_flown and speed > _STANDING_M_S
        self.has_flown |= (has_moved or obeys) and not self._seems_grounded
