"""How a vehicle might coast, or be taken from its safety pilot, tried through the real node."""

import numpy as np
import pytest
from numpy.linalg import norm

pytest.importorskip("rclpy", reason="needs ROS 2")

from support.autopilots.manoeuvres import AHEAD, LEFT, assert_holds, set_off, take_control
from support.autopilots.stand_in import BEST_EFFORT

pytestmark = pytest.mark.ros


def cruise(autopilot):
    take_control(autopilot)
    set_off(autopilot, speed=2.5)
    return autopilot


def assert_the_safety_pilot_keeps_control(autopilot):
    """The sticks work whatever the node does, and a deliberate handover still holds."""
    autopilot.until(lambda: "first select another mode" in autopilot.states[-1])
    autopilot.stick = LEFT
    autopilot.wait(4)
    assert autopilot.in_failsafe
    assert autopilot.vehicle.velocity @ LEFT > 0.9
    autopilot.stick = np.zeros(3)
    autopilot.switch_mode(offboard=False)
    autopilot.wait(2)
    take_control(autopilot)
    assert_holds(autopilot)
    assert not autopilot.breaches


def test_with_mismatched_px4_msgs_offboard_cannot_be_entered(fly):
    px4 = fly("px4", {"status_version": 4})
    px4.stick = 3 * AHEAD
    px4.until(lambda: px4.state == "mode_unknown" and "vehicle_status_v4" in px4.states[-1])
    px4.switch_mode(offboard=True)
    px4.stick = np.zeros(3)
    px4.wait(3)
    assert px4.messages_heard == 0
    assert px4.speed < 0.1


def test_px4_gets_no_heartbeat_for_setpoints_that_it_does_not_take(fly):
    px4 = fly("px4", {"setpoint_topic": "trajectory_setpoint_v1"})
    px4.until(lambda: any("does not subscribe" in state for state in px4.states))
    px4.wait(1)
    assert px4.messages_heard == 0

    # A recorder's subscription looks like PX4's, and then only the vehicle's motion tells.
    from px4_msgs.msg import TrajectorySetpoint

    px4.node.create_subscription(TrajectorySetpoint, "fmu/in/trajectory_setpoint", id, BEST_EFFORT)
    px4.stick = 3 * AHEAD
    px4.wait(2)
    px4.hand_over()
    px4.stick = np.zeros(3)
    px4.until(lambda: px4.in_failsafe or px4.coasted_m > 15)
    assert px4.in_failsafe


@pytest.mark.parametrize("vehicle", ["px4", "px4-mavros", "px4-mavlink", "ardupilot-mavros"])
def test_when_mode_reports_stop_it_brakes_and_then_falls_silent(fly, vehicle):
    autopilot = cruise(fly(vehicle))
    autopilot.reports_mode, stopped_at = False, autopilot.time
    autopilot.until_state("mode_unknown")
    assert autopilot.time - stopped_at < 3.1 * autopilot.REPORT_S + 0.1
    autopilot.until_silence()
    assert not autopilot.received[-1].command.velocity.any()
    # Guided's own filter is still settling when the halt comes.
    assert autopilot.coasted_m <= 0.05 * (vehicle == "ardupilot-mavros")
    autopilot.until(lambda: autopilot.speed < 0.1)

    autopilot.reports_mode = True
    if vehicle == "ardupilot-mavros":
        autopilot.until_state("ready")
        assert_holds(autopilot)
    else:
        assert_the_safety_pilot_keeps_control(autopilot)


def test_a_moving_handover_stops_the_vehicle_before_mavros_tells_of_it(fly):
    autopilot = fly("px4-mavros")
    autopilot.until_state("standby")
    autopilot.stick = 3 * LEFT
    autopilot.wait(2)
    # Just after a report, so that the node hears nothing for a whole second.
    autopilot.until(lambda: autopilot.steps % 50 == 1)
    autopilot.switch_mode(offboard=True)
    place = autopilot.vehicle.position
    autopilot.wait(0.9)
    assert autopilot.state == "standby"
    assert autopilot.speed < 0.5
    autopilot.until_state("ready")
    autopilot.wait(2)
    assert norm(autopilot.vehicle.position - place) < 1.5


@pytest.mark.parametrize("vehicle", ["px4", "px4-mavros", "px4-mavlink"])
def test_a_restarted_node_leaves_the_failsafe_alone(fly, vehicle):
    autopilot = cruise(fly(vehicle))
    autopilot.process.kill()
    autopilot.until(lambda: autopilot.in_failsafe)
    autopilot.start_again()
    assert_the_safety_pilot_keeps_control(autopilot)


@pytest.mark.parametrize(
    ("vehicle", "seconds"), [("px4", 1.1), ("px4", 4), ("px4-mavros", 1.1), ("px4-mavlink", 1.1)]
)
def test_a_link_that_comes_back_leaves_the_failsafe_alone(fly, vehicle, seconds):
    autopilot = cruise(fly(vehicle))
    autopilot.link_is_up = False
    autopilot.wait(seconds)
    assert autopilot.in_failsafe
    autopilot.link_is_up = True
    assert_the_safety_pilot_keeps_control(autopilot)


def test_a_node_that_wakes_from_a_stall_leaves_the_failsafe_alone(fly):
    px4 = cruise(fly("px4"))
    with px4.frozen_node():
        px4.wait(1.2)
    assert_the_safety_pilot_keeps_control(px4)


def test_a_heartbeat_that_a_stall_holds_up_is_too_old_to_count(fly, sabotage):
    pull_trigger = sabotage(
        "flight.control.offboard", "AutopilotHandover._offer", "time.sleep(1.2)"
    )
    px4 = fly("px4", {"in_step": False})
    px4.until(lambda: px4.signs_of_life)
    pull_trigger()
    px4.until(lambda: not px4.can_obey)
    before = px4.signs_of_life
    px4.until(lambda: px4.signs_of_life > before)
    assert not px4.can_obey
