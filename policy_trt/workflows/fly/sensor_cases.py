"""Flights with further sensors, and people who come from outside the camera's view."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from policy_trt.settings import PilotSettings
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.operators import Operator
from policy_trt.sim.vehicles import Quadrotor
from policy_trt.sim.world import World
from policy_trt.workflows.fly.campaign import Case, draw_case

MID_360: dict[str, Any] = {"kind": "lidar", "z": 0.1, "min_range": 0.1}
# The vehicle takes about this long to look and to gather speed.
_SETTING_OFF_S = 1.0


def with_sensors(settings: PilotSettings, **changes: Any) -> PilotSettings:
    return PilotSettings.model_validate(settings.model_dump() | changes)


def draw_surprise_case(seed: int) -> Case:
    """With a camera and a Mid-360. Someone walks straight through where the vehicle would be."""
    rng = np.random.default_rng([seed, 7])
    is_hovering, is_from_behind = seed % 2, seed // 2 % 2
    pace, meets_at = rng.uniform(1.2 if is_from_behind else 0.8, 1.5), rng.uniform(5, 7)
    bearing = rng.choice([-1, 1]) * math.radians(
        rng.uniform(*(135, 180) if is_from_behind else (60, 135))
    )
    speed = 0.6 if is_from_behind else rng.uniform(1, 2.5)
    start = np.array([0, 0, rng.uniform(1, 1.6)])
    place = np.array([0.5 if is_hovering else speed * (meets_at - _SETTING_OFF_S), 0])
    goal = np.array([place[0] + 6 * (not is_hovering), 0, start[2]])
    # The bearing is that from which the vehicle sees the person come.
    closing = np.array([math.cos(bearing), math.sin(bearing)])
    own = np.array([speed * (not is_hovering), 0])
    along = own @ closing + math.sqrt(max(pace**2 - (own[0] * closing[1]) ** 2, 0))
    velocity = (
        own - along * closing
        if pace > abs(own[0] * closing[1]) and along > 0.3
        else -pace * closing
    )
    person = [*(place - meets_at * velocity), *(place + 7 * velocity), pace, 1e4]
    world = World(start, goal, people=np.array([person]))
    settings = with_sensors(PilotSettings(speed=speed), sensors={"mid360": MID_360})
    return Case("open", world, settings, Quadrotor, Conditions(), Operator(), seed)


def draw_case_with_sensors(seed: int) -> Case:
    """One of the guard's cases, with a lidar, a second camera, both, or a lidar alone."""
    rng, case = np.random.default_rng([seed, 8]), draw_case(seed)
    lowest, highest = ((-7, 52), (-22.5, 22.5), (-45, 45))[rng.integers(3)]
    lidar = MID_360 | {
        "z": rng.uniform(0, 0.1),
        "pitch_deg": rng.uniform(0, 25) * (lowest == -7 and rng.random() < 0.5),
        "yaw_deg": rng.choice([0, 90, 180]) * (lowest != -7),
        "min_elevation_deg": lowest,
        "max_elevation_deg": highest,
    }
    camera = {"kind": "depth", "yaw_deg": rng.choice([90, 180, -90]), "min_range": 0.3}
    changes: dict[str, Any] = (
        {"sensors": {"lidar": lidar}},
        {"sensors": {"lidar": lidar, "second": camera}},
        {"sensors": {"second": camera}},
        {"sensors": {"lidar": lidar}, "use_camera": False},
    )[rng.integers(4)]
    settings = with_sensors(case.settings, **changes)
    sight, world = settings.field_of_view(), case.world
    has_room = min(map(world.clearance, (world.start, world.goal))) >= sight.room
    sees_the_ground = world.start[2] < 0.7 * 40 * math.tan(sight.down)
    if not (has_room and sight.holds_a_level_way and sees_the_ground):
        settings = with_sensors(settings, use_camera=True)
    return replace(case, settings=settings)
