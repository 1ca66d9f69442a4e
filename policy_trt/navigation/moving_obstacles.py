"""Things that move: noticed where they enter space just seen empty, and followed from there."""

import math
from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.frames import norm
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View

# A walker needs about a second to leave the place where he stood, and a runner a third of that.
_BETWEEN_VIEWS_S, _VIEWS_KEPT = 0.3, 4
# A sighting this near to where a track was expected is of the same thing. Anything taller than this
# may be a person, whom the vehicle passes neither over nor under.
_SAME_THING_M = 0.8
# Slower is the drift of a standing thing's outline, and faster is two things taken for one.
_SLOWEST_M_S, _FASTEST_M_S = 0.3, 5.0
# A mover has come this far, and its sightings lie less than this from a straight course.
_LEAST_WAY_M = 0.15
# A mover that leaves the view is taken to keep its course for up to this long.
_COASTS_S = 2.0


class Sighting(NamedTuple):
    """Something that is where an earlier view looked through. It is in the map's frame."""

    position: np.ndarray
    half_height: float
    cells: float
    noise: float  # of its position
    is_a_patch: float  # a cell or two, or a small part of a large surface: likely an error
    is_cut_off: float  # by a side of the image, which misplaces its middle


class _Track:
    def __init__(self, time: float, first: Sighting) -> None:
        self.seen_at, self._position, self._half_height = time, first.position, first.half_height
        self._velocity, self.is_moving, self._moving_since = np.zeros(3), False, time
        self._first_time = time
        self._left, self._sightings = first.position, deque([(time, *first.position.tolist())])

    def at(self, time: float) -> np.ndarray:
        return self._position + (time - self.seen_at) * self._velocity

    def row(self, time: float) -> np.ndarray:
        """As Mover in kernel.h."""
        half_height = math.inf if self._is_tall else self._half_height
        return np.concatenate([self.at(time), self._velocity, [half_height], self._left])

    @property
    def height(self) -> float:
        """Of as much as has been seen."""
        return 2 * self._half_height

    @property
    def _is_tall(self) -> bool:
        return 2 * self._half_height > _SAME_THING_M

    def add(self, time: float, seen: Sighting) -> None:
        if seen.is_cut_off and self.is_moving:
            self._position, self.seen_at = self.at(time), time
            return
        self.seen_at, self._position, sightings = time, seen.position, self._sightings
        self._half_height = max(seen.half_height, self._half_height)
        sightings.append((time, *seen.position.tolist()))
        while time - sightings[0][0] > 2 * _BETWEEN_VIEWS_S:
            sightings.popleft()
        span = time - sightings[0][0]
        if len(sightings) < 3 or span < _BETWEEN_VIEWS_S / 3:
            return
        rows = np.array(sightings)
        rows -= rows.mean(axis=0)
        # How much of a tall thing is in view changes, and its middle's height with that.
        times, places = rows[:, 0], rows[:, 1:] * (1, 1, not self._is_tall)
        velocity = times @ places / (times @ times)
        speed = norm(velocity)
        if not self.is_moving:
            scatter = norm((places - times[:, None] * velocity).ravel()) / math.sqrt(len(times))
            self.is_moving = self._has_set_off(seen, speed * span, scatter)
            self._moving_since = time
        self.is_moving &= _SLOWEST_M_S < speed < _FASTEST_M_S
        self._velocity = velocity * self.is_moving

    def _has_set_off(self, seen: Sighting, way: float, scatter: float) -> bool:
        if way < max(_LEAST_WAY_M, seen.noise) or scatter > min(_LEAST_WAY_M, way / 4):
            return False
        # The noise of a few cells does not average out as that of a whole person does.
        is_far_off = norm(seen.position - self._left) > _LEAST_WAY_M + seen.noise
        has_lasted = self.seen_at - self._first_time >= _BETWEEN_VIEWS_S
        is_tall = 2 * seen.half_height > _SAME_THING_M
        return is_tall or (is_far_off and has_lasted and not seen.is_a_patch)

    def is_lost(self, views: tuple[View, ...], time: float) -> bool:
        """Only someone at a walking pace is believed at once. Others earn their time to coast."""
        is_walking = self._is_tall and norm(self._velocity) > 2 * _SLOWEST_M_S
        followed_for = self.seen_at - self._moving_since if self.is_moving else 0
        earned = _COASTS_S if is_walking else _BETWEEN_VIEWS_S + 3 * followed_for
        unseen_for = time - self.seen_at
        if unseen_for > min(earned, _COASTS_S):
            return True
        return unseen_for > _BETWEEN_VIEWS_S / 3 and any(
            kernel.looks_through(view, self.at(time)) for view in views
        )


class _Watch:
    """Compares one sensor's views with each other, since the map does not reach far enough."""

    def __init__(self) -> None:
        self._earlier: deque[tuple[View, ...]] = deque(maxlen=_VIEWS_KEPT)
        self._kept_at = -math.inf
        self._tracks: list[_Track] = []
        self.moving: list[_Track] = []

    def add(self, views: tuple[View, ...], time: float) -> None:
        earlier = [view for each in self._earlier for view in each]
        # Of a scan's four views, each reports its own quarter.
        widest = math.inf if len(views) == 1 else 1.0
        found = b"".join([kernel.newcomers(view, widest, earlier) for view in views])
        if found or self._tracks:
            self._follow(np.frombuffer(found).reshape(-1, 8), views, time)
        if time - self._kept_at >= _BETWEEN_VIEWS_S - 1e-3:
            self._earlier.append(views)
            self._kept_at = time

    def _follow(self, found: np.ndarray, views: tuple[View, ...], time: float) -> None:
        tracks = list(self._tracks)
        unmatched = {i: Sighting(row[:3], *row[3:].tolist()) for i, row in enumerate(found)}
        if tracks and unmatched:
            expected = np.array([track.at(time)[:2] for track in tracks])
            apart = np.linalg.norm(expected[:, None] - found[:, :2], axis=2)
            while apart.min() < _SAME_THING_M:
                track, thing = divmod(int(apart.argmin()), len(found))
                tracks[track].add(time, unmatched.pop(thing))
                apart[track] = apart[:, thing] = math.inf
        tracks += [_Track(time, seen) for seen in unmatched.values()]
        self._tracks = [track for track in tracks if not track.is_lost(views, time)]
        self.moving = [track for track in self._tracks if track.is_moving]


class MoverTracker:
    def __init__(self) -> None:
        self._watches: dict[int, _Watch] = defaultdict(_Watch)
        self.moving: list[_Track] = []

    def watch(self, views: tuple[View, ...], time: float, source: int = 0) -> None:
        """The views are in the map's frame, know their motion, and were captured at `time`."""
        self._watches[source].add(views, time)
        self._gather(time)

    def forget(self, source: int, time: float) -> None:
        self._watches.pop(source, None)
        self._gather(time)

    def _gather(self, time: float) -> None:
        """A thing that two sensors follow counts once, as the one that saw it last has it."""
        moving: list[_Track] = []
        for watch in self._watches.values():
            others = list(moving)
            for track in watch.moving:
                same = [
                    o
                    for o in others
                    if math.dist(o.at(time)[:2], track.at(time)[:2]) < _SAME_THING_M / 2
                ]
                if not same:
                    moving.append(track)
                elif track.seen_at > same[0].seen_at + _BETWEEN_VIEWS_S and same[0] in moving:
                    moving[moving.index(same[0])] = track
        self.moving = moving

    def movers(self, time: float) -> np.ndarray:
        """A row for each, which begins with its position and its velocity."""
        return np.array([track.row(time) for track in self.moving]).reshape(-1, 10)
