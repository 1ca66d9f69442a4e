"""The Pilot's signals as standard ROS 2 messages, serialised without ROS.

They are packed directly, since building each as objects would cost more than the flight does.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from policy_trt.extras import require
from policy_trt.flight.messages import DepthFrame, Odometry, Setpoint, Status
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Vector, is_rotation, rotation_from_quaternion
from policy_trt.navigation.guard import Verdict
from policy_trt.navigation.sight import LEGEND
from policy_trt.vehicle.wire import LITTLE_ENDIAN_CDR, SetpointWriter

BODY_FRAME, CAMERA_FRAME = "base_link", "camera"
# The numbers of the kinds of Marker, of a Marker's action, and of a PointField's type.
CUBE, SPHERE, CYLINDER, LINES, POINTS, TEXT = 1, 2, 3, 5, 8, 9
_DELETE, _FLOAT32 = 2, 7
_LATEST_STAMP_S = 2**31 - 1
UNTURNED, _NO_COVARIANCE = (0, 0, 0, 1), bytes(36 * 8)
_NO_ROWS = np.empty((0, 3))


class Message(NamedTuple):
    kind: str
    data: bytes | bytearray


class Marker(NamedTuple):
    namespace: str
    kind: int
    size: Vector
    position: Vector = (0, 0, 0)
    xyzw: Vector = UNTURNED
    colour: Vector = (1, 1, 1, 1)
    points: np.ndarray = _NO_ROWS
    colours: np.ndarray = _NO_ROWS
    text: str = ""
    frame_id: str = ""  # Without one, it is in that of its array.


def nanoseconds(seconds: float) -> int:
    """A time that ROS cannot hold becomes zero."""
    return round(seconds * 1e9) if 0 <= seconds < _LATEST_STAMP_S else 0


def standard_types(purpose: str) -> Any:
    typesys = require("rosbags.typesys", purpose)
    return typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)


def _string(text: str) -> bytes:
    encoded = text.encode()
    return struct.pack("<I", len(encoded) + 1) + encoded + b"\0"


def _header(stamp: float, frame_id: str) -> bytes:
    return struct.pack("<iI", *divmod(nanoseconds(stamp), 10**9)) + _string(frame_id)


class _Cdr(bytearray):
    def __init__(self) -> None:
        super().__init__(LITTLE_ENDIAN_CDR)

    def add(self, alignment: int, content: Any) -> "_Cdr":
        self += bytes((4 - len(self)) % alignment)
        self += content
        return self

    def words(self, *values: int) -> "_Cdr":
        return self.add(4, struct.pack(f"<{len(values)}I", *values))

    def doubles(self, *values: float) -> "_Cdr":
        return self.add(8, struct.pack(f"<{len(values)}d", *values))

    def text(self, text: str) -> "_Cdr":
        return self.add(4, _string(text))

    def header(self, stamp: float, frame_id: str) -> "_Cdr":
        return self.add(4, _header(stamp, frame_id))

    def rows(self, rows: np.ndarray, kind: str) -> "_Cdr":
        self.words(len(rows))
        return self.add(int(kind[-1]), rows.astype(kind).tobytes()) if len(rows) else self


def text(content: str) -> Message:
    return Message("std_msgs/msg/String", LITTLE_ENDIAN_CDR + _string(content))


def image(frame: DepthFrame, frame_id: str = CAMERA_FRAME) -> Message:
    pixels = np.ascontiguousarray(frame.pixels, frame.pixels.dtype.newbyteorder("<"))
    out = _Cdr().header(frame.stamp, frame_id).words(*pixels.shape)
    out.text("16UC1" if pixels.dtype.kind == "u" else "32FC1").add(1, b"\0")
    out.words(pixels.strides[0], pixels.nbytes)
    return Message("sensor_msgs/msg/Image", b"".join((out, pixels.data.cast("B"))))


@lru_cache(4)
def _optics(camera: Camera) -> bytes:
    """All of a CameraInfo that follows its stamp."""
    p = np.array([[camera.fx, 0, camera.cx, 0], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]])
    model = "rational_polynomial" if len(camera.distortion) > 5 else "plumb_bob"
    out = _Cdr().header(0, CAMERA_FRAME).words(camera.height, camera.width)
    out.text("equidistant" if camera.is_fisheye else model)
    out.rows(np.array(camera.distortion or [0.0] * 5), "<f8")
    out.doubles(*p[:, :3].flat, *np.eye(3).flat, *p.flat).words(*[0] * 6).add(1, b"\0")
    return bytes(out[12:])


def camera_info(stamp: float, camera: Camera) -> Message:
    start = LITTLE_ENDIAN_CDR + _header(stamp, "")[:8]
    return Message("sensor_msgs/msg/CameraInfo", start + _optics(camera))


def odometry(state: Odometry, frame_id: str) -> Message:
    """With the twist in the body frame, as ROS defines it."""
    xyzw, velocity = state.orientation_xyzw, state.velocity_world
    if is_rotation(xyzw):
        with np.errstate(invalid="ignore"):
            velocity = velocity.dot(rotation_from_quaternion(xyzw))
    out = _Cdr().header(state.stamp, frame_id).text(BODY_FRAME)
    out.doubles(*state.position.tolist(), *xyzw.tolist())
    out += _NO_COVARIANCE + struct.pack("<3d24x", *velocity.tolist()) + _NO_COVARIANCE
    return Message("nav_msgs/msg/Odometry", out)


def place(stamp: float, frame_id: str, position: Vector) -> Message:
    out = _Cdr().header(stamp, frame_id).doubles(*position, *UNTURNED)
    return Message("geometry_msgs/msg/PoseStamped", out)


def path(stamp: float, frame_id: str, points: np.ndarray) -> Message:
    header, rows = _header(stamp, frame_id), points.tolist()
    out = _Cdr().add(4, header).words(len(rows))
    for row in rows[:1]:
        out.add(4, header).doubles(*row, *UNTURNED)
    # From the end of the first pose on, each is aligned alike.
    pack = struct.Struct(f"<{len(header) + -len(header) % 8}s3d24xd").pack
    out += b"".join([pack(header, *row, 1) for row in rows[1:]])
    return Message("nav_msgs/msg/Path", out)


_setpoint_writer = lru_cache(4)(SetpointWriter)


def setpoint(stamp: float, frame_id: str, sent: Setpoint) -> Message:
    data = _setpoint_writer(frame_id, BODY_FRAME).write(nanoseconds(stamp), sent)
    return Message("trajectory_msgs/msg/MultiDOFJointTrajectory", data)


def transforms(stamp: float, links: Sequence[tuple[str, str, Vector, Vector]]) -> Message:
    """Each link is a parent, a child, and the child's position and quaternion."""
    out = _Cdr().words(len(links))
    for parent, child, position, xyzw in links:
        out.header(stamp, parent).text(child).doubles(*position, *xyzw)
    return Message("tf2_msgs/msg/TFMessage", out)


