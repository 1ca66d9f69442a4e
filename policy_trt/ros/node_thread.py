"""Threads and timers beside the node's executor."""

import os
import re
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from rclpy.clock import Clock, ClockType

from policy_trt.errors import InputError

_PATIENCE_S = 2.0


def start_steady_timer(
    node: Any, period: float, callback: Callable[[], object], closing: ExitStack
) -> None:
    """A timer that neither simulated time nor a setting of the clock can hold up."""
    timer = node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
    closing.callback(node.destroy_timer, timer)


class NodeThread:
    """Calls `step` again and again. A step must wait for its work.

    The first error is raised again in the executor, and so ends the node. The steps go on
    meanwhile, because the vehicle has yet to be stopped.
    """

    def __init__(self, node: Any, name: str, step: Callable[[], object]) -> None:
        self._node, self._step = node, step
        self.is_stopping = False
        self._error: Exception | None = None
        self._alarm = node.create_guard_condition(self._raise_error)
        # A daemon, so that inference that hangs cannot keep the process alive.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def run_in_real_time(self, priority: int) -> None:
        """Raises PermissionError for a user without that right."""
        assert self._thread.native_id is not None
        os.sched_setscheduler(self._thread.native_id, os.SCHED_FIFO, os.sched_param(priority))

    def stop(self, wake: Callable[[], object] = lambda: None) -> bool:
        """Whether the thread ended. `wake` ends the wait of a step that has no timeout."""
        self.is_stopping = True
        wake()
        self._thread.join(_PATIENCE_S)
        self._node.destroy_guard_condition(self._alarm)
        return not self._thread.is_alive()

    def _run(self) -> None:
        # `top -H` and `bench --node` show this name.
        with suppress(OSError):
            Path("/proc/thread-self/comm").write_text(self._thread.name)
        while not self.is_stopping:
            try:
                self._step()
            except Exception as error:
                if self._error is None:
                    self._error = error
                    self._alarm.trigger()

    def _raise_error(self) -> None:
        if self._error is not None:
            raise self._error


def pin_to(cpus: str) -> None:
    """`cpus` is as for taskset: `2,3` or `2-5`."""
    ranges = [re.fullmatch(r"\s*(\d{1,3})(?:-(\d{1,3}))?\s*", part) for part in cpus.split(",")]
    chosen = {cpu for r in ranges if r for cpu in range(int(r[1]), int(r[2] or r[1]) + 1)}
    count = os.cpu_count() or 1
    if not all(ranges) or not chosen or max(chosen) >= count:
        raise InputError(
            f"`cpus` is {cpus!r}. List cores from 0 to {count - 1}, like `2,3` or `2-5`."
        )
    # DDS has already started threads, and affinity is each thread's own.
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), chosen)
