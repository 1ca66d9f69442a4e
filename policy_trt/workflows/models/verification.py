"""Checking any model file against the ONNX model it came from, and advising when FP16 fails."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from policy_trt.errors import InputError
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.comparison import Difference, Tolerance, compare_outputs, first_failure
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.precision.advice import Advice
from policy_trt.runtime.runner import Arrays, Runner
from policy_trt.runtime.shapes import ShapeRange
from policy_trt.workflows.models.building import Recipe
from policy_trt.workflows.models.samples import read_sample, seeded_samples

log = logging.getLogger(__name__)

DEFAULT_RTOL = {"fp32": 1e-3, "tf32": 1e-2, "fp16": 2e-2, "int8": 0.1}
# A trace holds every tensor of the model twice, so large batches are traced only if they must be.
_LARGEST_TRACED_FEED = 500_000
# Layers that may overflow inside a kernel, where an emulation cannot look.
_REDUCING = ("*Normalization", "Reduce*", "Softmax", "LogSoftmax")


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

    @classmethod
    def of(
        cls, source: Path, runner: OnnxRunner, ranges: Mapping[str, ShapeRange], checks: Checks
    ) -> "Reference":
        feeds = list(map(read_sample, checks.inputs)) or seeded_samples(runner.inputs, ranges)
        reference = cls(source, runner, feeds)
        for outputs in reference._expected:
            for name, array in outputs.items():
                if (array != array).any():
                    raise InputError(
                        f"{source} itself gives NaN in {name} on these inputs. "
                        "Pass real ones with --inputs FILE.npz."
                    )
        return reference

    def compare(self, candidate: Runner, tolerance: Tolerance) -> Iterator[list[Difference]]:
        """One set of inputs at a time, so that a caller can stop at the first failure."""
        for feed, expected in zip(self.feeds, self._expected, strict=True):
            yield compare_outputs(expected, candidate.run(feed), feed, tolerance)

    def passes(self, candidate: Runner, tolerance: Tolerance) -> bool:
        return not any(map(first_failure, self.compare(candidate, tolerance)))

    def check(
        self,
        subject: str,
        candidate: Runner,
        recipe: Recipe,
        tolerance: Tolerance,
        rebuild: Callable[[Recipe], Runner] | None = None,
    ) -> Verdict:
        """Advice is tried on an engine from `rebuild`, or else on the emulation."""
        log.info("Verifying %s", subject)
        by_feed = list(self.compare(candidate, tolerance))
        # An engine that reads stale memory can be right until other inputs have passed through.
        if not first_failure(by_feed[0]):
            by_feed[0] = next(self.compare(candidate, tolerance))
        differences = [difference for group in by_feed for difference in group]
        compared = f"{candidate.description} against {self._description}"
        verdict = Verdict.of(subject, differences, compared)
        if verdict.status == "passed" or recipe.precision != "fp16":
            return verdict
        failing = [f for f, group in zip(self.feeds, by_feed, strict=True) if first_failure(group)]
        advice = self._advise(failing, recipe, tolerance, rebuild)
        return verdict.model_copy(update={"advice": advice})

    def _advise(
        self,
        failing: list[Arrays],
        recipe: Recipe,
        tolerance: Tolerance,
        rebuild: Callable[[Recipe], Runner] | None,
    ) -> Advice:
        """The advised `keep_fp32` is the whole list to build with, the recipe's own included."""
        from policy_trt.runtime.precision.diagnosis import diagnose
        from policy_trt.runtime.precision.half_plan import Fp16Plan, operations_matching

        def size(feed: Arrays) -> int:
            return sum(array.size for array in feed.values())

        log.info("Looking for the layers that fail in FP16")
        limit = max(_LARGEST_TRACED_FEED, min(map(size, failing)))
        traced = [feed for feed in self.feeds if size(feed) <= limit]
        plan = Fp16Plan(self.source, recipe.keep_fp32)
        found = diagnose(plan, traced, lambda runner: self.passes(runner, tolerance))
        findings, attempts = found.findings, [found.keep_fp32] if found.keep_fp32 else []
        if rebuild and (attempts or not findings):
            reducing = operations_matching(plan, _REDUCING)
            attempts += [(*found.keep_fp32, *reducing)] if reducing else []
        for mended in map(recipe.keeping, attempts):
            if rebuild is None:
                return Advice(
                    findings=findings, keep_fp32=mended.keep_fp32, confirmed_on="emulation"
                )
            with rebuild(mended) as engine:
                if self.passes(engine, tolerance):
                    return Advice(
                        findings=findings, keep_fp32=mended.keep_fp32, confirmed_on="engine"
                    )
        return Advice(findings=findings)

    def check_emulation(self, recipe: Recipe, tolerance: Tolerance) -> Verdict:
        from policy_trt.runtime.precision.diagnosis import emulate
        from policy_trt.runtime.precision.half_plan import Fp16Plan

        with emulate(Fp16Plan(self.source, recipe.keep_fp32)) as runner:
            return self.check(f"{self.source.name} in emulated FP16", runner, recipe, tolerance)
