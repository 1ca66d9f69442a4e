"""The worlds in which a QGroundControl plan is rehearsed."""

from dataclasses import replace

import numpy as np

from policy_trt.errors import InputError
from policy_trt.flight.messages import FlightPlan
from policy_trt.sim.layouts import AREA_PER_TREE, Layout, Rng, area_per_tree, wood
from policy_trt.sim.world import LEG_M, World
from policy_trt.vehicle.plan_file import PlanFile

_AROUND_M, _CLEARING_M, _MOST_TREES = 20.0, 2.5, 100_000


def placed_in(world: World, file: PlanFile) -> FlightPlan:
    """Its home is on the ground under the world's start."""
    x, y, _ = world.start.tolist()
    return file.placed(file.home_at((x, y, world.ground_at(world.start) + LEG_M)))


def places_of(plan: FlightPlan, start: np.ndarray) -> np.ndarray:
    """The x and y that it goes through."""
    steps = (step for step in plan.steps if step.x is not None or step.kind == "return")
    return np.array([start[:2], *(start[:2] if s.x is None else (s.x, s.y) for s in steps)], float)


def for_the_plan(world: World, file: PlanFile) -> World:
    """With the start on the ground if the plan takes off, and the goal at its last place."""
    start, last = world.start.copy(), places_of(placed_in(world, file), world.start)[-1]
    if file.begins_on_the_ground:
        start[2] = world.ground_at(start) + LEG_M
    return replace(world, start=start, goal=np.array([*last, world.start[2]]))


def wood_for(file: PlanFile, layout: Layout, rng: Rng, density: float | None = None) -> World:
    """Trees all over the plan, but for a clearing round each of its places."""
    if layout not in AREA_PER_TREE:
        raise InputError(
            f"A plan is rehearsed in {', '.join(AREA_PER_TREE)} or your own --worlds. Choose one."
        )
    world = World(np.array([0, 0, 2.0]), np.zeros(3))
    places = places_of(placed_in(world, file), world.start)
    low, high = places.min(axis=0) - _AROUND_M, places.max(axis=0) + _AROUND_M
    if np.prod(high - low) > _MOST_TREES * area_per_tree(layout, density):
        raise InputError(
            f"The plan is too large for {_MOST_TREES} trees to fill. Use --layout open."
        )
    trees = wood(low, high, area_per_tree(layout, density), rng)
    for place in places:
        trees = trees[np.hypot(*(trees[:, :2] - place).T) > _CLEARING_M]
    return for_the_plan(replace(world, trees=trees), file)
