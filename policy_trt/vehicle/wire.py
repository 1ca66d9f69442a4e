"""The busiest messages, read and written as the bytes that DDS carries.

rclpy builds a dozen Python objects for each of them, and copies an image twice more.
"""

import math
import struct
from functools import lru_cache

import numpy as np

from policy_trt.errors import InputError
from policy_trt.flight.messages import Odometry, Scan, Setpoint
from policy_trt.geometry.depth_image import decode_image
from policy_trt.vehicle import clouds
from policy_trt.vehicle.twist import TwistReader

# Four bytes name the encoding, and all that follows is aligned from there on.
_PREAMBLE, _STAMP_END = 4, 12
LITTLE_ENDIAN_CDR, _FIRST_XCDR2 = b"\0\1\0\0", 6
_MOST_FIELDS, _CUT_OFF = 64, "its message is cut off; check its driver"
_COVARIANCE_BYTES = 36 * 8
# What follows the names in an Odometry: a pose and a twist, each with its covariance.
_ODOMETRY_BYTES = (7 + 6) * 8 + 2 * _COVARIANCE_BYTES


class _Cursor:
    """Stands after a message's stamp."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, _PREAMBLE
        self.order = "<" if data[1] & 1 else ">"
        seconds, nanoseconds = self.read("iI", 4, 8)
        self.stamp = seconds + nanoseconds * 1e-9

    def aligned(self, alignment: int) -> int:
        """Where the next value begins."""
        return self._at + (_PREAMBLE - self._at) % alignment

    def read(self, layout: str, alignment: int, size: int) -> tuple:
        start = self.aligned(alignment)
        self._at = start + size
        return struct.unpack_from(self.order + layout, self._data, start)

    def sequence(self) -> memoryview:
        (size,) = self.read("I", 4, 4)
        self._at += size
        return memoryview(self._data)[self._at - size : self._at]

    def text(self) -> str:
        return str(self.sequence()[:-1], "utf-8", "replace")


def read_image(data: bytes) -> tuple[float, np.ndarray, str]:
    """The stamp of a sensor_msgs/Image, its pixels in place and its frame. Raises InputError."""
    try:
        cursor = _Cursor(data)
        frame_id = cursor.text()
        (height, width), encoding = cursor.read("II", 4, 8), cursor.text()
        (is_big_endian,), (step,) = cursor.read("B", 1, 1), cursor.read("I", 4, 4)
        pixels = cursor.sequence()
    except (struct.error, IndexError) as error:
        raise InputError("The depth message is cut off. Check the camera driver.") from error
    return (
        cursor.stamp,
        decode_image(encoding, height, width, step, is_big_endian, pixels),
        frame_id,
    )


def read_cloud(data: bytes, odometry_frame_id: str) -> Scan:
    """Of a sensor_msgs/PointCloud2. Raises InputError."""
    try:
        cursor = _Cursor(data)
        frame_id, (height, width, count) = cursor.text(), cursor.read("III", 4, 12)
        fields = [
            clouds.PointField(cursor.text(), *cursor.read("IB7x", 4, 12))
            for _ in range(min(count, _MOST_FIELDS))
        ]
        (is_bigendian,), steps = cursor.read("?", 1, 1), cursor.read("II", 4, 8)
        points = cursor.sequence()
    except (struct.error, IndexError) as error:
        raise InputError(_CUT_OFF) from error
    if count > _MOST_FIELDS:
        raise InputError(f"it has over {_MOST_FIELDS} fields; check its driver")
    layout = clouds.Layout(height, width, fields, is_bigendian, *steps)
    return clouds.scan_from(
        cursor.stamp, layout, points, clouds.is_placed(frame_id, odometry_frame_id)
    )


def read_livox(data: bytes) -> Scan:
    """Of livox_ros_driver2's CustomMsg, whose points lie 20 bytes apart. Raises InputError."""
    try:
        cursor = _Cursor(data)
        cursor.sequence()
        # Its time base, a count, the lidar's number and three spare bytes come before the points.
        (count,) = cursor.read("16xI", 4 if data[1] >= _FIRST_XCDR2 else 8, 20)
    except (struct.error, IndexError) as error:
        raise InputError(_CUT_OFF) from error
    layout = clouds.Layout(1, count, clouds.LIVOX_FIELDS, cursor.order == ">", 20, 0)
    return clouds.scan_from(cursor.stamp, layout, memoryview(data)[cursor.aligned(4) :])


@lru_cache(4)
def _odometry_layout(preamble: bytes, names: bytes) -> tuple[str, struct.Struct]:
    """The frame's name, and where the numbers lie. A source's names do not change."""
    cursor = _Cursor(preamble.ljust(_STAMP_END) + names)
    frame_id = cursor.text()
    cursor.sequence()
    skipped = cursor.aligned(4 if preamble[1] >= _FIRST_XCDR2 else 8) - _STAMP_END
    return frame_id, struct.Struct(f"{cursor.order}4xiI{skipped}x7d{_COVARIANCE_BYTES}x3d")


def read_odometry(data: bytes, twist: TwistReader) -> Odometry | None:
    """Of a nav_msgs/Odometry, unless it is cut off."""
    try:
        frame_id, layout = _odometry_layout(data[:_PREAMBLE], data[_STAMP_END:-_ODOMETRY_BYTES])
        seconds, nanoseconds, *numbers = layout.unpack_from(data)
    except (struct.error, IndexError):
        return None
    stamp, values = seconds + nanoseconds * 1e-9, np.array(numbers)
    position, orientation = values[:3], values[3:7]
    velocity = twist.velocity_world(stamp, position, orientation, values[7:])
    return Odometry(stamp, position, orientation, velocity, frame_id)


def without_stamp(data: bytes) -> bytes:
    """What a message with a header has in common with an unchanged later one."""
    return data[_STAMP_END:]


def _string(text: str) -> bytes:
    encoded = text.encode() + b"\0"
    return struct.pack("<I", len(encoded)) + encoded + bytes(-len(encoded) % 4)


class SetpointWriter:
    """Writes a trajectory_msgs/MultiDOFJointTrajectory with one point."""

    def __init__(self, frame_id: str, joint_name: str) -> None:
        self.frame_id = frame_id
        one = struct.pack("<I", 1)
        # The sequences of names, of points and of the point's transforms each begin with a count.
        names = _string(frame_id) + one + _string(joint_name) + one + one
        self._names = names + bytes(-len(names) % 8)
        self._layout = struct.Struct(f"<4siI{len(self._names)}s7dI4x3d16xdI4x3d24x8x")

    def write(self, time_ns: int, setpoint: Setpoint) -> bytes:
        half = setpoint.yaw / 2
        return self._layout.pack(
            *(LITTLE_ENDIAN_CDR, *divmod(time_ns, 10**9), self._names),
            *(*setpoint.position.tolist(), 0, 0, math.sin(half), math.cos(half)),
            *(1, *setpoint.velocity.tolist(), setpoint.yaw_rate),
            *(1, *setpoint.acceleration.tolist()),
        )
