"""Varied, realistic network inputs, for checking a conversion."""

import math
from collections.abc import Iterator

import numpy as np

from policy_trt.geometry.frames import Pose, bearing, rotation_from_euler
from policy_trt.policy.kinds import proposer_for
from policy_trt.policy.model import FLIGHT_FRAMES, Cases
from policy_trt.policy.proposal import RATE_SPAN_S, Situation
from policy_trt.policy.spec import PolicySpec, Training
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.layouts import Layout, generate_world
from policy_trt.sim.vehicles import attitude
from policy_trt.sim.world import World

_LAYOUTS: tuple[Layout, ...] = ("sparse", "dense", "walls")
_CAMERA_RATE_HZ = 30.0
# Along each axis: in rad/s, and as a share of the speed.
_WEAVE_RATES, _WEAVE_SHARES = np.array([1.3, 2.0, 2.9]), np.array([0.3, 0.35, 0.1])

Moments = Iterator[tuple[np.ndarray, Situation]]


def random_pose(world: World, rng: np.random.Generator) -> Pose:
    while True:
        position = rng.uniform((5, -15, 0.5), (55, 15, 4))
        if world.clearance(position) >= 0.5:
            roll, pitch = rng.normal(0, math.radians(10), 2)
            return Pose(position, rotation_from_euler(roll, pitch, rng.uniform(-np.pi, np.pi)))


def random_depths(
    camera: DepthCamera, rng: np.random.Generator, count: int
) -> Iterator[np.ndarray]:
    """Forests and walls, half of them as a stereo camera sees them."""
    for index in range(count):
        world = generate_world(_LAYOUTS[index % len(_LAYOUTS)], rng)
        depth = camera.render(world, random_pose(world, rng))
        yield camera.as_stereo(depth, rng) if index % 2 else depth


def flight_cases(spec: PolicySpec, count: int, seed: int) -> Cases:
    """Random depth images with states from hover to full speed; for a memory, whole flights."""
    rng, proposer = np.random.default_rng(seed), proposer_for(spec)
    moments = (_flights if spec.memory_size else _single_frames)(spec.training, rng, count)
    return Cases.of([proposer.case(depth, situation) for depth, situation in moments])


def _single_frames(trained: Training, rng: np.random.Generator, count: int) -> Moments:
    for depth in random_depths(DepthCamera(), rng, count):
        velocity = trained.speed * np.array([rng.uniform(0, 1.1), *rng.normal(0, (0.3, 0.2))])
        acceleration = trained.acceleration * rng.normal(0, (0.4, 0.4, 0.25))
        direction = rotation_from_euler(0, *rng.normal(0, (0.2, 0.45)))[:, 0]
        goal = direction * trained.reach_m * rng.uniform(0.2, 4)
        start = np.array([np.zeros(3), velocity, acceleration])
        yield depth, Situation.level(start, goal, trained.speed)


def _flights(trained: Training, rng: np.random.Generator, count: int) -> Moments:
    """Weaving flights, every other one as a stereo camera sees it. They heed no obstacle."""
    camera, period = DepthCamera(), 1 / min(trained.rate_hz, _CAMERA_RATE_HZ)
    mounting = rotation_from_euler(pitch=math.radians(trained.camera_pitch_deg or 0))
    for flight, first in enumerate(range(0, count, FLIGHT_FRAMES)):
        world = generate_world(_LAYOUTS[flight % len(_LAYOUTS)], rng)
        speed, origin = trained.speed * rng.uniform(0.4, 1), rng.uniform((5, -10, 1.5), (25, 10, 3))
        goal, phases = origin + rng.uniform((10, -10, -1), (40, 10, 1)), rng.uniform(0, 7, 3)
        radius = rng.uniform(0.1, 0.4)
        for frame in range(min(FLIGHT_FRAMES, count - first)):
            start, earlier = (
                _weaving(frame * period - ago, speed, phases) for ago in (0, RATE_SPAN_S)
            )
            start[0] += origin
            now, before = (_attitude(state) @ mounting for state in (start, earlier))
            depth = camera.render(world, Pose(start[0], now))
            situation = Situation(start, goal, now, before, mounting, radius, speed)
            yield camera.as_stereo(depth, rng) if flight % 2 else depth, situation


def _weaving(time: float, speed: float, phases: np.ndarray) -> np.ndarray:
    """The state of a vehicle that surges and sways on its way along x."""
    angles, sway = _WEAVE_RATES * time + phases, speed * _WEAVE_SHARES
    onward = np.array([0.7 * speed, 0, 0])
    offset = onward * time + sway * np.sin(angles) / _WEAVE_RATES
    return np.array([offset, onward + sway * np.cos(angles), -sway * _WEAVE_RATES * np.sin(angles)])


def _attitude(state: np.ndarray) -> np.ndarray:
    return attitude(state[2] + (0, 0, 9.81), bearing(state[1]))
