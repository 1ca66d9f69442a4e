"""The scores of simulated flights, as tables."""

from typing import Any

from rich.console import RenderableType

from policy_trt.cli.console import table

_MEDIANS = {
    "least_clearance_m": "least clearance, m",
    "time_s": "time to arrive, s",
    "time_to_upstream_radius_s": "time to upstream's radius, s",
    "rms_jerk_m_s3": "RMS jerk, m/s^3",
}
_MOST_LISTED = 5


def one_policy(data: dict[str, Any]) -> list[RenderableType]:
    rows = [
        [
            name.replace("_", " "),
            f"{data[name]} of {data['episodes']}",
            "{:.0%} to {:.0%}".format(*interval),
        ]
        for name, interval in data["intervals"].items()
    ]
    rows += [
        [
            f"median {label}",
            f"{data[key]['median']:.2f}",
            "{:.2f} to {:.2f}".format(*data[key]["interval"]),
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
    lines += [f"World {i} {f['outcome']} in state {f['state']}" for i, f in others[:_MOST_LISTED]]
    lines += [f"Failed: {why}." for why in data["failures"]] or ["Passed."]
    return [table(["", "", "95 % interval"], rows), *lines]


def several_policies(ranking: list[dict[str, Any]]) -> list[RenderableType]:
    def against_best(each: dict[str, Any], figure: str, form: str) -> str:
        step = each.get("against_best", {}).get(figure)
        return " to ".join(format(end, form) for end in step["interval"]) if step else ""

    headings = ["", "arrived", "collided", "policy's share", "median time, s"]
    rows = [
        [
            each["bundle"],
            f"{each['arrived']} of {each['episodes']}\n{against_best(each, 'arrived', '+.0%')}",
            f"{each['collided']}\n{against_best(each, 'collided', '+.0%')}",
            f"{_percent(each['policy_share'])}\n{against_best(each, 'policy_share', '+.0%')}",
            (f"{each['time_s']['median']:.2f}" if each["time_s"] else "none")
            + f"\n{against_best(each, 'time_s', '+.2f')}",
        ]
        for each in ranking
    ]
    return [
        table(headings, rows),
        "The best is first. Under each figure is the 95 % interval of its mean difference from the "
        "best, world by world. One that includes zero shows no difference.",
        *(f"{each['bundle']} failed: {why}." for each in ranking for why in each["failures"]),
    ]


def _percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"
