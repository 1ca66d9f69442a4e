"""The person with the transmitter, who arms, takes off and switches modes. The node never does."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from simulators import PILOT_PORT

from policy_trt.errors import CheckError
from policy_trt.geometry.frames import clamp, norm
from policy_trt.vehicle.mavlink.port import Port

_GROUND_STATION = 255
_TAKE_OFF, _SET_MODE, _REBOOT, _ARM, _SET_INTERVAL, _REQUEST = 22, 176, 246, 400, 511, 512
_HEARTBEAT, _POSITION, _ARMED, _CRITICAL, _FLOAT, _FENCE = 0, 32, 128, 5, 9, 1
_STEP_S, _RETRY_S, _FROZEN_S = 0.02, 0.5, 5.0


class Sample(NamedTuple):
    """East-north-up, on the autopilot's clock."""

    time: float
    position: np.ndarray
    velocity: np.ndarray


class SafetyPilot:
    """Watches the vehicle and holds the sticks, but only while `until` runs.

    It has a MAVLink port of its own, so it is the same whichever link is on trial.
    """

    # The firmware's numbers for its mode of holding a position by the sticks, and for the node's.
    MANUAL: int
    NODES: int

    def __init__(self, node: Any) -> None:
        self.track: list[Sample] = []
        self.modes: list[int] = []
        self.texts: list[str] = []
        self.pitch = self.throttle = self.yaw = 0.0
        self.streams = {_POSITION: 50}
        self.listeners: dict[str, Callable[[Any], object]] = {}
        self.latest: dict[str, Any] = {}
        self._node, self._heard_at, self._greeted_at = node, -math.inf, -math.inf
        self.port = Port(f"udpin:127.0.0.1:{PILOT_PORT}", 190)
        self.port.speak_as(_GROUND_STATION)

    def _mode_in(self, heartbeat: Any) -> int:
        raise NotImplementedError

    def _move_the_sticks(self) -> None:
        raise NotImplementedError

    def ask_for(self, mode: int) -> None:
        raise NotImplementedError

    def take_off(self, height: float) -> None:
        """It ends in a hover by the sticks."""
        raise NotImplementedError

    @property
    def position(self) -> np.ndarray:
        return self.track[-1].position

    @property
    def speed(self) -> float:
        """Over the ground."""
        return norm(self.track[-1].velocity[:2])

    @property
    def is_armed(self) -> bool:
        return bool(self.latest["HEARTBEAT"].base_mode & _ARMED)

    @property
    def simulator_has_failed(self) -> bool:
        """On a busy computer a simulator may freeze, or lose its sensors, all by itself."""
        if time.monotonic() - self._heard_at > _FROZEN_S:
            return True
        return self.latest["HEARTBEAT"].system_status == _CRITICAL and self.NODES not in self.modes

    def is_in(self, mode: int) -> bool:
        return self.modes[-1:] == [mode]

    def until(self, condition: Callable[[], object], what: str, timeout: float = 60) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                raise CheckError(f"waited {timeout:g} s for {what}")
            time.sleep(_STEP_S)
            # An executor would take the processor from the simulator.
            for subscription in self._node.subscriptions:
                while taken := subscription.handle.take_message(subscription.msg_type, False):
                    subscription.callback(taken[0])
            while messages := self.port.receive(0):
                for message in messages:
                    self._hear(message)
            self._move_the_sticks()
            if time.monotonic() - self._greeted_at > 1:
                self._greet()

    def _greet(self) -> None:
        self._greeted_at = time.monotonic()
        self.send("heartbeat", 6, 8, 0, 0, 4, 3)
        for number, rate in self.streams.items():
            if self.port.dialect.mavlink_map[number].msgname not in self.latest:
                self.command(_SET_INTERVAL, number, 1e6 / rate)

    def _hear(self, message: Any) -> None:
        kind = message.get_type()
        if kind == "STATUSTEXT":
            self.texts.append(message.text)
        if (message.get_srcSystem(), message.get_srcComponent()) != (1, 1):
            return
        self.latest[kind] = message
        if kind == "HEARTBEAT":
            self._heard_at = time.monotonic()
            self.modes.append(self._mode_in(message))
        elif kind == "LOCAL_POSITION_NED":
            position, velocity = (
                (message.y, message.x, -message.z),
                (message.vy, message.vx, -message.vz),
            )
            self.track.append(
                Sample(message.time_boot_ms * 1e-3, *map(np.array, (position, velocity)))
            )
        if kind in self.listeners:
            self.listeners[kind](message)

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, "time to pass", math.inf)

    def switch_to(self, mode: int) -> None:
        self._insist(lambda: self.ask_for(mode), lambda: self.is_in(mode), "the mode to change")

    def arm(self) -> None:
        self._insist(
            lambda: self.command(_ARM, 1), lambda: self.is_armed, "the vehicle to arm", 120
        )

    def reboot(self) -> None:
        self.command(_REBOOT, 1)
        self.wait(1)
        self.track.clear()
        self.latest = {"HEARTBEAT": self.latest["HEARTBEAT"]}

    def set_parameter(self, name: str, value: float) -> None:
        """Of ArduPilot's, or one of PX4's that is a float."""

        def is_set() -> bool:
            answer = self.latest.get("PARAM_VALUE")
            return bool(
                answer and answer.param_id == name and abs(answer.param_value - value) < 1e-4
            )

        self._insist(
            lambda: self.send("param_set", 1, 1, name.encode(), value, _FLOAT), is_set, name
        )

    def home(self) -> Any:
        self.until(lambda: self.modes and self.track, "a position", 120)
        self._insist(
            lambda: self.command(_REQUEST, 242), lambda: "HOME_POSITION" in self.latest, "home"
        )
        return self.latest["HOME_POSITION"]

    def draw_keep_out_zone(self, corners: list[tuple[float, float]]) -> None:
        """A polygon of the autopilot's fence. The corners are east and north of its origin."""
        home, per_metre = self.home(), math.degrees(1e7 / 6_375_000)

        def send_corner(request: Any) -> None:
            east, north = corners[request.seq]
            latitude = home.latitude + (north - home.x) * per_metre
            longitude = home.longitude + (east - home.y) * per_metre / math.cos(
                math.radians(latitude * 1e-7)
            )
            place = round(latitude), round(longitude), 0
            self.send(
                "mission_item_int",
                1,
                1,
                request.seq,
                0,
                5002,
                0,
                1,
                len(corners),
                0,
                0,
                0,
                *place,
                _FENCE,
            )

        self.listeners |= dict.fromkeys(("MISSION_REQUEST", "MISSION_REQUEST_INT"), send_corner)
        self.latest.pop("MISSION_ACK", None)
        self.send("mission_count", 1, 1, len(corners), _FENCE)
        self.until(lambda: "MISSION_ACK" in self.latest, "the fence to be taken", 10)

    def _insist(
        self, ask: Callable[[], None], is_done: Callable[[], bool], what: str, timeout: float = 60
    ) -> None:
        asked_at = -math.inf

        def done_or_ask_again() -> bool:
            nonlocal asked_at
            if not is_done() and time.monotonic() - asked_at > _RETRY_S:
                asked_at = time.monotonic()
                ask()
            if self.simulator_has_failed:
                raise CheckError(f"waited in vain for {what}")
            return is_done()

        self.until(done_or_ask_again, what, timeout)

    def send(self, name: str, *fields: Any) -> None:
        self.port.send(getattr(self.port.dialect, f"MAVLink_{name}_message")(*fields))

    def command(self, number: int, *values: float) -> None:
        self.send("command_long", 1, 1, number, 0, *values, *[0] * (7 - len(values)))


