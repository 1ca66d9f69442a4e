"""The trainer's batched arithmetic against the NumPy that flies."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import golden

from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.geometry.path import Path
from policy_trt.navigation.perception import DepthReader
from policy_trt.policy.proposal import Situation
from policy_trt.policy.yopo.minco import yopo_proposer
from policy_trt.policy.yopo.upstream import upstream_depth_u8
from policy_trt.policy.yopo.upstream_config import read_config
from policy_trt.settings import PilotSettings
from policy_trt.sim import vehicles
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.layouts import generate_world
from policy_trt.sim.scenes import random_pose
from trainer.courses import SolidWorlds
from trainer.flights import attitude
from trainer.images import as_stereo, default_input, upstream_input
from trainer.minco_paths import MincoPaths
from trainer.paths import FLOWN_PER_STEP_S, SAMPLES, Paths
from trainer.worlds import Worlds


def one(values):
    return torch.tensor(np.array(values), dtype=torch.float32)[None]


def scenes(fov_deg=90):
    rng, camera = np.random.default_rng(0), DepthCamera(Camera.from_fov(160, 90, fov_deg))
    for layout in ("sparse", "dense", "walls") * 3:
        world = generate_world(layout, rng)
        pose = random_pose(world, rng)
        depth = camera.render(world, pose)
        yield world, pose, camera.camera, depth, camera.as_stereo(depth, rng)


def seen_from(world, position):
    origin = [*position[:2], 0]
    starts, ends = np.split(np.vstack([world.walls, [900, 0, 901, 0]]), 2, axis=1)
    walls = np.hstack([(starts + ends) / 2 - origin[:2], (ends - starts) / 2])
    return Worlds(one(world.trees - origin), one(walls))


@pytest.mark.parametrize("fov_deg", [90, 65])
def test_images_are_the_simulators(fov_deg):
    for world, pose, camera, depth, _ in scenes(fov_deg):
        worlds = seen_from(world, pose.position)
        ours = worlds.render(one(pose.position[2]), one(pose.rotation), one(camera.fx))[0].numpy()
        # Bearings are rounded differently, which moves some edges by a pixel.
        assert np.mean(abs(ours - depth) < 0.03 * depth) > 0.94
        assert np.median(abs(ours - depth)) < 0.01


def test_clearance_is_the_simulators():
    for world, pose, *_ in scenes():
        points = np.random.default_rng(0).uniform((-8, -8, 0), (8, 8, 5), (50, 3))
        expected = [world.clearance(point + pose.position * (1, 1, 0)) for point in points]
        ours = seen_from(world, pose.position).clearance(one(points))[0]
        np.testing.assert_allclose(ours, expected, atol=1e-3)


@pytest.mark.parametrize("layout", ["rooms", "overhang", "slope", "poles", "wires", "branches"])
def test_solids_look_and_measure_as_the_simulators_do(layout):
    rng, camera = np.random.default_rng(0), DepthCamera()
    world = generate_world(layout, rng)
    place = world.start + 0.2 * (world.goal - world.start)
    pose = Pose(place, rotation_from_euler(0.1, 0.1, 0.2))
    worlds = SolidWorlds.of([world]).seen_from(one(place))
    ours = worlds.render(one(place[2]), one(pose.rotation), one(camera.camera.fx))[0].numpy()
    depth = camera.render(world, pose)
    bare = camera.render(replace(world, boxes=world.boxes[:0], capsules=world.capsules[:0]), pose)
    shows_a_near_solid = (depth < bare) & (depth < 6)
    assert np.mean((abs(abs(ours) - depth) < 0.03 * depth)[shows_a_near_solid]) > 0.8
    assert (ours < 0).any() == (layout == "overhang")

    points = rng.uniform((-8, -4, 0.5), (8, 4, 4), (50, 3))
    expected = [world.clearance(point + place * (1, 1, 0)) for point in points]
    np.testing.assert_allclose(worlds.clearance(one(points))[0], expected, atol=1e-3)


def test_a_world_repeats_and_keeps_its_absent_trees_away():
    torch.manual_seed(0)
    worlds = moved = Worlds.random(8)
    for _ in range(4):
        moved = moved.seen_from(torch.tensor([[11.0, -22.0]]))
    assert (worlds.trees[..., 0] > 100).any()
    torch.testing.assert_close(vars(moved), vars(worlds), atol=1e-3, rtol=0)


def test_stereo_flaws_are_the_simulators():
    torch.manual_seed(0)
    rng, camera = np.random.default_rng(0), DepthCamera()
    depth = np.tile(np.linspace(18, 4, 90, dtype=np.float32)[:, None], 160)
    depth[:, :12], depth[:, 70:90], depth[:, 120:125] = 1.1, 0.7, 0.2
    theirs = np.array([camera.as_stereo(depth, rng) / 1000 for _ in range(64)])
    ours = as_stereo(one(depth).expand(64, -1, -1), torch.full((64,), 80.0)).numpy()

    def flaws(images):
        errors = ((images - depth) / depth**2)[(images > 0) & (depth > 4)]
        return (images == 0).mean(axis=0), errors.std()

    (our_holes, our_noise), (holes, noise) = flaws(ours), flaws(theirs)
    np.testing.assert_array_equal(our_holes == 1, holes == 1)
    assert our_holes[holes < 1].mean() == pytest.approx(holes[holes < 1].mean(), rel=0.1)
    assert our_noise == pytest.approx(noise, rel=0.02)


# In flight a camera under 83 degrees wide has larger cells, so holes are filled differently.
@pytest.mark.parametrize(("fov_deg", "share"), [(90, 0.99), (85, 0.99), (65, 0.8)])
def test_the_default_profile_shows_the_same(spec, fov_deg, share):
    same = []
    for _, _, camera, _, pixels in scenes(fov_deg):
        reader = DepthReader(spec, camera, PilotSettings().depth_rules())
        theirs = reader.read(pixels).network_input[0, 0]
        ours = default_input(one(pixels / 1000), one(camera.fx), spec)[0].numpy()
        same.append(abs(ours - theirs) < 1e-5)
    assert np.mean(same) > share


def test_upstream_shows_the_same_readings_and_much_the_same_holes(spec):
    errors_m = []
    for *_, depth, pixels in scenes():
        clean = upstream_input(one(depth), spec)[0].numpy()
        np.testing.assert_allclose(255 * clean, upstream_depth_u8(depth, spec), atol=1e-3)
        ours = upstream_input(one(pixels / 1000), spec)[0].numpy()
        errors_m.append(20 * abs(ours - upstream_depth_u8(pixels, spec) / 255))
    assert np.mean(errors_m) < 0.3


def test_attitude_is_the_simulators():
    thrust, yaw, pitch = np.array([3.0, -4.0, 8.0]), 2.5, 0.2
    expected = vehicles.attitude(thrust, yaw) @ rotation_from_euler(0, pitch, 0)
    np.testing.assert_allclose(attitude(one(thrust), one(yaw), one(pitch))[0], expected, atol=1e-6)


@pytest.mark.parametrize("goal_m", [2, 30])
def test_inputs_and_paths_are_the_lattices(spec, goal_m):
    rng, proposer, paths = np.random.default_rng(0), yopo_proposer(spec, True), Paths(spec)
    rotation, speed = rotation_from_euler(0.3, -0.2, 2.0), spec.training_speed
    situation = rng.normal(size=(3, 3)) * [[3], [3], [goal_m]]
    start = np.array([np.zeros(3), *situation[:2]])
    told = Situation.level(start, situation[2], speed)
    told.world_from_camera = rotation
    np.testing.assert_allclose(
        paths.state_input(one([situation]), one(rotation)),
        proposer.state(told),
        atol=1e-5,
    )

    outputs, duration = rng.uniform(-1, 1, (9, 15)), spec.duration(speed)
    ends = proposer.proposal(np.vstack([outputs, np.zeros(15)]), told).knots[:, 0]

    def states(times):
        paths = [Path.through([start, end], [duration]).states(times) for end in ends]
        return np.transpose(paths, (0, 2, 3, 1))

    times = np.arange(1, SAMPLES + 1) / SAMPLES * duration
    ours = paths.sampled(paths.boundaries(one([outputs.T]), one([situation]), one(rotation)))
    ours, expected = ours[:, 0, 0].permute(1, 0, 3, 2), states(times)
    np.testing.assert_allclose(ours[:, :3], expected, atol=1e-3)
    jerk = (states(times + 1e-6) - expected)[:, 2] / 1e-6
    np.testing.assert_allclose(ours[:, 3], jerk, atol=1e-2)


@pytest.mark.parametrize("goal", [(2, 1, -1), (30, -9, 4), (5, 5, 12)])
def test_generation_3_inputs_and_paths_are_the_proposers(goal, tmp_path):
    spec = read_config(golden.write_config("gen3", tmp_path / "c.yaml"), 3)
    rng, proposer, paths = (
        np.random.default_rng(0),
        yopo_proposer(spec, as_upstream=True),
        MincoPaths(spec),
    )
    rotation, start = rotation_from_euler(0.3, -0.2, 2.0), rng.normal(size=(3, 3)) * [[0], [3], [3]]
    situation = Situation.level(start, np.array(goal, float), spec.training_speed)
    situation.world_from_camera, told = rotation, one([[*start[1:], goal]])
    state = paths.state_input(told, one(rotation))
    np.testing.assert_allclose(state, proposer.state(situation), atol=1e-5)

    outputs = rng.uniform(-0.6, 0.6, (35, 15))
    ours = paths.proposed(one([outputs.T]), told, one(rotation))
    proposal = proposer.proposal(outputs, situation)
    assert ours.guessed_costs[0, 0].argsort().tolist() == proposal.costs.argsort().tolist()
    for cell in range(15):
        path = proposal.path(cell)
        times = np.append(np.arange(1, SAMPLES + 1) / SAMPLES * path.duration, FLOWN_PER_STEP_S)
        samples = [*ours.samples[:3, 0, 0, cell].transpose(0, 1), ours.next_states[0, 0, cell]]
        np.testing.assert_allclose(torch.stack(samples), path.states(times), rtol=1e-3, atol=5e-3)
