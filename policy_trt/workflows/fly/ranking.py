"""Ranking policies that flew the same worlds. Pairing them takes out how hard each world is."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Summary = dict[str, Any]

_FIGURES: dict[str, Callable[[dict[str, Any]], float | None]] = {
    "arrived": lambda flight: flight["outcome"] == "arrived",
    "collided": lambda flight: flight["outcome"] == "collided",
    "time_s": lambda flight: flight["time_s"] if flight["outcome"] == "arrived" else None,
    "policy_share": lambda flight: flight["policy_share"],
}


def _difference(one: Summary, other: Summary, figure: str) -> dict[str, Any] | None:
    """The mean over the worlds where both have the figure, with its 95 % bootstrap interval."""
    read = _FIGURES[figure]
    pairs = zip(map(read, one["flights"]), map(read, other["flights"]), strict=True)
    steps = [float(a) - float(b) for a, b in pairs if a is not None and b is not None]
    if not steps:
        return None
    means = np.random.default_rng(0).choice(steps, (2000, len(steps))).mean(axis=1)
    interval = np.percentile(means, [2.5, 97.5]).tolist()
    return {"mean": float(np.mean(steps)), "interval": interval, "worlds": len(steps)}


def ranked(summaries: Sequence[Summary]) -> list[Summary]:
    """Best first: those that pass, then fewer collisions, more arrivals and less time.

    Each of the others gains `against_best`, which holds its figures less those of the first.
    """

    def standing(summary: Summary) -> tuple[float, ...]:
        time = summary["time_s"]["median"] if summary["time_s"] else np.inf
        return not summary["passed"], summary["collided"], -summary["arrived"], time

    best, *others = sorted(summaries, key=standing)
    return [
        best,
        *(
            {**each, "against_best": {name: _difference(each, best, name) for name in _FIGURES}}
            for each in others
        ),
    ]
