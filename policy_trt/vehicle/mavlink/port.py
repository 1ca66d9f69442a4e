"""A serial port or a socket that carries MAVLink, and is opened again whenever it breaks."""

import errno
import os
import re
import select
import socket
import stat
import threading
import time
from typing import Any

from policy_trt.errors import InputError, one_line
from policy_trt.extras import require

_NETWORK = re.compile(r"(?:(udp|udpin|udpout|udpbcast|tcp|tcpin):)?[\w.-]+:(\d{1,5})")
_SERIAL = re.compile(r"(/[^:,]+)(?:,[1-9]\d{3,6})?")
_CLIENTS = ("udpout", "udpbcast", "tcp")
_RETRY_S, _FORGET_PEER_S, _BLOCK_BYTES = 0.5, 5, 4096
# With more than a few setpoints unsent, a further one would only arrive late.
_MOST_UNSENT_BYTES = 256


def why_not_a_url(url: str) -> str:
    """pymavlink would take much else for a log to play back, or for a program to run."""
    network = _NETWORK.fullmatch(url)
    if (network and 0 < int(network[2]) < 2**16) or _SERIAL.fullmatch(url):
        return ""
    return (
        "should be a serial port and its baud rate, like /dev/ttyTHS1,921600, "
        "or an address, like udpin:0.0.0.0:14550"
    )


class Port:
    """One thread reads, and any may write. A write never waits: what does not fit is dropped."""

    def __init__(self, url: str, component: int) -> None:
        if reason := why_not_a_url(url):
            raise InputError(f"`mavlink_url` {reason}.")
        # It has PX4's CURRENT_MODE, beside all the common messages.
        self.dialect: Any = require("pymavlink.dialects.v20.development", "vehicle: mavlink")
        self._mavutil = require("pymavlink.mavutil", "vehicle: mavlink")
        self._device = (serial := _SERIAL.fullmatch(url)) and serial[1]
        if self._device:
            require("serial", "A serial port")
        self.url, self.problem = url, ""
        self._encoder = self.dialect.MAVLink(None, 1, component)
        self._decoder = self.dialect.MAVLink(None)
        self._decoder.robust_parsing = True
        self._connection: Any = None
        self._lock, self._empty_reads, self.garbled_bytes = threading.Lock(), 0, 0
        self._claim = self._claimed()

    def _claimed(self) -> socket.socket:
        """A second reader would not be refused, but would take messages from the first."""
        claim = socket.socket(socket.AF_UNIX)
        if self.url.partition(":")[0] not in _CLIENTS:
            name = os.path.realpath(self._device) if self._device else self.url.rpartition(":")[2]
            try:
                claim.bind(f"\0policy_trt {name[-80:]}")
            except OSError as error:
                claim.close()
                raise InputError(
                    f"Another of policy_trt's programs is using {self.url}. "
                    "End it, or give this one a mavlink_url of its own."
                ) from error
        return claim

    def speak_as(self, system: int) -> None:
        self._encoder.srcSystem = system

    def send(self, message: Any) -> None:
        with self._lock:
            if self._connection is not None and self._has_room():
                self._connection.write(message.pack(self._encoder))
                self._encoder.seq = (self._encoder.seq + 1) % 256

    def _has_room(self) -> bool:
        try:
            if self._device and self._connection.port.out_waiting > _MOST_UNSENT_BYTES:
                return False
            return bool(select.select([], [self._connection.fd], [], 0)[1])
        except OSError:
            return False

    def receive(self, timeout: float) -> list[Any]:
        try:
            if self._connection is None:
                self._open()
            if not select.select([self._connection.fd], [], [], timeout)[0]:
                return []
            data = self._connection.recv(_BLOCK_BYTES)
            # Accepting a connection is one empty read, and its end is any number.
            self._empty_reads = 0 if data else self._empty_reads + 1
            if self._empty_reads > 2:
                raise ConnectionResetError("the other end has closed it")
        except (OSError, ValueError) as error:
            is_denied = getattr(error, "errno", None) == errno.EACCES
            remedy = "add this user to the group dialout" if is_denied else "check mavlink_url"
            self.problem = f"{self.url} does not work ({one_line(error, 100)}); {remedy}"
            self.disconnect()
            time.sleep(_RETRY_S)
            return []
        messages = self._decoder.parse_buffer(data or b"") or []
        self.garbled_bytes += sum(len(m.data) for m in messages if m.get_type() == "BAD_DATA")
        return messages

    def _open(self) -> None:
        if self._device and not stat.S_ISCHR(os.stat(self._device).st_mode):
            raise ValueError("it is no serial port")
        connection = self._mavutil.mavlink_connection(
            self.url, retries=0, udp_timeout=_FORGET_PEER_S
        )
        if self._device:
            connection.port.write_timeout = 0
        elif self.url.startswith("udpout"):
            # Looking the name up can take seconds, which a setpoint's write must not.
            host, number = connection.destination_addr
            connection.destination_addr = socket.gethostbyname(host), number
        self._connection, self._empty_reads, self.problem = connection, 0, ""

    def disconnect(self) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def close(self) -> None:
        self.disconnect()
        self._claim.close()
