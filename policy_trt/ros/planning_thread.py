"""The threads that run a Pilot's jobs and route searches, so that neither holds up the other or a
setpoint.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from policy_trt.flight.interface import Pilot
from policy_trt.flight.planner.jobs import Job
from policy_trt.navigation.selection import Plan
from policy_trt.ros.node_thread import NodeThread


class PlanningThread:
    """`lock` guards the Pilot. The clock is read under it, so that time never runs back.

    `on_plan` is called under it too, after each frame, and must be quick.
    """

    def __init__(
        self,
        node: Any,
        pilot: Pilot,
        lock: threading.Lock,
        now: Callable[[], float],
        on_plan: Callable[[Job, Plan | None], None],
    ) -> None:
        self._pilot, self._lock, self._now, self._on_plan = pilot, lock, now, on_plan
        self._calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._searches: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._is_woken = False
        self._thread = NodeThread(node, "planning", lambda: self._calls.get()())
        self._route_thread = NodeThread(node, "route", lambda: self._searches.get()())
        self._thread.start()
        self._route_thread.start()

    def wake(self) -> None:
        """A plan takes the newest frame, so no more than one call need wait."""
        if not self._is_woken:
            self._is_woken = True
            self._calls.put(self._plan_next)

    def wait_until_idle(self, timeout: float) -> bool:
        """Whether the frames that have come so far were planned within that time."""
        is_idle = threading.Event()
        self._calls.put(is_idle.set)
        return is_idle.wait(timeout)

    def stop(self) -> bool:
        """Whether the thread ended. If it did not, the policy is still in use."""
        self._route_thread.stop(lambda: self._searches.put(lambda: None))
        return self._thread.stop(lambda: self._calls.put(lambda: None))

    def _plan_next(self) -> None:
        self._is_woken = False
        with self._lock:
            job = None if self._thread.is_stopping else self._pilot.take_job(self._now())
        if job is None:
            return
        job.run()
        with self._lock:
            self._on_plan(job, self._pilot.finish_job(self._now(), job))
        job.follow_up(self._searches.put)
