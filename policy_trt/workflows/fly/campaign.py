"""Flights in which everything is drawn at random, to try the guard's promise on unplanned cases."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from policy_trt.errors import InputError
from policy_trt.flight.messages import Setpoint
from policy_trt.policy.model import Policy
from policy_trt.settings import PilotSettings
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.layouts import Layout, generate_world
from policy_trt.sim.operators import Joystick, Operator, Recaller, Stopper
from policy_trt.sim.vehicles import VEHICLES, Quadrotor, Vehicle
from policy_trt.sim.world import World
from policy_trt.workflows.fly.acceptance import is_passable
from policy_trt.workflows.fly.episode import Episode, fly_episode

Rng = np.random.Generator

# People promise nothing, the closed layouts have nowhere to arrive, and hills need their setting.
_LAYOUTS = [
    layout
    for layout in get_args(Layout)
    if layout not in ("people", "oncoming", "visitor", "dead-end", "closed-room", "hills")
]
# These lose their shape on a short course. The others are cut short, for more starts and stops.
_FLOWN_WHOLE = ("rooms", "blank-rooms", "corner")
# The camera reports a wire from 3 m, in every second frame and a little late.
_THIN_THINGS_SEEN_M = 2.5


@dataclass(frozen=True)
class Case:
    layout: Layout
    world: World
    settings: PilotSettings
    vehicle: type[Vehicle]
    conditions: Conditions
    operator: Operator
    seed: int

    @property
    def has_a_way(self) -> bool:
        return is_passable(self.world, self.settings)

    def fly(self, policy: Policy) -> Episode:
        return fly_episode(
            policy,
            self.settings,
            self.world,
            self.vehicle,
            None,
            self.seed,
            self.conditions,
            replace(self.operator),
        )

    def __str__(self) -> str:
        settings, conditions = (
            ", ".join(
                f"{name}={value:{'.3g' * isinstance(value, float)}}" for name, value in each.items()
            )
            for each in (
                self.settings.model_dump(exclude_defaults=True),
                self.conditions.model_dump(exclude_defaults=True),
            )
        )
        return f"{self.layout}; {self.vehicle.__name__}; {self.operator}; {settings}; {conditions}"


def draw_askew_case(seed: int) -> tuple[Case, str, float]:
    """A wood, and a camera that is 8 to 20 degrees off, with the parameter and its true value."""
    rng, case = np.random.default_rng([seed, 3]), draw_case(seed, ("sparse", "dense"))
    axis, error = rng.choice(["pitch", "yaw"]), rng.choice([-1, 1]) * rng.uniform(8, 20)
    conditions = case.conditions.model_copy(update={f"{axis}_error_deg": error})
    name = f"camera_{axis}_deg"
    askew = replace(case, conditions=conditions, operator=Operator())
    return askew, name, getattr(case.settings, name) + error


def draw_case(seed: int, layouts: Sequence[Layout] = _LAYOUTS) -> Case:
    """It is drawn again until it is one that the manual says can be flown."""
    rng = np.random.default_rng([seed, 2])
    layout, vehicle = layouts[int(rng.integers(len(layouts)))], _vehicle(rng)
    while True:
        settings, conditions = _set_up(rng, vehicle)
        camera = conditions.camera(settings.camera_fov_deg)
        sight = settings.field_of_view(camera)
        room = sight.room
        length = 1e3 if layout in _FLOWN_WHOLE else rng.uniform(9, 16)
        course = settings.model_copy(update={"fence_max_x": length}).limits(settings.speed)
        try:
            world = generate_world(layout, rng, course, room)
        except InputError:
            continue
        sees_the_ground = world.start[2] < 0.9 * conditions.max_range * math.tan(sight.down)
        has_room = min(map(world.clearance, (world.start, world.goal))) >= room
        if sight.holds_a_level_way and sees_the_ground and has_room:
            break
    if layout in ("wires", "poles") and vehicle.has_stereo_camera:
        # No guard can stop for a thing that the camera has not yet reported.
        limits = settings.limits(settings.speed, vehicle.limits)
        speed = limits.fastest_stop_within(_THIN_THINGS_SEEN_M - settings.guard_radius)
        settings = settings.model_copy(update={"speed": speed})
    duration = float(np.linalg.norm(world.goal - world.start)) / settings.speed
    # To the camera a blank ceiling is sky, so nothing could keep a rising goal under it.
    operator = _operator(rng, duration, may_rise=layout not in ("blank-rooms", "overhang"))
    return Case(layout, world, settings, vehicle, conditions, operator, seed)


def _set_up(rng: Rng, vehicle: type[Vehicle]) -> tuple[PilotSettings, Conditions]:
    def sometimes(low: float, high: float) -> float:
        return rng.uniform(low, high) if rng.random() < 0.5 else 0.0

    radius, min_range, max_range = rng.uniform((0.12, 0.2, 8), (0.4, 0.6, 18)).tolist()
    settings = PilotSettings(
        speed=rng.uniform(1.5, 6),
        vehicle_radius=radius,
        camera_fov_deg=rng.uniform(70, 110),
        camera_x=sometimes(0, 0.7 * radius),
        camera_y=sometimes(-0.05, 0.05),
        camera_z=sometimes(-0.08, 0.08),
        camera_pitch_deg=sometimes(-20, 20),
        depth_min_range=min_range,
        depth_trusted_range=rng.uniform(5, 8),
    )
    # The strongest wind moves this vehicle by a tenth of a metre, which the room can spare.
    is_real = vehicle.has_stereo_camera
    wind = 0.1 / vehicle.offset_in_wind() if is_real and rng.random() < 0.3 else 0.0
    conditions = Conditions(
        image_height=int(rng.choice([90, 120])),
        camera_rate=rng.uniform(12, 30),
        min_range=min_range,
        max_range=max_range,
        wind=wind * rng.uniform(-1, 1),
        gusts=wind * rng.uniform(0, 0.4),
        false_patches=is_real * sometimes(0, 0.3),
    )
    return settings, conditions


def _vehicle(rng: Rng) -> type[Vehicle]:
    if rng.random() < 0.6:
        return list(VEHICLES.values())[rng.integers(len(VEHICLES))]
    stiffness, damping, delay = rng.uniform((4, 0.8, 0), (10, 1.1, 0.1)).tolist()

    class DrawnQuadrotor(Quadrotor):
        """Its gains and drag are drawn, and its setpoints come over a slow link."""

        _POSITION_GAIN, _VELOCITY_GAIN = stiffness, 2 * damping * math.sqrt(stiffness)
        _DRAG_PER_S = rng.uniform(0.1, 0.6)

        def __init__(self, position: np.ndarray, yaw: float) -> None:
            super().__init__(position, yaw)
            self._link: deque[Setpoint] = deque()

        def follow(self, setpoint: Setpoint, duration: float) -> None:
            self._link.append(setpoint)
            is_due = len(self._link) * duration > delay
            super().follow(self._link.popleft() if is_due else self._link[0], duration)

    return DrawnQuadrotor


def _operator(rng: Rng, duration: float, may_rise: bool) -> Operator:
    begins, way = rng.uniform(0, 1 + duration) * (rng.random() < 0.8), rng.normal(0, 1, 3)
    way[2] = way[2] if may_rise else -abs(way[2])
    way /= np.linalg.norm(way)
    return (
        Operator(),
        Stopper(begins, rng.uniform(0.5, 2.5)),
        Recaller(begins + 2),
        Joystick(begins, rng.uniform(2, 5), np.zeros(3), rng.uniform(0.1, 0.6) * way),
        Joystick(begins, rng.uniform(1, 4), rng.uniform(1, 5) * way * (1, 1, 0.3), np.zeros(3)),
    )[rng.integers(5)]
