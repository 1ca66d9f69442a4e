"""The autopilot's estimate, from PX4's one message or ArduPilot's two, and ours for it."""

import math
from typing import Any

import numpy as np

from policy_trt.flight.messages import Odometry
from policy_trt.geometry.frames import quaternion_from_rotation, rotation_from_euler
from policy_trt.vehicle import inputs
from policy_trt.vehicle.firmware.base import ATTITUDE, LOCAL_POSITION_NED, ODOMETRY, ODOMETRY_HZ
from policy_trt.vehicle.mavlink.peer import ARDUPILOT, PX4, Peer

ODOMETRY_STREAMS = {
    ARDUPILOT: dict.fromkeys((ATTITUDE, LOCAL_POSITION_NED), ODOMETRY_HZ),
    PX4: {ODOMETRY: ODOMETRY_HZ},
}
# PX4's own number for each of MAVLink's frames: north-east-down, any heading, and the body's.
_PX4_FRAMES = {1: 1, 20: 2, 12: 3}
# An attitude is carried forward by its rates for this long at most.
_PAIRED_WITHIN_S = 0.12
_REBOOT_S = 1.0
# Where a covariance's upper triangle has its diagonal, and MAV_ESTIMATOR_TYPE_VISION.
_DIAGONAL, _VISION = [0, 6, 11, 15, 18, 20], 2


class OdometryReader:
    def __init__(self, peer: Peer, frame_id: str) -> None:
        self.seconds_since_boot, self.reboots = 0.0, 0
        self._peer, self._frame_id = peer, frame_id
        self._attitude: Any = None

    def read(self, message: Any) -> Odometry | None:
        """Takes any of the autopilot's messages."""
        number, is_px4 = message.get_msgId(), self._peer.autopilot == PX4
        if is_px4 and number == ODOMETRY:
            return self._from_px4(message)
        if not is_px4 and number == ATTITUDE:
            self._attitude = message
            self._stamp(message.time_boot_ms * 1e-3)
        elif not is_px4 and number == LOCAL_POSITION_NED and self._attitude:
            return self._paired(message)
        return None

    def _stamp(self, seconds_since_boot: float) -> float:
        if seconds_since_boot < self.seconds_since_boot - _REBOOT_S:
            self.reboots += 1
            self._peer.forget_its_clock()
        self.seconds_since_boot = seconds_since_boot
        return self._peer.stamp(seconds_since_boot)

    def _from_px4(self, m: Any) -> Odometry:
        frames = _PX4_FRAMES.get(m.frame_id, 0), _PX4_FRAMES.get(m.child_frame_id, 0)
        motion = inputs.motion_from_px4((m.x, m.y, m.z), m.q, (m.vx, m.vy, m.vz), *frames)
        stamp, resets = self._stamp(m.time_usec * 1e-6), m.reset_counter + 256 * self.reboots
        return Odometry(stamp, *motion, self._frame_id, resets, is_steered_by=True)

    def _paired(self, m: Any) -> Odometry | None:
        attitude = self._attitude
        lead = (m.time_boot_ms - attitude.time_boot_ms) * 1e-3
        angles = attitude.roll, -attitude.pitch, math.pi / 2 - attitude.yaw
        turn = attitude.rollspeed * lead, -attitude.pitchspeed * lead, -attitude.yawspeed * lead
        if abs(lead) > _PAIRED_WITHIN_S or not math.isfinite(sum(angles) + sum(turn)):
            return None
        rotation = rotation_from_euler(*angles)
        if lead:
            rotation = rotation @ rotation_from_euler(*turn)
        return Odometry(
            self._stamp(m.time_boot_ms * 1e-3),
            np.array([m.y, m.x, -m.z]),
            quaternion_from_rotation(rotation),
            np.array([m.vy, m.vx, -m.vz]),
            self._frame_id,
            self.reboots,
        )


def send_odometry(peer: Peer, fields: dict[str, Any]) -> None:
    """To the autopilot's estimator. The fields are those of a px4_msgs/VehicleOdometry."""
    frames = {px4s: mavlinks for mavlinks, px4s in _PX4_FRAMES.items()}
    pose, twist = np.full((2, 21), np.nan)
    pose[_DIAGONAL] = fields["position_variance"] + fields["orientation_variance"]
    twist[_DIAGONAL[:3]] = fields["velocity_variance"]
    peer.send(
        "odometry",
        *(
            fields["timestamp_sample"],
            frames[fields["pose_frame"]],
            frames[fields["velocity_frame"]],
        ),
        *(*fields["position"], fields["q"], *fields["velocity"], *fields["angular_velocity"]),
        *(pose.tolist(), twist.tolist(), fields["reset_counter"], _VISION),
    )
