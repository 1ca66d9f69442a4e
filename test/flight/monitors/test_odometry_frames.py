"""Odometry of a sensor that is turned or offset on the body, or that has z down."""

import numpy as np
import pytest
from support.flying import START, Trip, world

from policy_trt import DepthFrame, Odometry, PilotSettings, make_pilot
from policy_trt.flight.messages import State
from policy_trt.flight.monitors.odometry_frames import OdometryFrames
from policy_trt.geometry.frames import (
    Pose,
    quaternion_from_rotation,
    rotation_from_euler,
    rotation_from_quaternion,
)
from policy_trt.sim.depth_camera import DepthCamera

CAMERAS_IMU = {"odometry_roll_deg": -90, "odometry_yaw_deg": -90, "odometry_x": 0.15}
LIDAR = {"odometry_roll_deg": 180, "odometry_pitch_deg": 15, "odometry_z": -0.2}
NED = {"odometry_frame": "ned"}
TREES = [(5, 0.3, 0.3), (9, -1.5, 0.3), (12, 1, 0.4)]


def body_at(time):
    angles = 0.3 * np.sin(np.array([2, 3, 1]) * time + 1) * (1, 1, 6)
    return Pose(np.array([2 * time, np.sin(time), 2]), rotation_from_euler(*angles))


@pytest.mark.parametrize("seed", range(8))
def test_any_sensor_gives_back_the_motion_of_the_centre(seed):
    rng, is_ned = np.random.default_rng(seed), seed % 2
    place, angles = rng.uniform(-0.3, 0.3, 3), rng.uniform(-1, 1, 3) * (180, 90, 180)
    names = ("x", "y", "z", "roll_deg", "pitch_deg", "yaw_deg")
    typed = {f"odometry_{n}": value for n, value in zip(names, [*place, *angles], strict=True)}
    frames = OdometryFrames(PilotSettings(**typed, **(NED if is_ned else {})))

    def reported(time):
        pose = body_at(time).compose(Pose(place, rotation_from_euler(*np.radians(angles))))
        if not is_ned:
            return pose
        east, north, up = pose.position
        return Pose(
            np.array([north, east, -up]),
            pose.rotation[[1, 0, 2]] * np.outer((1, 1, -1), (1, -1, -1)),
        )

    def velocity(motion, time):
        return (motion(time + 1e-6).position - motion(time).position) / 1e-6

    for time in np.arange(50) * 0.01:
        pose = reported(time)
        xyzw = quaternion_from_rotation(pose.rotation)
        found = frames.converted(Odometry(time, pose.position, xyzw, velocity(reported, time)))
        assert found.position == pytest.approx(body_at(time).position)
        assert rotation_from_quaternion(found.orientation_xyzw) == pytest.approx(
            body_at(time).rotation
        )
    assert found.velocity_world == pytest.approx(velocity(body_at, time), abs=0.02)


def test_the_same_flight_in_other_frames_follows_the_same_track(demo_policy):
    tracks = []
    for typed in ({}, CAMERAS_IMU, LIDAR, NED, {"depth_scale": 0.0001}):
        trip = Trip(demo_policy, world((15, 0, 2), TREES), "realistic", **typed).go()
        tracks.append(np.array(trip.fly(8).flight.path))
        assert trip.state is State.ARRIVED
    assert np.linalg.norm(tracks - tracks[0], axis=2).max() < 0.05


def hover(policy, position=START, angles_deg=(0, 0, 0), frame_id="odom", **settings):
    pilot, camera = make_pilot(policy, PilotSettings(**settings)), DepthCamera()
    depth = camera.render(world(), Pose(START, np.eye(3)))
    xyzw = quaternion_from_rotation(rotation_from_euler(*np.radians(angles_deg)))
    sent = []
    for now in np.arange(20) * 0.02:
        pilot.receive_odometry(now, Odometry(now, np.array(position), xyzw, np.zeros(3), frame_id))
        pilot.receive_depth(now, DepthFrame(now, depth))
        if job := pilot.take_job(now):
            job.run()
            pilot.finish_job(now, job)
        pilot.set_goal(now, np.array([9, 0, 2.0]))
        sent.append(pilot.setpoint(now))
    return pilot.status, any(sent)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (
            {"angles_deg": (180, 0, 30)},
            "upside down; if it is upright, set odometry_roll_deg to 180",
        ),
        ({"angles_deg": (-90, 0, -90)}, "odometry_yaw_deg to -90"),
        ({"angles_deg": (0, 88, 0)}, "on its side; if it is upright, set odometry_pitch_deg to 90"),
        ({"frame_id": "drone/odom_ned"}, "set odometry_frame to ned"),
        ({"position": (0, 0, -2.0)}, "z seems to be down"),
    ],
)
def test_odometry_in_another_frame_is_refused_by_name(demo_policy, mistake, words):
    status, has_flown = hover(demo_policy, **mistake)
    assert (status.state, has_flown) == (State.ODOMETRY_INVALID, False)
    assert words in status.reason


@pytest.mark.parametrize(
    "sound",
    [
        {"position": (0, 0, -2.0), "frame_id": "odom_ned", **NED},
        {"position": (0, 0, -2.0), "min_height": -3},
        {"angles_deg": (180, 0, 0), "odometry_roll_deg": 180},
        {"frame_id": "planned"},
    ],
)
def test_what_is_declared_is_flown(demo_policy, sound):
    status, has_flown = hover(demo_policy, **sound)
    assert has_flown and not status.state.is_fault