def cloud(stamp: float, frame_id: str, rows: np.ndarray) -> Message:
    count, width = rows.shape
    out = _Cdr().header(stamp, frame_id).words(1, count, width)
    for index, name in enumerate(("x", "y", "z", "time")[:width]):
        out.text(name).words(4 * index, _FLOAT32, 1)
    out.add(1, b"\0").words(4 * width, 4 * rows.size, 4 * rows.size)
    data = np.asarray(rows, "<f4").tobytes()
    return Message("sensor_msgs/msg/PointCloud2", b"".join((out, data, b"\1")))


def diagnostics(stamp: float, name: str, status: Status, values: Mapping[str, str]) -> Message:
    out = _Cdr().header(stamp, "").words(1).add(1, bytes([status.state.level]))
    out.text(name).text(str(status)).text(values.get("backend", "")).words(len(values))
    for key, value in values.items():
        out.text(key).text(value)
    return Message("diagnostic_msgs/msg/DiagnosticArray", out)


def judged_lines(lines: Iterable[tuple[Verdict, np.ndarray]]) -> Marker:
    points, colours = [_NO_ROWS], []
    for verdict, line in lines:
        points.append(line.repeat(2, axis=0)[1:-1])
        colours += [(*LEGEND[verdict][1], 1)] * len(points[-1])
    drawn = {"points": np.concatenate(points), "colours": np.array(colours)}
    return Marker("candidates", LINES, (0.03, 0, 0))._replace(**drawn)  # type: ignore[arg-type]


def markers(stamp: float, frame_id: str, shapes: Sequence[Marker]) -> Message:
    out = _Cdr().words(len(shapes))
    for number, each in enumerate(shapes):
        action = _DELETE * (each.kind == LINES and not len(each.points))
        out.header(stamp, each.frame_id or frame_id).text(each.namespace)
        out.words(number, each.kind, action).doubles(*each.position, *each.xyzw, *each.size)
        out.add(4, struct.pack("<4f8x?", *each.colour, bool(each.frame_id)))
        out.rows(each.points, "<f8").rows(each.colours, "<f4")
        # It has no texture, and after its text it has no mesh.
        out.text("").header(0, "").text("").words(0, 0).text(each.text)
        out.text("").text("").words(0).add(1, b"\0")
    return Message("visualization_msgs/msg/MarkerArray", out)
