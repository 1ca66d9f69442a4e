import numpy as np
import pytest
from support.flying import START, Trip, assert_sound, world

from policy_trt import State
from policy_trt.sim.layouts import generate_world


def assert_rests_at(trip, goal):
    assert np.linalg.norm(trip.position - goal) < 0.3
    assert not trip.last.velocity.any()
    assert_sound(trip.commands, trip.settings)


@pytest.mark.parametrize(("vehicle", "speed"), [("ideal", 6), ("realistic", 4)])
def test_it_crosses_a_dense_forest_and_holds_at_the_goal(demo_policy, vehicle, speed):
    forest = generate_world("dense", np.random.default_rng(speed))
    trip = Trip(demo_policy, forest, vehicle, speed=speed).go().fly(40, until=State.ARRIVED).fly(1)
    assert trip.state is State.ARRIVED
    assert_rests_at(trip, forest.goal)


@pytest.mark.parametrize("seed", range(8))
def test_the_policy_sets_off_by_itself_however_gentle_the_limits(demo_policy, seed):
    rng = np.random.default_rng(seed)
    limits = {"speed": rng.uniform(3, 8), "max_acceleration": 0.5 * 14 ** rng.random()}
    limits |= {"max_jerk": rng.choice([0, 5]), "assist": "none"}
    trip = Trip(demo_policy, world((40, 0, 2), [(4, 2.5, 0.3)]), **limits).go().fly(5)
    assert trip.position[0] > 2 and trip.state is State.FLYING
    assert_sound(trip.commands, trip.settings)


def test_it_is_silent_until_it_has_a_goal(demo_policy):
    trip = Trip(demo_policy).fly(0.5)
    assert trip.states == [State.WAITING, State.READY]
    assert not trip.commands
    np.testing.assert_array_equal(trip.go().fly(0.02).last.position, START)


@pytest.mark.parametrize(
    "goal",
    [(0.1, 0, 2), (0.4, 0.2, 2.1), (0, -1.5, 2), (-6, 1, 3), (12, 3, 6), (0, 0, 4), (1, 0, 0.8)],
)
def test_it_reaches_goals_near_behind_above_and_below(demo_policy, goal):
    trip = Trip(demo_policy, speed=3).go(goal).fly(20, until=State.ARRIVED).fly(0.1)
    assert_rests_at(trip, goal)


def test_it_turns_before_it_moves_to_a_goal_behind(demo_policy):
    trip = Trip(demo_policy).go((-20, 0, 2)).fly(1, until=State.TURNING).fly(5, until=State.FLYING)
    np.testing.assert_array_equal(trip.position, START)
    assert abs(trip.env.vehicle.yaw) > np.radians(160)


def test_a_goal_can_change_in_flight(demo_policy):
    trip = Trip(demo_policy).go().fly(3).go((2, 7, 2)).fly(15, until=State.ARRIVED).fly(0.1)
    assert_rests_at(trip, (2, 7, 2))


@pytest.mark.parametrize("creep", [0, 0.005])
def test_a_goal_that_is_sent_again_and_again_is_flown_to(demo_policy, creep):
    trip = Trip(demo_policy)
    for tick in range(100):
        trip.go((14, creep * tick, 2)).fly(0.02)
    assert trip.speeds[-1] > 2
    assert_rests_at(trip.fly(10, until=State.ARRIVED).fly(0.1), (14, creep * 99, 2))


def test_a_goal_on_the_edge_of_the_height_band_is_reached(demo_policy):
    trip = Trip(demo_policy).go((6, 0, 0.5)).fly(10, until=State.ARRIVED).fly(0.1)
    assert_rests_at(trip, (6, 0, 0.5))


def test_a_flat_goal_keeps_the_height(demo_policy):
    assert Trip(demo_policy).go((3, 0, 0)).fly(0.1).state is State.GOAL_REJECTED
    trip = Trip(demo_policy, flat_goals=True).go((3, 0, 0)).fly(8, until=State.ARRIVED).fly(0.1)
    assert_rests_at(trip, (3, 0, 2))


@pytest.mark.parametrize("profile", ["default", "upstream"])
def test_a_goal_whose_height_is_dropped_says_so(demo_policy, profile):
    trip = Trip(demo_policy, flat_goals=True, profile=profile).fly(0.2).go((30, 0, 2)).fly(0.1)
    assert "flat_goals" not in trip.pilot.status.reason
    reason = trip.go((30, 0, 5)).fly(0.1).pilot.status.reason
    assert "the goal's z is ignored and the height stays 2.0 m" in reason


def test_stop_drops_the_goal_and_holds(demo_policy):
    trip = Trip(demo_policy).go().fly(3)
    trip.pilot.stop(trip.now)
    held = trip.fly(1.5).position
    assert trip.fly(1).state is State.STOPPED
    assert trip.pilot.goal is None
    assert_rests_at(trip, held)


