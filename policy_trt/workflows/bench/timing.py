"""Timing several subjects in turns, so that a change in the machine's load reaches them all."""

import time
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from policy_trt.workflows.bench.subjects import Subject, percentiles

_TURN_S, _PACED_TURN_S = 0.05, 0.25
_FEWEST_CALLS = 3


@dataclass
class Samples:
    # Not a list: keeping its objects would make the timed code touch fresh pages.
    clocks: "array[float]" = field(default_factory=lambda: array("d"))
    cpu_s: float = 0.0

    def summary(self, stages: Sequence[str]) -> dict[str, Any]:
        milliseconds = 1000 * np.diff(np.reshape(self.clocks, (-1, max(len(stages), 1) + 1)))
        figures = percentiles(milliseconds.sum(axis=1))
        figures["cpu_ms"] = 1000 * self.cpu_s / len(milliseconds)
        if stages:
            figures["stages_ms"] = dict(
                zip(stages, np.median(milliseconds, axis=0).tolist(), strict=True)
            )
        return figures


def _take_turn(subject: Subject, samples: Samples, period: float, length: float) -> None:
    # Not counted: the subject before this one has had the caches and the GPU.
    subject.get_ready()
    subject.work()
    began, calls = time.monotonic(), 0
    while calls < _FEWEST_CALLS or time.monotonic() - began < length:
        calls += 1
        subject.get_ready()
        if period:
            time.sleep(max(began + calls * period - time.monotonic(), 0))
        cpu_before = time.process_time()
        samples.clocks.extend(subject.work())
        samples.cpu_s += time.process_time() - cpu_before


def time_in_turns(
    subjects: Sequence[Subject], seconds: float, rate: float, report: Callable[[int, int], None]
) -> list[dict[str, Any]]:
    """For each subject, `seconds` of calls back to back, and as long again paced at `rate`."""
    rounds, paced_every = max(1, round(seconds / _TURN_S)), round(_PACED_TURN_S / _TURN_S)
    samples = [(Samples(), Samples()) for _ in subjects]
    for subject in subjects:
        _take_turn(subject, Samples(), 0, 2 * _TURN_S)
    for index in range(rounds):
        for subject, (back_to_back, _) in zip(subjects, samples, strict=True):
            _take_turn(subject, back_to_back, 0, _TURN_S)
        if index % paced_every == 0:
            for subject, (_, paced) in zip(subjects, samples, strict=True):
                _take_turn(subject, paced, 1 / rate, _PACED_TURN_S)
        report(index + 1, rounds)
    return [
        {
            "name": subject.name,
            "backend": subject.backend,
            **back_to_back.summary(subject.stages),
            "paced": paced.summary(subject.stages),
            **subject.findings(),
        }
        for subject, (back_to_back, paced) in zip(subjects, samples, strict=True)
    ]
