"""Flights with a lidar or a second camera, with a lidar alone, and with one that is lost."""

import numpy as np
import pytest

pytest.importorskip("gymnasium", reason="needs the sim extra")

from support.flying import START, Trip, assert_sound, world

from policy_trt import InputError, Odometry, PilotSettings, Scan, State, make_pilot
from policy_trt.flight.messages import MOST_POINTS
from policy_trt.workflows.fly.episode import fly_episode
from policy_trt.workflows.fly.sensor_cases import MID_360, draw_surprise_case, with_sensors

LIDAR = {"mid": MID_360}
TREES = [[5, 0.1, 0.3], [8, -1.5, 0.3], [9, 1.4, 0.25]]


def flown(policy, case, settings):
    return fly_episode(policy, settings, case.world, "realistic", None, case.seed)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_person_from_outside_the_cameras_view_is_avoided(demo_policy, seed):
    case = draw_surprise_case(seed)
    assert flown(demo_policy, case, case.settings).outcome == "arrived"
    assert flown(demo_policy, case, with_sensors(case.settings, sensors={})).outcome == "collided"


@pytest.mark.parametrize("mounting", [{}, {"roll_deg": 180, "z": -0.1}, {"pitch_deg": 20}])
def test_a_lidar_alone_flies_round_trees(demo_policy, mounting):
    settings = PilotSettings(speed=3, use_camera=False, sensors={"mid": MID_360 | mounting})
    episode = fly_episode(demo_policy, settings, world((13, 0, 2), TREES), "realistic", None, 0)
    assert episode.outcome == "arrived" and episode.time < 12
    assert episode.least_clearance > settings.vehicle_radius and not episode.blind_m


def test_flight_goes_on_without_a_lost_sensor_and_names_it(demo_policy):
    rear = {"kind": "depth", "yaw_deg": 180}
    trip = Trip(demo_policy, world((16, 0, 2), TREES), sensors=LIDAR | {"rear": rear}).go().fly(1.5)
    assert "Note" not in trip.pilot.status.reason
    trip.flight.lost_sensors.add("mid")
    trip.fly(12, until=State.ARRIVED)
    assert "no mid for" in trip.pilot.status.reason and "rear" not in trip.pilot.status.reason
    assert not any(state.is_fault for state in trip.states)
    assert_sound(trip.commands, trip.settings)


def test_losing_the_only_lidar_stops_the_vehicle(demo_policy):
    trip = Trip(demo_policy, use_camera=False, sensors=LIDAR).go().fly(3)
    assert trip.speeds[-1] > 2
    trip.flight.lost_sensors.add("mid")
    assert trip.fly(3).state is State.DEPTH_LATE and trip.speeds[-1] == 0


def mapped(policy, scan_at, speed=0.0):
    """The obstacles after a second of scans, from a vehicle that moves along y."""
    pilot = make_pilot(policy, PilotSettings(use_camera=False, sensors={"mid": {"kind": "lidar"}}))
    velocity = np.array([0, speed, 0])
    for step in range(51):
        now = step / 50
        pilot.receive_odometry(now, Odometry(now, START + now * velocity, np.eye(4)[3], velocity))
        if step and step % 5 == 0:
            pilot.receive_scan(now, "mid", scan_at(now - 0.1))
            if job := pilot.take_job(now):
                job.run()
                pilot.finish_job(now, job)
    return pilot, pilot.occupied_voxels()


@pytest.mark.parametrize("is_placed", [False, True])
def test_each_point_is_placed_at_its_own_time_and_the_airframe_is_ignored(demo_policy, is_placed):
    rng, speed = np.random.default_rng(0), 4.0

    def scan_at(stamp):
        times = np.sort(rng.uniform(0, 0.1, 3000))
        points = rng.uniform((0, 7, 1.7), (4, 7, 4), (3000, 3))
        carried = START + np.outer(stamp + times, (0, speed, 0))
        points[::10] = np.add(carried[::10], (-0.2, 0.1, 0))
        if is_placed:
            return Scan(stamp + 0.1, np.delete(points, slice(None, None, 10), 0), None, True)
        return Scan(stamp, points - carried, times)

    _, voxels = mapped(demo_policy, scan_at, speed)
    assert len(voxels) > 200 and abs(voxels[:, 1] - 7).max() < 0.2


@pytest.mark.parametrize(
    ("scan", "cause"),
    [
        (lambda t: Scan(t, np.ones((9, 4))), "rows of x, y, z"),
        (lambda t: Scan(t, np.ones((9, 3), int)), "give floats"),
        (lambda t: Scan(t, np.ones((MOST_POINTS + 1, 3), "f4")), "over the limit"),
        (lambda t: Scan(t, np.ones((9, 3)), np.arange(9.0)), "a scan may last"),
    ],
)
def test_a_malformed_scan_is_refused_by_name(demo_policy, scan, cause):
    pilot, voxels = mapped(demo_policy, scan)
    assert not len(voxels) and cause in pilot.status.reason


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"sensors": {"mid": {}}}, "kind"),
        ({"sensors": {"mid": {"kind": "lidar", "fov_deg": 80}}}, "for the kind depth"),
        ({"sensors": ["speed"]}, "not as a parameter"),
        ({"mid.kind": "lidar"}, "should list `mid`"),
        ({"use_camera": False}, "lidar"),
    ],
)
def test_sensors_that_cannot_take_effect_are_refused(values, cause):
    with pytest.raises((InputError, ValueError), match=cause):
        PilotSettings(**values)


def test_a_sensor_that_was_not_listed_is_an_error(demo_policy):
    pilot = make_pilot(demo_policy, PilotSettings(sensors=LIDAR))
    with pytest.raises(InputError, match="Did you mean `mid`"):
        pilot.receive_scan(0, "mud", Scan(0, np.ones((9, 3))))
