"""Waypoints, tasks, moving goals and frames, and the way home."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.flying import START, Trip, assert_sound, world

from policy_trt import InputError, State
from policy_trt.flight.mission.waypoints import MOST_WAYPOINTS, Trail, corners_among
from policy_trt.geometry.route import Route

LOOP = np.array([(7, 0, 2), (7, 6, 2), (0, 6, 2), (0, 1, 2)], float)
QUARTER_TURN = np.array([0, 0, 1, 1]) / np.sqrt(2)


def finish(trip, task, seconds=40):
    while task.outcome is None and trip.now < seconds:
        trip.fly(0.02)
    return task.outcome.state


def misses(trip, points):
    return np.linalg.norm(np.array(trip.commands)[:, None, :3] - points, axis=2)


@pytest.mark.parametrize("camera_yaw_deg", [0, 90])
def test_waypoints_are_passed_without_a_stop_and_the_last_heading_is_taken(
    demo_policy, camera_yaw_deg
):
    trip = Trip(demo_policy, speed=3, camera_yaw_deg=camera_yaw_deg).fly(0.1)
    task = trip.pilot.start_mission(trip.now, LOOP, final_yaw=-1.0)
    assert (task.waypoints_left, task.distance_left) == (4, pytest.approx(25))
    assert finish(trip, task) is State.ARRIVED
    assert misses(trip, LOOP).min(axis=0).max() < 0.7
    first, *_, last = misses(trip, LOOP[:3]).argmin(axis=0)
    assert trip.speeds[first - 50 : last + 50].min() > 0.3
    assert trip.last.yaw == pytest.approx(-1, abs=0.03)
    assert task.waypoints_left == 0
    assert_sound(trip.commands, trip.settings)


def test_a_planners_dense_path_is_flown_at_speed_and_repeating_it_changes_nothing(demo_policy):
    along = np.linspace(0, 12, 240)
    path = np.column_stack([along, np.sin(along / 2), np.full(240, 2)])
    trip = Trip(demo_policy, speed=3)
    while trip.state is not State.ARRIVED and trip.now < 10:
        trip.pilot.set_waypoints(trip.now, path)
        trip.fly(0.2)
    assert trip.state is State.ARRIVED
    assert misses(trip, path).min(axis=0).max() < 0.7


def test_every_task_gets_an_outcome(demo_policy):
    trip = Trip(demo_policy).fly(0.1)
    pilot = trip.pilot
    assert pilot.return_home(trip.now).outcome.state is State.GOAL_REJECTED
    first, second = (pilot.start_mission(trip.now, LOOP) for _ in range(2))
    assert "replaced" in first.outcome.reason and second.outcome is None
    trip.fly(0.2).go()
    assert "replaced" in second.outcome.reason
    third = pilot.start_mission(trip.now, LOOP)
    pilot.stop(trip.now)
    assert third.outcome.state is State.STOPPED
    fourth = pilot.start_mission(trip.now, LOOP)
    pilot.set_control(trip.now, False)
    assert fourth.outcome.state is State.STANDBY
    assert pilot.start_mission(trip.now, LOOP).outcome.state is State.STANDBY


@pytest.mark.parametrize(
    ("points", "frame_id", "words"),
    [
        ([], "", "no waypoint"),
        ([(1, 0, 2), (np.nan, 0, 2)], "", "non-finite"),
        ([(1, 0, 2), (5, 0, 99), (9, 0, 2)], "", "(5, 0, 99) is outside"),
        ([(1, 0, 2)], "map", "no transform"),
        (np.ones((MOST_WAYPOINTS + 1, 3)), "", "at most"),
    ],
)
def test_a_mission_that_cannot_be_flown_is_rejected_whole(demo_policy, points, frame_id, words):
    trip = Trip(demo_policy).fly(0.1)
    outcome = trip.pilot.start_mission(trip.now, points, frame_id).outcome
    assert outcome.state is State.GOAL_REJECTED and words in outcome.reason


def test_waypoints_of_another_shape_are_bad_input(demo_policy):
    with pytest.raises(InputError, match="x, y, z"):
        Trip(demo_policy).pilot.start_mission(0, [(1, 2), (3, 4), (5, 6)])


def test_a_task_that_is_blocked_ends_and_the_way_home_retraces_the_flight(demo_policy):
    place = world(walls=[(-3, 1.5, 3, 1.5)], trees=[(0, 3.2, 0.3)])
    trip = Trip(demo_policy, place, speed=3).fly(0.1)
    task = trip.pilot.start_mission(trip.now, [(5, 0, 2), (5, 3, 2), (0, 3.2, 2)])
    assert finish(trip, task) is State.BLOCKED and trip.pilot.goal is None
    assert task.waypoints_left == 1
    outward = len(trip.commands)
    assert finish(trip, trip.pilot.return_home(trip.now), 80) is State.ARRIVED
    assert np.linalg.norm(trip.position - START) < 0.3
    assert np.array(trip.commands)[outward:, 0].max() > 4


def test_a_goal_follows_its_frame_as_that_is_corrected(demo_policy):
    trip = Trip(demo_policy, speed=3).fly(0.1)
    trip.pilot.set_frame(trip.now, "/map", np.array([1.0, 0, 0]), QUARTER_TURN)
    task = trip.pilot.start_mission(trip.now, [(0, -8, 2)], "map", final_yaw=0)
    np.testing.assert_allclose(trip.fly(1.5).pilot.goal, (9, 0, 2), atol=1e-9)
    trip.pilot.set_frame(trip.now, "map", np.array([1.0, 1.5, 0]), QUARTER_TURN)
    assert trip.fly(0.5).speeds[-1] > 1.5
    assert finish(trip, task) is State.ARRIVED
    assert np.linalg.norm(trip.position - (9, 1.5, 2)) < 0.3
    assert trip.last.yaw == pytest.approx(np.pi / 2, abs=0.03)


def test_a_correction_that_moves_the_goal_over_the_fence_ends_the_flight(demo_policy):
    trip, level = Trip(demo_policy, fence_max_x=10).fly(0.1), np.array([0.0, 0, 0, 1])
    trip.pilot.set_frame(trip.now, "map", np.zeros(3), level)
    trip.go((9, 0, 2), "map").fly(0.2)
    trip.pilot.set_frame(trip.now, "map", np.array([3.0, 0, 0]), level)
    assert trip.state is State.GOAL_REJECTED


@pytest.mark.parametrize("period", [0.1, 1.0])
def test_a_moving_goal_is_followed_smoothly_and_undoes_no_stop(demo_policy, period):
    trip = Trip(demo_policy, speed=3)

    def lead(seconds):
        for _ in range(round(seconds / period)):
            trip.go((5 + 1.5 * trip.now, 0.5 * trip.now, 2)).fly(period)

    lead(6)
    assert trip.speeds[150:].min() > 0.5
    trip.pilot.stop(trip.now)
    lead(2)
    assert trip.state is State.STOPPED and trip.speeds[-1] == 0
    assert "keeps coming" in trip.pilot.status.reason
    trip.fly(1.6)
    lead(1)
    assert trip.speeds[-1] > 0.3
    assert_sound(trip.commands, trip.settings)


def random_walk(seed, steps, stride):
    rng = np.random.default_rng(seed)
    bearings = np.cumsum(rng.normal(0, 0.3, steps))
    ways = np.column_stack([np.cos(bearings), np.sin(bearings), rng.normal(0, 0.1, steps)])
    return np.cumsum(stride * ways, axis=0)


@given(st.integers(0, 10_000), st.sampled_from([0.02, 0.1, 1, 5]))
def test_the_corners_of_a_path_stay_near_all_of_it(seed, stride):
    points = random_walk(seed, 60, stride)
    corners = corners_among(points)
    assert (corners[0], corners[-1]) == (0, 59)
    line = Route(points[corners])
    assert max(line.nearest(point, line.length)[1] for point in points) < 0.45
    assert stride < 5 or len(corners) == 60


@given(st.integers(0, 10_000))
def test_the_way_back_keeps_to_the_way_flown_in_short_steps(seed):
    trail, flown = Trail(), random_walk(seed, 400, 0.1)
    for point in flown:
        trail.add(point)
    way = np.vstack([flown[-1], trail.way_back()])
    np.testing.assert_array_equal(way[-1], flown[0])
    assert np.linalg.norm(np.diff(way, axis=0), axis=1).max() < 1.15
    assert np.linalg.norm(way[:, None] - flown, axis=2).min(axis=1).max() == 0
