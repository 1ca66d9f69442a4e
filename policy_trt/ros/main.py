"""The executables. ROS is imported late, so that its absence gets a clear message."""

import gc
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from policy_trt.errors import InputError, PolicyTrtError, one_line
from policy_trt.extras import require
from policy_trt.ros.command_line import refuse_lost_parameters
from policy_trt.runtime.devices import use_one_thread

_LONGEST_BRAKE_S, _LAST_WORDS_S = 10.0, 1.0
# The default of 5 ms would let the planning thread hold a setpoint back that long.
_THREAD_SWITCH_S = 0.0002


class _RosHandler(logging.Handler):
    def __init__(self, logger: Any) -> None:
        super().__init__(logging.INFO)
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to a line of code.
        if record.levelno >= logging.ERROR:
            self._logger.error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


@contextmanager
def _ros(program: str) -> Iterator[None]:
    """ROS, without its signal handlers: they would end publishing before the vehicle stops."""
    try:
        rclpy = require("rclpy", program)
        from rclpy.signals import SignalHandlerOptions

        refuse_lost_parameters(sys.argv[1:])
        try:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InputError(
                f"ROS could not start: {one_line(error)}. Check the arguments and parameter files."
            ) from error
        use_one_thread()
        try:
            yield
        finally:
            rclpy.shutdown()
    except PolicyTrtError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        pass


@contextmanager
def _never_waiting(stream: TextIO) -> Iterator[None]:
    """Pass the stream through a child, and lose text that its reader is too slow to take.

    ROS writes its log while holding Python's lock, so one blocked write would stop every thread.
    """
    number = stream.fileno()
    original = os.dup(number)
    reading, writing = os.pipe()
    relay = subprocess.Popen(["cat"], stdin=reading, stdout=original, start_new_session=True)
    os.set_blocking(writing, False)
    os.dup2(writing, number)
    os.close(reading)
    os.close(writing)
    try:
        yield
    finally:
        os.dup2(original, number)
        with suppress(subprocess.TimeoutExpired):
            relay.wait(_LAST_WORDS_S)
        relay.kill()


def _spin(
    node: Any, is_winding_down: Callable[[], bool] = bool, owes_an_answer: Callable[[], bool] = bool
) -> None:
    from rclpy.executors import SingleThreadedExecutor

    interrupted = threading.Event()
    numbers = [signal.SIGINT, signal.SIGTERM]
    # A dropped SSH connection sends SIGHUP, unless nohup was used to fly on.
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, lambda *_: interrupted.set())
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not interrupted.is_set():
            executor.spin_once(timeout_sec=0.2)
    finally:
        # After an error too: exiting at once would leave a setpoint at speed in force.
        # The executor rests meanwhile, so that no second error can cut the brake short.
        deadline = time.monotonic() + _LONGEST_BRAKE_S
        while is_winding_down() and time.monotonic() < deadline:
            time.sleep(0.02)
        deadline = time.monotonic() + _LAST_WORDS_S
        with suppress(Exception):
            while owes_an_answer() and time.monotonic() < deadline:
                executor.spin_once(timeout_sec=0.05)
            # An action's result leaves one turn after it is ready.
            executor.spin_once(timeout_sec=0)
        # Lets the last setpoint leave before its publisher goes.
        time.sleep(0.05)
        executor.shutdown()


def policy_node() -> None:
    with _ros("policy_node"), _never_waiting(sys.stdout), _never_waiting(sys.stderr):
        from policy_trt.ros.policy_node import PolicyNode

        node = PolicyNode()
        log = logging.getLogger("policy_trt")
        log.setLevel(logging.INFO)
        log.addHandler(_RosHandler(node.get_logger()))
        sys.setswitchinterval(_THREAD_SWITCH_S)
        try:
            node.start()
            # Otherwise each full collection in flight walks all that was imported.
            gc.freeze()
            _spin(node, node.wind_down, node.owes_an_answer)
        finally:
            node.release()
            node.destroy_node()


def _run(node: Any) -> None:
    try:
        _spin(node)
    finally:
        node.destroy_node()


def sim_node() -> None:
    with _ros("sim_node"):
        require("gymnasium", "sim_node")
        from policy_trt.ros.tools.simulation.node import SimNode

        _run(SimNode())


def twist_follower() -> None:
    with _ros("twist_follower"):
        from policy_trt.ros.vehicles.twist_follower import TwistFollower

        _run(TwistFollower())


def px4_relay() -> None:
    with _ros("px4_relay"), _never_waiting(sys.stdout), _never_waiting(sys.stderr):
        from policy_trt.ros.vehicles.px4_relay import Px4Relay

        _run(Px4Relay())


if __name__ == "__main__":
    programs = policy_node, sim_node, px4_relay, twist_follower
    {program.__name__: program for program in programs}[sys.argv.pop(1)]()
