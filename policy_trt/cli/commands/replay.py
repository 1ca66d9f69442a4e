"""The replay command."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from policy_trt.cli import options
from policy_trt.cli.console import Report, reporting, table
from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.geometry.frames import norm
from policy_trt.policy.agreement import DEFAULT_TOLERANCE_M
from policy_trt.policy.bundle import DEMO, Bundle
from policy_trt.policy.loading import load_policy
from policy_trt.workflows.replay.comparison import ComparedPolicy
from policy_trt.workflows.replay.run import Replay
from policy_trt.workflows.replay.summary import COMPARED_AHEAD_S

_STOPS_SHOWN = 15
_WORST = {
    "least_clearance_m": "Least clearance in the map: {:.2f} m",
    "tracking_error_m": "Greatest tracking error: {:.2f} m",
    "latency_s": "Greatest latency, from a frame's stamp to its plan: {:.3f} s",
}


def _topic(meaning: str) -> Any:
    return typer.Option(metavar="NAME", help=f"{meaning}, if the bag has several.")


def replay(
    bundle: options.PolicyArgument,
    bag: Annotated[
        Path,
        typer.Argument(
            metavar="BAG", help="A flight log or its folder, a ROS 2 bag, or a ROS 1 bag."
        ),
    ],
    goal: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y Z", help="In odometry's frame, in place of the bag's goals."),
    ] = None,
    depth_topic: Annotated[str | None, _topic("The Image or compressedDepth topic")] = None,
    info_topic: Annotated[str | None, _topic("The CameraInfo topic")] = None,
    odom_topic: Annotated[str | None, _topic("The Odometry or VehicleOdometry topic")] = None,
    goal_topic: Annotated[str | None, _topic("The PoseStamped topic of goals")] = None,
    speed: Annotated[float | None, typer.Option(help="In m/s.")] = None,
    params: options.Params = None,
    camera: options.CameraPreset = None,
    node_name: options.NodeName = None,
    upstream: options.Upstream = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Draw a timeline, and plans over their depth images."),
    ] = None,
    video: options.Video = None,
    backend: options.BackendOption = None,
    compare: Annotated[
        str | None,
        typer.Option(metavar="BACKEND", help="Run this backend too; exit 1 if the two disagree."),
    ] = None,
    config: options.Config = None,
    generation: options.Generation = None,
    as_json: options.Json = False,
) -> None:
    """Run a flight log or a ROS bag through the Pilot, with no ROS installed.

    Example: policy-trt replay demo my_bag --goal 30 0 2 --plot pictures
    """
    with reporting(as_json) as report:
        if goal and not norm(np.array(goal)) < 1e7:
            raise InputError("--goal is non-finite or absurdly large. Give metres.")
        if goal and goal_topic:
            raise InputError("--goal and --goal-topic both give the goal. Leave one out.")
        if plot:
            require("matplotlib", "--plot")
            plot.mkdir(parents=True, exist_ok=True)
        if video:
            require("matplotlib", "--video")
            from policy_trt.workflows.replay.video import check_video_name, filming

            check_video_name(video)
        given = options.settings_from(
            params, camera, node_name, upstream=upstream, speed=speed, backend=backend
        )
        second = options.settings_from(backend=compare).backend
        names = {"depth": depth_topic, "info": info_topic, "odom": odom_topic, "goal": goal_topic}
        job = Replay(
            bag,
            given.model_dump(exclude_unset=True),
            {role: name for role, name in names.items() if name},
            np.array(goal, float) if goal else None,
        )
        with ExitStack() as policies:
            policy, *others = (
                policies.enter_context(
                    load_policy(
                        bundle, name, config=config, generation=generation, threads=given.threads
                    )
                )
                for name in [given.backend, *([second] if compare else [])]
            )
            same_policy = job.check_policy(bundle)
            compared = ComparedPolicy(policy, others[0], _tolerance_m(bundle)) if others else None
            film = policies.enter_context(filming(video, job.settings)) if video else None
            summary = job.run(compared or policy, film.add if film else None)

        report.data.update(summary.as_json(), backend=policy.runner.description)
        report.data.update(warnings=job.warnings, same_policy=same_policy)
        if job.topics:
            topics = {
                " ".join(filter(None, reversed(of))): t.name for t, of in job.topics.roles.items()
            }
            report.data["topics"] = topics
            report.text.append(", ".join(f"{role}: {name}" for role, name in topics.items()))
        if job.flight_log and (vehicle := job.flight_log.vehicle_name):
            report.data["vehicle_name"] = vehicle
            report.text.append(f"Vehicle: {vehicle}")
        _show_inputs(report)
        _show_decisions(report)
        _show_what_happened(report)
        if video:
            report.data["video"] = video
            report.text.append(f"Wrote {video}")
        if compared:
            _show_comparison(report, compared.as_json())
        if plot:
            from policy_trt.workflows.replay import plots as replay_plots

            files = report.data["files"] = replay_plots.save_all(summary, job.settings, plot)
            report.text.append(f"Wrote {files[0]} and {len(files) - 1} plans beside it")
        _show_stops(
            report,
            job.settings.model_dump() | (job.flight_log.parameters if job.flight_log else {}),
        )


def _tolerance_m(location: str) -> float:
    if location != DEMO and Path(location).expanduser().is_file():
        return DEFAULT_TOLERANCE_M["fp16"]
    manifest = Bundle.open(location).manifest
    return manifest.tolerance_m[manifest.precision]


def _figure(value: float | None, unit: str) -> str:
    return "-" if value is None else f"{value:.{1 if unit == 'Hz' else 3}f} {unit}"


def _show_inputs(report: Report) -> None:
    data = report.data
    report.text.append(
        f"{data['duration_s']:.1f} s, {data['frames']} frames, {data['plans']} plans\n"
    )
    rows = [
        [
            name,
            str(data[name]["messages"]),
            _figure(data[name]["rate_hz"], "Hz"),
            str(data[name]["gaps"]),
            _figure(data[name]["longest_gap_s"], "s"),
            _figure(data[name]["median_age_s"], "s"),
        ]
        for name in ("depth", "odometry")
    ]
    headings = ["Input", "Messages", "Rate", "Gaps", "Longest silence", "Age on arrival"]
    report.text += [table(headings, rows), ""]
    if measured := [f"{name} {value:.3f}" for name, value in data["measured"].items()]:
        report.text += [f"Measured: {', '.join(measured)}", ""]


def _show_decisions(report: Report) -> None:
    data = report.data
    sides = {"flown": data["flown"]} if "flown" in data else {}
    if not data.get("frame_by_frame"):
        sides["recomputed"] = data
    counts = ("plans", "blocked_plans", "setpoints", "final_state")
    rows = [
        [name.replace("_", " "), *(str(side[name]) for side in sides.values())]
        for name in counts
        if name != "setpoints" or "flown" in sides
    ]
    times = [side["seconds_in_state"] for side in sides.values()]
    for state in dict.fromkeys(state for seconds in times for state in seconds):
        rows.append([state, *(f"{seconds.get(state, 0):.2f} s" for seconds in times)])
    report.text += [table(["", *map(str.capitalize, sides)], rows), ""]

    if data.get("same_policy") is False or data.get("frame_by_frame"):
        report.text.append(_describe_plans(data["plan_comparison"]))
        if data["same_policy"] and data["plan_comparison"]["only_flown"]:
            report.text.append("The map lacks what was seen before this log begins.")
    elif "difference" in data:
        report.text.append(_describe_difference(data["difference"]))


def _show_what_happened(report: Report) -> None:
    data = report.data
    for name, label in _WORST.items():
        if worst := data["worst"].get(name):
            report.text.append(f"{label.format(worst['value'])}, at {worst['time_s']:.1f} s.")
    if "flown" in data:
        shares = (f"{name} {seconds:.1f} s" for name, seconds in data["seconds_flown_by"].items())
        report.text.append(f"Flown by: {', '.join(shares) or 'nobody'}.")
    steps = zip(data["timeline"]["time_s"], data["timeline"]["movers"], strict=True)
    if seen := [(time, movers[0]) for time, movers in steps if movers]:
        (first, (x, y, _, *velocity)), (last, _) = seen[0], seen[-1]
        report.text.append(
            f"Something moved from {first:.1f} to {last:.1f} s, first at ({x:g}, {y:g}) and at "
            f"{math.hypot(*velocity):.1f} m/s."
        )


def _describe_plans(plans: dict[str, Any]) -> str:
    text = f"Frame by frame, {plans['same']} of {plans['frames']} plans are those that were flown."
    if plans["same"] == plans["frames"]:
        return text
    return (
        f"{text} After {COMPARED_AHEAD_S:g} s they lie a median of {plans['median_m'] or 0:.2f} m "
        f"apart. Only the flight had a path in {plans['only_flown']}, and only this replay in "
        f"{plans['only_recomputed']}."
    )


def _show_stops(report: Report, values: dict[str, Any]) -> None:
    data = report.data
    sides = (
        {"flown": data["flown"], "recomputed": data} if "flown" in data else {"recomputed": data}
    )
    if data.get("frame_by_frame"):
        del sides["recomputed"]
    elif "flown" in sides and data["flown"]["stops"] == data["stops"]:
        sides = {"flown and recomputed": data}
    for name, side in sides.items():
        stops, total = side["stops"][:_STOPS_SHOWN], sum(side["stop_counts"].values())
        shown = f", of which the first {len(stops)} are" if total > len(stops) else ""
        report.text.append(f"Stops, {name}: {total}{shown}")
        for stop in stops:
            report.text.append(f"{stop['time_s']:8.2f} s  {stop['state']}: {stop['reason']}")
            if settings := [f"{key} = {values[key]}" for key in stop["settings"] if key in values]:
                report.text.append(f"{'':12}It depends on {', '.join(settings)}.")


def _describe_difference(difference: dict[str, Any]) -> str:
    most = f"{difference['position_m']:.2g} m and {difference['velocity_m_s']:.2g} m/s"
    if not difference["differing_setpoints"]:
        return f"The recomputed setpoints are those that were flown, to within {most}."
    return (
        f"{difference['differing_setpoints']} setpoints differ from those flown, from "
        f"{difference['first_at_s']:.2f} s on, by up to {most}."
    )


def _show_comparison(report: Report, comparison: dict[str, Any]) -> None:
    report.passed = comparison["passed"]
    report.data.update(comparison=comparison, passed=report.passed)
    verdict = "agrees" if report.passed else f"does not pass ({comparison['failure']})"
    same = "the same {chooses} in {frames_with_same_cell} of {frames} frames, and "
    same = same.format(**comparison) if comparison["chooses"] else ""
    report.text.append(
        f"{comparison['backend']} {verdict}: {same}"
        f"end points within {comparison['end_point_error_m']:.2g} m."
    )
