"""The Pilot's signals from ROS messages. Only fields are read, so a bag's messages do as well."""

import math
from typing import Any

import numpy as np

from policy_trt.flight.messages import Odometry
from policy_trt.geometry.depth_image import decode_compressed, decode_image
from policy_trt.geometry.frames import is_rotation, norm, rotation_from_quaternion
from policy_trt.vehicle.twist import TwistReader

_PX4_BODY_FRAME = 3


def seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def xyz(vector: Any) -> np.ndarray:
    return np.array([vector.x, vector.y, vector.z])


def xyzw(quaternion: Any) -> np.ndarray:
    return np.array([quaternion.x, quaternion.y, quaternion.z, quaternion.w])


def pixels_from(message: Any) -> np.ndarray:
    """Of an Image, or of a CompressedImage in compressedDepth. Raises InputError."""
    if hasattr(message, "format"):
        return decode_compressed(message.format, bytes(message.data))
    return decode_image(
        message.encoding,
        message.height,
        message.width,
        message.step,
        message.is_bigendian,
        message.data,
    )


def odometry_from(message: Any, twist: TwistReader) -> Odometry:
    """Of a nav_msgs/Odometry."""
    stamp, pose = seconds(message.header.stamp), message.pose.pose
    position, orientation = xyz(pose.position), xyzw(pose.orientation)
    velocity = twist.velocity_world(stamp, position, orientation, xyz(message.twist.twist.linear))
    return Odometry(stamp, position, orientation, velocity, message.header.frame_id)


def swap_enu_and_ned(vector: Any) -> np.ndarray:
    """The conversion is the same both ways."""
    return np.array([vector[1], vector[0], -vector[2]], float)


def attitude_from_px4(wxyz: Any) -> np.ndarray:
    w, x, y, z = map(float, wxyz)
    return np.array([x + y, x - y, w - z, w + z]) / math.sqrt(2)


def attitude_for_px4(xyzw: np.ndarray) -> np.ndarray:
    x, y, z, w = (xyzw / norm(xyzw)).tolist()
    return np.array([w + z, x + y, x - y, w - z]) / math.sqrt(2)


def motion_from_px4(
    position: Any, wxyz: Any, velocity: Any, pose_frame: int, velocity_frame: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Position, orientation and velocity, from north-east-down and a forward-right-down body."""
    orientation, in_world = attitude_from_px4(wxyz), swap_enu_and_ned(velocity)
    if velocity_frame == _PX4_BODY_FRAME and is_rotation(orientation):
        in_world = rotation_from_quaternion(orientation) @ (np.array([1, -1, -1]) * velocity)
    elif velocity_frame != pose_frame or not pose_frame:
        # An unknown frame, or two whose headings differ by an unknown angle.
        in_world = np.full(3, np.nan)
    return swap_enu_and_ned(position), orientation, in_world


def odometry_from_px4(message: Any, frame_id: str = "") -> Odometry:
    """Of a px4_msgs/VehicleOdometry."""
    frames = message.pose_frame, message.velocity_frame
    motion = motion_from_px4(message.position, message.q, message.velocity, *frames)
    stamp, resets = (message.timestamp_sample or message.timestamp) * 1e-6, message.reset_counter
    # PX4 sends only its newest estimate, best effort, so no backlog builds up on the way.
    return Odometry(stamp, *motion, frame_id, int(resets), prompt=True, is_steered_by=True)
