"""Checking any model file against the ONNX model it came from, and advising when FP16 fails."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from policy_trt.errors import InputError
from policy_trt.policy.reference import ModelReference
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.comparison import Tolerance, first_failure
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.precision.advice import Advice
from policy_trt.runtime.runner import Runner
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


def reference_for(
    model: Path, runner: OnnxRunner, ranges: Mapping[str, ShapeRange], checks: Checks
) -> ModelReference:
    feeds = list(map(read_sample, checks.inputs)) or seeded_samples(runner.inputs, ranges)
    reference = ModelReference.of(runner, feeds)
    for outputs in reference.expected:
        for name, array in outputs.items():
            if (array != array).any():
                raise InputError(
                    f"{model} itself gives NaN in {name} on these inputs. "
                    "Pass real ones with --inputs FILE.npz."
                )
    return reference


@dataclass(frozen=True)
class Adviser:
    """Verifies forms of an ONNX `model` that were made by `recipe`, and says how to mend FP16."""

    model: Path
    reference: ModelReference
    recipe: Recipe
    tolerance: Tolerance

    def check(
        self, subject: str, runner: Runner, rebuild: Callable[[Recipe], Runner] | None = None
    ) -> Verdict:
        """Advice is tried on an engine from `rebuild`, or else on the emulation."""
        verdict = self.reference.check(subject, runner, self.tolerance)
        if verdict.status == "passed" or self.recipe.precision != "fp16":
            return verdict
        return verdict.model_copy(update={"advice": self._advise(runner, rebuild)})

    def _advise(self, failed: Runner, rebuild: Callable[[Recipe], Runner] | None) -> Advice:
        """The advised `keep_fp32` is the whole list to build with, the recipe's own included."""
        from policy_trt.runtime.precision.diagnosis import diagnose
        from policy_trt.runtime.precision.half_plan import Fp16Plan, operations_matching

        log.info("Looking for the layers that fail in FP16")
        reference, recipe, tolerance = self.reference, self.recipe, self.tolerance
        sizes = [sum(array.size for array in feed.values()) for feed in reference.feeds]
        failing = compress(sizes, map(first_failure, reference.by_feed(failed, tolerance)))
        limit = max(_LARGEST_TRACED_FEED, min(failing, default=min(sizes)))
        traced = list(compress(reference.feeds, (size <= limit for size in sizes)))
        plan = Fp16Plan(self.model, recipe.keep_fp32)
        found = diagnose(plan, traced, lambda runner: reference.passes(runner, tolerance))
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
                if reference.passes(engine, tolerance):
                    return Advice(
                        findings=findings, keep_fp32=mended.keep_fp32, confirmed_on="engine"
                    )
        return Advice(findings=findings)

    def check_emulation(self) -> Verdict:
        from policy_trt.runtime.precision.diagnosis import emulate
        from policy_trt.runtime.precision.half_plan import Fp16Plan

        with emulate(Fp16Plan(self.model, self.recipe.keep_fp32)) as runner:
            return self.check(f"{self.model.name} in emulated FP16", runner)
