"""The go or no-go judgements, on a simulated walk with the vehicle in hand."""

import math
from dataclasses import astuple, replace

import numpy as np
import pytest

from policy_trt.flight.messages import DepthFrame, Odometry
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose, quaternion_from_rotation, rotation_from_euler
from policy_trt.policy.bundle import Bundle
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.layouts import generate_world
from policy_trt.sim.world import World
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.workflows.doctor.live import judge
from policy_trt.workflows.doctor.survey import Arrival, Stream, Survey

SPEC = Bundle.open("demo").spec
FOREST = generate_world("sparse", np.random.default_rng(1))
SECONDS, EPOCH = 3, 1.7e9


def walk(
    *,
    mounting_deg=(0, 0, 0),
    world=FOREST,
    fov=(87, 58),
    yaw=1.0,
    speed=1.0,
    twist_in="body",
    depth_age=0.03,
    depth_when=lambda time: True,
    odometry_when=lambda time: True,
    spoil=lambda pixels: pixels,
    sends_info=True,
    report=lambda time, odometry: odometry,
    seconds=SECONDS,
    **settings,
):
    survey = Survey(NodeSettings(**settings), 0.0, seconds)
    lens, rng = DepthCamera(Camera.from_fov(96, 54, *fov)), np.random.default_rng(0)
    mounting = Pose(np.zeros(3), rotation_from_euler(*np.radians(mounting_deg)))
    velocity = np.array([speed, 0, 0])
    # A link delivers the autopilot's velocity in the world's frame.
    twist_in = "world" if survey.from_autopilot and twist_in == "body" else twist_in

    def body_at(time):
        sway = rotation_from_euler(0.1 * math.sin(2 * time), 0.1 + 0.1 * math.cos(3 * time), yaw)
        return Pose(np.array([2, 0, 1]) + velocity * time, sway)

    for step in range(seconds * 60):
        time = step / 60
        arrival, body = Arrival(time, EPOCH + time), body_at(time)
        if odometry_when(time):
            twist = {"body": velocity @ body.rotation, "world": velocity, "none": np.zeros(3)}
            attitude = quaternion_from_rotation(body.rotation)
            sent = report(time, Odometry(arrival.now, body.position, attitude, twist[twist_in]))
            read = survey.twist.velocity_world(*astuple(sent)[:4])
            survey.add_odometry(arrival, replace(sent, velocity_world=read))
        if step % 4 == 0 and sends_info:
            survey.camera_info.add(arrival, arrival.now)
        if step % 4 == 0 and depth_when(time):
            depth = lens.render(world, body_at(time - min(abs(depth_age), 0.03)).compose(mounting))
            pixels = spoil(lens.as_stereo(depth, rng))
            survey.add_depth(
                arrival,
                DepthFrame(arrival.now - depth_age, pixels, lens.camera if sends_info else None),
            )
    return survey


def checks_of(survey):
    return {check.name: check for check in judge(survey, SPEC)}


def unmet(checks):
    return {name: check.status for name, check in checks.items() if not check.passed}


def advised(check):
    return float(check.remedy.rstrip(".").rpartition(" ")[2])


def test_a_sound_vehicle_is_a_go():
    checks = checks_of(walk())
    assert [check.status for check in checks.values()] == ["ok"] * 12
    assert "0.5" in checks["room at handover"].finding
    assert checks["depth rate"].finding.startswith("15.0 Hz")
    assert checks["depth stamps"].finding.startswith("30 ms in the past")


@pytest.mark.parametrize(
    ("true", "configured"),
    [
        ((0, 15, 0), (0, 0, 0)),
        ((0, -10, 0), (0, 10, 0)),
        ((8, 20, 40), (0, 0, 40)),
        ((-175, 10, 0), (178, 0, 0)),
    ],
)
def test_a_wrong_mounting_is_measured_and_the_advice_mends_it(true, configured):
    names = ("camera_roll_deg", "camera_pitch_deg", "camera_yaw_deg")
    settings = dict(zip(names, configured, strict=True))
    checks = checks_of(walk(mounting_deg=true, **settings))
    settings["camera_pitch_deg"] = advised(checks["camera pitch"])
    assert checks["camera roll"].passed == (true[0] == configured[0])
    if not checks["camera roll"].passed:
        settings["camera_roll_deg"] = advised(checks["camera roll"])
    assert list(settings.values()) == pytest.approx(true, abs=1)
    assert not unmet(checks_of(walk(mounting_deg=true, **settings)))


