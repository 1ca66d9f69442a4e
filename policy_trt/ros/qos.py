"""Quality-of-service profiles."""

from typing import Any

from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions

# A best-effort reader matches every writer, and only the newest message matters.
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
NEWEST_RELIABLE = QoSProfile(depth=1)
# Odometry is queued, so that no jump or bad message goes unseen.
EVERY = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)
RELIABLE = QoSProfile(depth=5)
TF = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
TF_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

OVERRIDES = "qos_overrides."
_POLICIES = ("HISTORY", "DEPTH", "RELIABILITY", "DURABILITY", "DEADLINE", "LIFESPAN", "LIVELINESS")
# The node makes these before it has read its parameters, or only once they are needed.
_MADE_AT_OTHER_TIMES = ("/parameter_events.", "/tf.", "/tf_static.")


def overridable(node: Any, topic: str, role: str) -> dict[str, Any]:
    """The option by which rclpy applies what was typed for this topic, if anything was."""
    typed = [
        name for name in getattr(node, "_parameter_overrides", ()) if name.startswith(OVERRIDES)
    ]
    if not typed:
        return {}
    prefix = f"{OVERRIDES}{node.resolve_topic_name(topic)}.{role}."
    kinds = [getattr(QoSPolicyKind, name) for name in _POLICIES if prefix + name.lower() in typed]
    return {"qos_overriding_options": QoSOverridingOptions(kinds)} if kinds else {}


def unused_overrides(node: Any) -> list[str]:
    return [
        name
        for name in node._parameter_overrides
        if name.startswith(OVERRIDES)
        and not (node.has_parameter(name) or any(map(name.__contains__, _MADE_AT_OTHER_TIMES)))
    ]
