"""The Pilot's signals as standard ROS 2 messages, built without ROS."""

import math
from typing import Any

import numpy as np

from policy_trt.extras import require
from policy_trt.flight.messages import DepthFrame, Odometry, Setpoint
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import is_rotation, rotation_from_quaternion
from policy_trt.navigation.guard import Verdict
from policy_trt.navigation.sight import LEGEND

BODY_FRAME, CAMERA_FRAME = "base_link", "camera"
# The numbers of a PointField's type, two kinds of Marker, and a Marker's action.
_FLOAT32, _LINE_LIST, _TEXT, _DELETE = 7, 5, 9, 2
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

    def _transform(self, position: np.ndarray, xyzw: Any) -> Any:
        turn = self._geometry("Quaternion", *xyzw)
        return self._geometry("Transform", self._geometry("Vector3", *position), turn)

    def _twist(self, linear: np.ndarray, yaw_rate: float = 0.0) -> Any:
        angular = self._geometry("Vector3", 0, 0, yaw_rate)
        return self._geometry("Twist", self._geometry("Vector3", *linear), angular)

    def text(self, text: str) -> Any:
        return self._new("std_msgs", "String", text)

    def image(self, frame: DepthFrame, frame_id: str = CAMERA_FRAME) -> Any:
        pixels = np.ascontiguousarray(frame.pixels, frame.pixels.dtype.newbyteorder("<"))
        encoding = "16UC1" if pixels.dtype.kind == "u" else "32FC1"
        layout = (*pixels.shape, encoding, 0, pixels.strides[0])
        header = self._header(frame.stamp, frame_id)
        return self._new("sensor_msgs", "Image", header, *layout, pixels.view(np.uint8).ravel())

    def camera_info(self, stamp: float, camera: Camera) -> Any:
        p = np.array([[camera.fx, 0, camera.cx, 0], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]])
        whole = self._new("sensor_msgs", "RegionOfInterest", 0, 0, 0, 0, False)
        header, size = self._header(stamp, CAMERA_FRAME), (camera.height, camera.width)
        model = "rational_polynomial" if len(camera.distortion) > 5 else "plumb_bob"
        lens = (
            "equidistant" if camera.is_fisheye else model,
            np.array(camera.distortion or [0.0] * 5),
        )
        optics = (*lens, p[:, :3].ravel(), np.eye(3).ravel(), p.ravel())
        return self._new("sensor_msgs", "CameraInfo", header, *size, *optics, 0, 0, whole)

    def odometry(self, odometry: Odometry, frame_id: str) -> Any:
        """With the twist in the body frame, as ROS defines it."""
        xyzw, velocity = odometry.orientation_xyzw, odometry.velocity_world
        if is_rotation(xyzw) and np.isfinite(velocity).all():
            velocity = rotation_from_quaternion(xyzw).T @ velocity
        pose = self._pose(odometry.position, xyzw)
        return self._new(
            "nav_msgs",
            "Odometry",
            self._header(odometry.stamp, frame_id),
            BODY_FRAME,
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
        transform = self._transform(setpoint.position, (0, 0, math.sin(half), math.cos(half)))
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
            "trajectory_msgs", "MultiDOFJointTrajectory", header, [BODY_FRAME], [point]
        )

    def transforms(self, stamp: float, links: list[Any]) -> Any:
        """Each link is a parent, a child, and the child's position and quaternion."""
        stamped = [
            self._geometry(
                "TransformStamped",
                self._header(stamp, parent),
                child,
                self._transform(position, xyzw),
            )
            for parent, child, position, xyzw in links
        ]
        return self._new("tf2_msgs", "TFMessage", stamped)

    def cloud(self, stamp: float, frame_id: str, points: np.ndarray) -> Any:
        fields = [
            self._new("sensor_msgs", "PointField", axis, 4 * index, _FLOAT32, 1)
            for index, axis in enumerate(("x", "y", "z", "time")[: points.shape[1]])
        ]
        data = np.ascontiguousarray(points, "<f4").view(np.uint8).ravel()
        layout = (1, len(points), fields, False, 4 * len(fields), len(data))
        header = self._header(stamp, frame_id)
        return self._new("sensor_msgs", "PointCloud2", header, *layout, data, True)

    def markers(self, markers: list[Any]) -> Any:
        return self._new("visualization_msgs", "MarkerArray", markers)

    def judged_lines(self, stamp: float, frame_id: str, lines: list[tuple[Verdict, Any]]) -> Any:
        points, colours = [], []
        for verdict, line in lines:
            ends = line.repeat(2, axis=0)[1:-1].tolist()
            points += [self._geometry("Point", *end) for end in ends]
            colours += [self._new("std_msgs", "ColorRGBA", *LEGEND[verdict][1], 1)] * len(ends)
        marker = self._marker(stamp, frame_id, "candidates", _LINE_LIST, 0.03)
        marker.points, marker.colors, marker.action = points, colours, 0 if points else _DELETE
        return marker

    def name_tag(self, stamp: float, name: str) -> Any:
        marker = self._marker(stamp, BODY_FRAME, "vehicle", _TEXT, 0.3)
        marker.text, marker.frame_locked, marker.pose.position.z = name, True, 0.4
        return marker

    def _marker(self, stamp: float, frame_id: str, namespace: str, kind: int, size: float) -> Any:
        header, nothing = self._header(stamp, frame_id), np.empty(0, np.uint8)
        return self._types["visualization_msgs/msg/Marker"](
            header=header,
            ns=namespace,
            id=0,
            type=kind,
            action=0,
            pose=self._pose(np.zeros(3)),
            scale=self._geometry(
                "Vector3", *([size, 0, 0] if kind == _LINE_LIST else [0, 0, size])
            ),
            color=self._new("std_msgs", "ColorRGBA", 1, 1, 1, 1),
            lifetime=self._new("builtin_interfaces", "Duration", 0, 0),
            frame_locked=False,
            points=[],
            colors=[],
            texture_resource="",
            texture=self._new("sensor_msgs", "CompressedImage", header, "", nothing),
            uv_coordinates=[],
            text="",
            mesh_resource="",
            mesh_file=self._new("visualization_msgs", "MeshFile", "", nothing),
            mesh_use_embedded_materials=False,
        )
