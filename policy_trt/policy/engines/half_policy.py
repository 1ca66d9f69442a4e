"""A policy's network in FP16. Only a build imports this, since it needs onnx."""

from collections.abc import Collection

import numpy as np

from policy_trt.policy.model import Feeder, Inputs
from policy_trt.policy.spec import PolicySpec
from policy_trt.runtime.precision.advice import Layer
from policy_trt.runtime.precision.fragility import most_fragile_first
from policy_trt.runtime.precision.half_plan import Fp16Plan, nodes_downstream_of
from policy_trt.runtime.precision.onnx_graph import read_model
from policy_trt.runtime.runner import TensorSpec

_FLOAT = np.dtype(np.float32)


class HalfPolicy:
    """An FP32 model, and the nodes that stay FP32: the head, and those that `keep_fp32` matches.

    The head is all that follows from the state, memory included. It is little of the work, and
    rounding there goes straight into the flight.
    """

    def __init__(self, model: bytes, spec: PolicySpec, keep_fp32: Collection[str] = ()) -> None:
        graph = read_model(model).graph
        shapes = {
            tensor.name: tuple(axis.dim_value for axis in tensor.type.tensor_type.shape.dim)
            for tensor in reversed(graph.input)
        }
        name_by_shape = {shape: name for name, shape in shapes.items()}
        tensors = [
            TensorSpec(role if shapes.get(role) == shape else name_by_shape[shape], shape, _FLOAT)
            for role, shape in spec.input_shapes.items()
        ]
        self._feeder = Feeder(spec, tensors)
        head = (nodes_downstream_of(graph, tensor.name) for tensor in tensors[1:])
        self.kept = [*keep_fp32, *set().union(*head)]
        self.plan = Fp16Plan(model, self.kept)

    def most_fragile_first(self, inputs: Inputs) -> list[Layer]:
        return most_fragile_first(self.plan, [self._feeder.feeds(*case) for case in inputs])
