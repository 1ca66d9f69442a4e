"""From the ground to the ground, over each link."""

import pytest
from numpy.linalg import norm
from support import plans
from support.autopilots.airframe import GOAL, START
from support.autopilots.manoeuvres import take_control

pytest.importorskip("rclpy", reason="needs ROS 2")

LINKS = ("px4", "px4-mavlink", "ardupilot-mavlink", "ardupilot-mavros")
SITE = (18.0, -6.0)


@pytest.mark.parametrize("link", LINKS)
def test_a_plan_is_flown_from_arming_to_touchdown(fly, link, tmp_path):
    plan = plans.write_plan(
        tmp_path / "field.plan",
        plans.item(plans.TAKE_OFF, altitude=2),
        plans.item(plans.WAYPOINT, GOAL[:2].tolist(), 2),
        plans.item(plans.LAND, SITE),
    )
    autopilot = fly(link, {"on_the_ground": True}, mission=str(plan))
    autopilot.until_state("standby")
    autopilot.wait(1)
    assert norm(autopilot.vehicle.position[:2] - START[:2]) < 0.01 and not autopilot.errands
    autopilot.hand_over()
    autopilot.until(lambda: autopilot.state == "landed" or autopilot.faults())
    assert autopilot.state == "landed" and not autopilot.breaches
    assert norm(autopilot.vehicle.position[:2] - SITE) < 0.4
    assert min(norm((each.vehicle_position - GOAL)[:2]) for each in autopilot.received) < 0.5
    assert autopilot.errands == [plans.TAKE_OFF] * ("ardupilot" in link) + [plans.LAND]
    if link != "px4":
        autopilot.wait(3)
        told = {text.split()[1].rstrip(":") for text in autopilot.texts}
        assert told >= {state.partition(":")[0] for state in autopilot.states} - {"waiting"}


def test_a_goal_on_the_ground_is_told_to_take_off_first(fly):
    px4 = fly("px4-mavlink", {"on_the_ground": True})
    take_control(px4)
    px4.send_goal(GOAL)
    px4.until_state("goal_rejected")
    assert "take off first" in px4.states[-1]
    assert px4.vehicle.position[2] < 0.15


def test_a_latitude_and_longitude_are_flown_to(fly):
    from sensor_msgs.msg import NavSatFix

    ardupilot = fly("ardupilot-mavlink")
    fixes = ardupilot.node.create_publisher(NavSatFix, "goal_fix", 1)
    take_control(ardupilot)
    ardupilot.until(fixes.get_subscription_count)
    latitude, longitude = plans.on_the_globe(*GOAL[:2])
    fix = NavSatFix(latitude=latitude, longitude=longitude, altitude=612.0)
    fix.status.status = fix.status.STATUS_FIX
    fixes.publish(fix)
    ardupilot.until_state("arrived")
    assert norm(ardupilot.vehicle.position - (*GOAL[:2], START[2])) < 0.5
