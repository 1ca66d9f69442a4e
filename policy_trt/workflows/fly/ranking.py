"""Ranking policies that flew the same worlds. Pairing them takes out how hard each world is."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from policy_trt.workflows.fly.intervals import mean_interval, paired_rate_interval
from policy_trt.workflows.fly.scoring import summarise

Summary = dict[str, Any]

_RATES = ("arrived", "collided")
_FIGURES: dict[str, Callable[[dict[str, Any]], float | None]] = {
    "arrived": lambda flight: flight["outcome"] == "arrived",
    "collided": lambda flight: flight["outcome"] == "collided",
    "time_s": lambda flight: flight["time_s"] if flight["outcome"] == "arrived" else None,
    "policy_share": lambda flight: flight["policy_share"],
}


def _difference(one: Summary, other: Summary, figure: str) -> dict[str, Any] | None:
    """The mean over the worlds where both have the figure."""
    read = _FIGURES[figure]
    pairs = zip(map(read, one["flights"]), map(read, other["flights"]), strict=True)
    steps = [float(a) - float(b) for a, b in pairs if a is not None and b is not None]
    if not steps:
        return None
    rates = paired_rate_interval(steps.count(1), steps.count(-1), len(steps))
    interval = rates if figure in _RATES else mean_interval(steps)
    return {"mean": fmean(steps), "interval": interval, "worlds": len(steps)}


def _standing(summary: Summary) -> tuple[float, ...]:
    time = summary["time_s"]["median"] if summary["time_s"] else math.inf
    alone = summary["network_alone"]["arrived"] if summary.get("network_alone") else 0
    return not summary["passed"], summary["collided"], -summary["arrived"], -alone, time


def ranked(summaries: Sequence[Summary]) -> list[Summary]:
    """Best first: those that pass, then fewer collisions, more arrivals, more of them without the
    guard, and less time. The others gain `against_best`: their figures less those of the first.
    """
    best, *others = sorted(summaries, key=_standing)
    return [
        best,
        *(
            {**each, "against_best": {name: _difference(each, best, name) for name in _FIGURES}}
            for each in others
        ),
    ]


def ranked_over_a_sweep(cells: Sequence[Summary]) -> list[Summary]:
    """Its cells share their worlds, so the totals get no intervals."""
    totals = []
    for name in dict.fromkeys(cell["bundle"] for cell in cells):
        own = [cell for cell in cells if cell["bundle"] == name]
        total = summarise([flight for cell in own for flight in cell["flights"]])
        totals.append(total | {"bundle": name, "passed": all(cell["passed"] for cell in own)})
    kept = ("bundle", "episodes", "arrived", "collided", "passed")
    return [{key: total[key] for key in kept} for total in sorted(totals, key=_standing)]
