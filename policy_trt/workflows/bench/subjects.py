"""The things that are timed. Each makes its next input ready, untimed, and then does its work."""

import math
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Sequence
from itertools import count, cycle, islice
from time import perf_counter
from typing import Any

import numpy as np

from policy_trt.errors import CheckError
from policy_trt.policy.model import Policy
from policy_trt.profiles import make_pilot
from policy_trt.settings import PilotSettings
from policy_trt.workflows.bench.scene import CAMERA_RATE_HZ, Scene

# A goal farther than the fence allows would be rejected, and nothing planned.
_NO_FENCE = {
    **dict.fromkeys(("fence_min_x", "fence_min_y", "min_height"), -1e4),
    **dict.fromkeys(("fence_max_x", "fence_max_y", "max_height"), 1e4),
}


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
    began = ended = 0.0

    def infer(
        self, depth: np.ndarray, state: np.ndarray, meanwhile: Callable[[], None] | None = None
    ) -> np.ndarray:
        self.began = perf_counter()
        outputs = super().infer(depth, state, meanwhile)
        self.ended = perf_counter()
        return outputs


class WholeFrame(Subject):
    """The real Pilot, from being given an image to holding the plan."""

    stages = ("intake", "image", "network", "end_states", "selection")

    def __init__(self, name: str, policy: Policy, settings: PilotSettings, scene: Scene) -> None:
        super().__init__(name, policy.runner.description)
        self._policy = _ClockedPolicy(policy.spec, policy.runner)
        # In shadow mode it plans every frame from the scene's odometry, whatever it chose before.
        changes = {**_NO_FENCE, "shadow": True, "max_planning_rate": 200.0}
        settings = settings.model_copy(update=changes)
        self._pilot, self._scene, self._steps = make_pilot(self._policy, settings), scene, count()
        self._frames = self._clear = 0
        self._chores_ms = {"map": array("d"), "route": array("d")}
        # The Pilot skips the frames that come sooner than the policy's own rate.
        self._stride = math.floor(CAMERA_RATE_HZ / policy.spec.training.rate_hz) + 1
        self._pilot.set_goal(0.0, scene.goal)
        # The Pilot takes up its goal once it has seen a frame.
        self.get_ready()
        self._pilot.receive_depth(self._now, self._frame)
        if job := self._pilot.take_job(self._now):
            job.run()
            self._pilot.finish_job(self._now, job)

    def get_ready(self) -> None:
        for step in islice(self._steps, self._stride):
            odometry, self._frame = self._scene.signals(step)
            self._now = odometry.stamp
            self._pilot.receive_odometry(self._now, odometry)
            self._pilot.setpoint(self._now)

    def work(self) -> Sequence[float]:
        pilot, frame, now = self._pilot, self._frame, self._now
        began = perf_counter()
        pilot.receive_depth(now, frame)
        job = pilot.take_job(now)
        taken = perf_counter()
        if job is not None:
            job.run()
        examined = perf_counter()
        plan = pilot.finish_job(now, job) if job else None
        ended = perf_counter()
        if job is not None:
            job.follow_up()
            self._note_chores()
        if plan is None:
            why = (job and job.findings.failure) or pilot.status
            raise CheckError(f"The Pilot made no plan ({why}). Give other frames or parameters.")
        self._frames += 1
        self._clear += plan.trajectory is not None
        return began, taken, self._policy.began, self._policy.ended, examined, ended

    def _note_chores(self) -> None:
        figures = self._pilot.measurements()
        for chore, times in self._chores_ms.items():
            spent = figures.get(f"{chore}_ms", 0)
            # A route is not searched after every frame, and the last figure then stands.
            if spent and spent not in times[-1:]:
                times.append(spent)

    def findings(self) -> dict[str, Any]:
        chores = {chore: percentiles(times) for chore, times in self._chores_ms.items() if times}
        return {"clear_share": self._clear / self._frames, "after_the_plan": chores}
