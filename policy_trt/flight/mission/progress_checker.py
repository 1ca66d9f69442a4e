"""Whether a flight is still getting anywhere, and the words for why it is not."""

import math

from policy_trt.flight.messages import State, Status
from policy_trt.geometry.frames import Triple
from policy_trt.navigation.guard import Ruling, Verdict
from policy_trt.navigation.router import Bounds
from policy_trt.settings import BOUNDS

PROGRESS_M = 0.5
_LEFT_BEHIND_M = 50.0


class ProgressChecker:
    """Getting nearer along the route counts, and with `explores` so does any place not yet flown.

    Neither can go on for ever inside the bounds of the search, so a flight that circles ends.
    """

    def __init__(self, explores: bool) -> None:
        self.nearest = math.inf  # to the goal, in a straight line
        self.made_at = self.shortened_at = math.inf
        self._explores = explores
        self._shortest, self._longest, self._cleared_at = math.inf, 0.0, math.inf
        self._visited: set[Triple] = set()

    def restart(self, time: float) -> None:
        self.made_at = self.shortened_at = time

    def excuse(self, seconds: float) -> None:
        self.made_at += seconds
        self.shortened_at += seconds

    def allow_for(self, moved: float) -> None:
        """The goal or the vehicle's estimate has moved by so much."""
        self.nearest += moved
        self._shortest += moved

    def try_again(self, time: float) -> None:
        """Should this try fail, the next must promise more."""
        self.nearest -= 2 * PROGRESS_M
        self.restart(time)

    def note(self, time: float, position: Triple, distance: float, remaining: float) -> None:
        """`distance` is the straight one to the goal, and `remaining` that along the route."""
        if distance < self._cleared_at - _LEFT_BEHIND_M:
            self._visited, self._cleared_at = set(), distance
        self.nearest = min(self.nearest, distance)
        if remaining < self._shortest - PROGRESS_M:
            self._shortest = remaining
            self.restart(time)
        elif remaining > self._longest + 4 * PROGRESS_M:
            # The route has grown by what was just seen, so progress is counted afresh.
            self._shortest = self._longest = remaining
        side = 2 * PROGRESS_M
        ground = position[0] // side, position[1] // side, position[2] // side
        if self._explores and ground not in self._visited:
            self._visited.add(ground)
            self.made_at, self._longest = time, self._shortest


_ROOM = ("vehicle_radius", "clearance_margin")
# The words for each cause, and the settings that bear on it.
_NO_WAY = {
    Bounds.CROWDED_GOAL: (
        "the goal is nearer to an obstacle than vehicle_radius and clearance_margin allow; move it",
        _ROOM,
    ),
    Bounds.DETOUR: ("every way that is left is longer than max_detour allows", ("max_detour",)),
    Bounds.FENCE: ("obstacles and the fence close every way to the goal", (*BOUNDS, *_ROOM)),
    Bounds.NONE: ("obstacles close every way to the goal, at every height that is allowed", _ROOM),
}
_NO_PROGRESS = ("the goal has come no nearer for blocked_timeout", ("blocked_timeout", "assist"))
_NOTHING_CLEAR: tuple[str, tuple[str, ...]] = ("no path is clear", ())
_REFUSED = {
    Verdict.OVER_A_LIMIT: (
        "most paths break a limit of speed, acceleration, height or the fence",
        ("speed", "max_acceleration", *BOUNDS),
    ),
    Verdict.TOO_SHORT: ("most of the policy's paths are too short to lead anywhere", ("speed",)),
    Verdict.TOO_NEAR: ("most paths are too near an obstacle at {}", _ROOM),
    Verdict.NOT_SEEN: (
        "most paths enter space that was not seen to be free, at {}",
        ("depth_trusted_range", "trust_enclosed_holes", "camera_pitch_deg"),
    ),
    Verdict.CROSSED: ("most paths meet something that moves, at {}", ("give_way",)),
}


def blocked(no_way: Bounds | None, refusal: Ruling | None, has_tried: bool = True) -> Status:
    """A vehicle that is carried in shadow mode has not tried to get anywhere."""
    reason, settings = _NO_PROGRESS if has_tried else _NOTHING_CLEAR
    if no_way is not None:
        reason, settings = next(cause for bound, cause in _NO_WAY.items() if bound in no_way)
    if refusal is None:
        return Status(State.BLOCKED, reason, settings)
    refused, more = _REFUSED[refusal.verdict]
    place = "({:.1f}, {:.1f}, {:.1f})".format(*refusal.place)
    both = tuple(dict.fromkeys((*settings, *more)))
    return Status(State.BLOCKED, f"{reason}; {refused.format(place)}", both)


def too_high(ceiling: float) -> Status:
    reason = (
        f"above z = {ceiling:.1f} m the ground would be out of the sensor's range; "
        "lower the goal, or set open_air_height"
    )
    return Status(State.BLOCKED, reason, ("open_air_height",))