class Px4Pilot(SafetyPilot):
    MANUAL, NODES = 3, 6

    def _mode_in(self, heartbeat: Any) -> int:
        return int(heartbeat.custom_mode >> 16 & 0xFF)

    def _move_the_sticks(self) -> None:
        sticks = 1000 * self.pitch, 0, 500 + 500 * self.throttle, 1000 * self.yaw
        self.send("manual_control", 1, *map(round, sticks), 0)

    def ask_for(self, mode: int) -> None:
        self.command(_SET_MODE, 1, mode)

    def take_off(self, height: float) -> None:
        def hovers_there() -> bool:
            rise, climb = ground + height - self.position[2], self.track[-1].velocity[2]
            # The stick has a dead zone about its centre.
            self.throttle = math.copysign(0.2, rise) + clamp(0.5 * rise, 0.5)
            return abs(rise) < 0.1 and abs(climb) < 0.3

        self.until(lambda: self.modes and self.track, "PX4 to be heard")
        self.switch_to(self.MANUAL)
        self.arm()
        # The estimated height drifts, and may be well above zero on the ground.
        ground = max(self.position[2], 0)
        self.until(hovers_there, "the take-off")
        self.throttle = 0.0
        self.wait(1)


class ArduPilotPilot(SafetyPilot):
    MANUAL, NODES, LAND = 5, 4, 9

    def _mode_in(self, heartbeat: Any) -> int:
        return int(heartbeat.custom_mode)

    def _move_the_sticks(self) -> None:
        # It arms only with the throttle down.
        throttle = self.throttle if self.modes and self.is_armed else -1
        sticks = (round(1500 + 500 * stick) for stick in (0, -self.pitch, throttle, self.yaw))
        self.send("rc_channels_override", 1, 1, *sticks, 0, 0, 0, 0)

    def ask_for(self, mode: int) -> None:
        self.command(_SET_MODE, 1, mode)

    def take_off_in_guided(self, height: float) -> None:
        self.until(lambda: self.modes and self.track, "ArduPilot to have a position", 120)
        self.switch_to(self.NODES)
        self.arm()
        self.command(_TAKE_OFF, 0, 0, 0, 0, 0, 0, height)
        self.until(lambda: self.position[2] > height - 0.15, "the take-off", 20)

    def take_off(self, height: float) -> None:
        self.take_off_in_guided(height)
        self.switch_to(self.MANUAL)
