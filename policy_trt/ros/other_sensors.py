"""The topics of the sensors that `sensors` names, as the Pilot's signals."""

from collections.abc import Callable
from typing import Any

from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from policy_trt.errors import InputError
from policy_trt.flight.messages import DepthFrame, Scan
from policy_trt.ros import qos
from policy_trt.ros.inbox import Feed
from policy_trt.ros.sensors import DepthSource
from policy_trt.ros.vehicles.link import message_type
from policy_trt.sensor_settings import Sensor
from policy_trt.vehicle import wire
from policy_trt.vehicle.node_settings import NodeSettings

# Takes the sensor's name, and its reading or why that cannot be read.
Deliver = Callable[[str, DepthFrame | Scan | str], object]
_LIVOX_REMEDY = "Source the workspace of livox_ros_driver2, or have it publish PointCloud2."


def message_of(sensor: Sensor) -> Any:
    if sensor.message == "CustomMsg":
        return message_type("livox_ros_driver2", "CustomMsg", _LIVOX_REMEDY)
    return PointCloud2 if sensor.kind == "lidar" else Image


def feeds_of_the_others(
    node: Any, settings: NodeSettings, odometry_frame_id: Callable[[], str], deliver: Deliver
) -> dict[str, Feed]:
    profile = qos.NEWEST if settings.depth_qos == "best_effort" else qos.NEWEST_RELIABLE

    def feed(name: str, sensor: Sensor) -> Feed:
        topic, info = sensor.topic_for(name), None
        read: Callable[[bytes], DepthFrame | Scan] = wire.read_livox
        if sensor.kind == "depth":
            source = DepthSource(node.resolve_topic_name(topic), "auto", is_raw=True)
            info = Feed(CameraInfo, sensor.info_topic_for(name), source.on_info, qos.NEWEST, True)
            read = source.frame_of
        elif sensor.message == "PointCloud2":
            read = lambda data: wire.read_cloud(data, odometry_frame_id())  # noqa: E731

        def on_message(data: bytes) -> None:
            try:
                reading: DepthFrame | Scan | str = read(data)
            except InputError as error:
                reading = str(error)
            deliver(name, reading)

        return Feed(message_of(sensor), topic, on_message, profile, is_raw=True, companion=info)

    return {name: feed(name, sensor) for name, sensor in settings.sensors.items()}
