"""Flights over hills, and landings, that are drawn at random."""

import math

import numpy as np

from policy_trt.flight.messages import FlightPlan, Step
from policy_trt.settings import PilotSettings
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.hills import Hills
from policy_trt.sim.layouts import generate_world
from policy_trt.sim.operators import PlanFlier
from policy_trt.sim.vehicles import VEHICLES
from policy_trt.sim.world import LEG_M, World, box
from policy_trt.workflows.fly.campaign import Case

_ASKED_M, _PAD_M, _WAY_M = 2.0, 2.0, 10.0


def draw_hills_case(seed: int) -> Case:
    rng = np.random.default_rng([seed, 4])
    settings = PilotSettings(speed=rng.uniform(2, 5), height_reference="ground")
    vehicle = list(VEHICLES.values())[rng.integers(len(VEHICLES))]
    world = generate_world("hills", rng)
    goal = Step(
        "waypoint", 1, world.goal.item(0), world.goal.item(1), _ASKED_M, is_above_ground=True
    )
    flier = PlanFlier(FlightPlan((goal,)))
    return Case("hills", world, settings, vehicle, Conditions(), flier, seed)


def height_errors(world: World, path: np.ndarray) -> np.ndarray:
    """At each tenth of a metre of a flight over hills."""
    assert world.hills
    flown = np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()
    places = path[flown.searchsorted(np.arange(0, flown[-1], 0.1))]
    errors: np.ndarray = abs(places[:, 2] - world.hills.height_at(places) - _ASKED_M)
    return errors


def draw_landing_case(seed: int) -> Case:
    """From a level pad to a place that may slope, with boxes from 0.15 to 1 m in size round it."""
    rng = np.random.default_rng([seed, 5])
    x, y = np.meshgrid(*2 * [np.arange(-20, 30, 0.5)], indexing="ij")
    slope, bearing = math.radians(rng.uniform(0, 20)) * (rng.random() < 0.5), rng.uniform(0, 6.28)
    heights = math.tan(slope) * ((x - _WAY_M) * math.cos(bearing) + y * math.sin(bearing))
    heights = np.clip(heights, -1, 1) * np.clip((np.hypot(x, y) - _PAD_M) / 4, 0, 1) + 1
    hills, site = Hills(heights, (-20, -20), 0.5), np.array([_WAY_M, 0, 1])
    boxes = []
    for place in site[:2] + rng.uniform(-2.5, 2.5, (rng.integers(1, 7), 2)):
        size = rng.uniform(0.15, 1, 3)
        middle = *place, float(hills.height_at(place)) + size[2] / 2
        boxes.append(box(middle, size, yaw=rng.uniform(0, math.pi)))
    world = World(np.array([0, 0, 1 + LEG_M]), site, boxes=np.array(boxes), hills=hills)
    settings = PilotSettings(speed=rng.uniform(1.5, 4), vehicle_radius=rng.uniform(0.15, 0.35))
    vehicle = list(VEHICLES.values())[rng.integers(len(VEHICLES))]
    steps = Step("take_off", 1, value=1 + rng.uniform(2, 3.5)), Step("land", 2, _WAY_M, 0.0)
    return Case("open", world, settings, vehicle, Conditions(), PlanFlier(FlightPlan(steps)), seed)


def is_plainly_fit_to_land_on(case: Case) -> bool:
    world, site = case.world, case.world.goal
    assert world.hills
    above = (site + np.array([0, 0, height]) for height in np.arange(0, 1.1, 0.1))
    room = min(map(world.clearance_of_things, above))
    return world.hills.slope_at(site) < 0.1 and room > case.settings.guard_radius + 0.5
