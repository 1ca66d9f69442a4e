"""The real node, in its own process, flying stand-in autopilots through real message types."""

import math
import subprocess
import sys
import uuid

import numpy as np
import pytest
from numpy.linalg import norm

pytest.importorskip("rclpy", reason="needs ROS 2")

from support.autopilots.airframe import GOAL, START, START_YAW, EstimatorFrame
from support.autopilots.manoeuvres import (
    AHEAD,
    FAR_AHEAD,
    LEFT,
    assert_flies_around_the_tree,
    assert_holds,
    column,
    come_to_rest,
    farthest_from_the_vehicle,
    set_off,
    take_control,
)

from policy_trt.ros.tools.processes import running_node

pytestmark = pytest.mark.ros
BY_NAME = {"policy": "demo", "backend": "onnx"}
VEHICLES = ["px4", "px4-mavros", "position_command"]
ANOTHER_ORIGIN = EstimatorFrame((3.0, 4.0, 0.0), math.radians(90))
MOVING, AT_REST = 1, 3  # trajectory_flag


@pytest.mark.parametrize(
    ("vehicle", "inputs"),
    [
        ("px4", {"offboard_control_mode", "trajectory_setpoint", "vehicle_command"}),
        ("px4-mavros", {"setpoint_raw/local", "statustext/send"}),
        ("px4-mavlink", set()),
    ],
    ids=["px4", "px4-mavros", "px4-mavlink"],
)
def test_handover_with_a_stale_goal_then_a_flight_then_takeover(fly, vehicle, inputs):
    autopilot = fly(vehicle)
    autopilot.until_state("standby")
    # On the ground the mode may be selected before arming, and that is no handover yet.
    autopilot.armed = False
    autopilot.wait(autopilot.REPORT_S + 0.1)
    autopilot.hand_over()
    autopilot.wait(0.5)
    assert autopilot.state == "standby"
    autopilot.armed = True
    autopilot.switch_mode(offboard=False)

    autopilot.send_goal(FAR_AHEAD)
    autopilot.stick = LEFT
    autopilot.until(lambda: norm(autopilot.vehicle.position - START) > 1.5)
    autopilot.stick = np.zeros(3)
    autopilot.wait(1)
    autopilot.until(lambda: autopilot.signs_of_life and autopilot.speed < 0.05)
    assert autopilot.state == "standby"
    if vehicle == "px4":
        assert not autopilot.received, "setpoints outside Offboard would fight the human"
    else:
        autopilot.until(lambda: farthest_from_the_vehicle(autopilot.received[-1:]) < 0.1)
        assert not column(autopilot.received, "velocity").any()

    # The human flew off the line through the tree, and the flight is to start on it.
    autopilot.stick = -LEFT
    autopilot.until(lambda: (autopilot.vehicle.position - START) @ LEFT < 0.1)
    autopilot.stick = np.zeros(3)
    autopilot.until(lambda: autopilot.speed < 0.05)
    take_control(autopilot)
    assert_holds(autopilot)
    assert_flies_around_the_tree(autopilot)

    set_off(autopilot, GOAL + np.array([500, 0, 0]))
    autopilot.switch_mode(offboard=False)
    autopilot.until_state("standby")
    autopilot.wait(1)
    autopilot.until(lambda: autopilot.speed < 0.05)
    setpoints = len(autopilot.received)
    autopilot.wait(0.5)
    assert vehicle != "px4" or len(autopilot.received) == setpoints
    take_control(autopilot)
    assert_holds(autopilot)

    # Its only commands are to take off and land, and the stand-in counts any other as a breach.
    name = ("policy_trt", autopilot.node.get_namespace())
    topics = [topic for topic, _ in autopilot.node.get_publisher_names_and_types_by_node(*name)]
    relative = {topic.removeprefix(f"{name[1]}/") for topic in topics}
    to_the_autopilot = (topic for topic in relative if topic.startswith(("fmu", "mavros")))
    assert {t.removeprefix("fmu/in/").removeprefix("mavros/") for t in to_the_autopilot} == inputs
    clients = autopilot.node.get_client_names_and_types_by_node(*name)
    asked = {service.rpartition("/")[2] for service, _ in clients}
    assert asked <= {"set_message_interval", "list_parameters", "get_parameters", "command"}
    assert not autopilot.breaches


@pytest.mark.parametrize("body_velocity", [False, True])
def test_handover_in_motion_has_no_jump(fly, body_velocity):
    autopilot = fly("px4", {"body_velocity": body_velocity})
    autopilot.until_state("standby")
    autopilot.stick = drift = 2 * LEFT + AHEAD + np.array([0, 0, 0.7])
    autopilot.wait(1.5)
    autopilot.hand_over()
    first = len(autopilot.received)
    autopilot.until(lambda: len(autopilot.received) > first)
    autopilot.stick = np.zeros(3)
    command = autopilot.received[first].command
    assert command.velocity @ drift > 0.95 * norm(command.velocity) * norm(drift)
    assert math.cos(command.yaw - START_YAW) > 0.95
    autopilot.until_state("ready")
    come_to_rest(autopilot)
    assert farthest_from_the_vehicle(autopilot.received[first:]) < 2


def test_a_position_controller_hears_nothing_before_a_fresh_goal_and_is_flown_to_it(fly):
    controller = fly("position_command")
    controller.leave_goal(FAR_AHEAD)
    controller.until_state("ready")
    controller.wait(1)
    assert controller.state == "ready"
    assert not controller.received

    assert_flies_around_the_tree(controller)
    moving = [each for each in controller.received if norm(each.command.velocity) > 0.1]
    assert {each.message.trajectory_flag for each in moving} == {MOVING}
    controller.until(lambda: controller.received[-1].message.trajectory_flag == AT_REST)


