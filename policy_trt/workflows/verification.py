"""Checking converted forms of a policy against the model they came from."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from policy_trt.errors import CheckError, InputError, UnavailableError
from policy_trt.policy.agreement import BundlePrecision, compare
from policy_trt.policy.bundle import ENGINE, TFLITE, TORCH2TRT_FILE, Bundle, Verdict, onnx_name
from policy_trt.policy.engine_cache import EngineCache
from policy_trt.policy.loading import checked, checkpoint_runner, litert_runner
from policy_trt.policy.model import Cases, Inputs, Policy
from policy_trt.policy.spec import PolicySpec
from policy_trt.runtime import cuda
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.runner import Runner
from policy_trt.runtime.tensorrt_runner import TensorRtRunner
from policy_trt.runtime.torch2trt_file import Torch2trtFile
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
        return Verdict(
            subject=subject,
            status="passed" if agreement.passed else "failed",
            detail=agreement.failure or f"{description} against {self.source}",
            agreement=agreement,
        )

    def check_onnx_files(self, bundle: Bundle) -> list[Verdict]:
        def open_runner(precision: BundlePrecision) -> Runner:
            return OnnxRunner(bundle.read(onnx_name(precision)))

        return [
            self.check(onnx_name(precision), partial(open_runner, precision), tolerance_m)
            for precision, tolerance_m in bundle.manifest.tolerance_m.items()
        ]

    def check_files(self, bundle: Bundle) -> list[Verdict]:
        """Every form that runs on a CPU."""
        verdicts = self.check_onnx_files(bundle)
        if TFLITE in bundle.manifest.files:
            tolerance_m = bundle.manifest.tolerance_m["fp32"]
            verdicts.append(self.check(TFLITE, partial(litert_runner, bundle), tolerance_m))
        return verdicts

    def check_engine(self, subject: str, plan: bytes, tolerance_m: float) -> Verdict:
        return self.check(subject, partial(TensorRtRunner, plan), tolerance_m)


def verifier_for(bundle: Bundle) -> Verifier:
    """Compares with the checkpoint, or without torch with the FP32 ONNX file."""
    try:
        runner = checkpoint_runner(bundle)
    except UnavailableError:
        log.info("PyTorch cannot run this bundle here, so its FP32 ONNX file is the source")
        runner = OnnxRunner(bundle.read(onnx_name("fp32")))
    with checked(bundle, runner, "fp32") as source:
        return Verifier.against(source)


def verify_bundle(bundle: Bundle, tolerance_m: float | None = None) -> list[Verdict]:
    """Check every form of the policy that the bundle holds, as it runs on this machine."""
    manifest = bundle.manifest
    for name in manifest.files:
        bundle.read(name)
    tolerances = {**manifest.tolerance_m}
    if tolerance_m is not None:
        tolerances[manifest.precision] = tolerance_m
    verifier = verifier_for(bundle)
    adjusted = Bundle(bundle.folder, manifest.model_copy(update={"tolerance_m": tolerances}))
    verdicts = verifier.check_files(adjusted)
    if manifest.precision != "int8":
        verdicts.append(_check_stored_engine(verifier, bundle, tolerances[manifest.precision]))
    if TORCH2TRT_FILE in manifest.files:
        plan = Torch2trtFile.read(bundle.folder / TORCH2TRT_FILE).plan
        verdicts.append(verifier.check_engine(TORCH2TRT_FILE, plan, tolerances[manifest.precision]))
    return verdicts


def _check_stored_engine(verifier: Verifier, bundle: Bundle, tolerance_m: float) -> Verdict:
    try:
        cuda.driver()
        cache = EngineCache(bundle)
    except UnavailableError as error:
        return Verdict(subject=ENGINE, status="unverified", detail=str(error))
    plan = cache.load()
    if plan is None:
        detail = f"No engine to run: {cache.why_none()}. Run `policy-trt build`."
        return Verdict(subject=ENGINE, status="unverified", detail=detail)
    return verifier.check_engine(ENGINE, plan, tolerance_m)


class VerificationError(CheckError):
    def __init__(self, verdicts: list[Verdict], remedy: str) -> None:
        failed = next(verdict for verdict in verdicts if verdict.status == "failed")
        super().__init__(
            f"{failed.subject} failed verification: {failed.detail.rstrip('.')}. {remedy}"
        )
        self.verdicts = verdicts


def require_no_failure(verdicts: list[Verdict], remedy: str) -> None:
    if any(verdict.status == "failed" for verdict in verdicts):
        raise VerificationError(verdicts, remedy)
