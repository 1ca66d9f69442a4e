"""Simulated time that waits for the policy node."""

import math
import time
from typing import Any

from rosgraph_msgs.msg import Clock

from policy_trt.ros import messages, qos
from policy_trt.vehicle.node_settings import NODE_NAME

_START_NS = 100 * 10**9
_REPEAT_S = 0.1


class SteppedClock:
    """Publishes /clock, never more than `lead` steps ahead of what the node has dealt with.

    However busy the host is, the node then sees its inputs come on time, so it can fly with the
    watchdogs that it has on a vehicle. Publish a step's messages before the step's time.
    """

    def __init__(self, node: Any, step_s: float, lead: int) -> None:
        self.now_ns = self._answered_ns = _START_NS
        self._node, self._step_ns = node, round(step_s * 1e9)
        self._lead_ns = lead * self._step_ns
        self._published_at = -math.inf
        self._publisher = node.create_publisher(Clock, "/clock", qos.RELIABLE)
        self._answers = node.create_subscription(
            Clock, f"{NODE_NAME}/caught_up", self._on_answer, qos.NEWEST
        )

    @property
    def has_follower(self) -> bool:
        return bool(self._node.count_publishers(self._answers.topic_name))

    def is_held_back(self) -> bool:
        if self.now_ns - self._answered_ns < self._lead_ns or not self.has_follower:
            return False
        # The time or its answer may have been lost, as it is while the two discover each other.
        if time.monotonic() - self._published_at > _REPEAT_S:
            self.publish()
        return True

    def advance(self) -> None:
        self.now_ns += self._step_ns

    def publish(self) -> None:
        self._published_at = time.monotonic()
        self._publisher.publish(Clock(clock=messages.stamp(self.now_ns)))

    def _on_answer(self, message: Any) -> None:
        self._answered_ns = messages.nanoseconds(message.clock)
