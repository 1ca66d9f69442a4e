"""A stand-in for VINS: the simulator's true motion, in a frame with its own origin and heading."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry as OdometryMessage

from policy_trt.flight.messages import Odometry
from policy_trt.geometry.frames import (
    Pose,
    quaternion_from_rotation,
    rotation_from_euler,
    rotation_from_quaternion,
)
from policy_trt.ros import messages, qos
from policy_trt.ros.vehicles.px4 import px4_topic
from policy_trt.vehicle import inputs

# As docs/px4.md advises, and with the simulated GPS receiver off.
WITHOUT_GPS: dict[str, float] = {
    "EKF2_EV_CTRL": 15,
    "EKF2_HGT_REF": 3,
    "EKF2_GPS_CTRL": 0,
    "EKF2_MAG_TYPE": 5,
    "SYS_HAS_GPS": 0,
    "SENS_EN_GPSSIM": 0,
}
_TRUE_PLACE, _TRUE_ATTITUDE = "vehicle_local_position_groundtruth", "vehicle_attitude_groundtruth"
_ODOM_FROM_TRUTH = Pose(np.array([-4.0, 3.0, 0.0]), rotation_from_euler(yaw=math.pi / 2))


def tells_the_truth(build: Path) -> bool:
    topics = build / "src/modules/uxrce_dds_client/dds_topics.h"
    return topics.is_file() and _TRUE_PLACE in topics.read_text()


class Vision:
    def __init__(self, node: Any) -> None:
        self.track: list[np.ndarray] = []
        self._attitude: Any = None
        self._odometry = node.create_publisher(OdometryMessage, "odom", qos.RELIABLE)
        for kind, name, callback in (
            ("VehicleAttitude", _TRUE_ATTITUDE, self._on_attitude),
            ("VehicleLocalPosition", _TRUE_PLACE, self._on_place),
        ):
            node.create_subscription(*px4_topic(kind, f"out/{name}"), callback, qos.NEWEST)

    def _on_attitude(self, message: Any) -> None:
        self._attitude = message.q

    def _on_place(self, true: Any) -> None:
        if self._attitude is None:
            return
        rotation = rotation_from_quaternion(inputs.attitude_from_px4(self._attitude))
        velocity_body = inputs.swap_enu_and_ned((true.vx, true.vy, true.vz)) @ rotation
        pose = _ODOM_FROM_TRUTH.compose(
            Pose(inputs.swap_enu_and_ned((true.x, true.y, true.z)), rotation)
        )
        message = OdometryMessage(header=messages.header(true.timestamp * 1000, "odom"))
        xyzw = quaternion_from_rotation(pose.rotation)
        messages.set_pose(message.pose.pose, Odometry(0, pose.position, xyzw, velocity_body))
        messages.set_xyz(message.twist.twist.linear, velocity_body)
        self._odometry.publish(message)
        self.track.append(pose.position)
