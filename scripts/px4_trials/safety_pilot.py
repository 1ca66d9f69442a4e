"""The person with the transmitter, who arms, takes off and switches modes. The node never does."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from policy_trt.errors import CheckError
from policy_trt.flight.messages import Odometry
from policy_trt.geometry.frames import clamp, norm
from policy_trt.ros import qos
from policy_trt.ros.vehicles.px4 import px4_topic
from policy_trt.vehicle import inputs

# PX4's numbers for a mode: as it is asked for, and as it is reported.
POSITION, OFFBOARD = (3, 2), (6, 14)
_SET_MODE, _ARM, _ARMED = 176, 400, 2
_STEP_S, _RETRY_S, _FROZEN_S = 0.02, 0.5, 5.0


class SafetyPilot:
    """Watches the vehicle and holds the sticks, but only while `until` runs."""

    def __init__(self, node: Any) -> None:
        self.track: list[Odometry] = []
        self.modes: list[int] = []
        self.pitch = self.throttle = 0.0
        self._node, self._status, self._heard_at = node, None, -math.inf
        kind, topic = px4_topic("ManualControlSetpoint", "in/manual_control_input")
        self._sticks = kind(valid=True, data_source=kind.SOURCE_MAVLINK_0)
        self._transmitter = node.create_publisher(kind, topic, qos.NEWEST)
        self._command_type, topic = px4_topic("VehicleCommand", "in/vehicle_command")
        self._commands = node.create_publisher(self._command_type, topic, qos.RELIABLE)
        node.create_subscription(
            *px4_topic("VehicleOdometry", "out/vehicle_odometry"),
            lambda message: self.track.append(inputs.odometry_from_px4(message)),
            qos.EVERY,
        )
        node.create_subscription(
            *px4_topic("VehicleStatus", "out/vehicle_status"), self._on_status, qos.EVERY
        )

    def _on_status(self, status: Any) -> None:
        self._status, self._heard_at = status, time.monotonic()
        self.modes.append(status.nav_state)

    @property
    def position(self) -> np.ndarray:
        return self.track[-1].position

    @property
    def speed(self) -> float:
        """Over the ground."""
        return norm(self.track[-1].velocity_world[:2])

    @property
    def px4_has_failed(self) -> bool:
        """On a busy computer the simulator may freeze, or lose its sensors, all by itself."""
        if self._status is None or time.monotonic() - self._heard_at > _FROZEN_S:
            return True
        return bool(self._status.failsafe) and OFFBOARD[1] not in self.modes

    def is_in(self, mode: tuple[int, int]) -> bool:
        return self.modes[-1:] == [mode[1]]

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
            self._sticks.pitch, self._sticks.throttle = self.pitch, self.throttle
            self._transmitter.publish(self._sticks)

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, "time to pass", math.inf)

    def ask_for(self, mode: tuple[int, int]) -> None:
        self._command(_SET_MODE, 1, mode[0])

    def switch_to(self, mode: tuple[int, int]) -> None:
        self._insist(lambda: self.ask_for(mode), lambda: self.is_in(mode), "the mode to change")

    def take_off(self, height: float) -> None:
        def is_armed() -> bool:
            return self._status is not None and self._status.arming_state == _ARMED

        def hovers_there() -> bool:
            rise, climb = ground + height - self.position[2], self.track[-1].velocity_world[2]
            # The stick has a dead zone about its centre.
            self.throttle = math.copysign(0.2, rise) + clamp(0.5 * rise, 0.5)
            return abs(rise) < 0.1 and abs(climb) < 0.3

        self.until(lambda: self.modes and self.track, "PX4 to be heard")
        self.switch_to(POSITION)
        self._insist(lambda: self._command(_ARM, 1), is_armed, "PX4 to arm")
        # The estimated height drifts, and may be well above zero on the ground.
        ground = max(self.position[2], 0)
        self.until(hovers_there, "the take-off")
        self.throttle = 0.0
        self.wait(1)

    def _insist(self, ask: Callable[[], None], is_done: Callable[[], bool], what: str) -> None:
        asked_at = -math.inf

        def done_or_ask_again() -> bool:
            nonlocal asked_at
            if not is_done() and time.monotonic() - asked_at > _RETRY_S:
                asked_at = time.monotonic()
                ask()
            if self.px4_has_failed:
                raise CheckError(f"waited in vain for {what}")
            return is_done()

        self.until(done_or_ask_again, what)

    def _command(self, command: int, first: float, second: float = 0) -> None:
        self._commands.publish(
            self._command_type(
                command=command, param1=float(first), param2=float(second), from_external=True
            )
        )
