"""Checking converted forms of a policy against the model they came from."""

import logging

from policy_trt.errors import UnavailableError
from policy_trt.policy.bundle import ENGINE, TORCH2TRT_FILE, Bundle, onnx_name
from policy_trt.policy.engines.cache import EngineCache
from policy_trt.policy.loading import checked, checkpoint_runner
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile
from policy_trt.workflows.bundle.verifier import Verifier

log = logging.getLogger(__name__)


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
    if engine := _check_stored_engine(verifier, bundle, adjusted):
        verdicts.append(engine)
    if TORCH2TRT_FILE in manifest.files:
        plan = Torch2trtFile.read(bundle.folder / TORCH2TRT_FILE).plan
        verdicts.append(verifier.check_engine(TORCH2TRT_FILE, plan, tolerances[manifest.precision]))
    return verdicts


def _check_stored_engine(verifier: Verifier, bundle: Bundle, adjusted: Bundle) -> Verdict | None:
    """None for an INT8 bundle without an engine, which flies on ONNX Runtime."""
    try:
        cuda.driver()
        cache = EngineCache(bundle)
    except UnavailableError as error:
        detail = f"It is still to be checked, on the machine that flies. {error}"
    else:
        if stored := cache.load():
            tolerance_m = adjusted.tolerance_m(stored.precision)
            return verifier.check_engine(ENGINE, stored.plan, tolerance_m)
        detail = f"No engine to run: {cache.why_none()}. Run `policy-trt build`."
    if bundle.manifest.precision == "int8":
        return None
    return Verdict(subject=ENGINE, status="unverified", detail=detail)
