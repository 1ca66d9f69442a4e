"""What `build` does with a bundle."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from policy_trt.policy.bundle import ENGINE, Bundle
from policy_trt.policy.engines.cache import EngineCache
from policy_trt.policy.engines.search import Choice, EngineRequest
from policy_trt.policy.reference import PolicyReference
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.workflows.bundle import verification


def build_bundle_engine(bundle: Bundle, request: EngineRequest) -> tuple[Path, Choice]:
    """Find, verify and store the bundle's engine for this machine."""
    from policy_trt.policy.engines.builder import OnnxEngineBuilder

    reference = PolicyReference.stored_in(bundle, every_case=True)
    if (stored := len(reference.inputs)) < verification.FRAMES:
        # An FP32 bundle stores only a few cases, too few to show what rounding does.
        simulated = verification.reference_for(bundle)
        reference = replace(
            reference,
            inputs=reference.inputs + simulated.inputs[stored:],
            expected=np.concatenate([reference.expected, simulated.expected[stored:]]),
        )
    choice = OnnxEngineBuilder(bundle, reference, request).find_engine()
    return EngineCache(bundle).store(choice.trial.attempt.precision, choice.trial.plan), choice


def engine_verdict(choice: Choice) -> Verdict:
    attempt, agreement = choice.trial.attempt, choice.trial.agreement
    if agreement is None:
        detail = f"{tensorrt().name} built it in {attempt}, but no GPU is here to check it."
        return Verdict(subject=ENGINE, status="unverified", detail=detail)
    detail = f"{attempt} on {tensorrt().name} against the reference cases"
    return Verdict.of(ENGINE, agreement, detail)
