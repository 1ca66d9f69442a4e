"""What can befall a MAVLink link, tried through the real node."""

import json
import math
import threading
from contextlib import closing

import numpy as np
import pytest
from numpy.linalg import norm

pytest.importorskip("rclpy", reason="needs ROS 2")
pytest.importorskip("pymavlink", reason="needs the mavlink extra")

from pymavlink.dialects.v20 import development as dialect
from sensor_msgs.msg import Image
from support.autopilots.airframe import GOAL, START, EstimatorFrame
from support.autopilots.manoeuvres import assert_holds, set_off, take_control
from support.autopilots.mavlink import ArduPilotOnMavlink, Px4OnMavlink
from support.stage import new_namespace

from policy_trt.ros.tools.processes import running_node
from policy_trt.vehicle import inputs

pytestmark = pytest.mark.ros


def add_a_second_vehicle(autopilot, system):
    """On the same link, far away and in Guided."""
    other, play = dialect.MAVLink(autopilot.port, system, 1), autopilot.play

    def play_both():
        play()
        other.attitude_send(7, 0, 0, 1, 0, 0, 0)
        other.local_position_ned_send(7, 90, 90, -9, 0, 0, 0)
        if autopilot.steps % 10 == 0:
            other.heartbeat_send(2, 3, 129, 4, 4)

    autopilot.play = play_both


def test_of_two_vehicles_on_one_link_only_the_one_that_is_named_is_flown(fly):
    ardupilot = fly("ardupilot-mavlink", {"system": 7})
    add_a_second_vehicle(ardupilot, 3)
    ardupilot.until(
        lambda: any("systems 3, 7; set mavlink_system_id" in s for s in ardupilot.states)
    )
    assert ardupilot.sent_by_the_node <= {"HEARTBEAT", "STATUSTEXT"}

    ardupilot = fly("ardupilot-mavlink", {"system": 7}, mavlink_system_id=7)
    add_a_second_vehicle(ardupilot, 3)
    take_control(ardupilot)
    set_off(ardupilot)
    assert not (ardupilot.faults() or ardupilot.breaches)
    # It does not arm, switch modes or set a parameter.
    assert ardupilot.sent_by_the_node <= {
        *("HEARTBEAT", "TIMESYNC", "PARAM_REQUEST_READ", "SET_POSITION_TARGET_LOCAL_NED"),
        *("STATUSTEXT", dialect.MAV_CMD_SET_MESSAGE_INTERVAL, dialect.MAV_CMD_REQUEST_MESSAGE),
    }


def test_a_pulled_cable_is_named_and_the_flight_can_go_on_once_it_is_back(fly):
    ardupilot = fly("ardupilot-mavlink", {"serial": True})
    take_control(ardupilot)
    set_off(ardupilot, speed=2.5)
    place = ardupilot.vehicle.position
    ardupilot.port.unplug()
    ardupilot.until(lambda: "ttyUSB0,921600 does not work" in ardupilot.states[-1])
    ardupilot.wait(4)
    assert ardupilot.speed < 0.1
    assert norm(ardupilot.vehicle.position - place) < 4
    ardupilot.port.plug_in()
    ardupilot.until_state("ready")
    assert_holds(ardupilot)
    set_off(ardupilot)


def test_after_a_reboot_the_streams_and_parameters_are_asked_for_again(fly):
    ardupilot = fly("ardupilot-mavlink")
    ardupilot.until_state("standby")
    ardupilot.link_is_up = False
    ardupilot.wait(2)
    ardupilot.parameters["GUID_TIMEOUT"] = 3.0
    ardupilot.reboot()
    ardupilot.link_is_up = True
    ardupilot.switch_mode(offboard=True)
    ardupilot.until(lambda: "set GUID_TIMEOUT" in ardupilot.states[-1])
    assert ardupilot.messages_heard == 0


def test_a_port_that_takes_nothing_holds_up_no_setpoint(fly):
    from trajectory_msgs.msg import MultiDOFJointTrajectory

    ardupilot, setpoints = fly("ardupilot-mavlink", {"serial": True}), []
    ardupilot.node.create_subscription(
        MultiDOFJointTrajectory, "policy_trt/setpoint", setpoints.append, 50
    )
    take_control(ardupilot)
    ardupilot.reads_its_port = False
    # That is several times what the terminal can hold.
    ardupilot.until(lambda: len(setpoints) > 700)
    ardupilot.reads_its_port = True
    set_off(ardupilot)
    assert not ardupilot.faults()


