"""The fly command."""

import logging
import os
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from policy_trt.cli import options
from policy_trt.cli.console import Report, reporting, table
from policy_trt.documents import nearest, validate
from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.flight.pilot import MIN_SPEED_M_S
from policy_trt.flight.profiles import flight_warnings
from policy_trt.sim.conditions import NOT_FOR_THE_IDEAL, Conditions
from policy_trt.sim.faults import FAULTS
from policy_trt.sim.layouts import Layout, generate_world
from policy_trt.sim.vehicles import VehicleKind
from policy_trt.sim.world import World
from policy_trt.sim.worlds_file import read_worlds
from policy_trt.vehicle.limits_in_force import describe_limits
from policy_trt.vehicle.node_settings import NodeSettings

log = logging.getLogger(__name__)

_DEFAULT_EPISODES = 20
_MEDIANS = {
    "least_clearance_m": "least clearance, m",
    "time_s": "time to arrive, s",
    "time_to_upstream_radius_s": "time to upstream's radius, s",
    "rms_jerk_m_s3": "RMS jerk, m/s^3",
}


def fly(
    bundle: options.PolicyArgument,
    worlds: Annotated[
        Path | None, typer.Option(metavar="JSON", help="Worlds to fly, in place of seeded ones.")
    ] = None,
    layout: Annotated[Layout, typer.Option(help="The kind of seeded world.")] = "sparse",
    episodes: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help=f"Default: {_DEFAULT_EPISODES}, or all of --worlds."),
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
    upstream: options.Upstream = False,
    params: options.Params = None,
    camera: options.CameraPreset = None,
    node_name: options.NodeName = None,
    backend: options.BackendOption = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Draw the flights from above and aside.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the worlds, the noise and the faults.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=256, help="Processes. Default: one a core.")
    ] = None,
    config: options.Config = None,
    generation: options.Generation = None,
    as_json: options.Json = False,
) -> None:
    """Score a policy and its settings in simulation. Fails on a collision or a mishandled fault.

    Example: policy-trt fly my_policy --params my.yaml --vehicle realistic --plot flights.png
    """
    with reporting(as_json) as report:
        fault = fault and fault.replace("_", "-")
        if fault is not None and fault not in FAULTS:
            raise InputError(f"There is no fault {fault!r}. Did you mean {nearest(fault, FAULTS)}?")
        settings = options.settings_from(
            params, camera, node_name, upstream=upstream, speed=speed, backend=backend
        )
        if settings.speed < MIN_SPEED_M_S or settings.shadow:
            raise InputError(
                "Nothing flies at a speed of zero or in shadow mode. Change that setting."
            )
        conditions = _conditions(condition or [], vehicle)
        log.info("%s", describe_limits(settings))
        chosen = _worlds(worlds, layout, episodes, seed, settings)
        require("gymnasium", "Flying in simulation")
        if plot:
            require("matplotlib", "--plot")
        from policy_trt.workflows.fly.scoring import PolicyChoice, Trial, fly_worlds, summarise

        choice = PolicyChoice(bundle, settings.backend, config, generation)
        trial = Trial(choice, settings, vehicle, fault, seed, conditions)
        flown = []
        with choice.load() as policy:
            for warning in flight_warnings(policy, settings, settings.speed):
                log.warning(warning)
            for episode in fly_worlds(trial, policy, chosen, jobs or len(os.sched_getaffinity(0))):
                flown.append(episode)
                report.count(len(flown), len(chosen), "flights")
        report.data = {
            "backend": policy.runner.description,
            "speed": settings.speed,
            "conditions": conditions.model_dump(),
            **summarise(trial, flown),
        }
        _show(report)
        if plot:
            from policy_trt.workflows.fly import plots

            flights = [
                (
                    world,
                    e.path,
                    e.outcome,
                    f"World {i}: {e.outcome}, {e.time:.1f} s, clearance {e.least_clearance:.2f} m",
                )
                for i, (world, e) in enumerate(zip(chosen, flown, strict=True))
            ]
            plots.save(plots.draw_flights(flights), plot)
            report.text.append(f"Wrote {plot}")


def _conditions(typed: list[str], vehicle: VehicleKind) -> Conditions:
    values = {}
    for text in typed:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--condition {text[:40]!r} has no value. Write it as wind=5.")
        values[name.strip().removesuffix(":").replace("-", "_")] = value
    conditions = validate(Conditions, values, "--condition")
    if vehicle == "ideal" and (idle := sorted(NOT_FOR_THE_IDEAL & set(values))):
        raise InputError(f"The ideal vehicle knows no `{idle[0]}`. Add --vehicle realistic.")
    return conditions


def _worlds(
    path: Path | None, layout: Layout, episodes: int | None, seed: int, settings: NodeSettings
) -> list[World]:
    limits = settings.limits(settings.speed)
    if path is None:
        rngs = (np.random.default_rng([seed, i]) for i in range(episodes or _DEFAULT_EPISODES))
        return [generate_world(layout, rng, limits) for rng in rngs]
    stored = read_worlds(path)
    if episodes and episodes > len(stored):
        raise InputError(f"{path} holds {len(stored)} worlds. Lower --episodes.")
    for index, world in enumerate(stored[:episodes]):
        if settings.profile != "upstream" and not limits.contains(world.goal):
            raise InputError(
                f"The goal of world {index} in {path} is outside the fence or the height band. "
                "Move it, or widen them."
            )
    return stored[:episodes]


def _show(report: Report) -> None:
    data = report.data
    report.passed = data["passed"]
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
    report.text.append(table(["", "", "95 % interval"], rows))
    report.text.append(
        f"Least clearance of all {data['least_clearance_m']['least']:.2f} m; commands peaked at "
        f"{data['peak_speed_m_s']:.2f} m/s and {data['peak_acceleration_m_s2']:.2f} m/s^2."
    )
    if "faults_handled" in data:
        report.text.append(
            f"Fault named and handled in {data['faults_handled']} of {data['episodes']}."
        )
    others = [(i, f) for i, f in enumerate(data["flights"]) if f["outcome"] != "arrived"]
    report.text += [f"World {i} {f['outcome']} in state {f['state']}" for i, f in others[:5]]
