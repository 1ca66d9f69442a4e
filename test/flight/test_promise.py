"""The guard's promise on whole flights: never in space that was not seen, and never stranded."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support.flying import START, Trip, world

from policy_trt import Camera, PilotSettings, State
from policy_trt.navigation.guard import Guard
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.faults import FAULTS
from policy_trt.sim.operators import Joystick
from policy_trt.sim.world import box
from policy_trt.workflows.fly.campaign import draw_case
from policy_trt.workflows.fly.episode import fly_episode


# In the last three a goal creeps along the seam between the room and the view, and in two of them
# the vehicle is sluggish.
@pytest.mark.parametrize("seed", [*range(16), 100_372, 200_556, 400_649])
def test_a_case_drawn_at_random_arrives_and_is_never_blind(demo_policy, seed):
    episode = (case := draw_case(seed)).fly(demo_policy)
    assert (episode.outcome, episode.blind_m) == ("arrived", 0), str(case)


def test_a_sluggish_vehicle_that_is_called_back_stays_out_of_the_unknown(demo_policy):
    settings = PilotSettings(speed=5.3, vehicle_radius=0.14, camera_fov_deg=74)
    for begins in (0.6, 0.75, 1.0, 1.4):
        stick = Joystick(begins, 4, np.zeros(3), np.array([0, -0.12, -0.13]))
        episode = fly_episode(demo_policy, settings, world((8, 0, 2)), "sluggish", operator=stick)
        assert (episode.outcome, episode.blind_m) == ("arrived", 0)


@pytest.mark.parametrize("velocity", [(0, 0, 0.3), (-0.3, 0, 0), (0, 0.2, -0.25)])
def test_a_creeping_goal_leads_into_nothing_that_stands_just_outside_the_room(
    demo_policy, velocity
):
    slabs = [box(START + np.multiply(velocity, 0.7 / np.linalg.norm(velocity)), (0.15, 0.15, 0.15))]
    place, stick = (
        replace(world((6, 0, 2)), boxes=np.array(slabs)),
        Joystick(0, 6, np.zeros(3), np.array(velocity)),
    )
    episode = fly_episode(
        demo_policy, PilotSettings(camera_x=0.05), place, "realistic", operator=stick
    )
    assert (episode.outcome, episode.blind_m) == ("arrived", 0) and episode.least_clearance > 0.28


@pytest.mark.parametrize("goal", [(0, 0, 3), (0, 0, 1), (0.3, 0, 2.45), (0, 0, 5), (-1, 0, 2.6)])
def test_a_goal_out_of_view_is_reached_by_a_way_that_was_seen(demo_policy, goal):
    episode = fly_episode(demo_policy, PilotSettings(), world(goal), "realistic")
    assert (episode.outcome, episode.blind_m) == ("arrived", 0) and episode.time < 25


@pytest.mark.parametrize("pitch", [-18, 18])
def test_a_tilted_camera_leaves_by_the_way_that_it_sees_best(demo_policy, pitch):
    settings = PilotSettings(camera_pitch_deg=pitch)
    assert settings.field_of_view().room == 0.55
    episode = fly_episode(demo_policy, settings, world((10, 0, 2)), "realistic")
    assert (episode.outcome, episode.blind_m) == ("arrived", 0) and episode.time < 14


def test_a_camera_that_shows_no_level_way_takes_no_goal(demo_policy, cli, tmp_path):
    trip = Trip(demo_policy, camera_pitch_deg=28).go().fly(1, until=State.GOAL_REJECTED)
    assert "camera_pitch_deg" in trip.pilot.status.reason
    (params := tmp_path / "tilted.yaml").write_text(
        "/**: {ros__parameters: {camera_pitch_deg: 28.0}}"
    )
    assert "camera_pitch_deg" in cli("fly", "demo", "--params", params, status=2)["error"]


def test_the_room_grows_with_all_that_hides_the_body():
    usual = PilotSettings().field_of_view().room
    for setting in (
        {"vehicle_radius": 0.3},
        {"depth_min_range": 0.7},
        {"camera_x": 0.1},
        {"camera_z": 0.1},
        {"camera_fov_deg": 70},
    ):
        assert PilotSettings(**setting).field_of_view().room > usual + 0.05
    assert PilotSettings().field_of_view(Camera.from_fov(640, 360, 70)).room > usual + 0.05


def test_fly_refuses_a_start_without_the_room_and_names_it(cli, tmp_path):
    stored = {"start": [0, 0, 2], "goal": [4, 0, 2], "trees": [[0, 0.6, 0.1]]}
    (path := tmp_path / "worlds.json").write_text(json.dumps(stored))
    assert "0.55 m of room" in cli("fly", "demo", "--worlds", path, status=2)["error"]


def test_fly_fails_a_guard_that_lets_the_body_out_of_view(cli, tmp_path, monkeypatch):
    (path := tmp_path / "worlds.json").write_text('{"start": [0, 0, 2], "goal": [0, 0, 2.39]}')
    arguments = "fly", "demo", "--backend", "onnx", "--worlds", path, "--min-policy-share", 0
    assert cli(*arguments)["flights"][0]["blind_m"] == 0
    monkeypatch.setattr(Guard, "room", lambda *_: 1.0)
    assert "never seen" in cli(*arguments, status=1)["failures"][0]


def test_it_climbs_no_higher_than_the_ground_can_be_seen_from_and_comes_home(demo_policy):
    place = replace(world((25, 0, 20)), start=np.array([0.0, 0, 6]))
    trip = Trip(demo_policy, place, "realistic").go().fly(30, until=State.BLOCKED)
    assert "open_air_height" in trip.pilot.status.reason and 7 < trip.position[2] < 9
    trip.pilot.return_home(trip.now)
    trip.fly(30, until=State.ARRIVED)
    assert not any(state.is_fault for state in trip.states)


def test_a_camera_that_loses_the_ground_whenever_it_slows_is_not_taken_for_covered(demo_policy):
    place = replace(world((15, 0, 1.4)), start=np.array([0.0, 0, 1.4]))
    settings, conditions = PilotSettings(camera_pitch_deg=-20), Conditions(max_range=12)
    episode = fly_episode(demo_policy, settings, place, "realistic", conditions=conditions)
    assert episode.outcome == "arrived" and not any(s.state.is_fault for _, s in episode.statuses)


def test_the_way_back_is_open_to_a_camera_that_sees_nothing(demo_policy):
    place, fault = world(trees=[(6, 0.2, 0.3)]), FAULTS["depth-invalid"]()
    trip = Trip(demo_policy, place, "realistic", fault, speed=3).go().fly(5)
    fault.began = trip.now
    assert trip.fly(5).state is State.DEPTH_INVALID and trip.position[0] > 9
    trip.pilot.return_home(trip.now)
    assert np.linalg.norm(trip.fly(30, until=State.ARRIVED).position - START) < 0.3


@pytest.mark.parametrize("half_width", [0.6, 1.0])
def test_giving_way_never_leads_into_someone_who_stops_short(demo_policy, half_width):
    walls = [(-2, side, 9, side) for side in (half_width, -half_width)]
    place = replace(world(START * 0.7, walls=walls), start=START * 0.7)
    place = replace(place, people=np.array([(5, 0, 1.2, 0, 1.2, 99)]))
    trip = Trip(demo_policy, place, "realistic").go().fly(6)
    assert State.GIVING_WAY in trip.states and max(at[0] for at in trip.flight.path) < 0.5


def test_a_straight_way_home_is_flown_as_fast_as_the_way_out(demo_policy):
    trip = Trip(demo_policy, world((40, 0, 2)), speed=6).go().fly(20, until=State.ARRIVED)
    out = trip.now
    trip.pilot.return_home(trip.now)
    assert trip.fly(30, until=State.ARRIVED).now - out < 1.1 * out + 3


def test_the_guards_detours_are_not_the_policys_metres(demo_policy):
    def flown(place):
        figures = Trip(demo_policy, place, comfort_margin=1.5).go().fly(4).pilot.measurements()
        return figures["policy_flown_m"], figures["guard_flown_m"]

    assert flown(world())[1] < 0.5 < flown(world(trees=[(6, 1, 0.2), (9, -1, 0.2)]))[1]


def test_goals_that_rise_in_small_steps_do_not_lead_it_out_of_sight_of_the_ground(demo_policy):
    trip = Trip(demo_policy, replace(world(), start=np.array([0.0, 0, 8])), "realistic")
    for step in range(1, 7):
        trip.go((3 * step, 0, 8 + 0.29 * step)).fly(2.5)
    assert trip.position[0] > 8 and trip.position[2] < 9
    assert not any(state.is_fault for state in trip.states)


def test_it_comes_down_where_the_ground_falls_away(demo_policy):
    hillside = box((15, 0, 2.95), (42, 60, 2), pitch=0.25)
    place = replace(world((40, 0, 10)), start=np.array([0.0, 0, 10]), boxes=hillside[None])
    episode = fly_episode(
        demo_policy, PilotSettings(), place, "realistic", conditions=Conditions(max_range=12)
    )
    assert episode.outcome == "blocked" and "open_air_height" in episode.statuses[-1][1].reason
    assert episode.path[-1, 0] > 30 and episode.path[-1, 2] < 7.5


def test_a_stop_that_was_flown_without_frames_can_be_left_again(demo_policy):
    fault = FAULTS["depth-gap"]()
    trip = Trip(demo_policy, world((40, 0, 2)), "realistic", fault, speed=6).go().fly(3)
    fault.began = trip.now
    assert trip.fly(12, until=State.ARRIVED).flight.blind_metres() == 0


def test_the_way_home_leads_round_what_has_come_to_stand_on_it(demo_policy):
    trip = Trip(demo_policy, speed=3)
    trip.pilot.start_mission(trip.now, [(5, 0, 2), (5, 5, 2)])
    flown = np.array(trip.fly(15, until=State.ARRIVED).flight.path)
    corner = flown[(flown[:, 0] - flown[:, 1]).argmax()]
    trip.env.world = world(trees=[(*corner[:2], 0.9)])
    trip.pilot.return_home(trip.now)
    assert np.linalg.norm(trip.fly(40, until=State.ARRIVED).position - START) < 0.3


def test_a_thin_pole_that_is_missed_from_afar_stays_in_the_map(demo_policy):
    """The lower part of one is worn down, and its upper part must not go with that."""
    episode = draw_case(1600760).fly(demo_policy)
    assert episode.outcome == "arrived" and not episode.blind_m
