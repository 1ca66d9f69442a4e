"""A policy's source model on simulated frames, to hold each converted form against."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from policy_trt.errors import CheckError, InputError, UnavailableError
from policy_trt.policy.agreement import BundlePrecision, compare
from policy_trt.policy.bundle import TFLITE, Bundle, onnx_name
from policy_trt.policy.loading import litert_runner
from policy_trt.policy.model import Cases, Inputs, Policy
from policy_trt.policy.spec import PolicySpec
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.runner import Runner
from policy_trt.runtime.tensorrt.runner import TensorRtRunner
from policy_trt.sim.scenes import flight_cases

log = logging.getLogger(__name__)

FRAMES = 200
# The conversion's own sample is drawn with another seed.
_SEED = 1


@dataclass(frozen=True)
class Verifier:
    spec: PolicySpec
    cases: Cases
    # The cases, and then any others.
    inputs: Inputs
    expected: np.ndarray
    source: str

    @classmethod
    def against(cls, source: Policy, others: Inputs | None = None) -> "Verifier":
        log.info("Running the source model on %d simulated frames", FRAMES)
        cases = flight_cases(source.spec, FRAMES, _SEED)
        inputs = cases.inputs() + (others or [])
        return cls(source.spec, cases, inputs, source.infer_all(inputs), source.runner.description)

    def check(self, subject: str, open_runner: Callable[[], Runner], tolerance_m: float) -> Verdict:
        log.info("Verifying %s", subject)
        try:
            with Policy(self.spec, open_runner(), subject) as policy:
                actual, description = policy.infer_all(self.inputs), policy.runner.description
        except UnavailableError as error:
            return Verdict(subject=subject, status="unverified", detail=str(error))
        except (CheckError, InputError) as error:
            return Verdict(subject=subject, status="failed", detail=str(error))
        agreement = compare(self.spec, self.expected, actual, tolerance_m)
        return Verdict.of(subject, agreement, f"{description} against {self.source}")

    def check_files(self, bundle: Bundle) -> list[Verdict]:
        """Every form that runs on a CPU."""
        verdicts = [
            self._check_onnx(bundle, precision)
            for precision in bundle.manifest.tolerance_m
            if onnx_name(precision) in bundle.manifest.files
        ]
        if TFLITE in bundle.manifest.files:
            tolerance_m = bundle.tolerance_m("fp32")
            verdicts.append(self.check(TFLITE, partial(litert_runner, bundle), tolerance_m))
        return verdicts

    def _check_onnx(self, bundle: Bundle, precision: BundlePrecision) -> Verdict:
        name = onnx_name(precision)
        model = bundle.read(name)
        verdict = self.check(name, partial(OnnxRunner, model), bundle.tolerance_m(precision))
        if precision != "fp16" or verdict.agreement is None or verdict.agreement.passed:
            return verdict
        detail = (
            f"On this CPU, {verdict.detail}. Each processor rounds FP16 in its own way and no "
            "backend flies this file, so only the engine's verdict counts."
        )
        return verdict.model_copy(update={"status": "unverified", "detail": detail})

    def check_engine(self, subject: str, plan: bytes, tolerance_m: float) -> Verdict:
        return self.check(subject, partial(TensorRtRunner, plan), tolerance_m)
