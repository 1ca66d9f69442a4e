"""Checking any model file against the ONNX model it came from, and advising when FP16 fails."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from policy_trt.errors import InputError
from policy_trt.runtime.comparison import Difference, Tolerance, compare_outputs, first_failure
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.runner import Arrays, Runner
from policy_trt.runtime.shapes import ShapeRange
from policy_trt.workflows.models.building import Recipe
from policy_trt.workflows.models.samples import read_sample, seeded_samples

if TYPE_CHECKING:
    from policy_trt.runtime.precision.diagnosis import Finding

log = logging.getLogger(__name__)

DEFAULT_RTOL = {"fp32": 1e-3, "tf32": 1e-2, "fp16": 2e-2, "int8": 0.1}
# A trace holds every tensor of the model twice, so large batches are traced only if they must be.
_LARGEST_TRACED_FEED = 500_000
# Layers that may overflow inside a kernel, where an emulation cannot look.
_REDUCING = ("*Normalization", "Reduce*", "Softmax", "LogSoftmax")


@dataclass(frozen=True)
class Advice:
    """`keep_fp32` is the whole list to build with, and has been seen to pass on `confirmed_on`."""

    text: str
    findings: "list[Finding]" = field(default_factory=list)
    keep_fp32: tuple[str, ...] = ()
    confirmed_on: str = ""


@dataclass(frozen=True)
class Outcome:
    subject: str
    status: Literal["passed", "failed", "unverified"]
    detail: str
    differences: list[Difference] = field(default_factory=list)
    advice: Advice | None = None


@dataclass(frozen=True)
class Checks:
    """What the user asked of verification. Whatever is left out follows from the engine."""

    rtol: float | None = None
    atol: float | None = None
    inputs: Sequence[Path] = ()

    def __post_init__(self) -> None:
        # Bad figures are refused now, and not after a build.
        self.tolerance(Recipe())

    def tolerance(self, recipe: Recipe) -> Tolerance:
        rtol = DEFAULT_RTOL[recipe.precision] if self.rtol is None else self.rtol
        return Tolerance(rtol, self.atol)


class Reference:
    """A source model's outputs in ONNX Runtime, to hold other runners against."""

    def __init__(self, source: Path, runner: OnnxRunner, feeds: list[Arrays]) -> None:
        log.info("Running %s on %d sets of inputs", source, len(feeds))
        self.source, self.feeds, self._description = source, feeds, runner.description
        self._expected = [{n: a.copy() for n, a in runner.run(feed).items()} for feed in feeds]
        for outputs in self._expected:
            for name, array in outputs.items():
                if (array != array).any():
                    raise InputError(
                        f"{source} itself gives NaN in {name} on these inputs. "
                        "Pass real ones with --inputs FILE.npz."
                    )

    @classmethod
    def of(
        cls, source: Path, runner: OnnxRunner, ranges: Mapping[str, ShapeRange], checks: Checks
    ) -> "Reference":
        feeds = list(map(read_sample, checks.inputs)) or seeded_samples(runner.inputs, ranges)
        return cls(source, runner, feeds)

    def _compare(self, index: int, candidate: Runner, tolerance: Tolerance) -> list[Difference]:
        feed = self.feeds[index]
        return compare_outputs(self._expected[index], candidate.run(feed), feed, tolerance)

    def passes(self, candidate: Runner, tolerance: Tolerance) -> bool:
        indices = range(len(self.feeds))
        return not any(first_failure(self._compare(i, candidate, tolerance)) for i in indices)

    def check(
        self,
        subject: str,
        candidate: Runner,
        recipe: Recipe,
        tolerance: Tolerance,
        rebuild: Callable[[Recipe], Runner] | None = None,
    ) -> Outcome:
        """Advice is tried on an engine from `rebuild`, or else on the emulation."""
        log.info("Verifying %s", subject)
        by_feed = [self._compare(i, candidate, tolerance) for i in range(len(self.feeds))]
        # An engine that reads stale memory can be right until other inputs have passed through.
        if not first_failure(by_feed[0]):
            by_feed[0] = self._compare(0, candidate, tolerance)
        differences = [difference for group in by_feed for difference in group]
        if not (failure := first_failure(differences)):
            detail = f"{candidate.description} against {self._description}"
            return Outcome(subject, "passed", detail, differences)
        advice = None
        if recipe.precision == "fp16":
            failing = [
                f for f, group in zip(self.feeds, by_feed, strict=True) if first_failure(group)
            ]
            advice = self._advise(failing, recipe, tolerance, rebuild)
        return Outcome(subject, "failed", failure, differences, advice)

    def _advise(
        self,
        failing: list[Arrays],
        recipe: Recipe,
        tolerance: Tolerance,
        rebuild: Callable[[Recipe], Runner] | None,
    ) -> Advice:
        from policy_trt.runtime.precision.diagnosis import Diagnosis, diagnose
        from policy_trt.runtime.precision.half_plan import operations_matching

        def size(feed: Arrays) -> int:
            return sum(array.size for array in feed.values())

        log.info("Looking for the layers that fail in FP16")
        limit = max(_LARGEST_TRACED_FEED, min(map(size, failing)))
        traced = [feed for feed in self.feeds if size(feed) <= limit]
        found = diagnose(self.source, traced, lambda r: self.passes(r, tolerance), recipe.keep_fp32)
        if rebuild is None:
            kept = recipe.keeping(found.keep_fp32).keep_fp32 if found.keep_fp32 else ()
            whole = Diagnosis(found.findings, list(kept))
            return Advice(str(whole), found.findings, kept, "emulation" if kept else "")

        attempts = [found.keep_fp32] if found.keep_fp32 else []
        if found.keep_fp32 or not found.findings:
            reducing = operations_matching(self.source, _REDUCING)
            attempts += [found.keep_fp32 + reducing] if reducing else []
        for names in attempts:
            mended = recipe.keeping(names)
            with rebuild(mended) as engine:
                if self.passes(engine, tolerance):
                    whole = Diagnosis(found.findings, list(mended.keep_fp32))
                    return Advice(str(whole), found.findings, mended.keep_fp32, "engine")
        return Advice(str(Diagnosis(found.findings, [])), found.findings)

    def check_emulation(self, recipe: Recipe, tolerance: Tolerance) -> Outcome:
        from policy_trt.runtime.precision.diagnosis import emulated_fp16

        with emulated_fp16(self.source, recipe.keep_fp32) as runner:
            return self.check(f"{self.source.name} in emulated FP16", runner, recipe, tolerance)
