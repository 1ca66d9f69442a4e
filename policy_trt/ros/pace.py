"""The node's time, and when a setpoint is due: on the system's clock, or on a simulator's."""

import threading
import time
from collections.abc import Callable
from typing import Any

from rosgraph_msgs.msg import Clock

from policy_trt.flight.control.offboard import Instant
from policy_trt.ros import messages, qos
from policy_trt.ros.inbox import Feed
from policy_trt.vehicle.node_settings import NodeSettings

# About the longest that taking a message holds the interpreter.
_RIGHT_OF_WAY_S = 0.001
# More than a simulator sends in the steps that it runs ahead.
_ODOMETRY_WITHOUT_TIME = 10


class Pace:
    @property
    def has_begun(self) -> bool:
        """In ROS, a time of zero means that the simulator's clock has not been heard yet."""
        return self.now_ns() != 0

    def now_ns(self) -> int:
        raise NotImplementedError

    def instant(self) -> Instant:
        raise NotImplementedError

    def wait_and_tick(self, tick: Callable[[], None]) -> None:
        """For the setpoints' thread. It returns soon, whether or not a tick was due."""
        raise NotImplementedError

    def before_message(self) -> None:
        """For the thread that takes messages."""

    def hear_odometry(self) -> None:
        """Odometry shows that the vehicle goes on, whatever the clock does."""

    def expect_no_more_time(self) -> None:
        """The node is ending, and its simulator may be too."""


class SystemPace(Pace):
    def __init__(self, settings: NodeSettings) -> None:
        self._period, self._due = settings.control_period, time.monotonic()
        self._ticked = threading.Event()

    def now_ns(self) -> int:
        # This is ROS's time too, but much cheaper to read.
        return time.time_ns()

    def instant(self) -> Instant:
        return Instant(time.time_ns() * 1e-9, time.monotonic())

    def wait_and_tick(self, tick: Callable[[], None]) -> None:
        time.sleep(max(self._due - time.monotonic(), 0))
        try:
            tick()
        finally:
            # Missed ticks are not made up for, so a real-time thread cannot take a whole core.
            missed = max(time.monotonic() - self._due, 0) // self._period
            self._due += (1 + missed) * self._period
            self._ticked.set()

    def before_message(self) -> None:
        """If a tick is about due, wait until it is over."""
        if (due := self._due) - time.monotonic() < _RIGHT_OF_WAY_S:
            self._ticked.clear()
            if due == self._due:
                self._ticked.wait(2 * _RIGHT_OF_WAY_S)


class SimulatedPace(Pace):
    """Follows /clock, and passes each time that it has dealt with to `caught_up`.

    A simulator that is paused or slow stops everything, and that is no fault. If odometry goes on
    while the clock stands, the vehicle is still flying, so ticks go on too and the Pilot brakes.
    """

    def __init__(self, settings: NodeSettings, caught_up: Callable[[int], object]) -> None:
        self._period, self._period_ns = settings.control_period, round(1e9 / settings.control_rate)
        self._patience = max(settings.clock_timeout, 10 * self._period)
        self._caught_up = caught_up
        self._clock_came = threading.Event()
        self._now_ns = self._due_ns = 0
        self._clock_ran = self._clock_stood = 0.0
        self._stand_in_at = time.monotonic() + self._patience
        self._odometry_since_it_moved, self._is_ending = 0, False

    def feed(self) -> Feed:
        return Feed(Clock, "/clock", self._on_clock, qos.NEWEST)

    def now_ns(self) -> int:
        return self._now_ns

    def instant(self) -> Instant:
        return Instant(self._now_ns * 1e-9, self._clock_ran + self._clock_stood)

    def wait_and_tick(self, tick: Callable[[], None]) -> None:
        # Short waits, so that a stand-in tick is about on time.
        came = self._clock_came.wait(self._period / 4)
        if came:
            self._clock_came.clear()
        now_ns, period_ns = self._now_ns, self._period_ns
        may_be_flying = self._is_ending or self._odometry_since_it_moved > _ODOMETRY_WITHOUT_TIME
        try:
            if not 0 < self._due_ns - now_ns <= period_ns:
                self._due_ns += period_ns * (1 + (now_ns - self._due_ns) // period_ns)
                tick()
            elif may_be_flying and time.monotonic() >= self._stand_in_at:
                self._stand_in_at = time.monotonic() + self._period
                self._clock_stood += self._period
                tick()
        finally:
            if came:
                self._caught_up(now_ns)

    def hear_odometry(self) -> None:
        self._odometry_since_it_moved += 1

    def expect_no_more_time(self) -> None:
        self._is_ending = True

    def _on_clock(self, message: Any) -> None:
        now_ns = messages.nanoseconds(message.clock)
        if now_ns != self._now_ns:
            self._clock_ran += max(now_ns - (self._now_ns or now_ns), 0) * 1e-9
            self._odometry_since_it_moved = 0
            self._now_ns, self._stand_in_at = now_ns, time.monotonic() + self._patience
        self._clock_came.set()
