"""The node that passes `odom` on to PX4's estimator."""

import sys
import time
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node

from policy_trt.documents import validate
from policy_trt.ros import qos
from policy_trt.ros.command_line import parameter_sources
from policy_trt.ros.inbox import Feed
from policy_trt.ros.reports.advice import Advice
from policy_trt.ros.vehicles.link import autopilot_topic
from policy_trt.ros.vehicles.px4 import VISION, px4_topic
from policy_trt.vehicle.node_settings import NODE_NAME, NodeSettings
from policy_trt.vehicle.parameter_files import values_for
from policy_trt.vehicle.vision_relay import VisionRelay

_REVIEW_S = 1.0


class Px4Relay(Node):
    """A process of its own, because PX4 needs a position most when the policy node has ended.

    It reads the policy node's parameters, so that the two cannot disagree about the twist.
    """

    def __init__(self) -> None:
        super().__init__("px4_relay")
        policy_node = f"{self.get_namespace().rstrip('/')}/{NODE_NAME}"
        typed = values_for(policy_node, parameter_sources(sys.argv[1:]))
        settings = validate(NodeSettings, typed, "In the parameters")
        self._relay = VisionRelay(settings, not self.get_parameter("use_sim_time").value)
        self._kind, topic = px4_topic(*VISION)
        self._out = self.create_publisher(self._kind, autopilot_topic(settings, topic), qos.NEWEST)
        self._in = Feed(Odometry, "odom", self._on_odometry, qos.EVERY)
        self.create_subscription(Odometry, self._in.topic, self._in.callback, self._in.qos)
        self._advice, self._heard_at = Advice(self), 0.0
        self.create_timer(_REVIEW_S, self._review)

    def _on_odometry(self, message: Any) -> None:
        self._heard_at = time.monotonic()
        fields = self._relay.fields_for(self.get_clock().now().nanoseconds * 1e-9, message)
        if fields is not None:
            self._out.publish(self._kind(**fields))

    def _review(self) -> None:
        if not self._advice.discovery_is_done:
            return
        problem = self._relay.problem
        if time.monotonic() - self._heard_at > _REVIEW_S:
            problem = self._advice.cause_of_silence(self._in)
        elif not self._out.get_subscription_count():
            problem = f"nothing subscribes to {self._out.topic_name}; start the agent"
        if problem:
            self._advice.warn("relay", f"PX4 gets no odometry: {problem}.")
        else:
            self._advice.tell("relay", f"Relaying odometry to {self._out.topic_name}.")
        self._advice.warn("twist", self._relay.twist_warning)