def test_speed_changes_in_flight_and_zero_pauses(demo_policy):
    trip = Trip(demo_policy, world((60, 0, 2))).go().fly(3.5)
    assert trip.speeds[-1] > 3
    trip.pilot.set_speed(trip.now, 2)
    settled = len(trip.fly(1.2).commands)
    assert 1.3 < trip.fly(5).speeds[settled:].max() <= 2
    trip.pilot.set_speed(trip.now, 0)
    assert trip.fly(1.5).state is State.PAUSED
    assert trip.speeds[-1] == 0
    trip.pilot.set_speed(trip.now, 4)
    assert trip.fly(3).speeds[-1] > 3
    assert_sound(trip.commands, trip.settings)


def test_speed_is_capped_to_stop_inside_the_trusted_range(demo_policy):
    trip = Trip(demo_policy, speed=6, depth_trusted_range=3).go().fly(5)
    trip.pilot.stop(trip.now)
    before, cruise = trip.position, trip.speeds.max()
    assert 2 < cruise < 3.5
    assert np.linalg.norm(trip.fly(2).position - before) + 0.25 * cruise < 3 - 0.35


def test_the_fence_and_height_band_hold_on_a_detour(demo_policy):
    box = {
        "fence_min_y": -0.3,
        "fence_max_y": 2.0,
        "fence_max_x": 14.5,
        "min_height": 1.8,
        "max_height": 2.2,
    }
    trip = Trip(demo_policy, world((14, 0, 2), [(7, 0.1, 0.3)]), max_acceleration=3, **box)
    assert_rests_at(trip.go().fly(25, until=State.ARRIVED).fly(0.1), (14, 0, 2))
    assert "outside the fence" in trip.go((20, 0, 2)).pilot.status.reason


def test_it_finds_its_way_round_a_wall(demo_policy):
    trip = (
        Trip(demo_policy, world((12, 0, 2), walls=[(2, -3, 2, 3)]))
        .go()
        .fly(30, until=State.ARRIVED)
    )
    assert_sound(trip.commands, trip.settings)


def test_the_guard_stops_before_thin_poles_that_the_network_flies_into(demo_policy):
    poles = world((14, 0, 2), [(7, y, 0.015) for y in np.arange(-25, 25, 0.38)])
    with pytest.raises(AssertionError, match="collided"):
        Trip(demo_policy, poles, guard=False, speed=6).go().fly(6)
    assert Trip(demo_policy, poles, speed=6).go().fly(6).position[0] < 7


@pytest.mark.parametrize(
    "mounting",
    [
        {"camera_x": 0.2, "camera_z": -0.1, "camera_pitch_deg": -15},
        {"camera_yaw_deg": 90, "camera_y": 0.15},
        {"camera_roll_deg": 180},
    ],
)
def test_it_flies_however_the_camera_is_mounted(demo_policy, mounting):
    trip = Trip(demo_policy, world((12, 0, 2), [(6, 0, 0.4)]), **mounting)
    assert_rests_at(trip.go().fly(15, until=State.ARRIVED).fly(0.1), (12, 0, 2))


def test_the_planning_rate_can_be_capped(demo_policy):
    figures = Trip(demo_policy, max_planning_rate=10).go().fly(3).pilot.measurements()
    assert figures["depth_received"] - figures["depth_skipped"] == pytest.approx(30, abs=2)


def test_handover_holds_and_only_a_later_goal_counts(demo_policy):
    trip = Trip(demo_policy)
    trip.pilot.set_control(0, False)
    assert trip.go().fly(0.5).state is State.STANDBY
    assert not trip.commands
    np.testing.assert_array_equal(trip.pilot.standby_setpoint().position, START)
    trip.pilot.set_control(trip.now, True)
    assert_rests_at(trip.fly(0.5), START)
    assert trip.go().fly(2).speeds[-1] > 1
    trip.pilot.set_control(trip.now, False)
    assert trip.fly(0.02).last is None
    assert trip.pilot.goal is None


def test_planning_from_odometry_arrives(demo_policy):
    trip = Trip(demo_policy, world((15, 0, 2)), "realistic", plan_from="odometry")
    assert np.linalg.norm(trip.go().fly(20, until=State.ARRIVED).position - (15, 0, 2)) < 0.3


def test_shadow_mode_plans_from_the_vehicle_and_commands_nothing(demo_policy):
    trip, plans = Trip(demo_policy, shadow=True).go(), []
    finish_job = trip.pilot.finish_job
    trip.pilot.finish_job = lambda *given: plans.append(finish_job(*given))
    trip.fly(1)
    assert not trip.commands
    assert trip.state is State.FLYING
    np.testing.assert_allclose(plans[-1].trajectory.path.origin, START)
