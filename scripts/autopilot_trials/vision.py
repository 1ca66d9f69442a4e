"""Stand-ins for VINS, made of what the safety pilot hears."""

import math
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry as OdometryMessage
from trial import Trial

from policy_trt.flight.messages import Odometry
from policy_trt.geometry.frames import (
    Pose,
    quaternion_from_rotation,
    rotation_from_euler,
    rotation_from_quaternion,
)
from policy_trt.ros import messages, qos
from policy_trt.vehicle import inputs

# As docs/vehicles.md advises, and with the simulated GPS receiver off.
WITHOUT_GPS: dict[str, float] = {
    "EKF2_EV_CTRL": 15,
    "EKF2_HGT_REF": 3,
    "EKF2_GPS_CTRL": 0,
    "EKF2_MAG_TYPE": 5,
    "SYS_HAS_GPS": 0,
    "SENS_EN_GPSSIM": 0,
}
ELSEWHERE = Pose(np.array([-4.0, 3.0, 0.0]), rotation_from_euler(yaw=math.pi / 2))
_ATTITUDE, _TRUE_STATE, _METRES_PER_UNIT = 31, 115, math.radians(1e-7) * 6_371_000


class _Source:
    """Publishes `odom` in `frame`, which may be moved at any time."""

    def __init__(self, trial: Trial, frame: Pose) -> None:
        self.frame = frame
        self.track: list[np.ndarray] = []
        self._odometry = trial.node.create_publisher(OdometryMessage, "odom", qos.RELIABLE)

    def _publish(self, time_ns: int, position: np.ndarray, wxyz: Any, velocity: Any) -> None:
        rotation = rotation_from_quaternion(inputs.attitude_from_px4(wxyz))
        pose, velocity_body = self.frame.compose(Pose(position, rotation)), velocity @ rotation
        message = OdometryMessage(header=messages.header(time_ns, "odom"))
        xyzw = quaternion_from_rotation(pose.rotation)
        messages.set_pose(message.pose.pose, Odometry(0, pose.position, xyzw, velocity_body))
        messages.set_xyz(message.twist.twist.linear, velocity_body)
        self._odometry.publish(message)
        self.track.append(pose.position)


class TrueMotion(_Source):
    """That of PX4's simulator, stamped on its clock."""

    def __init__(self, trial: Trial, frame: Pose) -> None:
        super().__init__(trial, frame)
        self._origin: np.ndarray | None = None
        # PX4 leaves the time out of this message, so the newest attitude's has to do.
        self._latest = trial.pilot.latest
        trial.pilot.streams |= {_TRUE_STATE: 50, _ATTITUDE: 200}
        trial.pilot.listeners["HIL_STATE_QUATERNION"] = self._on_state

    def _on_state(self, true: Any) -> None:
        place = np.array([true.lon, true.lat, true.alt], float)
        self._origin = place if self._origin is None else self._origin
        shrink = math.cos(math.radians(true.lat * 1e-7))
        position = (place - self._origin) * (_METRES_PER_UNIT * shrink, _METRES_PER_UNIT, 1e-3)
        velocity = inputs.swap_enu_and_ned((true.vx, true.vy, true.vz)) / 100
        if clock := self._latest.get("ATTITUDE_QUATERNION"):
            self._publish(clock.time_boot_ms * 10**6, position, true.attitude_quaternion, velocity)


class EstimatedMotion(_Source):
    """The autopilot's own estimate, stamped on the system's clock."""

    def __init__(self, trial: Trial, frame: Pose) -> None:
        super().__init__(trial, frame)
        self._pilot, self._clock = trial.pilot, trial.node.get_clock()
        trial.pilot.streams[_ATTITUDE] = 50
        trial.pilot.listeners["LOCAL_POSITION_NED"] = self._on_position

    def _on_position(self, message: Any) -> None:
        if turn := self._pilot.latest.get("ATTITUDE_QUATERNION"):
            _, position, velocity = self._pilot.track[-1]
            wxyz = turn.q1, turn.q2, turn.q3, turn.q4
            self._publish(self._clock.now().nanoseconds, position, wxyz, velocity)
