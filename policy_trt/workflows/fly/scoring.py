"""The figures that sum up many simulated flights."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any, get_args

from policy_trt.navigation.selection import Author
from policy_trt.workflows.fly.acceptance import Record, policy_share
from policy_trt.workflows.fly.episode import Outcome
from policy_trt.workflows.fly.intervals import median_interval, wilson_interval


def _median(flights: Sequence[Record], name: str) -> dict[str, Any] | None:
    if not (values := [flight[name] for flight in flights if flight[name] is not None]):
        return None
    interval = median_interval(values)
    return {
        "median": median(values),
        "interval": interval,
        "least": min(values),
        "most": max(values),
    }


def _counts(outcomes: Sequence[str]) -> dict[str, Any]:
    counts = {outcome: Counter(outcomes)[outcome] for outcome in get_args(Outcome)}
    intervals = {name: wilson_interval(count, len(outcomes)) for name, count in counts.items()}
    return {"episodes": len(outcomes), **counts, "intervals": intervals}


def summarise(flights: Sequence[Record]) -> dict[str, Any]:
    arrivals = [flight for flight in flights if flight["outcome"] == "arrived"]
    alone = [flight["outcome_alone"] for flight in flights if "outcome_alone" in flight]
    return {
        **_counts([flight["outcome"] for flight in flights]),
        "network_alone": _counts(alone) if alone else None,
        "blind": sum(bool(flight["blind_m"]) for flight in flights),
        **{name: _median(flights, name) for name in ("least_clearance_m", "rms_jerk_m_s3")},
        **{
            name: _median(arrivals, name)
            for name in ("time_s", "path_length_m", "time_to_upstream_radius_s")
        },
        "policy_share": policy_share(flights),
        "flown_m": {a.value: sum(flight["flown_m"][a.value] for flight in flights) for a in Author},
        **{
            name: max(flight[name] for flight in flights)
            for name in ("peak_speed_m_s", "peak_acceleration_m_s2")
        },
        "non_finite_commands": sum(flight["non_finite_commands"] for flight in flights),
        "flights": list(flights),
    }
