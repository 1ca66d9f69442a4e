"""The things that are timed. Each makes its next input ready, untimed, and then does its work."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from time import perf_counter
from typing import Any

import numpy as np

from policy_trt.errors import CheckError
from policy_trt.policy.model import Policy
from policy_trt.profiles import make_pilot
from policy_trt.workflows.bench.course import Course, Step


def percentiles(milliseconds: Sequence[float] | np.ndarray) -> dict[str, Any]:
    p50, p99, worst = np.percentile(milliseconds, [50, 99, 100]).tolist()
    return {"p50_ms": p50, "p99_ms": p99, "worst_ms": worst, "samples": len(milliseconds)}


class Subject(ABC):
    stages: tuple[str, ...] = ()

    def __init__(self, name: str, backend: str) -> None:
        self.name, self.backend = name, backend

    @abstractmethod
    def get_ready(self) -> None: ...

    @abstractmethod
    def work(self) -> Sequence[float]:
        """The clock at the start, between the stages, and at the end."""

    def findings(self) -> dict[str, Any]:
        return {}


class Call(Subject):
    """One function, on each of some arguments in turn."""

    def __init__(
        self, name: str, backend: str, function: Callable[..., Any], arguments: Sequence[tuple]
    ) -> None:
        super().__init__(name, backend)
        self._function, self._turns = function, cycle(arguments)

    def get_ready(self) -> None:
        self._arguments = next(self._turns)

    def work(self) -> Sequence[float]:
        began = perf_counter()
        self._function(*self._arguments)
        return began, perf_counter()


class _ClockedPolicy(Policy):
    """For the upstream profile, whose frame is not the kernel's and so is not timed by it."""

    began = ended = 0.0

    def infer(self, depth: np.ndarray, state: np.ndarray) -> np.ndarray:
        self.began = perf_counter()
        outputs = super().infer(depth, state)
        self.ended = perf_counter()
        return outputs


class WholeFrame(Subject):
    """The real Pilot in flight, from being given an image to having committed its plan."""

    stages = ("intake", "image", "network", "end_states", "selection", "commit")

    def __init__(self, name: str, policy: Policy, course: Course, profile: str = "default") -> None:
        super().__init__(name, policy.runner.description)
        self._policy, self._course = _ClockedPolicy(policy.spec, policy.runner), course
        self._settings = course.settings.model_copy(update={"profile": profile})
        self._steps = self._laps()
        self._frames = self._clear = 0
        self._after_ms = {"map": array("d"), "route": array("d"), "sensor": array("d")}

    def _laps(self) -> Iterator[Step]:
        while True:
            self._pilot = make_pilot(self._policy, self._settings)
            for step in self._course.steps:
                step.begin(self._pilot)
                if step.is_timed:
                    yield step
                else:
                    step.plan(self._pilot)

    def get_ready(self) -> None:
        self._step = next(self._steps)

    def work(self) -> Sequence[float]:
        pilot, now = self._pilot, self._step.odometry.stamp
        began = perf_counter()
        self._step.show(pilot)
        job = pilot.take_job(now)
        taken = perf_counter()
        if job is not None:
            job.run()
        examined = perf_counter()
        plan = pilot.finish_job(now, job) if job else None
        ended = perf_counter()
        if job is None or job.findings.plan is None:
            why = (job and job.findings.failure) or pilot.status
            raise CheckError(f"The Pilot made no plan ({why}). Give other frames or parameters.")
        job.follow_up()
        self._note_the_follow_up()
        self._frames += 1
        self._clear += plan is not None and plan.candidate is not None
        in_python = taken, self._policy.began, self._policy.ended, examined, examined
        return began, *(array("d", job.findings.clock) or in_python), ended

    def _note_the_follow_up(self) -> None:
        figures = self._pilot.measurements()
        for name, times in self._after_ms.items():
            spent = figures.get(f"{name}_ms", 0)
            # A route is not searched after every frame, and the last figure then stands.
            if spent and spent not in times[-1:]:
                times.append(spent)

    def findings(self) -> dict[str, Any]:
        after = {name: percentiles(times) for name, times in self._after_ms.items() if times}
        return {"clear_share": self._clear / self._frames, "after_the_plan": after}
