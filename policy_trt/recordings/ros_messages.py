"""The Pilot's signals as standard ROS 2 messages, built without ROS."""

import math
from typing import Any

import numpy as np

from policy_trt.extras import require
from policy_trt.flight.signals import DepthFrame, Odometry, Setpoint
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import is_rotation, rotation_from_quaternion

_LATEST_STAMP_S = 2**31 - 1
_NO_COVARIANCE = np.zeros(36)


def nanoseconds(seconds: float) -> int:
    """A time that ROS cannot hold becomes zero."""
    return round(seconds * 1e9) if 0 <= seconds < _LATEST_STAMP_S else 0


def standard_types(purpose: str) -> Any:
    typesys = require("rosbags.typesys", purpose)
    return typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)


class Messages:
    def __init__(self, store: Any) -> None:
        self._types = store.types

    def _new(self, package: str, name: str, *fields: Any) -> Any:
        return self._types[f"{package}/msg/{name}"](*fields)

    def _geometry(self, name: str, *fields: Any) -> Any:
        return self._new("geometry_msgs", name, *fields)

    def _header(self, stamp: float, frame_id: str) -> Any:
        time = self._new("builtin_interfaces", "Time", *divmod(nanoseconds(stamp), 10**9))
        return self._new("std_msgs", "Header", time, frame_id)

    def _pose(self, position: np.ndarray, xyzw: Any = (0, 0, 0, 1)) -> Any:
        point = self._geometry("Point", *position)
        return self._geometry("Pose", point, self._geometry("Quaternion", *xyzw))

    def _twist(self, linear: np.ndarray, yaw_rate: float = 0.0) -> Any:
        angular = self._geometry("Vector3", 0, 0, yaw_rate)
        return self._geometry("Twist", self._geometry("Vector3", *linear), angular)

    def text(self, text: str) -> Any:
        return self._new("std_msgs", "String", text)

    def image(self, frame: DepthFrame) -> Any:
        pixels = np.ascontiguousarray(frame.pixels, frame.pixels.dtype.newbyteorder("<"))
        encoding = "16UC1" if pixels.dtype.kind == "u" else "32FC1"
        layout = (*pixels.shape, encoding, 0, pixels.strides[0])
        header = self._header(frame.stamp, "camera")
        return self._new("sensor_msgs", "Image", header, *layout, pixels.view(np.uint8).ravel())

    def camera_info(self, stamp: float, camera: Camera) -> Any:
        p = np.array([[camera.fx, 0, camera.cx, 0], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]])
        whole = self._new("sensor_msgs", "RegionOfInterest", 0, 0, 0, 0, False)
        header, size = self._header(stamp, "camera"), (camera.height, camera.width)
        optics = ("plumb_bob", np.zeros(5), p[:, :3].ravel(), np.eye(3).ravel(), p.ravel())
        return self._new("sensor_msgs", "CameraInfo", header, *size, *optics, 0, 0, whole)

    def odometry(self, odometry: Odometry) -> Any:
        """With the twist in the body frame, as ROS defines it."""
        xyzw, velocity = odometry.orientation_xyzw, odometry.velocity_world
        if is_rotation(xyzw) and np.isfinite(velocity).all():
            velocity = rotation_from_quaternion(xyzw).T @ velocity
        pose = self._pose(odometry.position, xyzw)
        return self._new(
            "nav_msgs",
            "Odometry",
            self._header(odometry.stamp, odometry.frame_id),
            "base_link",
            self._geometry("PoseWithCovariance", pose, _NO_COVARIANCE),
            self._geometry("TwistWithCovariance", self._twist(velocity), _NO_COVARIANCE),
        )

    def place(self, stamp: float, frame_id: str, position: np.ndarray) -> Any:
        return self._geometry("PoseStamped", self._header(stamp, frame_id), self._pose(position))

    def path(self, stamp: float, frame_id: str, points: np.ndarray) -> Any:
        poses = [self.place(stamp, frame_id, point) for point in points]
        return self._new("nav_msgs", "Path", self._header(stamp, frame_id), poses)

    def setpoint(self, stamp: float, frame_id: str, setpoint: Setpoint) -> Any:
        half = setpoint.yaw / 2
        transform = self._geometry(
            "Transform",
            self._geometry("Vector3", *setpoint.position),
            self._geometry("Quaternion", 0, 0, math.sin(half), math.cos(half)),
        )
        point = self._new(
            "trajectory_msgs",
            "MultiDOFJointTrajectoryPoint",
            [transform],
            [self._twist(setpoint.velocity, setpoint.yaw_rate)],
            [self._twist(setpoint.acceleration)],
            self._new("builtin_interfaces", "Duration", 0, 0),
        )
        header = self._header(stamp, frame_id)
        return self._new(
            "trajectory_msgs", "MultiDOFJointTrajectory", header, ["base_link"], [point]
        )
