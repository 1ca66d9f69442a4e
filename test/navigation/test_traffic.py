"""Things that move, against the exact courses of what the camera is shown."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flying import START, world

from policy_trt import DepthFrame, Odometry, PilotSettings, make_pilot
from policy_trt.geometry.frames import Pose, quaternion_from_rotation, rotation_from_euler
from policy_trt.sim.depth_camera import DepthCamera

EYE = START * 0.7
seeds = st.integers(0, 10_000)


def watched(policy, world_at, seconds, yaw_at=lambda time: 0.0, stamp_error=0.0):
    """Yields the Pilot and the time after each frame of a stereo camera."""
    pilot, rng = make_pilot(policy, PilotSettings()), np.random.default_rng(0)
    for index, time in enumerate(np.arange(0, seconds, 1 / 30)):
        attitude = quaternion_from_rotation(rotation_from_euler(yaw=yaw_at(time)))
        pilot.receive_odometry(time, Odometry(time, EYE, attitude, np.zeros(3)))
        pose = Pose(EYE, rotation_from_euler(yaw=yaw_at(time - stamp_error)))
        pixels = DepthCamera().photograph(world_at(time), pose, index, rng)
        pilot.receive_depth(time, DepthFrame(time, pixels))
        job = pilot.take_job(time)
        job.run()
        pilot.finish_job(time, job)
        yield pilot, time


def movers_after(policy, world_at, seconds):
    *_, (pilot, time) = watched(policy, world_at, seconds)
    return pilot.moving_obstacles(time), time


def walking(*people):
    place = replace(world(), people=np.array([(*each, 99) for each in people]))
    return lambda time: place.with_people_placed(np.full(len(people), time))


def flying(origins, velocities, radius=0.2, walls=()):
    def world_at(time):
        places = origins + time * velocities
        return replace(
            world(walls=walls), capsules=np.c_[places, places, np.full(len(places), radius)]
        )

    return world_at


@settings(max_examples=10)
@given(seeds, st.sampled_from([0, 1.0, 1.5]))
def test_a_walkers_velocity_is_found_and_one_who_stands_is_no_mover(demo_policy, seed, speed):
    rng = np.random.default_rng(seed)
    origin, bearing = rng.uniform((3.5, -0.5), (5, 0.5)), rng.uniform(math.pi / 2, 3 * math.pi / 2)
    way = np.array([math.cos(bearing), math.sin(bearing)])
    movers, _ = movers_after(demo_policy, walking((*origin, *(origin + 9 * way), speed)), 1.3)
    assert len(movers) == bool(speed)
    for mover in movers:
        assert np.linalg.norm(mover[3:5] - speed * way) < 0.35


@settings(max_examples=10)
@given(seeds)
def test_another_drone_is_followed_in_three_dimensions(demo_policy, seed):
    rng = np.random.default_rng(seed)
    origin = EYE + rng.uniform((3.5, -0.5, 0.2), (4.5, 0.5, 0.8))
    velocity = rng.uniform((-1.2, -0.8, -0.4), (-0.8, 0.8, 0.2))
    (mover,), time = movers_after(demo_policy, flying(origin[None], velocity[None]), 1.5)
    assert np.linalg.norm(mover[:3] - origin - time * velocity) < 0.35
    assert np.linalg.norm(mover[3:] - velocity) < 0.35


def test_there_is_no_limit_to_their_number(demo_policy):
    origins = EYE + [
        (x, y, z) for x, z in ((4, -0.5), (5, 0.4), (6, 1.5)) for y in (-2, -0.7, 0.7, 2)
    ]
    swarm = flying(origins, np.tile((-0.8, 0, 0), (12, 1)), walls=[(8, -20, 8, 20)])
    movers, _ = movers_after(demo_policy, swarm, 2)
    assert len(movers) == 12


def test_someone_who_walks_off_against_the_sky_leaves_nothing_in_the_map(demo_policy):
    def world_at(time):
        return walking((2.5, 0, 2.5, 9, 1.2))(max(time - 0.5, 0))

    heights = [
        pilot.occupied_voxels()[:, 2].max() for pilot, _ in watched(demo_policy, world_at, 4)
    ]
    assert heights[10] > 1.6 and heights[-1] < 0.3


@pytest.mark.parametrize("stamp_error", [0.05, -0.05])
def test_a_turning_camera_with_wrong_stamps_invents_nothing(demo_policy, stamp_error):
    trees = np.random.default_rng(0).uniform((2, -5, 0.1), (7, 5, 0.35), (15, 3))
    frames = watched(
        demo_policy,
        lambda time: world(trees=trees),
        5,
        lambda time: 0.6 * math.sin(2.5 * time),
        stamp_error,
    )
    assert not any(len(pilot.moving_obstacles(time)) for pilot, time in frames)
