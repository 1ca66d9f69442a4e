"""The real node under Guided, over MAVLink and over MAVROS."""

import math
import signal

import numpy as np
import pytest
from numpy.linalg import norm

pytest.importorskip("rclpy", reason="needs ROS 2")
pytest.importorskip("pymavlink", reason="needs the mavlink extra")

from support.autopilots.airframe import GOAL, START
from support.autopilots.autopilot import IN_AIR, ON_GROUND, TAKING_OFF
from support.autopilots.manoeuvres import (
    AHEAD,
    FAR_AHEAD,
    assert_holds,
    column,
    set_off,
    take_control,
)
from support.stage import STEP_S

pytestmark = pytest.mark.ros
BOTH_LINKS = pytest.mark.parametrize("link", ["ardupilot-mavlink", "ardupilot-mavros"])


def watch(ardupilot, seconds):
    """The positions and speeds on the way."""
    end, seen = ardupilot.time + seconds, []
    ardupilot.until(
        lambda: seen.append((ardupilot.vehicle.position, ardupilot.speed)) or ardupilot.time > end
    )
    return map(np.array, zip(*seen, strict=True))


@pytest.mark.parametrize(
    ("link", "options"),
    [("ardupilot-mavlink", {}), ("ardupilot-mavlink", {"serial": True}), ("ardupilot-mavros", {})],
    ids=["udp", "serial", "mavros"],
)
def test_from_silent_streams_through_a_take_off_and_a_flight_to_a_takeover(fly, link, options):
    ardupilot = fly(link, options, speed=4)
    ardupilot.landed_state = ON_GROUND
    ardupilot.until_state("standby")
    ardupilot.switch_mode(offboard=True)
    for ardupilot.landed_state in (ON_GROUND, TAKING_OFF):
        ardupilot.wait(2)
        assert "once the take-off is over" in ardupilot.states[-1]
    assert ardupilot.messages_heard == 0

    ardupilot.landed_state = IN_AIR
    ardupilot.until_state("ready")
    assert_holds(ardupilot)
    ardupilot.send_goal(GOAL)
    began = ardupilot.time
    ardupilot.until_state("arrived", "blocked")
    assert ardupilot.time - began < 15
    assert norm(ardupilot.vehicle.position - GOAL) < 0.5
    assert ardupilot.airframe.least_clearance > 0.2
    assert np.abs(column(ardupilot.received, "yaw_rate")).max() == pytest.approx(math.pi / 3, 0.01)

    set_off(ardupilot, GOAL + np.array([500, 0, 0]))
    ardupilot.switch_mode(offboard=False)
    ardupilot.until_state("standby")
    ardupilot.until_silence()
    ardupilot.until(lambda: ardupilot.speed < 0.05)
    take_control(ardupilot)
    assert_holds(ardupilot)
    assert not ardupilot.faults()
    assert not ardupilot.breaches


@pytest.mark.parametrize(
    ("link", "speed", "brakes"),
    [
        ("ardupilot-mavlink", 1.5, False),
        ("ardupilot-mavlink", 3.7, False),
        ("ardupilot-mavlink", 3.7, True),
        ("ardupilot-mavros", 2.5, False),
    ],
    ids=["accelerating", "cruising", "braking", "mavros"],
)
def test_a_killed_node_leaves_the_vehicle_to_stop(fly, link, speed, brakes):
    ardupilot = fly(link, speed=4)
    take_control(ardupilot)
    set_off(ardupilot, speed=speed)
    if brakes:
        ardupilot.sends_depth = False
        ardupilot.until(lambda: ardupilot.speed < 2.5)
    ardupilot.process.kill()
    positions, speeds = watch(ardupilot, 4)
    distances = norm(positions - positions[0], axis=1)
    assert distances.max() < 6
    assert distances.max() - distances[-1] < 0.5, "it flew back"
    assert speeds.max() < speeds[0] + 1
    assert speeds[-1] < 0.1


@BOTH_LINKS
def test_the_stock_timeout_is_refused_by_name_until_it_is_lowered(fly, link):
    ardupilot = fly(link, {"parameters": {"GUID_TIMEOUT": 3.0}})
    ardupilot.switch_mode(offboard=True)
    ardupilot.until_state("standby")
    ardupilot.send_goal(FAR_AHEAD)
    ardupilot.wait(3)
    assert ardupilot.states[-1].endswith("set GUID_TIMEOUT to 0.2")
    assert ardupilot.messages_heard == 0
    ardupilot.parameters["GUID_TIMEOUT"] = 0.2
    ardupilot.until_state("ready")
    assert_holds(ardupilot)


def test_a_stop_keeps_the_autopilots_own_jerk_and_an_exit_leaves_a_halt_in_force(fly):
    ardupilot = fly("ardupilot-mavlink", {"parameters": {"PSC_JERK_XY": 3.0}}, speed=3)
    take_control(ardupilot)
    set_off(ardupilot, speed=2.6)
    first = len(ardupilot.received)
    ardupilot.process.send_signal(signal.SIGTERM)
    ardupilot.until(lambda: ardupilot.halts)
    stop = ardupilot.received[first:-1]
    assert 2 < np.median(norm(np.diff(column(stop, "acceleration"), axis=0), axis=1)) / STEP_S < 3.1
    assert ardupilot.speed < 0.3
    ardupilot.until(lambda: ardupilot.process.poll() is not None)
    assert ardupilot.process.returncode == 0


@BOTH_LINKS
def test_it_keeps_inside_the_autopilots_fence_and_goes_round_what_that_shuts_out(fly, link):
    ardupilot = fly(link, {"parameters": {"FENCE_ENABLE": 1, "FENCE_RADIUS": 25.0}})
    middle = START + 8 * AHEAD
    ardupilot.draw_fence([(5004, 1.5, *middle[:2])])
    take_control(ardupilot)
    ardupilot.wait(1)
    ardupilot.send_goal(START + 24 * AHEAD)
    ardupilot.until(lambda: "autopilot's fence" in ardupilot.states[-1])
    ardupilot.send_goal(goal := START + 18 * AHEAD)
    ardupilot.until_state("arrived", "blocked")
    assert norm(ardupilot.vehicle.position - goal) < 0.5
    flown = np.array([each.vehicle_position for each in ardupilot.received])
    assert norm((flown - middle)[:, :2], axis=1).min() > 1.5 + 1.5


def test_after_a_failsafe_the_advice_is_ardupilots_own(fly):
    ardupilot = fly("ardupilot-mavros")
    take_control(ardupilot)
    set_off(ardupilot)
    ardupilot.battery_is_low = True
    ardupilot.switch_mode(offboard=False)
    ardupilot.until_state("standby")
    assert "Guided overrides that failsafe" in ardupilot.states[-1]
    assert "heartbeat" not in ardupilot.states[-1]
    for advice in ("set FS_THR_ENABLE to", "set GUID_OPTIONS to 4"):
        ardupilot.until(lambda advice=advice: advice in ardupilot.log())


def test_the_attitude_that_mavros_makes_up_is_named_and_never_flown_on(fly):
    ardupilot = fly("ardupilot-mavros")
    ardupilot.streams_attitude = False
    ardupilot.switch_mode(offboard=True)
    ardupilot.until(lambda: any("no attitude" in state for state in ardupilot.states))
    assert ardupilot.messages_heard == 0
    ardupilot.streams_attitude = True
    ardupilot.until_state("ready")
    assert_holds(ardupilot)
    assert not ardupilot.faults()
