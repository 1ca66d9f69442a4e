"""The fly command."""

import logging
import os
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from policy_trt.cli import options, scores
from policy_trt.cli.console import Report, reporting
from policy_trt.documents import nearest, validate
from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.flight.control.envelope import Envelope
from policy_trt.flight.interface import MIN_SPEED_M_S
from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.profiles import flight_warnings
from policy_trt.settings import NO_LEVEL_WAY
from policy_trt.sim.conditions import NOT_FOR_THE_IDEAL, Conditions
from policy_trt.sim.faults import FAULTS
from policy_trt.sim.layouts import Layout, generate_world
from policy_trt.sim.vehicles import VehicleKind
from policy_trt.sim.world import World
from policy_trt.sim.worlds_file import read_worlds
from policy_trt.vehicle.limits_in_force import describe_limits
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.plan_file import PlanFile
from policy_trt.workflows.fly.ranking import ranked
from policy_trt.workflows.fly.rehearsal import for_the_plan, wood_for

log = logging.getLogger(__name__)

_DEFAULT_EPISODES = 20


def _share(text: str) -> float:
    """As a share or in per cent, since users write both."""
    number = float(str(text).strip().removesuffix("%"))
    share = number / 100 if "%" in str(text) or number > 1 else number
    if not 0 <= share <= 1:
        raise typer.BadParameter("give a share such as 0.9, or 90%")
    return share


