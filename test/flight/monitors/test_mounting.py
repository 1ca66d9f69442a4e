"""The camera's mounting and stamps, checked against the world in flight."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support.flying import START, Trip, world

from policy_trt import PilotSettings
from policy_trt.flight.messages import State
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.layouts import generate_world
from policy_trt.workflows.fly.episode import fly_episode

TREES = [(6, 1.6, 0.3), (8, -2, 0.25), (11, 2.2, 0.4), (14, -1.5, 0.3), (17, 1.8, 0.3)]


def askew(policy, conditions, vehicle="realistic", **settings):
    return Trip(policy, world((20, 0, 2), TREES), vehicle, conditions=conditions, **settings).go()


def advice(status):
    name, value = re.search(r"set (\w+) to (-?[\d.]+\d)", status.reason).groups()
    return name, float(value)


@pytest.mark.parametrize("seed", range(12))
def test_a_large_error_is_named_with_its_value_before_anything_is_hit(demo_policy, seed):
    rng = np.random.default_rng(seed)
    axis, error = ("pitch", "yaw", "roll")[seed % 3], rng.choice([-1, 1]) * rng.uniform(8, 25)
    typed = PilotSettings(speed=rng.uniform(1.5, 5), camera_pitch_deg=rng.uniform(-5, 10))
    forest, conditions = generate_world("dense", rng), Conditions(**{f"{axis}_error_deg": error})
    episode = fly_episode(demo_policy, typed, forest, "realistic", None, seed, conditions)
    status = episode.statuses[-1][1]
    assert (episode.outcome, status.state) == ("stopped", State.WRONG_MOUNTING)
    assert np.linalg.norm(episode.path[-1] - forest.start) < 10
    name, value = advice(status)
    assert name == f"camera_{axis}_deg"
    assert value == pytest.approx(getattr(typed, name) + error, abs=2)


def test_a_camera_that_is_upside_down_is_named(demo_policy):
    forest = generate_world("dense", np.random.default_rng([1, 0]))
    trip = Trip(demo_policy, forest, "realistic", conditions=Conditions(roll_error_deg=180))
    trip.go().fly(8, until=State.WRONG_MOUNTING)
    name, value = advice(trip.fly(2).pilot.status)
    assert (name, abs(value)) == ("camera_roll_deg", pytest.approx(180, abs=3))


@pytest.mark.parametrize(
    ("layout", "conditions"),
    [
        ("slope", {}),
        ("dense", {"drift": 0.03, "yaw_drift_deg": 0.2}),
        ("dense", {"stamp_error": 0.06}),
        ("people", {}),
    ],
)
def test_a_sound_mounting_raises_no_alarm(demo_policy, layout, conditions):
    place = generate_world(layout, np.random.default_rng(2))
    flown = fly_episode(
        demo_policy, PilotSettings(speed=4), place, "realistic", None, 0, Conditions(**conditions)
    )
    assert flown.outcome == "arrived"


def test_a_small_error_widens_the_margin_and_the_flight_goes_on(demo_policy):
    trip = askew(demo_policy, Conditions(yaw_error_deg=4.5)).fly(3)
    assert trip.pilot.measurements()["measured_camera_yaw_deg"] == pytest.approx(4.5, abs=1)
    assert trip.pilot.measurements()["mounting_margin_m"] == pytest.approx(0.1, abs=0.04)
    trip.fly(10, until=State.ARRIVED)


def test_after_the_fault_only_the_way_home_is_flown(demo_policy):
    trip = askew(demo_policy, Conditions(yaw_error_deg=10)).fly(8, until=State.WRONG_MOUNTING)
    stopped_at = trip.fly(3).position
    trip.go(np.array([15.0, 0, 2])).fly(2)
    assert trip.state is State.WRONG_MOUNTING
    assert trip.position == pytest.approx(stopped_at, abs=0.1)
    trip.pilot.return_home(trip.now)
    trip.fly(30, until=State.ARRIVED)
    assert trip.position == pytest.approx(START, abs=0.35)


def test_the_check_can_be_turned_off(demo_policy):
    trip = askew(demo_policy, Conditions(yaw_error_deg=8), check_mounting=False)
    trip.fly(15, until=State.ARRIVED)


@pytest.mark.parametrize("typed", [0.0, 0.07])
def test_the_stamps_delay_is_measured_whatever_is_typed(demo_policy, typed):
    place = replace(generate_world("dense", np.random.default_rng(1)), goal=np.array([0, 8, 2.0]))
    late = Conditions(stamp_error=0.07)
    trip = Trip(demo_policy, place, "realistic", conditions=late, depth_stamp_delay=typed).go()
    trip.fly(15, until=State.ARRIVED)
    figures = trip.pilot.measurements()
    assert figures["measured_depth_stamp_delay"] == pytest.approx(0.07, abs=0.015)
