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
from policy_trt.vehicle.node_settings import DepthLens, NodeSettings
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
    """`topic` is the images' full name."""

    def __init__(self, topic: str, lens: DepthLens, is_raw: bool) -> None:
        self.description = CameraDescription(topic, lens)
        self._is_raw, self._described_by = is_raw, b""

    @classmethod
    def of_the_policy(cls, node: Any, settings: NodeSettings) -> "DepthSource":
        topic = node.resolve_topic_name(depth_topic(settings)[1])
        return cls(topic, settings.depth_lens, settings.depth_transport == "raw")

    def feeds(self, settings: NodeSettings, on_image: Callable[[Any], None]) -> dict[str, Feed]:
        kind, topic, profile = depth_topic(settings)
        info = Feed(CameraInfo, "depth/camera_info", self.on_info, qos.NEWEST, is_raw=True)
        feed = Feed(kind, topic, on_image, profile, self._is_raw, companion=info)
        return {"depth": feed} if settings.use_camera else {}

    def frame_of(self, image: Any) -> DepthFrame:
        """Raises InputError."""
        if self._is_raw:
            return self.description.frame(*wire.read_image(image))
        return self.description.frame_of(image)

    def on_info(self, data: bytes) -> None:
        if (description := wire.without_stamp(data)) != self._described_by:
            self._described_by = description
            self.description.hear(deserialize_message(data, CameraInfo))
