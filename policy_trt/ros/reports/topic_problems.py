"""Why a subscription hears nothing, from what discovery shows."""

from typing import Any

from rclpy.qos import (
    DurabilityPolicy,
    QoSCompatibility,
    QoSProfile,
    ReliabilityPolicy,
    qos_check_compatible,
)

from policy_trt.errors import one_line

_SUGGESTED_TOPICS = 3
_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


def why_silent(node: Any, topic: str, message_type: type, qos: QoSProfile) -> str:
    """The cause and remedy, with no full stop. `topic` is as given to create_subscription."""
    name = node.resolve_topic_name(topic)
    wanted = f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"
    publishers = node.get_publishers_info_by_topic(name)
    if not publishers:
        return f"nothing publishes {name}; {_where_else(node, wanted)}"
    matching = [publisher for publisher in publishers if publisher.topic_type == wanted]
    if not matching:
        found = publishers[0].topic_type
        compressed = {found, wanted} == set(_IMAGES)
        remedy = "set depth_transport to match" if compressed else "use a topic of that type"
        return f"{name} carries {found}, not {wanted}; {remedy}"
    conflicts = [_qos_conflict(publisher.qos_profile, qos, wanted) for publisher in matching]
    if all(conflicts):
        return f"{name} has incompatible QoS: {conflicts[0]}"
    return f"{name} has a publisher, but nothing arrives; {_delivery_remedy(wanted)}"


def _where_else(node: Any, wanted: str) -> str:
    # The graph also lists topics that are only subscribed to.
    others = [
        name
        for name, types in node.get_topic_names_and_types()
        if wanted in types
        and any(info.topic_type == wanted for info in node.get_publishers_info_by_topic(name))
    ]
    if wanted.startswith("px4_msgs/"):
        # Another release of PX4 gives the topic another version, and so another name.
        first = f"check autopilot_namespace against {others[0]}" if others else "start the agent"
        return f"{first}, and {_delivery_remedy(wanted)}"
    if not others:
        return "start its source, with the same ROS_DOMAIN_ID"
    # Cameras publish many images, of which only the depth is of use.
    others.sort(key=lambda name: ("depth" not in name, name))
    return f"try {' or '.join(others[:_SUGGESTED_TOPICS])}"


def _qos_conflict(offered: QoSProfile, requested: QoSProfile, wanted: str) -> str:
    compatibility, reason = qos_check_compatible(offered, requested)
    if compatibility != QoSCompatibility.ERROR:
        return ""
    if (offered.reliability, requested.reliability) == (
        ReliabilityPolicy.BEST_EFFORT,
        ReliabilityPolicy.RELIABLE,
    ):
        remedy = "set depth_qos to best_effort" if wanted in _IMAGES else "publish it reliably"
        return f"its publisher is best effort; {remedy}"
    if (offered.durability, requested.durability) == (
        DurabilityPolicy.VOLATILE,
        DurabilityPolicy.TRANSIENT_LOCAL,
    ):
        return "its publisher is volatile; publish it as transient local"
    return f"{one_line(reason, 120).rstrip(';')}; change its publisher's QoS"


def _delivery_remedy(wanted: str) -> str:
    if wanted.startswith("px4_msgs/"):
        return "check that px4_msgs was built from the branch that matches the firmware"
    if wanted == "mavros_msgs/msg/State":
        return "check that MAVROS is connected to the autopilot"
    if wanted in _IMAGES:
        return (
            "check that the camera streams, and that its driver and this node both have "
            "the DDS profile for large frames (docs/sensors.md)"
        )
    return "check that its source is running and has started to send"
