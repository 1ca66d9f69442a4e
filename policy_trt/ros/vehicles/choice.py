"""The link that the `vehicle` parameter names. Each imports its messages only when made."""

from typing import Any

from rclpy.exceptions import InvalidTopicNameException

from policy_trt.errors import InputError
from policy_trt.ros.vehicles.link import Link
from policy_trt.ros.vehicles.mavlink import MavlinkLink
from policy_trt.ros.vehicles.mavros import MavrosLink
from policy_trt.ros.vehicles.position_command import PositionCommandLink
from policy_trt.ros.vehicles.px4 import Px4Link
from policy_trt.vehicle.node_settings import NodeSettings

_LINKS = {
    "generic": Link,
    "mavlink": MavlinkLink,
    "px4": Px4Link,
    "mavros": MavrosLink,
    "position_command": PositionCommandLink,
}


def make_link(node: Any, settings: NodeSettings) -> Link:
    try:
        return _LINKS[settings.vehicle](node, settings)
    except InvalidTopicNameException as error:
        raise InputError(
            f"autopilot_namespace {settings.autopilot_namespace!r} is not a ROS namespace. "
            "Write it like /px4_1."
        ) from error
