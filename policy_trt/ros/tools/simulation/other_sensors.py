"""The further sensors that the policy node expects, as ROS topics."""

from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from policy_trt.errors import InputError
from policy_trt.flight.messages import Scan
from policy_trt.geometry.frames import Pose
from policy_trt.ros import messages, qos
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.rig import Rig
from policy_trt.sim.world import World
from policy_trt.vehicle.node_settings import NodeSettings


class OtherSensors:
    def __init__(
        self, node: Any, flown: NodeSettings, conditions: Conditions, is_stereo: bool, seed: int
    ) -> None:
        self._rig, self._began_ns = Rig(flown, conditions, is_stereo, seed), 0
        self._readings, self._infos = {}, {}
        for name, sensor in flown.sensors.items():
            if sensor.message != "PointCloud2" or sensor.from_tf:
                raise InputError(
                    f"The simulator publishes PointCloud2 and no TF. Leave out {name}.message "
                    f"and {name}.from_tf."
                )
            kind = PointCloud2 if sensor.kind == "lidar" else Image
            self._readings[name] = node.create_publisher(kind, sensor.topic_for(name), qos.RELIABLE)
            if kind is Image:
                topic = sensor.info_topic_for(name)
                self._infos[name] = node.create_publisher(CameraInfo, topic, qos.RELIABLE)

    def publish(self, world: World, body: Pose, time_ns: int) -> None:
        if not self._readings:
            return
        self._began_ns = self._began_ns or time_ns
        for name, reading in self._rig.step(world, body, (time_ns - self._began_ns) * 1e-9):
            header = messages.header(self._began_ns + round(reading.stamp * 1e9), name)
            if isinstance(reading, Scan):
                assert reading.times is not None
                message = messages.cloud(header, np.column_stack([reading.points, reading.times]))
            else:
                assert reading.camera
                message, info = (
                    messages.depth_image(reading.pixels),
                    messages.camera_info(reading.camera),
                )
                message.header = info.header = header
                self._infos[name].publish(info)
            self._readings[name].publish(message)
