"""Calling for a setpoint at the control rate."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.clock import Clock, ClockType

from policy_trt.flight.node_settings import NodeSettings
from policy_trt.ros.node_thread import NodeThread

log = logging.getLogger(__name__)

# About the longest that taking a message holds the interpreter.
_RIGHT_OF_WAY_S = 0.001


def start_steady_timer(
    node: Any, period: float, callback: Callable[[], None], closing: ExitStack
) -> None:
    """A timer that neither simulated time nor a setting of the clock can hold up."""
    timer = node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
    closing.callback(node.destroy_timer, timer)


class Ticker:
    """On a thread of its own, where no message delays it, unless time is simulated."""

    def __init__(
        self, node: Any, settings: NodeSettings, tick: Callable[[], None], closing: ExitStack
    ) -> None:
        self._period, self._tick, self._due = settings.control_period, tick, math.inf
        self._ticked = threading.Event()
        if node.get_parameter("use_sim_time").value:
            _start_simulated(node, settings, tick, closing)
            return
        self._due = time.monotonic()
        thread = NodeThread(node, "control", self._sleep_and_tick)
        thread.start()
        closing.callback(thread.stop)
        if settings.control_priority:
            try:
                thread.run_in_real_time(settings.control_priority)
            except OSError:
                log.info(
                    "Setpoints go out at normal priority, so other work can delay them by some "
                    "milliseconds. Give this user an rtprio limit of %d or more.",
                    settings.control_priority,
                )

    def give_way(self) -> None:
        """For another thread: if a tick is about due, wait until it is over."""
        self._ticked.clear()
        if self._due - time.monotonic() < _RIGHT_OF_WAY_S:
            self._ticked.wait(2 * _RIGHT_OF_WAY_S)

    def _sleep_and_tick(self) -> None:
        time.sleep(max(self._due - time.monotonic(), 0))
        self._tick()
        # Ticks that were missed are not made up for, so a real-time thread cannot take a core.
        missed = max(time.monotonic() - self._due, 0) // self._period
        self._due += (1 + missed) * self._period
        self._ticked.set()


def _start_simulated(
    node: Any, settings: NodeSettings, tick: Callable[[], None], closing: ExitStack
) -> None:
    # A slow simulator is not a stopped one, so the stand-in waits for several periods.
    period = settings.control_period
    patience = max(settings.clock_timeout, 10 * period)
    ticked_at = time.monotonic()

    def on_simulated_time() -> None:
        nonlocal ticked_at
        ticked_at = time.monotonic()
        tick()

    def if_time_stands_still() -> None:
        if time.monotonic() - ticked_at > patience:
            tick()

    closing.callback(node.destroy_timer, node.create_timer(period, on_simulated_time))
    start_steady_timer(node, period, if_time_stands_still, closing)
