"""Finding the autopilot among all that a port hears, and staying in touch with it."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from policy_trt.geometry.frames import clamp
from policy_trt.vehicle.mavlink.port import Port

log = logging.getLogger(__name__)

ARDUPILOT, PX4 = 3, 12
# MAVLink's ids for the components that our programs speak as.
ONBOARD_COMPUTER, SIMULATED_CAMERA, VISUAL_ODOMETRY = 191, 192, 197
TICK_S, _TICKS_PER_BEAT = 0.1, 10
# Every autopilot on the link sends a heartbeat within this long.
_ROLL_CALL_S, _LOST_S = 1.2, 3.0
_SET_MESSAGE_INTERVAL, _ONBOARD_CONTROLLER, _NO_AUTOPILOT, _ACTIVE = 511, 18, 8, 4
# A clock that is off by more than this has been set. A smaller error is worked off gradually.
_STEP_S, _SMOOTHING = 0.05, 0.25


class Peer:
    """Sends our heartbeat, keeps the streams that are asked for coming, and follows its clock.

    `system` is the autopilot's id, or 0 for the only one there is. `now` is the clock that stamps
    are put on. Without one, they stay the time since the autopilot's boot.
    """

    def __init__(self, port: Port, system: int, now: Callable[[], float] | None) -> None:
        self.port, self._system, self._now = port, system, now
        self.address: tuple[int, int] | None = None
        self.autopilot = 0
        self.streams: dict[int, float] = {}  # the rate in Hz for each message's number
        self.ticks, self._next_tick = 0, 0.0
        self._candidates: dict[int, Any] = {}
        self._first_heard_at, self._heard_at = math.inf, -math.inf
        self._counts: Counter[int] = Counter()
        self._offset: float | None = None
        self._pings: deque[int] = deque(maxlen=10 * _TICKS_PER_BEAT)

    def send(self, name: str, *fields: Any) -> None:
        self.port.send(getattr(self.port.dialect, f"MAVLink_{name}_message")(*fields))

    def tell(self, name: str, *fields: Any) -> None:
        """For a message whose first fields say whom it is for."""
        if self.address:
            self.send(name, *self.address, *fields)

    def stamp(self, seconds_since_boot: float) -> float:
        if self._now and self._offset is None:
            return self._now()
        return seconds_since_boot + (self._offset or 0)

    def forget_its_clock(self) -> None:
        self._offset = None

    def receive(self) -> list[Any]:
        """The autopilot's next messages, or none after a tick at most."""
        if time.monotonic() >= self._next_tick:
            self._tick()
        ours = []
        for message in self.port.receive(max(self._next_tick - time.monotonic(), 0)):
            number, sender = (
                message.get_msgId(),
                (message.get_srcSystem(), message.get_srcComponent()),
            )
            if number == 0 and message.autopilot in (ARDUPILOT, PX4):
                self._meet(message)
            if sender == self.address:
                self._counts[number] += 1
                self._heard_at = time.monotonic()
                if self._now and message.get_type() == "TIMESYNC":
                    self._on_timesync(message, self._now())
                ours.append(message)
        return ours

    def _meet(self, heartbeat: Any) -> None:
        system = heartbeat.get_srcSystem()
        if self.address and system not in self._candidates and not self._system:
            log.warning(
                "MAVLink system %d is heard too, and ignored. Set mavlink_system_id to %d.",
                *(system, self.address[0]),
            )
        self._candidates[system] = heartbeat
        self._first_heard_at = min(self._first_heard_at, time.monotonic())
        has_heard_all = time.monotonic() - self._first_heard_at > _ROLL_CALL_S
        is_the_only_one = not self._system and has_heard_all and len(self._candidates) == 1
        if self.address is None and (system == self._system or is_the_only_one):
            self.address = system, heartbeat.get_srcComponent()
            # A ground station's id would keep the autopilot from noticing that it has lost its own.
            self.port.speak_as(system)
        if self.address and system == self.address[0]:
            self.autopilot = heartbeat.autopilot

    def _tick(self) -> None:
        self.ticks, self._next_tick = self.ticks + 1, time.monotonic() + TICK_S
        # Simulated time is zero until it has begun.
        if self.address and self._now and (now := self._now()):
            self._pings.append(round(now * 1e9))
            self.send("timesync", 0, self._pings[-1])
        if self.ticks % _TICKS_PER_BEAT == 1:
            self.send("heartbeat", _ONBOARD_CONTROLLER, _NO_AUTOPILOT, 0, 0, _ACTIVE, 3)
            # A reboot forgets the rates, and a ground station may set its own.
            for number, rate in self.streams.items():
                if self._counts[number] < rate * TICK_S * _TICKS_PER_BEAT / 2:
                    self.ask_for_stream(number, rate)
            self._counts.clear()

    def ask_for_stream(self, number: int, rate: float) -> None:
        self.command(_SET_MESSAGE_INTERVAL, number, 1e6 / rate)

    def command(self, number: int, first: float, second: float = 0) -> None:
        self.tell("command_long", number, 0, first, second, 0, 0, 0, 0, 0)

    def _on_timesync(self, message: Any, now: float) -> None:
        if message.tc1 == 0:
            self.send("timesync", round(now * 1e9), message.ts1)
        elif message.ts1 in self._pings:
            # Its clock was read between our question and its answer. A slow answer allows much,
            # and so changes nothing. Starting from the least never makes a message seem too new.
            least, most = (message.ts1 - message.tc1) * 1e-9, now - message.tc1 * 1e-9
            offset = least if self._offset is None else self._offset
            error = min(max(offset, least), most) - offset
            self._offset = offset + error - (1 - _SMOOTHING) * clamp(error, _STEP_S)

    def why_silent(self) -> str:
        """The cause and remedy, or nothing if the autopilot is being heard."""
        url, heard = self.port.url, ", ".join(map(str, sorted(self._candidates)))
        if self.port.problem:
            return self.port.problem
        if self.address and time.monotonic() - self._heard_at < _LOST_S:
            return ""
        if self.address:
            return f"the autopilot has fallen silent on {url}; check its cable and its power"
        if heard and (self._system or len(self._candidates) > 1):
            return f"{url} has the MAVLink systems {heard}; set mavlink_system_id to the vehicle's"
        if heard:
            return f"MAVLink system {heard} is heard on {url}, and any others are awaited"
        if self.port.garbled_bytes:
            return f"what arrives on {url} is not MAVLink; check the baud rate at both ends"
        return f"no autopilot is heard on {url}; check that its port is set to MAVLink 2"
