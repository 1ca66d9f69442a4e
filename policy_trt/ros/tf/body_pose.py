"""The body's pose in the forms that RViz knows, where no other node publishes them."""

import logging
from collections import deque
from typing import Any

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry as OdometryMessage

from policy_trt.flight.messages import Odometry
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.geometry.frames import rotation_from_quaternion
from policy_trt.ros import messages, qos
from policy_trt.ros.tf.listener import TfListener, tf_message_type

log = logging.getLogger(__name__)

_PERIOD_NS = 45_000_000


class BodyPose:
    """A frame can have one parent only. So the transform is sent only after listening for a while,
    and never again once someone else has been heard to place the body.
    """

    def __init__(self, node: Any, body_frame: str, tf: TfListener | None) -> None:
        self._node, self._body_frame, self._tf = node, body_frame, tf
        self._odometry = node.create_publisher(OdometryMessage, "~/odom", qos.RELIABLE)
        self._transforms, self._shown_ns = None, 0
        self._own_stamps: deque[int] = deque(maxlen=500)
        self._has_rival = False
        if tf is not None:
            tf.listen()
            self._has_rival, tf.on_transform = len(tf.tree.lineage(body_frame)) > 1, self._hear
            self._transforms = node.create_publisher(tf_message_type(), "/tf", qos.RELIABLE)

    def close(self) -> None:
        for publisher in filter(None, (self._odometry, self._transforms)):
            self._node.destroy_publisher(publisher)

    def is_due(self, time_ns: int) -> bool:
        if 0 <= time_ns - self._shown_ns < _PERIOD_NS:
            return False
        self._shown_ns = time_ns
        return self._transforms is not None or self._odometry.get_subscription_count() > 0

    def show(self, odometry: Odometry, time_ns: int) -> None:
        if why_unusable(odometry):
            return
        header = messages.header(time_ns, odometry.frame_id or "odom")
        message = OdometryMessage(header=header, child_frame_id=self._body_frame)
        messages.set_pose(message.pose.pose, odometry)
        rotation = rotation_from_quaternion(odometry.orientation_xyzw)
        messages.set_xyz(message.twist.twist.linear, odometry.velocity_world @ rotation)
        self._odometry.publish(message)
        if self._tf and self._transforms and self._tf.has_heard_all and not self._has_rival:
            stamped = TransformStamped(header=header, child_frame_id=self._body_frame)
            messages.set_xyz(stamped.transform.translation, odometry.position)
            stamped.transform.rotation = message.pose.pose.orientation
            self._own_stamps.append(time_ns)
            self._transforms.publish(self._transforms.msg_type(transforms=[stamped]))

    def _hear(self, stamped: Any) -> None:
        if self._has_rival or stamped.child_frame_id.lstrip("/") != self._body_frame:
            return
        if messages.nanoseconds(stamped.header.stamp) not in self._own_stamps:
            self._has_rival = True
            log.warning(
                "Another node places %s in TF, so publish_tf sends nothing.", self._body_frame
            )
