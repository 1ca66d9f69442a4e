"""Taking off, landing, whole plans, and heights above the ground."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.linalg import norm
from support.flying import Trip, world

from policy_trt import InputError, State
from policy_trt.flight.messages import FlightPlan, Step
from policy_trt.navigation.limits import Zone
from policy_trt.sim.hills import Hills
from policy_trt.sim.world import LEG_M, World, box
from policy_trt.workflows.fly.ground_cases import draw_landing_case, is_plainly_fit_to_land_on

FIELD = World(np.array([0, 0, LEG_M]), np.array([12, 0, 2.0]), np.array([[6, 0.1, 0.3]]))


def carry_out(trip, task, seconds=60):
    while task.outcome is None and trip.flight.time < seconds:
        trip.fly(0.1)
    assert task.outcome, trip.pilot.status
    return task.outcome


def on_the_ground(demo_policy, place=FIELD, **settings):
    return Trip(demo_policy, place, "realistic", **settings).fly(0.3)


def test_a_goal_on_the_ground_says_take_off_first(demo_policy):
    trip = on_the_ground(demo_policy).go().fly(1)
    assert trip.state is State.GOAL_REJECTED and "take off first" in trip.pilot.status.reason
    assert not trip.commands


def test_it_takes_off_flies_lands_and_takes_off_again(demo_policy):
    trip = on_the_ground(demo_policy)
    pilot = trip.pilot
    assert carry_out(trip, pilot.take_off(trip.now, 2)).state is State.ARRIVED
    assert norm(trip.position - (0, 0, 2 + LEG_M)) < 0.2
    assert "taken off already" in pilot.take_off(trip.now, 2).outcome.reason
    trip.go().fly(0.1).fly(20, until=State.ARRIVED)
    assert carry_out(trip, pilot.land(trip.now)).state is State.LANDED
    assert trip.fly(1).last is None and trip.state is State.LANDED
    assert norm(trip.position - (12, 0, LEG_M)) < 0.2
    assert "take off first" in trip.go().fly(0.1).pilot.status.reason
    assert carry_out(trip, pilot.take_off(trip.now, 1.5)).state is State.ARRIVED
    assert trip.position[2] == pytest.approx(1.5 + LEG_M, abs=0.2)


def test_a_goal_that_comes_during_a_take_off_is_flown_after_it(demo_policy):
    trip = on_the_ground(demo_policy)
    task = trip.pilot.take_off(trip.now, 2)
    trip.fly(1).go()
    assert carry_out(trip, task).state is State.ARRIVED and norm(trip.position[:2]) < 0.2
    trip.fly(0.2).fly(20, until=State.ARRIVED)
    assert norm(trip.position - FIELD.goal) < 0.4


@pytest.mark.parametrize("height", [0, -1, np.nan, np.inf])
def test_a_take_off_needs_a_height(demo_policy, height):
    with pytest.raises(InputError, match="metres above the start"):
        on_the_ground(demo_policy).pilot.take_off(1, height)


def test_it_does_not_land_on_a_box_that_it_could_not_see_from_above(demo_policy):
    place = replace(world(), boxes=box((0.1, 0, 0.1), (0.3, 0.3, 0.2))[None])
    trip = Trip(demo_policy, place, "realistic").fly(0.3)
    outcome = carry_out(trip, trip.pilot.land(trip.now))
    assert outcome.state is State.GOAL_REJECTED and "something stands there" in outcome.reason
    assert trip.fly(2).position[2] > 0.8


@pytest.mark.parametrize("seed", range(6))
def test_a_random_landing_touches_nothing_and_is_made_where_it_plainly_can_be(demo_policy, seed):
    case = draw_landing_case(seed)
    episode = case.fly(demo_policy)
    status = episode.statuses[-1][1]
    assert episode.outcome != "collided" and not episode.blind_m
    is_refused = "no landing" in status.reason and not is_plainly_fit_to_land_on(case)
    assert status.state is State.LANDED or is_refused


def test_a_plan_keeps_its_speed_its_wait_and_its_fence_and_returns(demo_policy):
    block = Zone(((4, 3), (6, 3), (6, 9), (4, 9)), 0.0, False)
    steps = (
        *(Step("take_off", 1, value=2), Step("speed", 2, value=1.5), Step("waypoint", 3, 0, 6, 2)),
        *(Step("wait", 4, value=2), Step("waypoint", 5, 10, 6, 2.5), Step("return", 6)),
    )
    trip = on_the_ground(demo_policy)
    outcome = carry_out(trip, trip.pilot.fly_plan(trip.now, FlightPlan(steps, (block,))), 90)
    assert outcome.state is State.LANDED and norm(trip.position[:2]) < 0.2
    assert State.PAUSED in trip.states and 1 < trip.speeds.max() <= 1.5
    path = np.array(trip.commands)[:, :3]
    assert max(norm(path - at, axis=1).min() for at in ((0, 6, 2), (10, 6, 2.5))) < 0.4
    assert not (abs(path[:, :2] - (5, 6)) < (1, 3)).all(axis=1).any()


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (Step("waypoint", 2, 5, 0, 40), "item 2"),
        (Step("waypoint", 2, 5000, 0, 2), "is this the right plan"),
        (Step("land", 2, 30, 0), "fence"),
    ],
)
def test_a_plan_that_cannot_be_flown_to_its_end_moves_nothing(demo_policy, step, words):
    trip = on_the_ground(demo_policy, fence_max_x=20 if step.kind == "land" else 1e4)
    plan = FlightPlan((Step("take_off", 1, value=2), step))
    outcome = carry_out(trip, trip.pilot.fly_plan(trip.now, plan))
    assert outcome.state is State.GOAL_REJECTED and words in outcome.reason
    assert not trip.commands


@pytest.mark.parametrize("frame", ["wgs84", "gps", "EPSG:4326", "/earth"])
def test_a_geographic_goal_is_never_read_as_metres(demo_policy, frame):
    trip = Trip(demo_policy).fly(0.2).go(np.array([47.4, 8.5, 2]), frame).fly(0.5)
    assert trip.state is State.GOAL_REJECTED and "geographic" in trip.pilot.status.reason


def test_a_flat_goal_and_the_band_follow_a_hill_and_a_valley(demo_policy):
    along = np.clip(np.arange(-10, 80) - 6, 0, 60)
    hills = Hills(np.tile(3 + 2.5 * np.sin(along * np.pi / 30), (2, 1)).T.copy(), (-10, 0), 1)
    place = World(np.array([0, 0, 5.0]), np.array([68, 0, 0.0]), hills=hills)
    band = {"height_reference": "ground", "flat_goals": True, "min_height": 1, "max_height": 3}
    trip = Trip(demo_policy, place, "realistic", **band).go().fly(40, until=State.ARRIVED)
    path = np.array(trip.flight.path)
    assert abs(path[:, 2] - hills.height_at(path) - 2).max() < 0.7


def test_bounds_that_change_in_flight_hold_from_then_on(demo_policy):
    trip = Trip(demo_policy, world((40, 0, 2))).go().fly(3)
    trip.pilot.set_bounds(trip.now, {"fence_max_x": 25})
    assert "the limits have changed" in trip.fly(4).pilot.status.reason and trip.position[0] < 25
    trip.pilot.set_bounds(trip.now, {"min_height": 3})
    first, goal = len(trip.commands), np.array([24, 0, 3.5])
    trip.go(goal).fly(0.1).fly(20, until=State.ARRIVED)
    heights = np.array(trip.commands)[first:, 2]
    assert heights.min() > heights[0] - 1e-6 and norm(trip.position - goal) < 0.3
    with pytest.raises(InputError, match="max_height"):
        trip.pilot.set_bounds(trip.now, {"max_height": 2})
