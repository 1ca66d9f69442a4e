"""A bundle's engines from its PyTorch network, through torch2trt's converters."""

from collections.abc import Sequence

from policy_trt.convert.torch2trt_route import fill_via_torch2trt
from policy_trt.errors import CheckError
from policy_trt.policy.bundle import Bundle
from policy_trt.policy.engines.builder import OnnxEngineBuilder
from policy_trt.policy.engines.half_policy import HalfPolicy
from policy_trt.policy.engines.search import Attempt, EngineRequest
from policy_trt.policy.reference import PolicyReference
from policy_trt.policy.source import SourceModel, tracing_sample
from policy_trt.runtime.precision.advice import Layer
from policy_trt.runtime.tensorrt.builder import EngineBuilder
from policy_trt.runtime.tensorrt.library import Typing


class Torch2trtEngineBuilder(OnnxEngineBuilder):
    def __init__(self, bundle: Bundle, reference: PolicyReference, source: SourceModel) -> None:
        super().__init__(bundle, reference, EngineRequest())
        self._source = source

    def most_fragile_first(self) -> Sequence[Layer]:
        """None: layers are kept by their names in the ONNX file, which torch2trt does not use."""
        return ()

    def _keeps_more_than_the_head(self) -> bool:
        plain = HalfPolicy(self._model, self._bundle.spec)
        return len(self._half.plan.layers) < len(plain.plan.layers)

    def _build(self, attempt: Attempt) -> bytes:
        spec, builder = self._bundle.spec, EngineBuilder(attempt.precision, attempt.typing)
        if attempt.precision == "fp16" and self._keeps_more_than_the_head():
            raise CheckError("some layers overflow, and only --via onnx can keep them in FP32")
        is_half = attempt.precision == "fp16" and attempt.typing is Typing.GRAPH
        network = self._source.half_network if is_half else self._source.network
        assert network is not None
        sample = tracing_sample(spec.input_shapes)
        fill_via_torch2trt(builder, network, sample, list(spec.output_shapes))
        return self._finish(builder, attempt)
