"""Every flight of a run, spread over the cores. The results do not depend on how many those are."""

import json
import logging
import multiprocessing
import re
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from policy_trt import __version__
from policy_trt.errors import InputError
from policy_trt.policy.model import Policy
from policy_trt.profiles import flight_warnings
from policy_trt.runtime.devices import use_one_thread
from policy_trt.runtime.tensorrt.kernel_cache import user_cache
from policy_trt.sim.world import World
from policy_trt.storage import sha256
from policy_trt.vehicle.plan_file import PlanFile
from policy_trt.workflows.fly.acceptance import Bar, Record, judge
from policy_trt.workflows.fly.run import Contender, Run
from policy_trt.workflows.fly.scoring import summarise
from policy_trt.workflows.fly.trial import Trial
from policy_trt.workflows.fly.worlds import worlds_of

log = logging.getLogger(__name__)


class Task(NamedTuple):
    trial: Trial
    number: int
    world: World
    log: Path | None


@dataclass
class _Hangar:
    """Keeps the policy that was last flown loaded."""

    loaded: dict[tuple[Contender, str], Policy] = field(default_factory=dict)

    def policy_for(self, trial: Trial) -> Policy:
        if (key := (trial.contender, trial.settings.backend)) not in self.loaded:
            self.close()
            self.loaded[key] = trial.contender.load(trial.settings.backend)
        return self.loaded[key]

    def fly(self, task: Task) -> tuple[Record, np.ndarray]:
        return task.trial.fly(self.policy_for(task.trial), *task[1:])

    def close(self) -> None:
        while self.loaded:
            self.loaded.popitem()[1].close()


_workers_hangar = _Hangar()


def _start_worker() -> None:
    # The parent has already said what loading has to say, and it alone answers Ctrl-C.
    logging.disable(logging.WARNING)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    use_one_thread()


def _fly_in_worker(task: Task) -> tuple[Record, np.ndarray]:
    return _workers_hangar.fly(task)


