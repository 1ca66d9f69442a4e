"""Varied, realistic network inputs, for checking a conversion."""

import math
from collections.abc import Iterator

import numpy as np

from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.policy.model import Cases
from policy_trt.policy.proposal import Situation
from policy_trt.policy.spec import PolicySpec
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.layouts import Layout, generate_world
from policy_trt.sim.world import World

_LAYOUTS: tuple[Layout, ...] = ("sparse", "dense", "walls")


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
    """Random depth images, with states from hover to full speed."""
    rng, proposer, trained = np.random.default_rng(seed), spec.proposer(), spec.training
    cases = []
    for depth in random_depths(DepthCamera(), rng, count):
        velocity = trained.speed * np.array([rng.uniform(0, 1.1), *rng.normal(0, (0.3, 0.2))])
        acceleration = trained.acceleration * rng.normal(0, (0.4, 0.4, 0.25))
        direction = rotation_from_euler(0, *rng.normal(0, (0.2, 0.45)))[:, 0]
        goal = direction * trained.reach_m * rng.uniform(0.2, 4)
        start = np.array([np.zeros(3), velocity, acceleration])
        cases.append(proposer.case(depth, Situation.level(start, goal, trained.speed)))
    return Cases.of(cases)