def test_px4s_reset_counter_lets_a_small_reset_be_flown_through(fly):
    px4 = fly("px4-mavlink", {"serial": True})
    take_control(px4)
    first = len(px4.states)
    set_off(px4, GOAL)
    place, yaw = px4.vehicle.position, math.radians(4)
    px4.reset_estimator(EstimatorFrame(tuple(place - EstimatorFrame(yaw=yaw).place(place)), yaw))
    px4.until(lambda: px4.state == "arrived" or px4.faults(first))
    assert px4.state == "arrived"
    px4.reset_estimator(EstimatorFrame((3, 0, 0)))
    px4.until(lambda: "the estimator was reset" in px4.states[-1])


def test_without_px4s_selected_mode_any_failsafe_keeps_the_node_silent(fly):
    px4 = fly("px4-mavlink", {"has_current_mode": False})
    take_control(px4)
    set_off(px4)
    px4.link_is_up = False
    px4.wait(1.5)
    px4.link_is_up = True
    px4.until(lambda: "first select another mode" in px4.states[-1])
    px4.wait(2)
    assert px4.in_failsafe
    assert not px4.breaches


@pytest.mark.parametrize(
    ("kind", "parameters", "failed", "noted"),
    [
        (
            ArduPilotOnMavlink,
            {"GUID_TIMEOUT": 3.0},
            ["GUID_TIMEOUT", "FS_THR_ENABLE"],
            "GUID_OPTIONS",
        ),
        (Px4OnMavlink, {}, ["NAV_RCL_ACT"], "COM_RC_OVERRIDE to 3"),
    ],
    ids=["ardupilot", "px4"],
)
def test_doctor_names_the_failsafes_to_change(cli, tmp_path, kind, parameters, failed, noted):
    with closing(kind(new_namespace(), in_step=False, parameters=parameters)) as autopilot:
        file, done = tmp_path / "p.yaml", threading.Event()
        file.write_text(json.dumps({"vehicle": "mavlink", **autopilot.node_parameters}))
        player = threading.Thread(target=autopilot.until, args=(done.is_set,))
        player.start()
        try:
            report = cli("doctor", "--live", "--params", file, "--seconds", 3, status=1)
        finally:
            done.set()
            player.join()
    checks = {check["name"]: check for check in report["checks"]}
    subjects = [checks[name] for name in ("silence", "lost radio", "other failsafes")]
    assert [c["remedy"].split()[1] for c in subjects if c["status"] == "failed"] == failed
    assert noted in checks["sticks"]["remedy"]
    assert "Hz" in checks["odometry rate"]["finding"]
    assert autopilot.messages_heard == 0


def test_the_simulated_camera_rides_on_ardupilots_pose():
    namespace, frames = new_namespace(), []
    with closing(ArduPilotOnMavlink(namespace, in_step=False)) as ardupilot:
        parameters = {"autopilot": "mavlink", "camera_url": ardupilot.port.url, "layout": "open"}
        ardupilot.sends_depth = False
        ardupilot.node.create_subscription(Image, "depth/image", frames.append, 50)
        with running_node("sim_node", parameters, "-r", f"__ns:={namespace}") as camera:
            ardupilot.until(lambda: len(frames) > 5)
    # From 2 m up, the lowest row of a level camera meets the ground 3.6 m ahead.
    assert inputs.pixels_from(frames[-1])[-1] == pytest.approx(3.6, abs=0.05)
    assert (ardupilot.messages_heard, camera.returncode) == (0, 0)


def test_the_relay_passes_odometry_to_px4s_estimator():
    namespace = new_namespace()
    with closing(Px4OnMavlink(namespace, in_step=False)) as px4:
        px4.second_source, px4.relayed = EstimatorFrame((1.0, 2.0, 0.0)), None
        parameters = {"vehicle": "mavlink", "max_stamp_offset": 5, **px4.node_parameters}
        with running_node("px4_relay", parameters, "-r", f"__ns:={namespace}"):
            px4.until(lambda: px4.relayed)
    heard = px4.relayed
    assert (heard.y, heard.x, -heard.z) == pytest.approx(START + np.array([1, 2, 0]), abs=0.01)
    assert (heard.frame_id, heard.child_frame_id) == (
        dialect.MAV_FRAME_LOCAL_FRD,
        dialect.MAV_FRAME_BODY_FRD,
    )
