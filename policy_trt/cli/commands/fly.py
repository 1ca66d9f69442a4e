"""The fly command."""

import json
import logging
import math
import os
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from policy_trt.cli import fly_outputs, options
from policy_trt.cli.console import reporting
from policy_trt.cli.model_options import LeaveOut, WeightsKey
from policy_trt.documents import validate
from policy_trt.errors import InputError
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.faults import FAULTS
from policy_trt.sim.layouts import Layout
from policy_trt.sim.vehicles import VehicleKind
from policy_trt.storage import write_atomically
from policy_trt.vehicle.limits_in_force import describe_limits
from policy_trt.workflows.bundle.contenders import contenders, expanded
from policy_trt.workflows.fly.run import MOST_EPISODES, OWN_NAMES, PARAMETERS, Run, beside
from policy_trt.workflows.fly.table import as_csv
from policy_trt.workflows.fly.worlds import DEFAULT_EPISODES

log = logging.getLogger(__name__)

# These decide no result, so they may be given with --repeat.
_BESIDE_A_RUN = {"repeat", "plot", "csv", "logs", "video", "jobs", "trust", "as_json"}


def _share(text: str) -> float:
    """As a share or in per cent, since users write both."""
    number = float(str(text).strip().removesuffix("%"))
    share = number / 100 if "%" in str(text) or number > 1 else number
    if not 0 <= share <= 1:
        raise typer.BadParameter("give a share such as 0.9, or 90%")
    return share


def _pairs(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=f"Repeatable. {meaning}")


