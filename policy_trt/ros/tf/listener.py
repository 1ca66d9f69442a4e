"""Listening to TF, from when it is first needed: a busy tree costs as much as odometry does."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from policy_trt.ros import qos
from policy_trt.ros.vehicles.link import message_type
from policy_trt.vehicle.tf_tree import TfTree

# By then every publisher has been discovered, and even a slow one has sent.
_DISCOVERY_S = 3.0


def tf_message_type() -> Any:
    return message_type("tf2_msgs", "TFMessage", "Run `sudo apt install ros-$ROS_DISTRO-tf2-msgs`.")


class TfListener:
    def __init__(self, node: Any) -> None:
        self.tree = TfTree()
        self.on_transform: Callable[[Any], None] = lambda _: None
        self._node, self._began = node, math.inf

    @property
    def has_heard_all(self) -> bool:
        return time.monotonic() - self._began > _DISCOVERY_S

    def listen(self) -> None:
        """Raises UnavailableError without tf2_msgs."""
        if self._began == math.inf:
            for topic, profile in (("/tf", qos.TF), ("/tf_static", qos.TF_STATIC)):
                hear = partial(self._hear, topic == "/tf_static")
                self._node.create_subscription(tf_message_type(), topic, hear, profile)
            self._began = time.monotonic()

    def _hear(self, is_static: bool, message: Any) -> None:
        for stamped in message.transforms:
            self.tree.add(stamped, is_static)
            self.on_transform(stamped)
