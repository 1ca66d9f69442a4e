"""Commands as MAVLink has them, which MAVROS passes on too."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from policy_trt.flight.control.offboard import Command, Purpose
from policy_trt.flight.messages import Errand

# MAV_FRAME_LOCAL_NED and MAV_STATE_CRITICAL, and the commands to land and to take off.
LOCAL_FRAME, CRITICAL, _LAND, _TAKE_OFF = 1, 5, 21, 22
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


def command_for(errand: Errand, is_px4: bool) -> tuple[int, list[float]]:
    """Its number and its seven parameters. For "here", PX4 wants NaN and ArduPilot 0."""
    here = [math.nan if is_px4 else 0.0] * 3
    if errand.height is None:
        return _LAND, [0.0, 0.0, 0.0, *here, here[0]]
    return _TAKE_OFF, [0.0, 0.0, 0.0, *here, errand.height]
