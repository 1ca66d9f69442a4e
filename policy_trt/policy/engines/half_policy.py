"""A policy's network in FP16. Only a build imports this, since it needs onnx."""

from collections.abc import Collection

from policy_trt.policy.model import Inputs
from policy_trt.policy.spec import PolicySpec
from policy_trt.runtime.precision.advice import Layer
from policy_trt.runtime.precision.fragility import most_fragile_first
from policy_trt.runtime.precision.half_plan import Fp16Plan, nodes_downstream_of
from policy_trt.runtime.precision.onnx_graph import read_model


class HalfPolicy:
    """An FP32 model, and the nodes that stay FP32: the head, and those that `keep_fp32` matches.

    The head is a thousandth of the work, and rounding there goes straight into the flight.
    """

    def __init__(self, model: bytes, spec: PolicySpec, keep_fp32: Collection[str] = ()) -> None:
        graph = read_model(model).graph
        name_by_shape = {
            tuple(axis.dim_value for axis in tensor.type.tensor_type.shape.dim): tensor.name
            for tensor in reversed(graph.input)
        }
        self._input_names = [name_by_shape[shape] for shape in spec.input_shapes.values()]
        self.kept = [*keep_fp32, *nodes_downstream_of(graph, self._input_names[1])]
        self.plan = Fp16Plan(model, self.kept)

    def most_fragile_first(self, inputs: Inputs) -> list[Layer]:
        feeds = [dict(zip(self._input_names, pair, strict=True)) for pair in inputs]
        return most_fragile_first(self.plan, feeds)
