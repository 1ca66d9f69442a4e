"""The thread that runs a Pilot's jobs, so that setpoints never wait for inference."""

import threading
from collections.abc import Callable
from typing import Any

from policy_trt.flight.jobs import Job
from policy_trt.flight.pilot import Pilot
from policy_trt.planning.selection import Plan
from policy_trt.ros.node_thread import NodeThread


class PlanningThread:
    """`lock` guards the Pilot. Read the clock while holding it, so that time never runs back."""

    def __init__(
        self,
        node: Any,
        pilot: Pilot,
        lock: threading.Lock,
        now: Callable[[], float],
        on_plan: Callable[[Job, Plan], None],
    ) -> None:
        self._pilot, self._lock, self._now, self._on_plan = pilot, lock, now, on_plan
        self._frame_came = threading.Event()
        self._thread = NodeThread(node, "planning", self._plan_next)
        self._thread.start()

    def wake(self) -> None:
        self._frame_came.set()

    def stop(self) -> bool:
        """Whether the thread ended. If it did not, the policy is still in use."""
        self._thread.is_stopping = True
        self.wake()
        return self._thread.stop()

    def _plan_next(self) -> None:
        self._frame_came.wait()
        self._frame_came.clear()
        with self._lock:
            job = None if self._thread.is_stopping else self._pilot.take_job(self._now())
        if job is None:
            return
        job.run()
        with self._lock:
            plan = self._pilot.finish_job(self._now(), job)
        if plan is not None and not self._thread.is_stopping:
            self._on_plan(job, plan)
