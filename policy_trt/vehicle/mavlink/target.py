"""A command as MAVLink's position target, which MAVROS passes on too."""

from collections.abc import Sequence
from typing import NamedTuple

from policy_trt.flight.control.offboard import Command, Purpose

# MAV_FRAME_LOCAL_NED, MAV_STATE_CRITICAL and MAV_LANDED_STATE_IN_AIR.
LOCAL_FRAME, CRITICAL, IN_AIR = 1, 5, 2
_NO_POSITION, _NO_ACCELERATION, _NO_YAW = 7, 448, 1024
_ZERO = (0.0, 0.0, 0.0)


class Target(NamedTuple):
    """East-north-up. The mask's bits say which fields the autopilot is to ignore."""

    mask: int
    position: Sequence[float]
    velocity: Sequence[float]
    acceleration: Sequence[float]
    yaw: float
    yaw_rate: float

    @classmethod
    def of(cls, command: Command) -> "Target":
        if command.purpose is Purpose.HALT:
            return cls(_NO_POSITION | _NO_ACCELERATION | _NO_YAW, _ZERO, _ZERO, _ZERO, 0.0, 0.0)
        setpoint, steering = command.setpoint, command.steering
        return cls(
            0 if steering is None else _NO_POSITION,
            setpoint.position.tolist(),
            (setpoint.velocity if steering is None else steering).tolist(),
            setpoint.acceleration.tolist(),
            float(setpoint.yaw),
            float(setpoint.yaw_rate),
        )
