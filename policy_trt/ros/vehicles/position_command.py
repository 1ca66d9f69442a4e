"""The user's own PositionCommand. Its layouts differ, so it is filled by field name."""

import re
from typing import Any

from policy_trt.errors import InputError
from policy_trt.flight.control.offboard import Command
from policy_trt.ros import qos
from policy_trt.ros.messages import fill_header, set_xyz
from policy_trt.ros.vehicles.link import Link, message_type
from policy_trt.vehicle.node_settings import NodeSettings

_REQUIRED = ("header", "position", "velocity", "acceleration", "yaw", "yaw_dot")
# Numbers, because the constants' names are spelt differently from package to package.
_IN_FLIGHT, _COMPLETED = 1, 3


class PositionCommandLink(Link):
    def __init__(self, node: Any, settings: NodeSettings) -> None:
        super().__init__(node, settings)
        name = settings.position_command_type
        parts = re.fullmatch(r"(\w+)/(?:msg/)?(\w+)", name)
        if parts is None:
            raise InputError(f"position_command_type is {name!r}. Write it as package/msg/Type.")
        remedy = "Source your controller's workspace, or set position_command_type."
        kind = message_type(parts[1], parts[2], remedy)
        self._command = kind()
        missing = [field for field in _REQUIRED if not hasattr(self._command, field)]
        if missing:
            raise InputError(f"{name} has no {', '.join(missing)}. Name a PositionCommand type.")
        self._commands = self._publisher(kind, "position_command", qos.RELIABLE)
        self._was_moving, self._trajectory_id = False, 1

    def send(self, time_ns: int, frame_id: str, command: Command) -> None:
        setpoint = command.setpoint
        message, moving = self._command, bool(setpoint.velocity.any())
        self._trajectory_id += moving and not self._was_moving
        self._was_moving = moving
        fill_header(message.header, time_ns, frame_id)
        set_xyz(message.position, setpoint.position)
        set_xyz(message.velocity, setpoint.velocity)
        set_xyz(message.acceleration, setpoint.acceleration)
        message.yaw, message.yaw_dot = float(setpoint.yaw), float(setpoint.yaw_rate)
        if hasattr(message, "trajectory_id"):
            message.trajectory_id = self._trajectory_id
        if hasattr(message, "trajectory_flag"):
            # Upstream's controller closes its position loop only when not "in flight".
            message.trajectory_flag = _IN_FLIGHT if moving and not setpoint.frozen else _COMPLETED
        self._commands.publish(message)