def fly(
    context: typer.Context,
    bundles: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="POLICY...",
            help="A bundle, `demo`, a checkpoint, a folder of them, or a torch2trt file. "
            "Several are ranked.",
        ),
    ] = None,
    worlds: Annotated[
        Path | None, typer.Option(metavar="JSON", help="Worlds to fly, in place of seeded ones.")
    ] = None,
    layout: Annotated[
        Layout | None, typer.Option(help="The kind of seeded world. Default: sparse.")
    ] = None,
    mission: Annotated[
        Path | None,
        typer.Option(metavar="PLAN", help="Rehearse a QGroundControl plan, in place of the goal."),
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(
            min=1, max=MOST_EPISODES, help=f"Default: {DEFAULT_EPISODES}, or all of --worlds."
        ),
    ] = None,
    speed: Annotated[float | None, typer.Option(help="In m/s. Default: the node's.")] = None,
    vehicle: Annotated[
        VehicleKind, typer.Option(help="All but `ideal` add lag, drag and stereo flaws.")
    ] = "ideal",
    fault: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"Inject one of: {', '.join(FAULTS)}.")
    ] = None,
    condition: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help=f"Repeatable: {', '.join(Conditions.model_fields)}."
        ),
    ] = None,
    changes: Annotated[
        list[str] | None,
        _pairs(
            "NAME=VALUE",
            f"Any parameter or condition, or {', '.join(OWN_NAMES)}. A density is in trees/m^2.",
            "--set",
        ),
    ] = None,
    sweep: Annotated[
        list[str] | None, _pairs("NAME=A,B", "As --set. Every combination is flown.")
    ] = None,
    alone: Annotated[
        bool, typer.Option(help="Fly each world again without the guard and the route.")
    ] = True,
    repeat: Annotated[
        Path | None, typer.Option(metavar="RESULT", help="Run again what --json or --csv gave.")
    ] = None,
    min_arrived: Annotated[
        float,
        typer.Option(
            metavar="SHARE", parser=_share, help="Fail under this share of the worlds with a way."
        ),
    ] = 0.9,
    min_policy_share: Annotated[
        float,
        typer.Option(
            metavar="SHARE", parser=_share, help="Fail if the policy flew less of the distance."
        ),
    ] = 0.25,
    upstream: options.Upstream = False,
    params: options.Params = None,
    camera: options.CameraPreset = None,
    node_name: options.NodeName = None,
    backend: options.BackendOption = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Draw the flights, or a sweep's arrivals.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row for each flight.")
    ] = None,
    logs: Annotated[
        Path | None,
        typer.Option("--log", metavar="FOLDER", help="Write each flight's log, with its world."),
    ] = None,
    video: options.Video = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the worlds, the noise and the faults.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=256, help="Processes. Default: one a core.")
    ] = None,
    config: options.Config = None,
    generation: options.Generation = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="FACTORY", help="For a custom policy's checkpoints: file.py:factory."),
    ] = None,
    weights_key: WeightsKey = None,
    leave_out: LeaveOut = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Let a checkpoint or a repeated result run code.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Score policies and their settings in simulation.

    It fails on a collision, a blind flight or a mishandled fault, and if the policy arrives too
    seldom or mostly has to be carried by the guard and the route.

    Example: policy-trt fly epochs/ --vehicle realistic --sweep speed=2,4,6 --csv flights.csv
    """
    with reporting(as_json) as report, tempfile.TemporaryDirectory() as scratch:
        sources = {name: context.get_parameter_source(name) for name in context.params}
        given = {name for name, source in sources.items() if source and source.name != "DEFAULT"}
        if repeat:
            run = _repeated(repeat, given - _BESIDE_A_RUN, trust)
        elif bundles:
            flags = {"speed": speed, "backend": backend, "mission": mission and str(mission)}
            settings = options.settings_from(params, camera, node_name, upstream=upstream, **flags)
            conditions = _named(condition, "--condition")
            validate(Conditions, conditions, "--condition")
            run = Run(
                policies=expanded(bundles),
                model=model,
                config=str(config) if config else None,
                generation=generation,
                weights_key=weights_key,
                leave_out=leave_out or [],
                parameters=settings.model_dump(include=set(PARAMETERS)),
                worlds=str(worlds) if worlds else None,
                layout=layout,
                episodes=episodes,
                seed=seed,
                vehicle=vehicle,
                alone=alone,
                min_arrived=min_arrived,
                min_policy_share=min_policy_share,
            ).changed({"fault": fault, **conditions})
            run = _varied(run, changes, sweep, given | set(conditions))
            if settings.uses_tf:
                log.warning("A simulation has no TF, so the typed positions and angles are flown.")
        else:
            raise InputError("Name a policy, such as `demo`, or give --repeat.")
        if not run.sweep:
            log.info("%s", describe_limits(run.settings()))
        run.cells()
        fly_outputs.check_outputs(plot, csv, logs, video)
        from policy_trt.workflows.fly.experiment import Experiment

        experiment = Experiment(run, contenders(run, trust, Path(scratch)), logs)
        lengths = sorted(math.dist(task.world.goal, task.world.start) for task in experiment.tasks)
        kind = run.worlds or run.layout or "forests"
        log.info("Worlds: %s, %.1f m from start to goal.", kind, lengths[len(lengths) // 2])
        processes = jobs or len(os.sched_getaffinity(0))
        summaries = experiment.fly(processes, partial(report.count, noun="flights"))
        fly_outputs.show(report, experiment.run, summaries)
        if csv:
            write_atomically(
                beside(csv), json.dumps({"run": report.data["run"]}, indent=1).encode()
            )
            write_atomically(csv, as_csv(summaries))
        if plot:
            fly_outputs.draw(experiment, summaries, plot)
        if video:
            fly_outputs.film(experiment, video, Path(scratch))
        report.text += [f"Wrote {path}" for path in (csv, plot, logs, video) if path]
        experiment.forget()


def _repeated(result: Path, also_given: set[str], trust: bool) -> Run:
    if also_given:
        raise InputError("--repeat takes all but its outputs from the result. Leave the rest out.")
    run = Run.in_result(result.expanduser())
    if run.model and not trust:
        raise InputError(
            f"{result} would run the code in {run.model}. If you trust it, add --trust."
        )
    return run


def _named(typed: list[str] | None, flag: str) -> dict[str, str]:
    values = {}
    for text in typed or []:
        name, equals, value = text.partition("=")
        name = name.strip().removesuffix(":").replace("-", "_")
        if not equals:
            raise InputError(f"{flag} {text[:40]!r} has no value. Write it as wind=5.")
        if name in values:
            raise InputError(f"{flag} has `{name[:40]}` twice. Give it once.")
        values[name] = value.strip()
    return values


def _varied(run: Run, changes: list[str] | None, sweep: list[str] | None, given: set[str]) -> Run:
    fixed, swept = _named(changes, "--set"), _named(sweep, "--sweep")
    for name in sorted((fixed.keys() | swept.keys()) & given | fixed.keys() & swept.keys()):
        raise InputError(f"`{name}` is given in two ways. Leave one out.")
    lists = {name: re.split(r"\s*,\s*", text.strip("[], ")) for name, text in swept.items()}
    return run.changed(fixed).model_copy(update={"sweep": lists})