def test_a_wall_is_not_taken_for_the_floor():
    walled = World(np.zeros(3), np.zeros(3), walls=np.array([[-50.0, 0.8, 50, 0.8]]))
    assert unmet(checks_of(walk(world=walled, yaw=math.pi / 2))) == {"camera pitch": "unknown"}


@pytest.mark.parametrize(
    ("sent", "configured"), [("world", "body"), ("body", "world"), ("none", "body")]
)
def test_the_right_twist_frame_is_named(sent, configured):
    checks = checks_of(walk(twist_in=sent, twist_frame=configured))
    assert unmet(checks) == {"twist frame": "failed"}
    assert checks["twist frame"].remedy == f"Set twist_frame to {sent}."
    assert not unmet(checks_of(walk(twist_in=sent, twist_frame=sent)))


@pytest.mark.parametrize(
    ("motion", "words"),
    [({"yaw": 0}, "cannot tell the frames apart"), ({"speed": 0}, "too little")],
)
def test_motion_that_proves_nothing_is_no_go(motion, words):
    checks = checks_of(walk(twist_in="world", **motion))
    assert unmet(checks) == {"twist frame": "unknown"}
    assert words in checks["twist frame"].finding


def test_an_autopilots_twist_frame_is_known_whatever_the_setting():
    assert not unmet(checks_of(walk(vehicle="mavros", twist_frame="world", yaw=0)))
    broken = checks_of(walk(vehicle="mavros", twist_in="none"))["twist frame"]
    assert "estimator" in broken.remedy


@pytest.mark.parametrize(
    "when", [lambda time: not 1 < time < 1.5, lambda time: time < 2.5, lambda time: time > 0.5]
)
def test_a_gap_anywhere_fails(when):
    assert unmet(checks_of(walk(depth_when=when))) == {"depth rate": "failed"}


def test_frames_lost_on_the_way_point_to_the_dds_profile():
    check = checks_of(walk(depth_when=lambda time: round(time * 15) % 2))["depth rate"]
    assert check.status == "note"
    assert "DDS profile" in check.remedy


def test_a_silent_input_fails_once_with_its_cause():
    survey = walk(odometry_when=lambda time: False)
    survey.odometry.why_silent = "nothing publishes /odom"
    checks = checks_of(survey)
    assert unmet(checks) == {"odometry rate": "failed"}
    assert checks["odometry rate"].remedy == "Nothing publishes /odom."


def test_unusable_odometry_fails():
    survey = walk(odometry_when=lambda time: False)
    survey.add_odometry(Arrival(1, EPOCH), Odometry(EPOCH, np.zeros(3), np.zeros(4), np.zeros(3)))
    assert "quaternion" in checks_of(survey)["odometry rate"].remedy


def test_stamps_from_another_clock_fail_unless_they_are_unused():
    checks = checks_of(walk(depth_age=-4200))
    assert checks["depth stamps"].status == "failed"
    assert "4200 s in the future" in checks["depth stamps"].finding
    assert not unmet(checks_of(walk(depth_age=-4200, use_stamps=False, depth_stamp_delay=0.03)))


def test_late_stamps_and_a_wrong_yaw_are_measured_and_the_advice_mends_them():
    mistakes = {"mounting_deg": (0, 0, 12), "depth_age": -0.03, "seconds": 6}
    checks = checks_of(walk(**mistakes))
    assert unmet(checks) == {"camera yaw": "failed", "depth delay": "failed"}
    yaw, delay = advised(checks["camera yaw"]), advised(checks["depth delay"])
    assert (yaw, delay) == (pytest.approx(12, abs=2), pytest.approx(0.06, abs=0.015))
    assert not unmet(checks_of(walk(**mistakes, camera_yaw_deg=yaw, depth_stamp_delay=delay)))


def test_odometry_that_is_upside_down_fails_by_name():
    def turned_over(time, odometry):
        x, y, z, w = odometry.orientation_xyzw
        return replace(odometry, orientation_xyzw=np.array([w, z, -y, -x]))

    assert (
        "odometry_roll_deg to 180"
        in checks_of(walk(report=turned_over))["odometry attitude"].remedy
    )


def test_repeated_stamps_fail():
    survey = walk()
    survey.depth.stamps[1::2] = survey.depth.stamps[:-1:2]
    assert unmet(checks_of(survey)) == {"depth stamps": "failed"}


