"""Filling ROS messages.

Every number is made a Python float: rclpy sends a NumPy float32 or an int as garbage.
"""

import array
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Transform, Twist
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header
from trajectory_msgs.msg import MultiDOFJointTrajectory, MultiDOFJointTrajectoryPoint

from policy_trt.flight.messages import Odometry, Setpoint
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import heading, rotation_from_quaternion
from policy_trt.vehicle.inputs import xyz, xyzw


def stamp(time_ns: int) -> Any:
    return Time(sec=time_ns // 10**9, nanosec=time_ns % 10**9)


def nanoseconds(time: Any) -> int:
    return int(time.sec * 10**9 + time.nanosec)


def header(time_ns: int, frame_id: str) -> Any:
    return Header(stamp=stamp(time_ns), frame_id=frame_id)


def cloud(header: Any, rows: np.ndarray) -> Any:
    """Each row has x, y and z, and may have a time after them."""
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate(("x", "y", "z", "time")[: rows.shape[1]])
    ]
    data = array.array("B", np.asarray(rows, "<f4").tobytes())
    layout = {"height": 1, "width": len(rows), "point_step": 4 * len(fields), "row_step": len(data)}
    return PointCloud2(header=header, fields=fields, data=data, is_dense=True, **layout)


def set_xyz(vector: Any, values: Iterable[float]) -> None:
    vector.x, vector.y, vector.z = map(float, values)


def set_pose(pose: Any, odometry: Odometry) -> None:
    set_xyz(pose.position, odometry.position)
    turn = pose.orientation
    turn.x, turn.y, turn.z, turn.w = map(float, odometry.orientation_xyzw)


def fill_header(header: Any, time_ns: int, frame_id: str) -> None:
    header.stamp.sec, header.stamp.nanosec = divmod(time_ns, 10**9)
    header.frame_id = frame_id


def set_yaw(quaternion: Any, yaw: float) -> None:
    quaternion.z, quaternion.w = math.sin(yaw / 2), math.cos(yaw / 2)


def trajectory_message(points: int) -> Any:
    """A message to fill and send again and again, which costs half as much as a new one."""
    return MultiDOFJointTrajectory(
        joint_names=["base_link"],
        points=[
            MultiDOFJointTrajectoryPoint(
                transforms=[Transform()], velocities=[Twist()], accelerations=[Twist()]
            )
            for _ in range(points)
        ],
    )


def fill_point(point: Any, setpoint: Setpoint, time_from_start: float = 0.0) -> None:
    set_xyz(point.transforms[0].translation, setpoint.position.tolist())
    set_yaw(point.transforms[0].rotation, setpoint.yaw)
    set_xyz(point.velocities[0].linear, setpoint.velocity.tolist())
    point.velocities[0].angular.z = float(setpoint.yaw_rate)
    set_xyz(point.accelerations[0].linear, setpoint.acceleration.tolist())
    if time_from_start:
        whole, nanoseconds = divmod(round(time_from_start * 1e9), 10**9)
        point.time_from_start = Duration(sec=whole, nanosec=nanoseconds)


def setpoint_from(point: Any) -> Setpoint:
    transform, velocity = point.transforms[0], point.velocities[0]
    yaw = heading(rotation_from_quaternion(xyzw(transform.rotation)))
    acceleration = xyz(point.accelerations[0].linear)
    return Setpoint(
        xyz(transform.translation), xyz(velocity.linear), acceleration, yaw, velocity.angular.z
    )


def camera_info(camera: Camera) -> Any:
    intrinsics = [camera.fx, 0.0, camera.cx, 0.0, camera.fy, camera.cy, 0.0, 0.0, 1.0]
    return CameraInfo(width=camera.width, height=camera.height, k=intrinsics)


def depth_image(pixels: np.ndarray) -> Any:
    height, width = pixels.shape
    return Image(
        height=height,
        width=width,
        encoding="16UC1" if pixels.dtype == np.uint16 else "32FC1",
        step=width * pixels.itemsize,
        data=array.array("B", pixels.tobytes()),
    )