@pytest.mark.parametrize("layout", ["FastDroneCommand", "KumarCommand"])
def test_other_layouts_of_position_command_fly_and_give_way_to_a_human(fly, layout):
    controller = fly(
        "position_command",
        {"layout": layout},
        position_command_type=f"quadrotor_msgs/msg/{layout}",
    )
    take_control(controller)
    set_off(controller)
    assert controller.vehicle.velocity @ AHEAD > 0.7 * controller.speed

    # No mode is reported, so a takeover shows only as a vehicle that does not follow.
    controller.obeys = False
    controller.until_state("tracking_error")
    come_to_rest(controller)
    assert controller.state == "tracking_error"
    assert not controller.breaches


@pytest.mark.parametrize(
    ("vehicle", "options"),
    [("px4", {"reports_control_mode": False}), ("ardupilot-mavros", {}), ("position_command", {})],
    ids=["px4", "ardupilot-mavros", "position_command"],
)
def test_an_estimator_reset_and_then_lost_odometry(fly, vehicle, options):
    stand_in = fly(vehicle, options)
    take_control(stand_in)
    set_off(stand_in)
    place = stand_in.vehicle.position
    stand_in.reset_estimator(EstimatorFrame(tuple(5 * LEFT)))
    stand_in.until_state("odometry_jump")
    stand_in.wait(1)
    come_to_rest(stand_in)
    assert stand_in.state == "odometry_jump"
    assert abs((stand_in.vehicle.position - place) @ LEFT) < 2, "the stop was not shifted"

    set_off(stand_in)
    stand_in.sends_odometry = False
    stand_in.until(lambda: any(state.startswith("odometry_late") for state in stand_in.states))
    stand_in.until_silence()
    assert norm(stand_in.received[-1].command.velocity) < 0.3, "it fell silent before braking"
    heard = stand_in.messages_heard
    stand_in.until(lambda: vehicle != "px4" or stand_in.in_failsafe)
    assert stand_in.messages_heard == heard
    assert not stand_in.breaches


@pytest.mark.parametrize("vehicle", ["px4", "ardupilot-mavros"])
def test_a_second_odometry_source_is_flown_on_only_while_it_agrees(fly, vehicle):
    elsewhere = f"/autopilot_{uuid.uuid4().hex[:8]}"
    autopilot = fly(
        vehicle,
        {"prefix": f"{elsewhere}/"},
        autopilot_namespace=elsewhere,
        odometry_source="odom",
    )
    autopilot.second_source = ANOTHER_ORIGIN
    autopilot.until_state("frame_mismatch")
    # ArduPilot needs no heartbeat for this switch.
    autopilot.switch_mode(offboard=True)
    autopilot.wait(1.5)
    autopilot.send_goal(FAR_AHEAD)
    autopilot.wait(1)
    assert autopilot.state == "frame_mismatch"
    assert autopilot.messages_heard == 0

    autopilot.switch_mode(offboard=False)
    autopilot.second_source = autopilot.frame
    take_control(autopilot)
    set_off(autopilot)
    assert autopilot.vehicle.velocity @ AHEAD > 0.7 * autopilot.speed

    # The source restarts in flight. A stop shifted along with it would be a lunge.
    first, place = len(autopilot.received) - 1, autopilot.vehicle.position
    autopilot.second_source = ANOTHER_ORIGIN
    autopilot.until_silence()
    autopilot.until(lambda: autopilot.speed < 0.1)
    assert autopilot.halts > 3
    assert norm(autopilot.vehicle.position - place) < 2
    assert farthest_from_the_vehicle(autopilot.received[first:]) < 3
    assert not autopilot.breaches


def test_a_position_controller_is_not_commanded_while_two_sources_share_the_topic(fly):
    controller = fly("position_command")
    controller.second_source = ANOTHER_ORIGIN
    controller.until_state("odometry_jump")
    controller.send_goal(FAR_AHEAD)
    controller.wait(1.5)
    assert controller.state == "odometry_jump"
    assert controller.messages_heard == 0


@pytest.mark.parametrize("vehicle", [*VEHICLES, "px4-mavlink"])
def test_shadow_mode_plans_but_sends_the_autopilot_nothing(fly, vehicle):
    stand_in = fly(vehicle, shadow=True)
    stand_in.until_state("ready")
    stand_in.send_goal(FAR_AHEAD)
    stand_in.until_state("flying")
    stand_in.wait(1)
    assert stand_in.messages_heard == 0


@pytest.mark.parametrize(
    ("parameters", "package"),
    [
        ({"vehicle": "px4"}, "px4_msgs"),
        ({"vehicle": "mavros"}, "mavros_msgs"),
        ({"vehicle": "position_command", "position_command_type": "no_msgs/msg/Any"}, "no_msgs"),
    ],
    ids=list(VEHICLES),
)
def test_a_missing_message_package_ends_the_node_and_is_named(tmp_path, parameters, package):
    if subprocess.run([sys.executable, "-c", f"import {package}"], check=False).returncode == 0:
        pytest.skip(f"is about machines without {package}")
    log = tmp_path / "log"
    parameters = {**BY_NAME, **parameters}
    with log.open("w") as output, running_node("policy_node", parameters, output=output) as node:
        assert node.wait(60) == 2
    assert package in log.read_text()
    assert "Traceback" not in log.read_text()