@pytest.mark.parametrize(("fov", "status"), [((72, 49), "note"), ((69, 42), "failed")])
def test_a_narrow_camera_is_reported(fov, status):
    check = checks_of(walk(fov=fov))["camera coverage"]
    assert check.status == status
    assert check.finding.startswith("{}x{} degrees".format(*fov))


def test_without_camera_info_the_configured_view_is_used_and_noted():
    check = checks_of(walk(sends_info=False, camera_fov_deg=87))["camera coverage"]
    assert check.status == "note"
    assert check.finding.startswith("87x")


@pytest.mark.parametrize("blank", [np.uint16(0), np.float32("nan")])
def test_a_covered_camera_fails(blank):
    checks = checks_of(walk(spoil=lambda pixels: np.full(pixels.shape, blank)))
    assert unmet(checks) == {"depth readings": "failed", "camera pitch": "unknown"}


@pytest.mark.parametrize("vehicle", ["generic", "mavros"])
@pytest.mark.parametrize(("speed", "words"), [(0, "too little"), (0.8, "off")])
def test_a_noisy_estimate_is_not_taken_for_a_wrong_twist_frame(vehicle, speed, words):
    rng = np.random.default_rng(0)

    def noisy(time, odometry):
        wander = 0.15 * np.sin(np.array([2.0, 1.3, 2.9]) * time) + rng.normal(0, 0.03, 3)
        velocity = odometry.velocity_world + rng.normal(0, 0.4, 3)
        return replace(odometry, position=odometry.position + wander, velocity_world=velocity)

    quiet = {"depth_when": lambda time: time < 0.1, "seconds": 8}
    check = checks_of(walk(report=noisy, speed=speed, vehicle=vehicle, **quiet))["twist frame"]
    assert check.status == ("ok" if speed else "unknown")
    assert words in check.finding
    if speed and vehicle == "generic":
        wrong = checks_of(walk(report=noisy, speed=speed, twist_in="world", **quiet))
        assert wrong["twist frame"].remedy == "Set twist_frame to world."


@pytest.mark.parametrize("vehicle", ["generic", "mavros"])
def test_a_biased_velocity_is_a_note_and_not_a_wrong_frame(vehicle):
    def biased(time, odometry):
        return replace(odometry, velocity_world=odometry.velocity_world + np.array([0, 0, 0.5]))

    survey = walk(report=biased, vehicle=vehicle, yaw=2)
    assert checks_of(survey)["twist frame"].status == "note"
    assert survey.twist.warning() == ""


def always(*xyzw):
    return lambda time, odometry: replace(odometry, orientation_xyzw=np.array(xyzw, float))


def test_an_attitude_that_freezes_is_a_no_go():
    heard = {}

    def freezing(time, odometry):
        attitude = heard.setdefault(min(time, 1), odometry.orientation_xyzw)
        return replace(odometry, orientation_xyzw=attitude)

    assert unmet(checks_of(walk(report=freezing)))["odometry attitude"] == "failed"


def test_a_steady_attitude_is_a_note_in_steady_motion_and_nothing_at_rest():
    moving, resting = (checks_of(walk(report=always(0, 0, 0.6, 0.8), speed=s)) for s in (1, 0))
    assert moving["odometry attitude"].status == "note"
    assert "odometry attitude" not in resting


@pytest.mark.parametrize(("prompt", "status"), [(True, "note"), (False, "failed")])
def test_a_slow_simulation_is_named(prompt, status):
    def slow(time, odometry):
        return replace(odometry, stamp=EPOCH + 0.7 * time, prompt=prompt)

    check = checks_of(walk(report=slow))["odometry stamps"]
    assert (check.status, "runs at 70%" in check.finding) == (status, True)
    assert "use_sim_time" in check.remedy


@pytest.mark.parametrize(
    ("times", "status"),
    [
        ([], "failed"),
        ([-0.2, 0.3, 0.8], "failed"),
        ([0.5, 1.5, 2.5], "note"),
        (list(np.arange(-0.2, 3, 0.5)), "ok"),
    ],
)
def test_mode_reports_must_keep_coming(times, status):
    survey = walk(vehicle="mavros")
    survey.mode, survey.mode_period = Stream("mode", times), 0.5
    assert checks_of(survey)["mode reports"].status == status
