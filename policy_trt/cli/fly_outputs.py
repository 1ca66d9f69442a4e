"""What the fly command prints and writes."""

import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from policy_trt.cli import scores
from policy_trt.cli.console import Report
from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.storage import scratch_in
from policy_trt.workflows.fly.run import Run

if TYPE_CHECKING:
    from policy_trt.workflows.fly.experiment import Experiment

log = logging.getLogger(__name__)


def check_outputs(
    plot: Path | None, csv: Path | None, logs: Path | None, video: Path | None
) -> None:
    """Before the flights, which may take hours."""
    require("gymnasium", "Flying in simulation")
    if plot or video:
        require("matplotlib", "--plot" if plot else "--video")
    if logs or video:
        require("mcap", "--log" if logs else "--video")
    if plot:
        from policy_trt.workflows.fly.plots import format_of

        format_of(plot)
    if video:
        from policy_trt.workflows.replay.video import check_video_name

        check_video_name(video)
    for path in filter(None, (plot, csv, video, logs and logs / "log")):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_in(path.parent):
            pass


def show(report: Report, run: Run, summaries: list[dict[str, Any]]) -> None:
    from policy_trt.workflows.fly.ranking import ranked, ranked_over_a_sweep

    report.passed = all(summary["passed"] for summary in summaries)
    if run.sweep:
        ranking = ranked_over_a_sweep(summaries)
        report.data, report.text = {"cells": summaries}, scores.sweep(summaries, ranking)
    elif len(ranking := ranked(summaries)) > 1:
        report.text = scores.several_policies(ranking)
    else:
        report.data, report.text = summaries[0], scores.one_policy(summaries[0])
    if run.sweep or len(ranking) > 1:
        report.data |= {"ranking": ranking, "best": ranking[0]["bundle"], "passed": report.passed}
    settings = run.settings()
    conditions = run.weather().matching(settings).model_dump()
    report.data |= {"speed": settings.speed, "conditions": conditions, "run": run.model_dump()}
    report.text.append(f"Made by release {run.release} with: {_command(run)}")


def _command(run: Run) -> str:
    """One that needs no parameter file."""
    fields, settings = run.model_dump(exclude_defaults=True), run.settings()
    values = settings.model_dump(exclude_defaults=True, exclude={"sensors"})
    if settings.sensors:
        values["sensors"] = ",".join(settings.sensors)
    for name, sensor in settings.sensors.items():
        values |= {f"{name}.{k}": v for k, v in sensor.model_dump(exclude_defaults=True).items()}
    values |= run.conditions | ({} if run.density is None else {"density": run.density})
    words = ["policy-trt", "fly", *run.policies, *["--no-alone"] * (not run.alone)]
    flags = ("model", "config", "generation", "weights_key", "worlds", "layout", "episodes")
    for name in (*flags, "seed", "vehicle", "fault", "min_arrived", "min_policy_share"):
        words += [f"--{name.replace('_', '-')}", str(fields[name])] if name in fields else []
    words += (f"--leave-out={name}" for name in run.leave_out)
    for name, value in values.items():
        words += ["--set", f"{name}={value}"] * (name not in run.sweep)
    for name, swept in run.sweep.items():
        words += ["--sweep", f"{name}={','.join(map(str, swept))}"]
    return shlex.join(words)


def draw(experiment: "Experiment", summaries: list[dict[str, Any]], path: Path) -> None:
    from policy_trt.workflows.fly import plots

    if experiment.run.sweep:
        plots.save(plots.draw_sweep(summaries), path)
        return
    drawn = []
    for task, flight, way in zip(
        experiment.tasks, experiment.records, experiment.paths, strict=True
    ):
        name = f"{task.trial.contender.name}, world" if len(summaries) > 1 else "World"
        title = "{outcome}, {time_s:.1f} s, clearance {least_clearance_m:.2f} m".format(**flight)
        drawn.append((task.world, way, flight["outcome"], f"{name} {task.number}: {title}"))
    plots.save(plots.draw_flights(drawn), path)


def film(experiment: "Experiment", path: Path, scratch: Path) -> None:
    """The first flight that collided, or else that did not arrive, or else the first of all."""
    from policy_trt.workflows.replay.run import Replay
    from policy_trt.workflows.replay.video import filming

    outcomes = [(f["outcome"] != "collided", f["outcome"] == "arrived") for f in experiment.records]
    task = experiment.tasks[outcomes.index(min(outcomes))]
    log.info("Filming %s in world %d.", task.trial.contender.name, task.number)
    with task.trial.contender.load(task.trial.settings.backend) as policy:
        task.trial.fly(policy, task.number, task.world, scratch / "filmed.mcap")
        replay = Replay(scratch / "filmed.mcap")
        with filming(path, replay.settings) as film:
            replay.run(policy, film.add)
