"""Building a bundle's engines with TensorRT, and running each on the reference cases."""

import logging
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from policy_trt.errors import CheckError, InputError, UnavailableError
from policy_trt.policy.bundle import Bundle, onnx_name
from policy_trt.policy.engines.cache import engine_label
from policy_trt.policy.engines.half_policy import HalfPolicy
from policy_trt.policy.engines.search import (
    Attempt,
    CandidateBuilder,
    Choice,
    EngineRequest,
    EngineSearch,
    Trial,
)
from policy_trt.policy.reference import PolicyReference
from policy_trt.runtime.precision.advice import Layer
from policy_trt.runtime.precision.half_plan import nodes_left_in_fp32
from policy_trt.runtime.precision.network import network_of
from policy_trt.runtime.precision.onnx_graph import read_model
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.builder import EngineBuilder, require_builder, require_workspace
from policy_trt.runtime.tensorrt.kernel_cache import KernelCache
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.runtime.tensorrt.runner import TensorRtRunner

log = logging.getLogger(__name__)

_RANKING_CASES = 16


class OnnxEngineBuilder(CandidateBuilder):
    """Engines from the bundle's ONNX files, each held against the reference."""

    def __init__(self, bundle: Bundle, reference: PolicyReference, request: EngineRequest) -> None:
        self._bundle, self._reference, self._request = bundle, reference, request
        self._precision = request.precision or bundle.manifest.precision
        self._require_possible()
        self._model = bundle.read(onnx_name("int8" if self._precision == "int8" else "fp32"))
        # A damaged file or a mistyped layer is the user's to mend, and no reason to try FP32.
        self._kept = self._half.kept if self._precision == "fp16" else []
        self._errors = np.zeros(len(reference.inputs))
        self.typings = tensorrt().typings

    def _require_possible(self) -> None:
        require_workspace(self._request.workspace_gib)
        if self._request.keep_fp32 and self._precision != "fp16":
            raise InputError("--keep-fp32 is for FP16. Add --precision fp16, or leave it out.")
        if self._precision == "int8" and self._bundle.manifest.precision != "int8":
            raise InputError(
                f"{self._bundle.folder} was not calibrated. Convert with --precision int8."
            )
        require_builder()
        if self._precision == "int8" and tensorrt().is_rtx:
            raise UnavailableError(
                "TensorRT-RTX rejects INT8", "Fly on ONNX Runtime, or build with --precision fp16."
            )

    @cached_property
    def _half(self) -> HalfPolicy:
        kept = set(self._request.keep_fp32)
        if onnx_name("fp16") in self._bundle.manifest.files:
            # The FP16 file is the record of the layers that were kept when it was converted.
            own_nodes = {node.name for node in read_model(self._model).graph.node}
            kept |= own_nodes & nodes_left_in_fp32(self._bundle.read(onnx_name("fp16")))
        return HalfPolicy(self._model, self._bundle.spec, kept)

    def find_engine(self) -> Choice:
        manifest = self._bundle.manifest
        is_held = bool(self._request.precision) or manifest.holds_precision
        return EngineSearch(self).run(self._precision, is_held or self._precision != "fp16")

    def try_out(self, attempt: Attempt) -> Trial:
        log.info("%s is building an engine in %s", tensorrt().name, attempt)
        reference, plan = self._reference, b""
        try:
            plan = self._build(attempt)
            with TensorRtRunner(plan) as runner:
                actual = reference.outputs_of(runner)
        except UnavailableError:
            if not plan:
                raise
            return Trial(attempt, plan)
        except (CheckError, InputError) as error:
            return Trial(attempt, failure=str(error).rstrip("."))
        self._errors = np.abs(actual - reference.expected).reshape(len(actual), -1).max(axis=1)
        agreement = reference.judge(actual, self._bundle.tolerance_m(attempt.precision))
        if agreement.failure:
            log.info("That engine is not kept: %s", agreement.failure)
        return Trial(attempt, plan, agreement, agreement.failure)

    def most_fragile_first(self) -> Sequence[Layer]:
        log.info("Ranking the layers by the harm that FP16 does in each")
        # NaN sorts last.
        worst = np.argsort(self._errors)[-_RANKING_CASES:]
        return self._half.most_fragile_first([self._reference.inputs[index] for index in worst])

    def _build(self, attempt: Attempt) -> bytes:
        kept = [*self._kept, *(name for layer in attempt.mended for name in layer)]
        workspace_gib = self._request.workspace_gib
        with network_of(
            self._model, attempt.precision, kept, attempt.typing, workspace_gib
        ) as made:
            return self._finish(made, attempt)

    def _finish(self, builder: EngineBuilder, attempt: Attempt) -> bytes:
        builder.network.name = engine_label(str(attempt))
        builder.tune_for_a_policy()
        if attempt.mended or self._request.keep_fp32:
            builder.make_fp32_layers_exact()
        if tensorrt().is_rtx:
            return builder.build()
        # Timing kernels is most of a build. Attempts, and retrained policies, share the timings.
        timings = KernelCache(b"timings", f"{tensorrt().name} on {cuda.gpu_name()}")
        if not builder.use_timing_cache(timings.load()):
            builder.use_timing_cache(b"")
        plan = builder.build()
        timings.store(builder.timing_cache())
        return plan
