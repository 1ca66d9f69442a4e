"""A source's outputs, and how any converted form is held against them.

Bundles and plain models differ only in the measure: the flight that a policy commands, or each
output of a model.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from policy_trt.errors import CheckError, InputError, UnavailableError
from policy_trt.policy.agreement import Agreement, compare
from policy_trt.policy.bundle import Bundle
from policy_trt.policy.model import Inputs, Policy
from policy_trt.policy.spec import PolicySpec
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.comparison import Difference, Tolerance, compare_outputs, first_failure
from policy_trt.runtime.runner import Arrays, Runner

log = logging.getLogger(__name__)

Allowed = TypeVar("Allowed")


@dataclass(frozen=True)
class Reference(ABC, Generic[Allowed]):
    source: str  # what gave the expected outputs

    @abstractmethod
    def measure(self, runner: Runner, tolerance: Allowed) -> Agreement | list[Difference]: ...

    def check(self, subject: str, runner: Runner, tolerance: Allowed) -> Verdict:
        log.info("Verifying %s", subject)
        figures = self.measure(runner, tolerance)
        return Verdict.of(subject, figures, f"{runner.description} against {self.source}")

    def open_and_check(
        self, subject: str, open_runner: Callable[[], Runner], tolerance: Allowed
    ) -> Verdict:
        """A form that this machine cannot run is unverified, and one that does not load fails."""
        try:
            with open_runner() as runner:
                return self.check(subject, runner, tolerance)
        except UnavailableError as error:
            return Verdict(subject=subject, status="unverified", detail=str(error))
        except (CheckError, InputError) as error:
            return Verdict(subject=subject, status="failed", detail=str(error))


@dataclass(frozen=True)
class PolicyReference(Reference[float]):
    """Its tolerance is in metres."""

    spec: PolicySpec
    inputs: Inputs
    expected: np.ndarray

    @classmethod
    def of(cls, source: Policy, inputs: Inputs) -> "PolicyReference":
        return cls(source.runner.description, source.spec, inputs, source.infer_all(inputs))

    @classmethod
    def stored_in(cls, bundle: Bundle, every_case: bool) -> "PolicyReference":
        cases, expected = bundle.reference(every_case)
        return cls("the reference cases", bundle.spec, cases.inputs(), expected)

    def first(self, count: int) -> "PolicyReference":
        return replace(self, inputs=self.inputs[:count], expected=self.expected[:count])

    def outputs_of(self, runner: Runner) -> np.ndarray:
        return Policy(self.spec, runner).infer_all(self.inputs)

    def judge(self, outputs: np.ndarray, tolerance: float) -> Agreement:
        return compare(self.spec, self.expected, outputs, tolerance)

    def measure(self, runner: Runner, tolerance: float) -> Agreement:
        return self.judge(self.outputs_of(runner), tolerance)


@dataclass(frozen=True)
class ModelReference(Reference[Tolerance]):
    feeds: list[Arrays]
    expected: Sequence[Arrays]

    @classmethod
    def of(cls, source: Runner, feeds: list[Arrays]) -> "ModelReference":
        log.info("Running the source model on %d sets of inputs", len(feeds))
        outputs = [{name: a.copy() for name, a in source.run(feed).items()} for feed in feeds]
        return cls(source.description, feeds, outputs)

    def by_feed(self, runner: Runner, tolerance: Tolerance) -> Iterator[list[Difference]]:
        """One set of inputs at a time, so that a caller can stop at the first failure."""
        for feed, expected in zip(self.feeds, self.expected, strict=True):
            yield compare_outputs(expected, runner.run(feed), feed, tolerance)

    def passes(self, runner: Runner, tolerance: Tolerance) -> bool:
        return not any(map(first_failure, self.by_feed(runner, tolerance)))

    def measure(self, runner: Runner, tolerance: Tolerance) -> list[Difference]:
        by_feed = list(self.by_feed(runner, tolerance))
        # An engine that reads stale memory can be right until other inputs have passed through.
        if not first_failure(by_feed[0]):
            by_feed[0] = next(self.by_feed(runner, tolerance))
        return [difference for group in by_feed for difference in group]
