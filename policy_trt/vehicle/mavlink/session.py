"""All that the node hears from an autopilot over MAVLink, and the setpoints that it sends."""

import math
from collections.abc import Callable
from typing import Any

from policy_trt.flight.control.offboard import Command, Mode
from policy_trt.flight.messages import Errand, Odometry
from policy_trt.geometry.frames import wrap
from policy_trt.vehicle.firmware.ardupilot import ArduPilot
from policy_trt.vehicle.firmware.base import (
    CURRENT_MODE,
    EXTENDED_SYS_STATE,
    LANDED_STATE_HZ,
    Firmware,
)
from policy_trt.vehicle.firmware.px4 import Px4
from policy_trt.vehicle.mavlink.odometry import ODOMETRY_STREAMS, OdometryReader
from policy_trt.vehicle.mavlink.peer import PX4, Peer
from policy_trt.vehicle.mavlink.survey import Survey
from policy_trt.vehicle.mavlink.target import CRITICAL, LOCAL_FRAME, Target, command_for
from policy_trt.vehicle.status_text import StatusText

_ARMED, _GUIDED, _OFFBOARD = 128, 4, 6
# PX4 sends its mode twice a second and whenever it changes, but no faster than it is asked to.
_CURRENT_MODE_HZ = 20.0
# ArduPilot's other vehicles number their modes differently.
_COPTERS = (2, 3, 4, 13, 14, 15, 29, 35, 43)


def _is_offboard(custom_mode: int) -> bool:
    return custom_mode >> 16 & 0xFF == _OFFBOARD


class Session:
    """`step` is for one thread, which it also calls back on. `send` is for any."""

    def __init__(
        self,
        peer: Peer,
        frame_id: str,
        on_odometry: Callable[[Odometry], None],
        on_mode: Callable[[Mode], None],
    ) -> None:
        self._peer, self._on_odometry, self._on_mode = peer, on_odometry, on_mode
        self._reader = OdometryReader(peer, frame_id)
        self.firmware: Firmware | None = None
        self._survey: Survey | None = None
        self._ticks, self._reboots, self._mode = 0, 0, Mode.OTHER
        self._is_armed = self._has_heard_current_mode = self._is_not_a_copter = False

    def step(self) -> None:
        for message in self._peer.receive():
            if odometry := self._reader.read(message):
                self._on_odometry(odometry)
            else:
                self._hear(message)
        if self._survey and self.firmware and self._ticks != self._peer.ticks:
            self._ticks = self._peer.ticks
            self._survey.tick(not self.firmware.is_read)

    def _hear(self, message: Any) -> None:
        kind, firmware = message.get_type(), self.firmware
        if kind == "HEARTBEAT":
            self._on_heartbeat(message)
        elif firmware is None or self._survey is None:
            return
        elif kind == "EXTENDED_SYS_STATE":
            firmware.landed_state = message.landed_state
        elif kind == "CURRENT_MODE" and isinstance(firmware, Px4):
            # A failsafe changes the mode in force but not the one selected, to which PX4 returns.
            firmware.is_in_failsafe = _is_offboard(message.intended_custom_mode)
            self._has_heard_current_mode = True
            self._report(firmware.hear_mode(self._is_armed, _is_offboard(message.custom_mode)))
        else:
            self._survey.hear(message)

    def _on_heartbeat(self, message: Any) -> None:
        is_px4 = self._peer.autopilot == PX4
        self._is_not_a_copter = not is_px4 and message.type not in _COPTERS
        if self._is_not_a_copter:
            return
        if self.firmware is None or self._reboots != self._reader.reboots:
            self._begin(Px4() if is_px4 else ArduPilot())
        firmware, was_armed = self.firmware, self._is_armed
        assert firmware is not None and self._survey is not None
        self._is_armed = bool(message.base_mode & _ARMED)
        if self._is_armed != was_armed:
            self._survey.begin_again()
        if is_px4 and (self._is_armed != was_armed or not firmware.is_read):
            self._peer.ask_for_stream(CURRENT_MODE, _CURRENT_MODE_HZ)
        if self._has_heard_current_mode:
            self._has_heard_current_mode = False
            return
        # Before 1.16, PX4 may have no CURRENT_MODE, and its heartbeat has to do.
        firmware.is_in_failsafe = message.system_status == CRITICAL
        is_ours = _is_offboard(message.custom_mode) if is_px4 else message.custom_mode == _GUIDED
        self._report(firmware.hear_mode(self._is_armed, is_ours))

    def _begin(self, firmware: Firmware) -> None:
        """After a reboot, nothing that was read still holds."""
        peer, self._reboots = self._peer, self._reader.reboots
        self.firmware, self._survey = firmware, Survey(peer, firmware)
        self._has_heard_current_mode = False
        peer.streams = ODOMETRY_STREAMS[peer.autopilot] | {EXTENDED_SYS_STATE: LANDED_STATE_HZ}

    def _report(self, mode: Mode) -> None:
        if mode is not self._mode and self._survey:
            self._survey.begin_again()
        self._mode = mode
        self._on_mode(mode)

    def send(self, command: Command) -> None:
        if self._peer.address is None:
            return
        mask, position, velocity, acceleration, yaw, yaw_rate = Target.of(command)
        ned = [value for x, y, z in (position, velocity, acceleration) for value in (y, x, -z)]
        self._peer.send(
            "set_position_target_local_ned",
            round(self._reader.seconds_since_boot * 1e3) % 2**32,
            *(*self._peer.address, LOCAL_FRAME, mask),
            *(*ned, wrap(math.pi / 2 - yaw), -yaw_rate),
        )

    def ask(self, errand: Errand) -> None:
        number, parameters = command_for(errand, self._peer.autopilot == PX4)
        self._peer.tell("command_long", number, 0, *parameters)

    def tell(self, text: StatusText) -> None:
        """It names no receiver, so the autopilot passes it on to its other links."""
        self._peer.send("statustext", text.severity, text.text.encode())

    def why_silent(self) -> str:
        if self._is_not_a_copter:
            return "the autopilot runs one of ArduPilot's other vehicles; only Copter is flown"
        return self._peer.why_silent() or (
            "the autopilot is heard, but not that message; wait for its estimator, "
            "and check that what the node sends reaches it"
        )
