"""The camera's and odometry's topics, as the Pilot's signals."""

from collections.abc import Callable
from typing import Any

from nav_msgs.msg import Odometry as OdometryMessage
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from policy_trt.flight.messages import DepthFrame, Odometry
from policy_trt.ros import qos
from policy_trt.ros.inbox import Feed
from policy_trt.vehicle import wire
from policy_trt.vehicle.camera_info import CameraDescription
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.twist import TwistReader


def depth_topic(settings: NodeSettings) -> tuple[Any, str, Any]:
    """Its type, its name and its QoS."""
    kind = Image if settings.depth_transport == "raw" else CompressedImage
    profile = qos.NEWEST if settings.depth_qos == "best_effort" else qos.NEWEST_RELIABLE
    return kind, "depth/image", profile


def odometry_feed(topic: str, twist: TwistReader, deliver: Callable[[Odometry], object]) -> Feed:
    def on_message(data: bytes) -> None:
        if odometry := wire.read_odometry(data, twist):
            deliver(odometry)

    return Feed(OdometryMessage, topic, on_message, qos.EVERY, is_raw=True)


class DepthSource:
    def __init__(self, node: Any, settings: NodeSettings) -> None:
        topic = node.resolve_topic_name(depth_topic(settings)[1])
        self.description = CameraDescription(topic, settings.depth_lens)
        self._settings, self._is_raw = settings, settings.depth_transport == "raw"
        self._described_by = b""

    def feeds(self, on_image: Callable[[Any], None]) -> dict[str, Feed]:
        kind, topic, profile = depth_topic(self._settings)
        info = Feed(CameraInfo, "depth/camera_info", self._on_info, qos.NEWEST, is_raw=True)
        return {"depth": Feed(kind, topic, on_image, profile, self._is_raw, companion=info)}

    def frame_of(self, image: Any) -> DepthFrame:
        """Raises InputError."""
        if self._is_raw:
            return self.description.frame(*wire.read_image(image))
        return self.description.frame_of(image)

    def _on_info(self, data: bytes) -> None:
        if (description := wire.without_stamp(data)) != self._described_by:
            self._described_by = description
            self.description.hear(deserialize_message(data, CameraInfo))
