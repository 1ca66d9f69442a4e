"""Things that move: noticed where they enter space just seen empty, and followed from there."""

import math
from collections import deque
from typing import NamedTuple

from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View

# A walker needs about a second to leave the place where he stood, and a runner a third of that.
_VIEWS_KEPT, _BETWEEN_VIEWS_S = 4, 0.28
_SAME_THING_M = 0.8
# A velocity is fitted to the sightings of the first span, once they cover the second.
_FITTED_S, _LEAST_SPAN_S, _LEAST_SIGHTINGS = 0.6, 0.12, 3
# Slower is the drift of a standing thing's outline, and faster is two things taken for one.
_SLOWEST_M_S, _FASTEST_M_S = 0.45, 5.0
_MOST_SCATTER_M = 0.15
# A mover that leaves the view is taken to keep its course for the first, and anything else is
# dropped after the second.
_COASTS_S, _LOST_S = 2.0, 0.3


class Mover(NamedTuple):
    """In the map's frame. `east` and `north` are its velocity."""

    x: float
    y: float
    east: float
    north: float
    top: float

    def after(self, seconds: float) -> "Mover":
        return self._replace(x=self.x + seconds * self.east, y=self.y + seconds * self.north)


class _Track:
    def __init__(self, time: float, x: float, y: float, top: float) -> None:
        self.time, self.estimate, self.is_moving = time, Mover(x, y, 0, 0, top), False
        self._sightings = deque([(time, complex(x, y))])

    def at(self, time: float) -> Mover:
        return self.estimate.after(time - self.time)

    def add(self, time: float, x: float, y: float, top: float) -> None:
        self.time, top, sightings = time, max(top, self.estimate.top), self._sightings
        sightings.append((time, complex(x, y)))
        while time - sightings[0][0] > _FITTED_S:
            sightings.popleft()
        velocity = complex(self.estimate.east, self.estimate.north)
        if len(sightings) >= _LEAST_SIGHTINGS and time - sightings[0][0] >= _LEAST_SPAN_S:
            velocity, scatter = _fitted_line(sightings)
            is_steady = self.is_moving or scatter < _MOST_SCATTER_M
            self.is_moving = is_steady and _SLOWEST_M_S < abs(velocity) < _FASTEST_M_S
            velocity *= self.is_moving
        self.estimate = Mover(x, y, velocity.real, velocity.imag, top)


def _fitted_line(sightings: deque[tuple[float, complex]]) -> tuple[complex, float]:
    """The velocity by least squares, and how far the sightings lie from it."""
    count = len(sightings)
    middle, centre = sum(t for t, _ in sightings) / count, sum(p for _, p in sightings) / count
    offsets = [(time - middle, place - centre) for time, place in sightings]
    velocity = sum(t * p for t, p in offsets) / sum(t * t for t, _ in offsets)
    return velocity, math.sqrt(sum(abs(p - t * velocity) ** 2 for t, p in offsets) / count)


class Traffic:
    """Compares views with each other, since the map does not reach far enough to give warning."""

    def __init__(self) -> None:
        self._earlier: deque[View] = deque(maxlen=_VIEWS_KEPT)
        self._kept_at = -math.inf
        self._tracks: list[_Track] = []

    def watch(self, view: View, time: float) -> None:
        """`view` is in the map's frame, and was captured at `time`."""
        unmatched = [
            track
            for track in self._tracks
            if time - track.time < (_COASTS_S if track.is_moving else _LOST_S)
        ]
        tracks = list(unmatched)
        for x, y, top in kernel.newcomers(view, list(self._earlier)):
            away = [math.dist((x, y), track.at(time)[:2]) for track in unmatched]
            if away and min(away) < _SAME_THING_M:
                unmatched.pop(away.index(min(away))).add(time, x, y, top)
            else:
                tracks.append(_Track(time, x, y, top))
        self._tracks = tracks
        if time - self._kept_at >= _BETWEEN_VIEWS_S:
            self._earlier.append(view)
            self._kept_at = time

    def movers(self, time: float) -> list[Mover]:
        return [track.at(time) for track in self._tracks if track.is_moving]
