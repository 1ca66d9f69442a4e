"""Whole flights that need the route, the slow way on, or giving way."""

from dataclasses import replace

import numpy as np
import pytest
from support.flying import START, Trip, assert_sound, world

from policy_trt import State
from policy_trt.sim.layouts import generate_world

BACK, SIDES, FRONT = [(-1.5, -2, -1.5, 2)], [(-1.5, -2, 4, -2), (-1.5, 2, 4, 2)], [(4, -2, 4, 2)]


def test_it_leaves_a_dead_end_and_says_that_it_was_helped(demo_policy):
    trip = Trip(demo_policy, world((7, 0, 2), walls=SIDES + FRONT)).go()
    trip.fly(40, until=State.ARRIVED)
    figures = trip.pilot.measurements()
    assert State.ASSISTED in trip.states and figures["route_flown_m"] > 0.2
    assert figures["policy_flown_m"] > 1
    assert_sound(trip.commands, trip.settings)


def test_without_assistance_the_policy_flies_alone(demo_policy):
    place = world((7, 0, 2), walls=SIDES + FRONT)
    trip = Trip(demo_policy, place, assist="none", blocked_timeout=2).go()
    trip.fly(20, until=State.BLOCKED)
    assert State.ASSISTED not in trip.states
    assert trip.pilot.measurements()["route_flown_m"] == 0
    assert "assist" in trip.pilot.status.bears_on


def test_a_closed_room_is_blocked_and_a_retry_finds_the_door_that_has_opened(demo_policy):
    trip = Trip(demo_policy, world((7, 0, 2), walls=BACK + SIDES + FRONT)).go()
    trip.fly(40, until=State.BLOCKED).fly(0.5)
    assert "obstacles close every way" in trip.pilot.status.reason
    assert trip.speeds[-1] == 0
    trip.env.world = world((7, 0, 2), walls=BACK + SIDES)
    assert trip.go().fly(0.04).state is not State.BLOCKED
    trip.fly(30, until=State.ARRIVED)


def test_a_goal_inside_an_obstacle_is_named(demo_policy):
    trip = Trip(demo_policy, world((3, 0, 2), trees=[(3.2, 0, 0.3)])).go()
    assert "the goal is nearer to an obstacle" in trip.fly(20, State.BLOCKED).pilot.status.reason


def test_it_crosses_rooms_whose_walls_give_no_readings(demo_policy):
    rooms = generate_world("blank-rooms", np.random.default_rng(0))
    trip = Trip(demo_policy, rooms, "realistic", speed=2).go().fly(60, until=State.ARRIVED)
    assert not any(state.is_fault for state in trip.states)


def test_a_low_speed_does_not_make_it_crawl(demo_policy):
    Trip(demo_policy, world((5, 0, 2)), speed=0.5).go().fly(2 * 10 + 3, until=State.ARRIVED)


def test_a_hard_brake_that_shows_the_camera_only_sky_is_no_fault(demo_policy):
    trip = Trip(demo_policy, world((60, 0, 2)), "realistic", speed=6).go().fly(3)
    trip.go((0, 0, 2)).fly(3)
    assert not any(state.is_fault for state in trip.states)


@pytest.mark.parametrize("give_way", [True, False])
def test_it_steps_aside_for_someone_who_walks_up_to_it_unless_told_not_to(demo_policy, give_way):
    walker = np.array([(9, 0.1, -3, 0.1, 1.3, 100)])
    place = replace(world((1, 0, 1.4)), start=START * 0.7, people=walker)
    # A gentle start would not have arrived yet.
    trip = Trip(demo_policy, place, "realistic", give_way=give_way, check_mounting=False).go()
    if give_way:
        assert State.GIVING_WAY in trip.fly(9).states
        assert "moved aside" in trip.pilot.status.reason
    else:
        with pytest.raises(AssertionError, match="collided"):
            trip.fly(9)


@pytest.mark.parametrize("start_x", [8.0, 9.0])
def test_a_passer_by_leaves_no_trail_against_the_sky_that_bars_the_goal(demo_policy, start_x):
    """The camera turns back to the goal as they pass close by, and so does not track them."""
    walker = np.array([(start_x, 0.1, -8, 0.1, 1.3, 100)])
    place = replace(world((1, 0, 1.4)), start=START * 0.7, people=walker)
    trip = Trip(demo_policy, place, "realistic").go().fly(20)
    assert State.GIVING_WAY in trip.states and trip.state is State.ARRIVED
