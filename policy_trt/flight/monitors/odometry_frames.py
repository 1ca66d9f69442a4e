"""Odometry with z up and of the vehicle's centre, as the Pilot needs it, and signs of any other."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from policy_trt.flight.messages import Odometry, State, Status
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.geometry.frames import (
    euler_from_rotation,
    is_rotation,
    quaternion_from_rotation,
    rotation_from_quaternion,
)
from policy_trt.settings import PilotSettings

_ENU_FROM_NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
_FRD_FROM_FLU = np.diag([1.0, -1, -1])
# The lever's speed is taken over this long, and not across a gap or a turn that no vehicle makes.
_LEVER_SPAN_S, _LONGEST_GAP_S, _FASTEST_TURN_RAD_S = 0.015, 0.5, 12.0
# No multirotor stays tilted by more than 60 degrees for longer.
_LEAST_UPRIGHT, _LONGEST_TILT_S = 0.5, 1.0
_ANGLES = ("odometry_roll_deg", "odometry_pitch_deg", "odometry_yaw_deg")


def is_named_ned(frame_id: str) -> bool:
    """As REP 103 names such frames, or as AirSim and MAVROS do."""
    return frame_id.lower().replace("/", "_").rpartition("_")[2] == "ned"


class OdometryFrames:
    """Converts one source's messages, which must come in order. `backwards` plays the source."""

    def __init__(self, settings: PilotSettings, backwards: bool = False) -> None:
        self._is_ned, mounting = settings.odometry_frame == "ned", settings.body_from_odometry()
        self._world = _ENU_FROM_NED if self._is_ned else np.eye(3)
        self._body = (_FRD_FROM_FLU if self._is_ned else np.eye(3)) @ mounting.rotation.T
        self._offset = mounting.position
        if backwards:
            self._body, self._offset = self._body.T, -self._body @ self._offset
        self.changes_anything = bool(self._offset.any() or (self._body != np.eye(3)).any())
        self.changes_anything |= self._is_ned
        self._levers: deque[tuple[float, np.ndarray]] = deque(maxlen=100)

    def converted(self, odometry: Odometry) -> Odometry:
        """One that makes no sense is passed on as it is, to be refused."""
        if not (self.changes_anything and is_rotation(odometry.orientation_xyzw)):
            return odometry
        rotation = self._world @ rotation_from_quaternion(odometry.orientation_xyzw) @ self._body
        lever, name = rotation @ self._offset, odometry.frame_id
        with np.errstate(all="ignore"):
            return replace(
                odometry,
                position=self._world @ odometry.position - lever,
                orientation_xyzw=quaternion_from_rotation(rotation),
                velocity_world=self._world @ odometry.velocity_world
                - self._swing(odometry.stamp, lever),
                frame_id=(name[:-4] or "odom") if self._is_ned and is_named_ned(name) else name,
            )

    def _swing(self, stamp: float, lever: np.ndarray) -> np.ndarray:
        """How fast the sensor moves round the vehicle's centre."""
        levers = self._levers
        if levers and not 0 <= stamp - levers[-1][0] < _LONGEST_GAP_S:
            levers.clear()
        levers.append((stamp, lever))
        while len(levers) > 2 and stamp - levers[1][0] >= _LEVER_SPAN_S:
            levers.popleft()
        elapsed, moved = stamp - levers[0][0], lever - levers[0][1]
        is_sound = math.hypot(*moved) < _FASTEST_TURN_RAD_S * elapsed * math.hypot(*lever)
        return moved / elapsed if is_sound else np.zeros(3)


class UprightMonitor:
    """A multirotor hovers upright, in a world whose z is up."""

    def __init__(self, settings: PilotSettings) -> None:
        self._settings, self._upright_at = settings, -math.inf
        self._frame_id = ""
        self._of_the_name: Status | None = None

    def add(self, time: float, vehicle: StateEstimate, frame_id: str) -> Status | None:
        if frame_id != self._frame_id:
            self._frame_id = frame_id
            reason = (
                f"odometry's frame {frame_id[:60]!r} is NED, with z down; set odometry_frame to ned"
            )
            refusal = Status(State.ODOMETRY_INVALID, reason, ("odometry_frame",))
            self._of_the_name = refusal if is_named_ned(frame_id) else None
        x, y, _, _ = vehicle.orientation
        if 1 - 2 * (x * x + y * y) > _LEAST_UPRIGHT:
            self._upright_at = time
        if self._of_the_name or time - self._upright_at < _LONGEST_TILT_S:
            return self._of_the_name
        return self._tilted(rotation_from_quaternion(vehicle.orientation))

    def _tilted(self, rotation: np.ndarray) -> Status:
        """Gravity shows a sensor's roll and pitch on a level vehicle, but not its yaw."""
        roll, pitch, _ = euler_from_rotation(
            rotation @ self._settings.body_from_odometry().rotation
        )
        roll, pitch = (90 * round(math.degrees(angle) / 90) for angle in (roll, pitch))
        remedy = f"odometry_roll_deg to {180 if roll == -180 else roll}"
        if pitch:
            remedy = f"odometry_pitch_deg to {pitch}"
        elif roll == -90:
            remedy += ", and for a camera's IMU with z forward odometry_yaw_deg to -90"
        how = "upside down" if rotation[2, 2] < -_LEAST_UPRIGHT else "on its side"
        reason = f"odometry's attitude has the vehicle {how}; if it is upright, set {remedy}"
        return Status(State.ODOMETRY_INVALID, reason, _ANGLES)


def why_z_seems_down(height: float, ground_drop: float, settings: PilotSettings) -> Status | None:
    """With z down, odometry puts the camera as far under its origin as it is above the ground."""
    if not (height < min(settings.min_height, -0.5) and abs(height + ground_drop) < -0.3 * height):
        return None
    reason = (
        f"odometry has z at {height:.0f} m, as far below zero as the ground is below the camera, "
        "so z seems to be down; set odometry_frame to ned, or if z is up, lower min_height"
    )
    return Status(State.ODOMETRY_INVALID, reason, ("odometry_frame", "min_height"))
