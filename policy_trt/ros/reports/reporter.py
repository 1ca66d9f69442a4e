"""All that the node says about a flight: its state, diagnostics, advice and drawings."""

import logging
import queue
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from policy_trt.flight.messages import Status
from policy_trt.ros.node_thread import NodeThread, start_steady_timer
from policy_trt.ros.reports.advice import Advice
from policy_trt.ros.reports.diagnostics import Diagnostics
from policy_trt.ros.reports.plan_display import PlanDisplay
from policy_trt.ros.reports.sight_display import SightDisplay
from policy_trt.ros.reports.state_report import StateReport

log = logging.getLogger(__name__)

_LONGEST_QUEUE, _REVIEW_S = 200, 1.0


@dataclass(frozen=True)
class Outlets:
    """The publishers, which outlive an activation so that listeners stay connected."""

    setpoint: Any
    state: StateReport
    display: PlanDisplay
    sight: SightDisplay
    diagnostics: Diagnostics


class Reporter:
    """Keeps reports off the flight: other threads only queue, and a failure is only logged."""

    def __init__(
        self,
        node: Any,
        outlets: Outlets,
        status: Status,
        measure: Callable[[], dict[str, float]],
        advise: Callable[[Advice], None],
        why_silent: Callable[[Status, Advice], str],
        record: Callable[[Status, dict[str, str]], None],
        closing: ExitStack,
    ) -> None:
        self._outlets, self._measure, self._record = outlets, measure, record
        self._advise, self._why_silent = advise, why_silent
        self._advice = Advice(node)
        self._queue: queue.Queue[Callable[[], None]] = queue.Queue(_LONGEST_QUEUE)
        self._noted = self._announced = status
        self._explained: dict[Status, Status] = {}
        self._failures: set[type] = set()
        self.post(self._announce, status)
        thread = NodeThread(node, "reporter", self._work)
        thread.start()
        closing.callback(thread.stop, wake=partial(self.post, lambda: None))
        start_steady_timer(node, _REVIEW_S, partial(self.post, self._review), closing)

    def post(self, task: Callable[..., None], *arguments: Any) -> bool:
        """Queue a task without waiting. Returns False if the reporter is too far behind."""
        try:
            self._queue.put_nowait(partial(task, *arguments))
        except queue.Full:
            return False
        return True

    def note_status(self, status: Status) -> None:
        if status != self._noted and self.post(self._announce, status):
            self._noted = status

    def _work(self) -> None:
        try:
            self._queue.get()()
        except Exception as error:
            if type(error) not in self._failures:
                self._failures.add(type(error))
                log.error("Reporting failed, and the flight goes on.\n%s", traceback.format_exc())

    def _announce(self, status: Status) -> None:
        self._announced = status
        status = self._explained.get(status, status)
        self._outlets.state.report(status)
        self._record(status, self._outlets.diagnostics.publish(status, self._measure()))

    def _review(self) -> None:
        status = self._announced
        if self._advice.discovery_is_done:
            self._advise(self._advice)
            self._explained = {status: self._with_cause(status)}
        self._announce(status)

    def _with_cause(self, status: Status) -> Status:
        cause = self._why_silent(status, self._advice)
        return Status(status.state, f"{status.reason}. {cause}") if cause else status
