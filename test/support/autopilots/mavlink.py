"""An autopilot on a UDP socket or a pseudo-terminal, through real pymavlink."""

import math
import os
import socket
import struct
import tempfile
import tty
from contextlib import suppress
from pathlib import Path

import numpy as np
from pymavlink.dialects.v20 import development as dialect

from policy_trt.flight.messages import Setpoint
from support.autopilots.airframe import FLU_FROM_FRD, NED_FROM_ENU, quaternion_wxyz
from support.autopilots.autopilot import Autopilot
from support.autopilots.guided import Guided
from support.plans import on_the_globe

_FENCE = dialect.MAV_MISSION_TYPE_FENCE


class _Udp:
    """It answers whoever wrote last, as PX4 does."""

    def __init__(self):
        self._socket, self._peer = socket.socket(type=socket.SOCK_DGRAM), None
        self._socket.bind(("127.0.0.1", 0))
        self._socket.setblocking(False)
        self.url, self.close = (
            f"udpout:127.0.0.1:{self._socket.getsockname()[1]}",
            self._socket.close,
        )

    def read(self):
        data, self._peer = self._socket.recvfrom(4096)
        return data

    def write(self, data):
        if self._peer:
            self._socket.sendto(data, self._peer)


class _Cable:
    """Like a USB adapter, whose device is gone while it is unplugged."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._device = Path(self._folder.name, "ttyUSB0")
        self.url = f"{self._device},921600"
        self.plug_in()

    def plug_in(self):
        self._ends = os.openpty()
        tty.setraw(self._ends[1])
        os.set_blocking(self._ends[0], False)
        self._device.symlink_to(os.ttyname(self._ends[1]))

    def unplug(self):
        self._device.unlink(missing_ok=True)
        for end in self._ends:
            os.close(end)
        self._ends = ()

    def close(self):
        self.unplug()
        self._folder.cleanup()

    def read(self):
        return os.read(self._ends[0], 4096) if self._ends else b""

    def write(self, data):
        if self._ends:
            with suppress(BlockingIOError):
                os.write(self._ends[0], data)


class _OnMavlink(Autopilot):
    REPORT_S = 1.0

    def __init__(self, namespace, serial=False, system=1, **options):
        super().__init__(namespace, **options)
        self.port, self.system = _Cable() if serial else _Udp(), system
        self._closing.callback(self.port.close)
        self.node_parameters = {"mavlink_url": self.port.url}
        self.reads_its_port, self.sent_by_the_node, self._booted_at = True, set(), -30.0
        self.mav = dialect.MAVLink(self.port, system, 1)
        self.mav.robust_parsing = True

    @property
    def microseconds(self):
        return round((self.time - self._booted_at) * 1e6)

    def reboot(self):
        self._booted_at, self.streams = self.time, set()
        self.switch_mode(offboard=False)

    def supervise(self):
        with suppress(BlockingIOError):
            while self.reads_its_port and (data := self.port.read()):
                for message in self.mav.parse_buffer(data) or ():
                    if self.link_is_up and message.get_type() != "BAD_DATA":
                        self._hear(message)
        is_due = dialect.MAVLINK_MSG_ID_EXTENDED_SYS_STATE in self.streams and self.steps % 10 == 0
        if is_due and self.link_is_up:
            self.mav.extended_sys_state_send(0, self.landed_state)
        super().supervise()

    def _hear(self, message):
        kind, mav = message.get_type(), self.mav
        self.sent_by_the_node.add(message.command if kind == "COMMAND_LONG" else kind)
        self.require(message.get_srcSystem() != 255, "the node is no ground station")
        self.require(getattr(message, "target_system", 0) in (0, self.system), "it is for us")
        sender = message.get_srcSystem(), message.get_srcComponent()
        if kind == "TIMESYNC" and message.tc1 == 0:
            mav.timesync_send(self.microseconds * 1000, message.ts1)
        elif kind == "COMMAND_LONG" and message.command == dialect.MAV_CMD_SET_MESSAGE_INTERVAL:
            self.streams.add(round(message.param1))
        elif kind == "COMMAND_LONG" and message.param1 == dialect.MAVLINK_MSG_ID_HOME_POSITION:
            place = (round(1e7 * degrees) for degrees in on_the_globe(*self.HOME[:2]))
            mav.home_position_send(*place, 0, *NED_FROM_ENU @ self.HOME, [1, 0, 0, 0], 0, 0, 0)
        elif kind == "COMMAND_LONG":
            self.take_command(message.command, [getattr(message, f"param{n}") for n in range(1, 8)])
        elif kind == "STATUSTEXT":
            self.texts.append(message.text)
        elif kind == "PARAM_REQUEST_READ" and message.param_id in self.parameters:
            value = self.encoded(self.parameters[message.param_id])
            mav.param_value_send(message.param_id.encode(), *value, len(self.parameters), 65535)
        elif kind == "MISSION_REQUEST_LIST":
            mav.mission_count_send(*sender, len(self.fence), _FENCE)
        elif kind == "MISSION_REQUEST_INT":
            command, size, *place = self.fence[message.seq]
            place = (round(1e7 * degrees) for degrees in place)
            mav.mission_item_int_send(
                *sender, message.seq, 0, command, 0, 0, size, 0, 0, 0, *place, 0, _FENCE
            )
        elif kind == "SET_POSITION_TARGET_LOCAL_NED":
            self._on_target(message)
        elif kind == "ODOMETRY":
            self.relayed = message

    def _on_target(self, m):
        self.count_message()
        self.require(m.coordinate_frame == dialect.MAV_FRAME_LOCAL_NED, "the frame is local")
        self.require(abs(m.yaw) <= np.float32(math.pi), "yaw is within ±pi")
        rows = [(m.x, m.y, m.z), (m.vx, m.vy, m.vz), (m.afx, m.afy, m.afz)]
        rows += [(math.cos(m.yaw), math.sin(m.yaw), 0), (0, 0, m.yaw_rate)]
        *motion, nose, spin = np.array(rows) @ NED_FROM_ENU
        self.take_target(m.type_mask, Setpoint(*motion, math.atan2(nose[1], nose[0]), spin[2]), m)

    def publish_mode(self):
        status = dialect.MAV_STATE_CRITICAL if self.in_failsafe else dialect.MAV_STATE_ACTIVE
        mode = self._MODES[self.obeys]
        self.mav.heartbeat_send(2, self._AUTOPILOT, 1 + 128 * self.armed, mode, status)


class Px4OnMavlink(_OnMavlink):
    _AUTOPILOT, _MODES = dialect.MAV_AUTOPILOT_PX4, (3 << 16, 6 << 16)

    def __init__(self, namespace, has_current_mode=True, **options):
        super().__init__(namespace, **options)
        self._has_current_mode, self._resets = has_current_mode, 255

    def encoded(self, value):
        if isinstance(value, int):
            return struct.unpack("f", struct.pack("i", value))[0], dialect.MAV_PARAM_TYPE_INT32
        return value, dialect.MAV_PARAM_TYPE_REAL32

    def reset_estimator(self, frame):
        super().reset_estimator(frame)
        self._resets = (self._resets + 1) % 256

    def on_mode_change(self):
        is_asked_for = dialect.MAVLINK_MSG_ID_CURRENT_MODE in self.streams
        if self._has_current_mode and is_asked_for and self.reports_mode and self.link_is_up:
            self.mav.current_mode_send(0, self._MODES[self.obeys], self._MODES[self.is_selected])

    def supervise(self):
        super().supervise()
        if self.steps % 25 == 5:
            self.on_mode_change()

    def publish_odometry(self, estimate):
        if dialect.MAVLINK_MSG_ID_ODOMETRY in self.streams:
            turn = quaternion_wxyz(NED_FROM_ENU @ estimate.rotation @ FLU_FROM_FRD)
            position, velocity = NED_FROM_ENU @ estimate.position, NED_FROM_ENU @ estimate.velocity
            unknown = [math.nan] * 21
            self.mav.odometry_send(
                self.microseconds,
                1,
                1,
                *position,
                turn,
                *velocity,
                0,
                0,
                0,
                unknown,
                unknown,
                self._resets,
            )


class ArduPilotOnMavlink(_OnMavlink, Guided):
    _AUTOPILOT, _MODES = dialect.MAV_AUTOPILOT_ARDUPILOTMEGA, (5, 4)

    def encoded(self, value):
        return value, dialect.MAV_PARAM_TYPE_INT32 if isinstance(value, int) else 9

    def on_mode_change(self):
        self.report()

    def publish_odometry(self, estimate):
        milliseconds, turn = (
            self.microseconds // 1000,
            NED_FROM_ENU @ estimate.rotation @ FLU_FROM_FRD,
        )
        if dialect.MAVLINK_MSG_ID_ATTITUDE in self.streams:
            roll, yaw = math.atan2(turn[2, 1], turn[2, 2]), math.atan2(turn[1, 0], turn[0, 0])
            self.mav.attitude_send(milliseconds, roll, -math.asin(turn[2, 0]), yaw, 0, 0, 0)
        if dialect.MAVLINK_MSG_ID_LOCAL_POSITION_NED in self.streams:
            position, velocity = NED_FROM_ENU @ estimate.position, NED_FROM_ENU @ estimate.velocity
            self.mav.local_position_ned_send(milliseconds, *position, *velocity)