class Experiment:
    def __init__(self, run: Run, contenders: list[Contender], logs: Path | None) -> None:
        self._hangar, self._logs, self._several = _Hangar(), logs, len(contenders) > 1
        cells = []
        for values, cell in run.cells():
            mission = cell.settings().mission
            plan = PlanFile(Path(mission).expanduser()) if mission else None
            cells.append((values, cell, plan, worlds_of(cell, plan)))
        self.trials = [
            (self._trial(contender, values, cell, plan), worlds)
            for contender in contenders
            for values, cell, plan, worlds in cells
        ]
        self.run = self._pinned(run, contenders)
        self.tasks = [
            Task(trial, number, world, self._log_of(index, trial, number))
            for index, (trial, worlds) in enumerate(self.trials)
            for number, world in enumerate(worlds)
        ]
        # One for each task. A sweep keeps no paths.
        self.records: list[Record] = []
        self.paths: list[np.ndarray] = []

    @staticmethod
    def _trial(
        contender: Contender, values: dict[str, Any], cell: Run, plan: PlanFile | None
    ) -> Trial:
        settings, alone = cell.settings(), cell.alone and "guard" not in values
        conditions = cell.weather().matching(settings)
        return Trial(
            contender,
            values,
            settings,
            cell.vehicle,
            cell.fault,
            cell.seed,
            conditions,
            plan,
            alone,
        )

    def _pinned(self, run: Run, contenders: list[Contender]) -> Run:
        """With this release, and the checksum of all that it reads."""
        named = [(trial.settings.mission, trial.settings.depth_mask) for trial, _ in self.trials]
        files = dict.fromkeys(
            filter(None, (run.worlds, *(name for pair in named for name in pair)))
        )
        checksums = {each.name: each.checksum for each in contenders}
        checksums |= {name: sha256(Path(name).expanduser().read_bytes()) for name in files}
        for name in (name for name, old in run.checksums.items() if checksums.get(name) != old):
            raise InputError(f"{name} has changed since that run. Restore it, or make a new run.")
        if run.release not in ("", __version__):
            log.warning(
                "That run was made with release %s, so the results may differ.", run.release
            )
        return run.model_copy(update={"release": __version__, "checksums": checksums})

    def _log_of(self, index: int, trial: Trial, number: int) -> Path | None:
        values = (f"{name}_{value}" for name, value in trial.values.items())
        words = [str(index)] * (len(self.trials) > 1) + [Path(trial.contender.name).stem, *values]
        stem = re.sub(r"[^\w.]+", "-", "_".join(words))[:180]
        # Another run's logs are then not replaced.
        mark = sha256(self.run.model_dump_json().encode())[:6]
        return self._logs and self._logs / f"{stem}_world_{number}_{mark}.mcap"

    def fly(self, jobs: int, count: Callable[[int, int], None]) -> list[dict[str, Any]]:
        """A summary for each trial. A sweep that was interrupted goes on where it stopped."""
        with ExitStack() as stack:
            stack.callback(self._hangar.close)
            self._load_each_once()
            key = f"{self.run.model_dump_json()} {self._logs}"
            journal = _Journal(key if self.run.sweep else "", stack)
            self.records = journal.earlier[: len(self.tasks)]
            if self.records:
                log.info("Going on after the %d flights that were made before.", len(self.records))
            for record, path in self._flights(self.tasks[len(self.records) :], jobs, stack):
                self.records.append(record)
                self.paths += [] if self.run.sweep else [path]
                journal.add(record)
                count(len(self.records), len(self.tasks))
            self._journal = journal
            return list(self._summaries())

    def forget(self) -> None:
        """Call once the results are safe."""
        self._journal.path.unlink(missing_ok=True)

    def _load_each_once(self) -> None:
        """A mistyped last name should not cost the flights of all before it."""
        warnings = {
            warning: None
            for trial, _ in reversed(self.trials)
            for warning in flight_warnings(
                self._hangar.policy_for(trial), trial.settings, trial.settings.speed
            )
        }
        for warning in warnings:
            log.warning("%s", warning)

    def _flights(
        self, tasks: list[Task], jobs: int, stack: ExitStack
    ) -> Iterator[tuple[Record, np.ndarray]]:
        if (jobs := min(jobs, len(tasks))) <= 1:
            return map(self._hangar.fly, tasks)
        # A CUDA context does not survive a fork.
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
        stack.callback(pool.shutdown, cancel_futures=True)
        return pool.map(_fly_in_worker, tasks)

    def _summaries(self) -> Iterator[dict[str, Any]]:
        left, bar = iter(self.records), Bar(self.run.min_arrived, self.run.min_policy_share)
        for trial, worlds in self.trials:
            flights, policy = [next(left) for _ in worlds], self._hangar.policy_for(trial)
            # In a sweep, flights without the guard are there for comparison.
            is_judged = trial.settings.is_guarded or not {"guard", "profile"} & set(trial.values)
            yield {
                "bundle": trial.contender.name,
                **({"values": trial.values} if trial.values else {}),
                "backend": policy.runner.description,
                **summarise(flights),
                **(
                    judge(policy, flights, trial.settings, trial.fault, bar)
                    if is_judged
                    else {"failures": [], "passed": True}
                ),
            }


class _Journal:
    """The flights so far, a line each, in the user's cache. Without a `key` it keeps nothing."""

    def __init__(self, key: str, closing: ExitStack) -> None:
        self.path = user_cache() / "sweeps" / f"{sha256(key.encode())}.jsonl"
        self.earlier: list[Record] = []
        self._stream = None
        if not key:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._stream = closing.enter_context(self.path.open("a+b", buffering=0))
        except OSError as error:
            log.warning("If this sweep is interrupted, it will begin again: %s.", error)
            return
        whole = 0
        # A kill may have cut the last line short. The same sweep, run twice at once, repeats lines.
        with suppress(ValueError):
            for line in self.path.read_bytes().split(b"\n")[:-1]:
                number, record = json.loads(line)
                self.earlier += [record] * (number == len(self.earlier))
                whole += len(line) + 1
        self._stream.truncate(whole)
        self._count = len(self.earlier)

    def add(self, record: Record) -> None:
        if self._stream:
            self._stream.write(json.dumps([self._count, record]).encode() + b"\n")
            self._count += 1
