"""The worlds of one run, seeded or from a file, and whether they can be flown."""

from pathlib import Path

import numpy as np

from policy_trt.errors import InputError
from policy_trt.flight.control.envelope import Envelope
from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.settings import NO_LEVEL_WAY, PilotSettings
from policy_trt.sim.layouts import generate_world
from policy_trt.sim.world import World
from policy_trt.sim.worlds_file import read_worlds
from policy_trt.vehicle.plan_file import PlanFile
from policy_trt.workflows.fly.rehearsal import for_the_plan, wood_for
from policy_trt.workflows.fly.run import Run

DEFAULT_EPISODES = 20


def worlds_of(run: Run, plan: PlanFile | None) -> list[World]:
    settings, layout = run.settings(), run.layout or "sparse"
    sight = settings.field_of_view(run.weather().camera(settings.camera_fov_deg))
    rngs = (np.random.default_rng([run.seed, i]) for i in range(run.episodes or DEFAULT_EPISODES))
    if run.worlds:
        worlds = _stored(Path(run.worlds), run.episodes, settings, plan)
    elif plan:
        worlds = [wood_for(plan, layout, rng, run.density) for rng in rngs]
    else:
        limits = settings.limits(settings.speed)
        worlds = [generate_world(layout, rng, limits, sight.room, run.density) for rng in rngs]
    if settings.is_guarded:
        _refuse_blind_starts(worlds, sight, plan)
    return worlds


def _stored(
    path: Path, episodes: int | None, settings: PilotSettings, plan: PlanFile | None
) -> list[World]:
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
