"""What happened, over time. Longer recordings get longer steps, and each keeps its worst value."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

_FIRST_STEP_S, _MOST_STEPS = 0.1, 2000


def _last(_: Any, later: Any) -> Any:
    return later


# How two values within one step become one.
_MERGED: dict[str, Callable[[Any, Any], Any]] = {
    "least_clearance_m": min,
    "tracking_error_m": max,
    "latency_s": max,
    "plan_difference_m": max,
    "movers": lambda *both: max(both[::-1], key=len),
    "flown_by": _last,
}


class Timeline:
    def __init__(self) -> None:
        self._step_s = _FIRST_STEP_S
        self._steps: dict[str, dict[int, Any]] = {name: {} for name in _MERGED}
        self._seconds_flown_by: Counter[str] = Counter()
        self._flier: tuple[float, str] | None = None

    def add(self, time: float, name: str, value: Any) -> None:
        if isinstance(value, float) and not math.isfinite(value):
            return
        while time >= self._step_s * _MOST_STEPS:
            self._step_s *= 2
            finer, self._steps = self._steps, {name: {} for name in _MERGED}
            for each, values in finer.items():
                for index, earlier in values.items():
                    self._put(each, index // 2, earlier)
        self._put(name, int(time / self._step_s), value)
        if name == "flown_by":
            if self._flier:
                self._seconds_flown_by[self._flier[1]] += time - self._flier[0]  # type: ignore[assignment]
            self._flier = time, value

    def _put(self, name: str, index: int, value: Any) -> None:
        values = self._steps[name]
        values[index] = _MERGED[name](values[index], value) if index in values else value

    def columns(self) -> dict[str, list[Any]]:
        """Of equal length, with None where there is no value."""
        indices = sorted({index for values in self._steps.values() for index in values})
        columns = {
            name: [each.get(index) for index in indices] for name, each in self._steps.items()
        }
        return {"time_s": [round(index * self._step_s, 3) for index in indices], **columns}

    def as_json(self) -> dict[str, Any]:
        worst = {}
        for name, pick in _MERGED.items():
            if pick in (min, max) and (values := self._steps[name]):
                value, index = (min if pick is min else max)((v, i) for i, v in values.items())
                worst[name] = {"value": value, "time_s": round(index * self._step_s, 3)}
        flown_by = {name: seconds for name, seconds in self._seconds_flown_by.items() if seconds}
        return {"timeline": self.columns(), "worst": worst, "seconds_flown_by": flown_by}
