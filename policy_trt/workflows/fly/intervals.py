"""95 % intervals that hold for few flights too. Where there are too few for any, they are None."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

_Z, _TAIL = 1.96, 0.025
# The least and the greatest of fewer values hold their median under 95 % of the time.
FEWEST = 6

Interval = tuple[float, float]


def wilson_interval(count: int, total: int) -> Interval:
    """Of a rate. Unlike the usual one, it is not empty for a count of 0."""
    centre = count + _Z**2 / 2
    spread = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
    low, high = ((centre + sign * spread) / (total + _Z**2) for sign in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def median_interval(values: Sequence[float]) -> Interval | None:
    """Between two of the values, by the sign test, so it holds for any distribution."""
    count, rank, ways, below = len(values), 0, 1, 1
    while below / 2**count <= _TAIL:
        rank += 1
        ways = ways * (count - rank + 1) // rank
        below += ways
    ordered = sorted(values)
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def mean_interval(values: Sequence[float]) -> Interval | None:
    """By Student's t, whose quantile is taken from its series."""
    if (count := len(values)) < FEWEST:
        return None
    freedom = count - 1
    t = _Z + 2.3724 / freedom + 2.8227 / freedom**2 + 2.556 / freedom**3
    spread = t * stdev(values) / math.sqrt(count)
    return fmean(values) - spread, fmean(values) + spread


def paired_rate_interval(gained: int, lost: int, total: int) -> Interval:
    """Of the difference between two rates on the same cases, by Bonett and Price."""
    up, down = (gained + 1) / (total + 2), (lost + 1) / (total + 2)
    spread = _Z * math.sqrt((up + down - (up - down) ** 2) / (total + 2))
    return max(up - down - spread, -1.0), min(up - down + spread, 1.0)
