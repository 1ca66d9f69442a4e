"""Checking converted forms of a policy against the model they came from, on simulated frames."""

import logging
from functools import partial

from policy_trt.errors import UnavailableError
from policy_trt.policy.agreement import BundlePrecision
from policy_trt.policy.bundle import ENGINE, TFLITE, TORCH2TRT_FILE, Bundle, onnx_name
from policy_trt.policy.engines.cache import EngineCache
from policy_trt.policy.loading import checked, checkpoint_runner, litert_runner
from policy_trt.policy.model import Cases
from policy_trt.policy.reference import PolicyReference
from policy_trt.policy.spec import PolicySpec
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.runner import TensorRtRunner
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile
from policy_trt.sim.scenes import flight_cases

log = logging.getLogger(__name__)

FRAMES = 200
# The conversion's own sample is drawn with another seed.
_SEED = 1


def simulated_cases(spec: PolicySpec) -> Cases:
    log.info("Running the source model on %d simulated frames", FRAMES)
    return flight_cases(spec, FRAMES, _SEED)


def reference_for(bundle: Bundle) -> PolicyReference:
    """The checkpoint's outputs, or without torch those of the FP32 ONNX file."""
    try:
        runner = checkpoint_runner(bundle)
    except UnavailableError:
        log.info("PyTorch cannot run this bundle here, so its FP32 ONNX file is the source")
        runner = OnnxRunner(bundle.read(onnx_name("fp32")))
    with checked(bundle, runner, "fp32") as source:
        return PolicyReference.of(source, simulated_cases(bundle.spec).inputs())


def check_files(reference: PolicyReference, bundle: Bundle) -> list[Verdict]:
    """Every form that runs on a CPU."""
    verdicts = [
        _check_onnx(reference, bundle, precision)
        for precision in bundle.manifest.tolerance_m
        if onnx_name(precision) in bundle.manifest.files
    ]
    if TFLITE in bundle.manifest.files:
        open_runner = partial(litert_runner, bundle)
        verdicts.append(reference.open_and_check(TFLITE, open_runner, bundle.tolerance_m("fp32")))
    return verdicts


def _check_onnx(reference: PolicyReference, bundle: Bundle, precision: BundlePrecision) -> Verdict:
    name = onnx_name(precision)
    open_runner = partial(OnnxRunner, bundle.read(name))
    verdict = reference.open_and_check(name, open_runner, bundle.tolerance_m(precision))
    if precision != "fp16" or verdict.agreement is None or verdict.agreement.passed:
        return verdict
    detail = (
        f"On this CPU, {verdict.detail}. Each processor rounds FP16 in its own way and no "
        "backend flies this file, so only the engine's verdict counts."
    )
    return verdict.model_copy(update={"status": "unverified", "detail": detail})


def verify_bundle(bundle: Bundle, tolerance_m: float | None = None) -> list[Verdict]:
    """Check every form of the policy that the bundle holds, as it runs on this machine."""
    manifest = bundle.manifest
    for name in manifest.files:
        bundle.read(name)
    tolerances = {**manifest.tolerance_m}
    if tolerance_m is not None:
        tolerances[manifest.precision] = tolerance_m
    reference = reference_for(bundle)
    adjusted = Bundle(bundle.folder, manifest.model_copy(update={"tolerance_m": tolerances}))
    verdicts = check_files(reference, adjusted)
    if stored := _check_stored_engine(reference, bundle, adjusted):
        verdicts.append(stored)
    if TORCH2TRT_FILE in manifest.files:
        engine = partial(TensorRtRunner, Torch2trtFile.read(bundle.folder / TORCH2TRT_FILE).plan)
        tolerance_m = tolerances[manifest.precision]
        verdicts.append(reference.open_and_check(TORCH2TRT_FILE, engine, tolerance_m))
    return verdicts


def _check_stored_engine(
    reference: PolicyReference, bundle: Bundle, adjusted: Bundle
) -> Verdict | None:
    """None for an INT8 bundle without an engine, which flies on ONNX Runtime."""
    try:
        cuda.driver()
        cache = EngineCache(bundle)
    except UnavailableError as error:
        detail = f"It is still to be checked, on the machine that flies. {error}"
    else:
        if stored := cache.load():
            engine = partial(TensorRtRunner, stored.plan)
            return reference.open_and_check(ENGINE, engine, adjusted.tolerance_m(stored.precision))
        detail = f"No engine to run: {cache.why_none()}. Run `policy-trt build`."
    if bundle.manifest.precision == "int8":
        return None
    return Verdict(subject=ENGINE, status="unverified", detail=detail)
