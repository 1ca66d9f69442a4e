"""The scores of simulated flights, as tables."""

from typing import Any

from rich.console import RenderableType

from policy_trt.cli.console import table
from policy_trt.workflows.fly.run import listed, shown

_MEDIANS = {
    "least_clearance_m": "least clearance, m",
    "time_s": "time to arrive, s",
    "path_length_m": "path length, m",
    "time_to_upstream_radius_s": "time to upstream's radius, s",
    "rms_jerk_m_s3": "RMS jerk, m/s^3",
}
_MOST_LISTED = 5


def one_policy(data: dict[str, Any]) -> list[RenderableType]:
    rows = [[name.replace("_", " "), *_rate(data, name)] for name in data["intervals"]]
    if alone := data["network_alone"]:
        rows += [
            [f"network alone: {name}", *_rate(alone, name)] for name in ("arrived", "collided")
        ]
    rows += [
        [
            f"median {label}",
            f"{data[key]['median']:.2f}",
            _span(data[key]["interval"], ".2f"),
        ]
        for key, label in _MEDIANS.items()
        if data[key]
    ]
    flown = ", ".join(f"{author} {metres:.0f} m" for author, metres in data["flown_m"].items())
    lines = [
        f"The policy's share of the distance: {_percent(data['policy_share'])} ({flown}).",
        f"Least clearance of all {data['least_clearance_m']['least']:.2f} m; commands peaked at "
        f"{data['peak_speed_m_s']:.2f} m/s and {data['peak_acceleration_m_s2']:.2f} m/s^2.",
    ]
    if "faults_handled" in data:
        injected = data["episodes"] - data["faults_not_injected"]
        lines.append(f"Fault named and handled in {data['faults_handled']} of {injected}.")
    if never := data.get("faults_not_injected"):
        lines.append(f"It was never injected in {never}, which ended before mid-course.")
    if closed := data["episodes"] - data.get("worlds_with_a_way", data["episodes"]):
        lines.append(f"There is no way with room for these settings in {closed} of the worlds.")
    others = [(i, f) for i, f in enumerate(data["flights"]) if f["outcome"] != "arrived"]
    lines += [
        f"World {i} {f['outcome']}{_where(f['collided_at'])} in state {f['state']}"
        for i, f in others[:_MOST_LISTED]
    ]
    lines += [f"Failed: {why}." for why in data["failures"]] or ["Passed."]
    return [table(["", "", "95 % interval"], rows), *lines]


def several_policies(ranking: list[dict[str, Any]]) -> list[RenderableType]:
    def against_best(each: dict[str, Any], figure: str, form: str) -> str:
        step = each.get("against_best", {}).get(figure)
        return _span(step["interval"], form) if step else ""

    headings = ["", "arrived", "collided", "arrived alone", "policy's share", "median time, s"]
    rows = [
        [
            each["bundle"],
            f"{each['arrived']} of {each['episodes']}\n{against_best(each, 'arrived', '+.0%')}",
            f"{each['collided']}\n{against_best(each, 'collided', '+.0%')}",
            _arrived_alone(each),
            f"{_percent(each['policy_share'])}\n{against_best(each, 'policy_share', '+.0%')}",
            (f"{each['time_s']['median']:.2f}" if each["time_s"] else "none")
            + f"\n{against_best(each, 'time_s', '+.2f')}",
        ]
        for each in ranking
    ]
    return [
        table(headings, rows),
        f"The best is {ranking[0]['bundle']}. Under each figure is the 95 % interval of its mean "
        "difference from the best, world by world. One that includes zero shows no difference.",
        *(f"{each['bundle']} failed: {why}." for each in ranking for why in each["failures"]),
    ]


def sweep(cells: list[dict[str, Any]], ranking: list[dict[str, Any]]) -> list[RenderableType]:
    has_alone = any(cell["network_alone"] for cell in cells)
    headings = ["", *cells[0]["values"], "arrived", "95 %", "collided", "time, s"]
    rows = [
        [
            cell["bundle"],
            *map(shown, cell["values"].values()),
            *_rate(cell, "arrived"),
            str(cell["collided"]),
            f"{cell['time_s']['median']:.1f}" if cell["time_s"] else "",
            *[_arrived_alone(cell)] * has_alone,
        ]
        for cell in cells
    ]
    lines = [
        f"{cell['bundle']} failed at {listed(cell['values'])}: {why}."
        for cell in cells
        for why in cell["failures"]
    ]
    best = "The best is {bundle}: {arrived} of {episodes} arrived, and {collided} collided."
    summary = [best.format(**ranking[0])] * (len(ranking) > 1)
    return [table(headings + ["alone"] * has_alone, rows), *lines, *summary]


def _where(place: list[float] | None) -> str:
    return " at ({:.1f}, {:.1f}, {:.1f})".format(*place) if place else ""


def _rate(counts: dict[str, Any], outcome: str) -> list[str]:
    return [
        f"{counts[outcome]} of {counts['episodes']}",
        _span(counts["intervals"][outcome], ".0%"),
    ]


def _arrived_alone(summary: dict[str, Any]) -> str:
    return _rate(summary["network_alone"], "arrived")[0] if summary["network_alone"] else ""


def _span(interval: Any, form: str) -> str:
    return " to ".join(format(end, form) for end in interval) if interval else "too few flights"


def _percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"
