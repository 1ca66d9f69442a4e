"""A bag's messages on a clock that runs on steadily, however the recorder's was set."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

# No sensor is this late, and no flight goes on through a silence this long.
_LEAP_S = 10.0
# A recorder writes its topics out of order by less than this.
_DISORDER_S = 1.0
_MOST_HELD_BYTES = 64 << 20


class Heard(NamedTuple):
    time: float
    stamp: float  # NaN if it has none
    size: int
    source: Any  # the same for all messages of one topic
    message: Any


class BagClock:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn, self._offsets = warn, [0.0]

    def steadied(self, messages: Iterable[Heard]) -> Iterator[Heard]:
        now, last = math.nan, dict[Any, tuple[Heard, float, float]]()
        for heard in _with_its_start_mended(messages):
            time = heard.time - self._offsets[-1]
            before, came_at, period = last.get(heard.source, (heard, now, 0.0))
            stamps_step = heard.stamp - before.stamp
            is_steady = 0 < stamps_step < _DISORDER_S
            if time < now - _DISORDER_S or time > now + (_DISORDER_S if is_steady else _LEAP_S):
                due = max(now, came_at + (stamps_step if is_steady else period))
                self._warn(
                    f"The bag's time leaps {'forwards' if time > now else 'backwards'}, as when "
                    "its clock is set or its recorder is paused. The leap is taken out."
                )
                self._offsets = [*self._offsets[-7:], heard.time - due]
                time = due
            now = time if math.isnan(now) else max(now, time)
            last[heard.source] = heard, now, stamps_step if is_steady else period
            yield heard._replace(time=now)

    def stamp_at(self, now: float, stamp: float) -> float:
        """A sender's clock may have been set with the recorder's, or not."""
        return min((stamp - offset for offset in self._offsets), key=lambda each: abs(each - now))


def _with_its_start_mended(messages: Iterable[Heard]) -> Iterator[Heard]:
    """A recorder on simulated time gives 0 to what it hears before the first /clock."""
    rest, held, size = iter(messages), list[Heard](), 0
    for heard in rest:
        if abs(age := heard.time - heard.stamp) < _LEAP_S:
            if any(abs(each.time - each.stamp) >= _LEAP_S for each in held):
                first = min(each.stamp + age for each in (heard, *held) if each.stamp > 0)
                held = [
                    each._replace(
                        time=min(each.stamp + age, heard.time) if each.stamp > 0 else first
                    )
                    for each in held
                ]
            held.append(heard)
            break
        held.append(heard)
        if (size := size + heard.size + 1000) > _MOST_HELD_BYTES:
            break
    yield from held
    yield from rest
