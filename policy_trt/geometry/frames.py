"""Rotations and poses. The world is z-up; body and camera are x forward, y left, z up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# A vector as plain numbers, for what runs at every frame or setpoint. NumPy is slow on three.
Triple = tuple[float, ...]
Vector = Triple | np.ndarray


@dataclass(slots=True)
class Pose:
    position: np.ndarray
    rotation: np.ndarray  # maps this frame's vectors into the parent frame

    def place(self, point: Vector) -> np.ndarray:
        """Where a point of this frame lies in the parent frame."""
        placed: np.ndarray = self.position + self.rotation.dot(point)
        return placed

    def compose(self, child: "Pose") -> "Pose":
        return Pose(self.place(child.position), self.rotation.dot(child.rotation))

    def inverse(self) -> "Pose":
        return Pose(-self.rotation.T.dot(self.position), self.rotation.T)


UNMOVED = Pose(np.zeros(3), np.eye(3))
# The axes of an image's frame in ROS, as columns in the camera's: x right, y down and z forward.
OPTICAL_AXES = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def norm(vector: np.ndarray) -> float:
    return math.hypot(*vector.tolist())


def wrap(angle: float) -> float:
    """The same angle in [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


def clamp(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))


def shortened(vector: np.ndarray, length: float) -> np.ndarray:
    """`vector`, scaled down if it is longer than `length`."""
    actual = norm(vector)
    return vector * (length / actual) if actual > length else vector


def bearing(vector: np.ndarray) -> float:
    return math.atan2(vector[1], vector[0])


def bearing_between(start: Vector, end: Vector) -> float:
    return math.atan2(end[1] - start[1], end[0] - start[0])


def left_and_up(way: np.ndarray) -> np.ndarray:
    """The two unit vectors across a way, of which the second is the vertical."""
    left = np.array([-way[1], way[0], 0])
    return np.array([left / max(norm(left), 1e-9), (0, 0, 1)])


def heading(rotation: np.ndarray) -> float:
    return math.atan2(rotation.item(1, 0), rotation.item(0, 0))


def rotation_from_euler(roll: float = 0, pitch: float = 0, yaw: float = 0) -> np.ndarray:
    """Rz(yaw) Ry(pitch) Rx(roll). A positive pitch looks down."""
    cr, cp, cy = math.cos(roll), math.cos(pitch), math.cos(yaw)
    sr, sp, sy = math.sin(roll), math.sin(pitch), math.sin(yaw)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def euler_from_rotation(rotation: np.ndarray) -> tuple[float, float, float]:
    """The roll, pitch and yaw that `rotation_from_euler` takes."""
    ahead, left, up = rotation[2].tolist()
    if math.hypot(left, up) < 1e-6:
        # Looking straight up or down, a roll is a yaw.
        return 0.0, math.copysign(math.pi / 2, -ahead), math.atan2(-rotation[0, 1], rotation[1, 1])
    return math.atan2(left, up), math.atan2(-ahead, math.hypot(left, up)), heading(rotation)


def roll_and_pitch(up_camera: np.ndarray, up_body: np.ndarray, yaw: float) -> tuple[float, float]:
    """The mounting that turns `up_camera` into `up_body`. The vertical says nothing of its yaw."""
    target = up_body @ rotation_from_euler(yaw=yaw)
    # Pitch leaves y alone, so roll must get y right by itself.
    reach = max(math.hypot(up_camera[1], up_camera[2]), 1e-9)
    roll = math.acos(clamp(target[1] / reach, 1)) - math.atan2(up_camera[2], up_camera[1])
    rolled = rotation_from_euler(roll=roll) @ up_camera
    pitch = math.atan2(target[0], target[2]) - math.atan2(rolled[0], rolled[2])
    return wrap(roll), wrap(pitch)


def rotation_from_quaternion(xyzw: Sequence[float] | np.ndarray) -> np.ndarray:
    x, y, z, w = np.asarray(xyzw, float).tolist()
    k = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - k * (y * y + z * z), k * (x * y - z * w), k * (x * z + y * w)],
            [k * (x * y + z * w), 1 - k * (x * x + z * z), k * (y * z - x * w)],
            [k * (x * z - y * w), k * (y * z + x * w), 1 - k * (x * x + y * y)],
        ]
    )


def rotated(xyzw: Sequence[float], vector: Sequence[float]) -> Triple:
    """The same as `rotation_from_quaternion(xyzw) @ vector`, in plain numbers."""
    (x, y, z, w), (a, b, c) = xyzw, vector
    k = 2 / (x * x + y * y + z * z + w * w)
    p, q, r = k * (y * c - z * b), k * (z * a - x * c), k * (x * b - y * a)
    return a + w * p + y * r - z * q, b + w * q + z * p - x * r, c + w * r + x * q - y * p


def quaternion_from_rotation(rotation: np.ndarray) -> np.ndarray:
    """As x, y, z, w."""
    (a, b, c), (d, e, f), (g, h, i) = rotation.tolist()
    # Each row is the quaternion times four times one of its parts; the longest is most exact.
    rows = [
        [1 + a - e - i, b + d, c + g, h - f],
        [b + d, 1 - a + e - i, f + h, c - g],
        [c + g, f + h, 1 - a - e + i, d - b],
        [h - f, c - g, d - b, 1 + a + e + i],
    ]
    longest = np.array(rows[max(range(4), key=lambda k: rows[k][k])])
    return longest / norm(longest)


def is_rotation(xyzw: np.ndarray) -> bool:
    """Whether a quaternion is near enough to unit length to have been meant as one."""
    return 0.9 < norm(xyzw) < 1.1
