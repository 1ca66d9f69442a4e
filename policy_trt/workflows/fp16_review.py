"""A policy's FP16 form: overflow that a CPU hides, and the layers to blame for a failure."""

import logging
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from policy_trt.errors import UnavailableError
from policy_trt.extras import require
from policy_trt.policy.agreement import compare, share_of_tolerance
from policy_trt.policy.bundle import ENGINE, TORCH2TRT_FILE, Bundle, Verdict, onnx_name
from policy_trt.policy.model import Policy
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.runner import Runner
from policy_trt.workflows.policy_precision import with_head
from policy_trt.workflows.verifier import Verifier

log = logging.getLogger(__name__)

_FILE = onnx_name("fp16")
_FRAMES = 8
# The emulation rounds after every layer and an engine less often, so only a gross error counts.
_GROSS = 10
# Advice is worked out on a few frames, and must hold for the rest.
_MARGINS = (0.8, 0.4)


class Fp16Review:
    def __init__(self, verifier: Verifier, bundle: Bundle, keep_fp32: Collection[str] = ()) -> None:
        self._verifier, self._own_patterns = verifier, list(keep_fp32)
        self._tolerance_m = bundle.manifest.tolerance_m["fp16"]
        self._model = bundle.read(onnx_name("fp32"))
        self._input_names = Policy(verifier.spec, OnnxRunner(self._model)).input_names
        self._kept = with_head(self._model, self._input_names, keep_fp32)

    def with_overflow(self, verdict: Verdict) -> Verdict:
        """ONNX Runtime computes FP16 layers in FP32 on a CPU, and so passes what a GPU cannot."""
        from policy_trt.runtime.precision.diagnosis import emulated_fp16

        if verdict.subject != _FILE or verdict.status != "passed":
            return verdict
        if self._share(emulated_fp16(self._model, self._kept), np.arange(_FRAMES)) <= _GROSS:
            return verdict
        return Verdict(subject=_FILE, status="failed", detail="it breaks when rounded as on a GPU")

    def advice(self) -> str:
        from policy_trt.runtime.precision.diagnosis import diagnose, emulated_fp16
        from policy_trt.runtime.precision.half_plan import to_fp16

        log.info("Looking for the layers that fail in FP16")
        verifier = self._verifier
        emulation = Policy(verifier.spec, emulated_fp16(self._model, self._kept))
        errors = np.abs(emulation.infer_all(verifier.inputs) - verifier.expected).max(axis=(1, 2))
        # NaN sorts last.
        worst = np.argsort(errors)[-2 * _FRAMES :]
        feeds = [dict(zip(self._input_names, verifier.inputs[i], strict=True)) for i in worst]
        for margin in _MARGINS:
            found = diagnose(
                self._model,
                feeds[-_FRAMES:],
                lambda runner, margin=margin: self._share(runner, worst) <= margin,  # type: ignore[misc]
                self._kept,
            )
            if not found.keep_fp32:
                break
            mended = OnnxRunner(to_fp16(self._model, self._kept + found.keep_fp32))
            if self._share(mended, np.arange(len(errors))) <= 1:
                return str(replace(found, keep_fp32=self._own_patterns + found.keep_fp32))
        return str(replace(found, keep_fp32=[]))

    def _share(self, runner: Runner, frames: np.ndarray) -> float:
        verifier, spec = self._verifier, self._verifier.spec
        actual = Policy(spec, runner).infer_all([verifier.inputs[index] for index in frames])
        agreement = compare(spec, verifier.expected[frames], actual, self._tolerance_m)
        return share_of_tolerance(spec, agreement)


def explained(
    verdicts: list[Verdict], verifier: Verifier, bundle: Bundle, keep_fp32: Collection[str] = ()
) -> list[Verdict]:
    """The first failure in FP16 gains the layers at fault, and the flags that mend it."""
    subjects = (_FILE, ENGINE, TORCH2TRT_FILE) if bundle.manifest.precision == "fp16" else ()
    failed = next((v for v in verdicts if v.status == "failed"), None)
    if failed is None or failed.subject not in subjects:
        return verdicts
    try:
        require("onnx", "Finding the layers that fail in FP16")
        advice = Fp16Review(verifier, bundle, keep_fp32).advice()
    except UnavailableError as error:
        advice = str(error)
    detail = f"{failed.detail.rstrip('.')}. {advice}"
    return [v.model_copy(update={"detail": detail}) if v is failed else v for v in verdicts]
