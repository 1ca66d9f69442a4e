"""Whole flights among thin, blank and hanging things, in wind and dust, and high up."""

from dataclasses import replace

import numpy as np
import pytest
from support.flying import START, Trip, shown, world

from policy_trt import DepthFrame, PilotSettings
from policy_trt.flight.messages import State
from policy_trt.geometry.frames import Pose
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.layouts import generate_world
from policy_trt.workflows.fly.episode import fly_episode

LEVEL = Pose(START, np.eye(3))


def flown(policy, place, conditions=None, **settings):
    if isinstance(place, str):
        place = generate_world(place, np.random.default_rng(1))
    conditions = Conditions(max_range=12, **conditions or {})
    return fly_episode(
        policy, PilotSettings(speed=4, **settings), place, "realistic", None, 1, conditions
    )


def at_height(height):
    return replace(world(goal=(15, 0, height)), start=np.array([0.0, 0, height]))


@pytest.mark.parametrize("layout", ["wires", "overhang", "bar"])
def test_it_keeps_its_distance_and_arrives(demo_policy, layout):
    episode = flown(demo_policy, layout)
    assert episode.outcome == "arrived" and episode.time < 20
    assert episode.least_clearance > 0.28 and episode.blind_m == 0


@pytest.mark.parametrize(
    ("place", "conditions"), [("canopy", {}), (world((15, 0, 2)), {"dust": 3})]
)
def test_it_is_not_stopped_by_what_is_no_obstacle(demo_policy, place, conditions):
    assert flown(demo_policy, place, conditions).outcome == "arrived"


def test_a_vehicle_that_the_wind_holds_off_its_goal_arrives_and_says_so(demo_policy):
    episode = flown(demo_policy, world((10, 0, 2)), {"wind": 12})
    assert episode.outcome == "arrived" and episode.goal_distance > 0.3
    assert "stays 0.4 m from its setpoint" in episode.statuses[-1][1].reason


def test_a_strip_of_far_ground_is_enough_to_fly_by(demo_policy):
    assert flown(demo_policy, at_height(6.2)).outcome == "arrived"


def test_with_nothing_in_range_it_flies_only_above_the_height_that_was_allowed(demo_policy):
    assert flown(demo_policy, at_height(15), open_air_height=10).outcome == "arrived"
    for settings in ({}, {"open_air_height": 20}):
        trip = Trip(demo_policy, at_height(15), "realistic", **settings).go().fly(1)
        assert trip.state is State.DEPTH_INVALID and "open_air_height" in trip.pilot.status.reason
        assert not trip.commands


@pytest.mark.parametrize(("dtype", "metres_per_unit"), [(np.float32, 0.001), (np.uint16, 1)])
def test_depth_in_the_wrong_unit_is_refused_until_it_is_given_a_scale(
    demo_policy, dtype, metres_per_unit
):
    metres = DepthCamera().render(world(walls=[(3, -9, 3, 9)]), LEVEL)
    frame = DepthFrame(0, (metres / metres_per_unit).astype(dtype))
    failure = shown(demo_policy, frame)[1].failure
    assert failure.state is State.DEPTH_INVALID and "depth_scale" in failure.reason
    assert shown(demo_policy, frame, depth_scale=metres_per_unit)[1].failure is None


def test_plan_takes_a_wrong_unit_for_bad_input(cli, tmp_path):
    np.save(tmp_path / "depth.npy", np.full((90, 160), 1000, np.float32))
    refusal = cli("plan", "demo", tmp_path / "depth.npy", "--goal", 30, 0, 2, status=2)
    assert "set depth_scale to 0.001" in refusal["error"]


def test_a_simulators_far_plane_is_no_wrong_unit(demo_policy):
    metres = DepthCamera().render(world(), LEVEL)
    frame = DepthFrame(0, np.where(metres < 20, metres, np.float32(1000)))
    assert shown(demo_policy, frame)[1].failure is None
