"""The node that passes `odom` on to PX4's estimator."""

import sys
import time
from functools import partial
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node

from policy_trt.documents import validate
from policy_trt.errors import InputError
from policy_trt.ros import qos
from policy_trt.ros.command_line import parameter_sources
from policy_trt.ros.inbox import Feed
from policy_trt.ros.node_thread import NodeThread
from policy_trt.ros.reports.advice import Advice
from policy_trt.ros.vehicles.link import autopilot_topic
from policy_trt.ros.vehicles.px4 import VISION, px4_topic
from policy_trt.vehicle.mavlink.odometry import send_odometry
from policy_trt.vehicle.mavlink.peer import VISUAL_ODOMETRY, Peer
from policy_trt.vehicle.mavlink.port import Port
from policy_trt.vehicle.node_settings import NODE_NAME, NodeSettings
from policy_trt.vehicle.parameter_files import values_for
from policy_trt.vehicle.vision_relay import VisionRelay

_REVIEW_S = 1.0


def _now(node: Any) -> float:
    return float(node.get_clock().now().nanoseconds * 1e-9)


class _OverDds:
    def __init__(self, node: Any, settings: NodeSettings) -> None:
        self._kind, topic = px4_topic(*VISION)
        self._out = node.create_publisher(self._kind, autopilot_topic(settings, topic), qos.NEWEST)
        self.name = self._out.topic_name

    def send(self, fields: dict[str, Any]) -> None:
        self._out.publish(self._kind(**fields))

    def why_unheard(self) -> str:
        is_heard = self._out.get_subscription_count()
        return "" if is_heard else f"nothing subscribes to {self.name}; start the agent"


class _OverMavlink:
    def __init__(self, node: Any, settings: NodeSettings) -> None:
        self.name = settings.mavlink_url
        port = Port(self.name, VISUAL_ODOMETRY)
        self._peer = Peer(port, settings.mavlink_system_id, partial(_now, node))
        self.why_unheard = self._peer.why_silent
        NodeThread(node, "mavlink", self._peer.receive).start()

    def send(self, fields: dict[str, Any]) -> None:
        send_odometry(self._peer, fields)


class Px4Relay(Node):
    """A process of its own, because PX4 needs a position most when the policy node has ended.

    It reads the policy node's parameters, so that the two cannot disagree about the twist.
    """

    def __init__(self) -> None:
        super().__init__("px4_relay")
        policy_node = f"{self.get_namespace().rstrip('/')}/{NODE_NAME}"
        typed = values_for(policy_node, parameter_sources(sys.argv[1:]))
        settings = validate(NodeSettings, typed, "In the parameters")
        if settings.odometry_from_tf:
            raise InputError(
                "The relay does not read TF. Set odometry_from_tf to false, and type the sensor's "
                "position and angles, which the policy node logs."
            )
        is_mavlink = settings.vehicle == "mavlink"
        # Over MAVLink, PX4 synchronises with whichever clock this node has.
        shares_a_clock = is_mavlink or not self.get_parameter("use_sim_time").value
        self._relay = VisionRelay(settings, shares_a_clock)
        self._out = (_OverMavlink if is_mavlink else _OverDds)(self, settings)
        self._in = Feed(Odometry, "odom", self._on_odometry, qos.EVERY)
        self.create_subscription(Odometry, self._in.topic, self._in.callback, self._in.qos)
        self._advice, self._heard_at = Advice(self), 0.0
        self.create_timer(_REVIEW_S, self._review)

    def _on_odometry(self, message: Any) -> None:
        self._heard_at = time.monotonic()
        if (fields := self._relay.fields_for(_now(self), message)) is not None:
            self._out.send(fields)

    def _review(self) -> None:
        if not self._advice.discovery_is_done:
            return
        problem = self._relay.problem
        if time.monotonic() - self._heard_at > _REVIEW_S:
            problem = self._advice.cause_of_silence(self._in)
        if problem := problem or self._out.why_unheard():
            self._advice.warn("relay", f"PX4 gets no odometry: {problem}.")
        else:
            self._advice.tell("relay", f"Relaying odometry to {self._out.name}.")
        self._advice.warn("twist", self._relay.twist_warning)