def fly(
    bundles: Annotated[
        list[str],
        typer.Argument(
            metavar="BUNDLE...",
            help="A bundle's folder, `demo`, or a torch2trt file. Several are ranked.",
        ),
    ],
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
    """Score a policy and its settings in simulation.

    It fails on a collision, a blind flight or a mishandled fault, and if the policy arrives too
    seldom or mostly has to be carried by the guard and the route.

    Example: policy-trt fly my_policy --params my.yaml --vehicle realistic --plot flights.png
    """
    with reporting(as_json) as report:
        fault = fault and fault.replace("_", "-")
        if fault is not None and fault not in FAULTS:
            raise InputError(f"There is no fault {fault!r}. Did you mean {nearest(fault, FAULTS)}?")
        settings = options.settings_from(
            params,
            camera,
            node_name,
            upstream=upstream,
            speed=speed,
            backend=backend,
            mission=mission and str(mission),
        )
        if settings.speed < MIN_SPEED_M_S or settings.shadow:
            raise InputError(
                "Nothing flies at a speed of zero or in shadow mode. Change that setting."
            )
        if layout and worlds:
            raise InputError("--layout and --worlds both give the worlds. Leave one out.")
        if settings.camera_from_tf or settings.odometry_from_tf:
            log.warning("A simulation has no TF, so the typed positions and angles are flown.")
        layout, conditions = layout or "sparse", _conditions(condition or [], vehicle)
        conditions = conditions.matching(settings)
        log.info("%s", describe_limits(settings))
        sight = settings.field_of_view(conditions.camera(settings.camera_fov_deg))
        plan = PlanFile(Path(settings.mission).expanduser()) if settings.mission else None
        if plan and fault:
            raise InputError("A fault is injected on the way to one goal. Leave out the mission.")
        chosen = _worlds(worlds, layout, episodes, seed, settings, sight.room, plan)
        if settings.guard and settings.profile != "upstream":
            _refuse_blind_starts(chosen, sight, plan)
        lengths = [float(np.linalg.norm(world.goal - world.start)) for world in chosen]
        log.info("Worlds: %s, %.1f m from start to goal.", worlds or layout, np.median(lengths))
        require("gymnasium", "Flying in simulation")
        if plot:
            require("matplotlib", "--plot")
        from policy_trt.workflows.fly.acceptance import Bar, judge
        from policy_trt.workflows.fly.scoring import PolicyChoice, Trial, fly_worlds, summarise

        choices = [PolicyChoice(each, settings.backend, config, generation) for each in bundles]
        for choice in choices[1:]:
            # A mistyped last name should not cost the flights of all before it.
            choice.load().close()
        summaries, drawn, bar = [], [], Bar(min_arrived, min_policy_share)
        for choice in choices:
            trial, flown = Trial(choice, settings, vehicle, fault, seed, conditions, plan), []
            name = f"{choice.location}, world" if len(choices) > 1 else "World"
            with choice.load() as policy:
                for warning in flight_warnings(policy, settings, settings.speed):
                    log.warning(warning)
                processes = jobs or len(os.sched_getaffinity(0))
                for index, episode in enumerate(fly_worlds(trial, policy, chosen, processes)):
                    flown.append(episode)
                    title = (
                        f"{name} {index}: {episode.outcome}, {episode.time:.1f} s, "
                        f"clearance {episode.least_clearance:.2f} m"
                    )
                    drawn.append((chosen[index], episode.path, episode.outcome, title))
                    report.count(len(drawn), len(chosen) * len(choices), "flights")
                verdict = judge(policy, flown, chosen, settings, fault, bar)
            summaries.append(
                {
                    "bundle": choice.location,
                    "backend": policy.runner.description,
                    **summarise(trial, flown),
                    **verdict,
                }
            )
        _show(report, summaries)
        report.data |= {"speed": settings.speed, "conditions": conditions.model_dump()}
        if plot:
            from policy_trt.workflows.fly import plots

            plots.save(plots.draw_flights(drawn), plot)
            report.text.append(f"Wrote {plot}")


def _show(report: Report, summaries: list[dict[str, Any]]) -> None:
    report.passed = all(summary["passed"] for summary in summaries)
    if len(summaries) == 1:
        report.data, report.text = summaries[0], scores.one_policy(summaries[0])
    else:
        report.data = {"ranking": ranked(summaries), "passed": report.passed}
        report.text = scores.several_policies(report.data["ranking"])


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


def _refuse_blind_starts(worlds: list[World], sight: FieldOfView, plan: PlanFile | None) -> None:
    if not sight.holds_a_level_way:
        raise InputError(f"Nothing can be flown: {NO_LEVEL_WAY}.")
    for index, world in enumerate(worlds):
        takes_off = plan and plan.begins_on_the_ground
        if (
            gap := (world.clearance_of_things if takes_off else world.clearance)(world.start)
        ) < sight.room - 1e-9:
            raise InputError(
                f"The start of world {index} is {gap:.2f} m from the ground or an obstacle, but "
                f"this vehicle and camera need {sight.room:.2f} m of room at handover. Move the "
                "start, or choose another layout."
            )


def _worlds(
    path: Path | None,
    layout: Layout,
    episodes: int | None,
    seed: int,
    settings: NodeSettings,
    room: float,
    plan: PlanFile | None,
) -> list[World]:
    limits = settings.limits(settings.speed)
    if path is None:
        rngs = (np.random.default_rng([seed, i]) for i in range(episodes or _DEFAULT_EPISODES))
        if plan:
            return [wood_for(plan, layout, rng) for rng in rngs]
        return [generate_world(layout, rng, limits, room) for rng in rngs]
    stored = read_worlds(path)
    if episodes and episodes > len(stored):
        raise InputError(f"{path} holds {len(stored)} worlds. Lower --episodes.")
    if plan:
        return [for_the_plan(world, plan) for world in stored[:episodes]]
    limits = Envelope(settings).for_goals(False)
    for index, world in enumerate(stored[:episodes]):
        if settings.profile != "upstream" and not limits.contains(world.goal):
            raise InputError(
                f"The goal of world {index} in {path} is outside the fence or the height band. "
                "Move it, or widen them."
            )
        for name, place in (("start", world.start), ("goal", world.goal)):
            if (gap := world.clearance(place)) < settings.vehicle_radius:
                raise InputError(
                    f"The {name} of world {index} in {path} is {max(gap, 0):.2f} m from the "
                    "ground, which is at z = 0, or from an obstacle. That is under vehicle_radius, "
                    "so move it."
                )
    return stored[:episodes]
