"""Tasks of several steps, such as a landing. Each is a generator that yields once a setpoint."""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import TypeVar

from policy_trt.flight.control.envelope import Envelope
from policy_trt.flight.control.reference import Reference
from policy_trt.flight.messages import REPLACED, Errand, Request, State, Status, Task
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.flight.monitors.ground import GroundMonitor
from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.navigation.ground import Inspection, Site

Result = TypeVar("Result")
Steps = Generator[None, None, Result]
_NOWHERE = StateEstimate(0, (0, 0, 0), (0, 0, 0, 1), (0, 0, 0), 0)


class AbandonedError(Exception):
    """Ends a procedure, with this status as its outcome."""

    def __init__(self, status: Status) -> None:
        self.status = status


@dataclass
class Cockpit:
    """What a procedure reads and sets. The Pilot keeps the first part up to date."""

    reference: Reference
    envelope: Envelope
    ground: GroundMonitor
    ask: Callable[[Request], None]
    renew_limits: Callable[[], None]
    sight: FieldOfView
    vehicle: StateEstimate = _NOWHERE
    time: float = 0.0
    has_control: bool = True
    stray: float = 0.0  # how far the vehicle may be from its setpoint in a hover
    inspections: tuple[Inspection, ...] = ()  # of `site`, one for each frame

    task: Task | None = None  # None while no procedure runs
    status: Status | None = None  # to show in place of the mission's
    site: Site | None = None
    errand: Errand | None = None  # until the link has taken it
    # Whether a goal must wait, whether the autopilot flies for now, and whether the ground holds
    # the vehicle back from its setpoint.
    is_committed: bool = False
    is_delegated: bool = False
    is_touching: bool = False

    def clear(self) -> None:
        self.task = self.status = self.site = self.errand = None
        self.is_committed = self.is_delegated = self.is_touching = False

    def until(self, is_done: Callable[[], object], patience: float = math.inf) -> Steps[bool]:
        """Returns whether it came about in time."""
        deadline = self.time + patience
        while not is_done():
            if self.time > deadline:
                return False
            yield
        return True

    def attempt(
        self, request: Request, meanwhile: Callable[[Task], None] | None = None
    ) -> Steps[Status]:
        """Fly a mission, whose request has a task."""
        assert request.task
        self.ask(replace(request, keeps_its_z=True))
        while request.task.outcome is None:
            if meanwhile:
                meanwhile(request.task)
            yield
        return request.task.outcome

    def fly(self, request: Request, meanwhile: Callable[[Task], None] | None = None) -> Steps[None]:
        outcome = yield from self.attempt(request, meanwhile)
        if outcome.state is not State.ARRIVED:
            raise AbandonedError(outcome)


class Procedure:
    def __init__(self, cockpit: Cockpit, steps: Steps[Status]) -> None:
        cockpit.clear()
        self._cockpit, self._steps = cockpit, steps
        self.task = cockpit.task = Task()
        self._next_request: Request | None = None
        self._held_since, self._has_begun = math.inf, False

    def keep_for_afterwards(self, request: Request) -> None:
        """A goal has come while the procedure cannot be left."""
        if self._next_request and self._next_request.task:
            self._next_request.task.outcome = REPLACED
        self._next_request = request

    def has_waited(self, time: float, seconds: float) -> bool:
        """For want of an input, and for longer than that."""
        self._held_since = min(self._held_since, time)
        return time - self._held_since > seconds and self._has_begun

    def advance(self) -> Status | None:
        """Returns the outcome, once there is one."""
        self._held_since, self._has_begun = math.inf, True
        try:
            next(self._steps)
        except StopIteration as end:
            outcome: Status = end.value
            return outcome
        except AbandonedError as error:
            return error.status
        return None

    def finish(self, outcome: Status) -> Request | None:
        """Returns the goal that was kept, if any."""
        self._steps.close()
        self._cockpit.clear()
        self.task.outcome = outcome
        return self._next_request
