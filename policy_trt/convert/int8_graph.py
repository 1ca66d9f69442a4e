"""INT8 as QuantizeLinear and DequantizeLinear nodes, kept to TensorRT's rules.

Those are: signed 8 bits with a zero point of 0, one scale for each activation and for each output
channel of a weight, scales that are stored in the graph, and biases left in FP32.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from policy_trt.convert.onnx_graph import constants, drop_unused, tensors_read

STEPS = 127


@dataclass(frozen=True)
class Int8Layer:
    """A convolution or a matrix product with stored weights."""

    node: onnx.NodeProto
    weights: np.ndarray
    channel_axis: int
    # The tensor whose range scales the result, which only a convolution rounds.
    result_like: str | None

    @property
    def measured(self) -> list[str]:
        return [self.node.input[0], self.result_like or self.node.output[0]]


def int8_layers(graph: onnx.GraphProto) -> list[Int8Layer]:
    stored, readers = constants(graph), defaultdict(list)
    for node in graph.node:
        for name in tensors_read(node):
            readers[name].append(node)
    outputs = {output.name for output in graph.output}
    layers = []
    for node in graph.node:
        if node.op_type not in ("Conv", "Gemm", "MatMul") or node.domain not in ("", "ai.onnx"):
            continue
        weights, result = stored.get(node.input[1]), node.output[0]
        if weights is None or node.input[0] in stored:
            continue
        if node.op_type == "Conv":
            # ONNX Runtime convolves in integers only into a rounded result. No steps are spent
            # on the negative values that a ReLU is about to discard.
            after = readers[result]
            if [reader.op_type for reader in after] == ["Relu"] and result not in outputs:
                result = after[0].output[0]
            layers.append(Int8Layer(node, weights, 0, None if not after else result))
        elif weights.ndim == 2:
            is_transposed = any(a.name == "transB" and a.i for a in node.attribute)
            layers.append(Int8Layer(node, weights, 0 if is_transposed else 1, None))
    return layers


def with_int8(
    source: onnx.ModelProto, layers: Collection[Int8Layer], ranges: Mapping[str, float]
) -> onnx.ModelProto:
    """A copy in which `layers` are INT8. Activations beyond their `ranges` are clipped."""
    model = onnx.ModelProto()
    model.CopyFrom(source)
    graph, chosen = model.graph, {layer.node.output[0]: layer for layer in layers}
    del graph.node[:]

    def store(name: str, values: np.ndarray) -> str:
        graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def scaling(label: str, scale: np.ndarray) -> list[str]:
        zero = np.zeros(scale.shape, np.int8)
        return [store(f"{label}::scale", scale), store(f"{label}::zero", zero)]

    def add(op_type: str, label: str, inputs: list[str], output: str, **axis: int) -> str:
        node = helper.make_node(op_type, inputs, [output], f"{label}::{op_type}")
        node.attribute.extend(helper.make_attribute(*item) for item in axis.items())
        graph.node.append(node)
        return output

    def round_trip(label: str, tensor: str, like: str, output: str) -> str:
        parameters = scaling(label, _scale(np.array(ranges[like])))
        rounded = add("QuantizeLinear", label, [tensor, *parameters], f"{label}::int8")
        return add("DequantizeLinear", label, [rounded, *parameters], output)

    for node in source.graph.node:
        layer = chosen.get(node.output[0])
        if layer is None:
            graph.node.append(node)
            continue
        fed, result = node.input[0], node.output[0]
        changed = onnx.NodeProto()
        changed.CopyFrom(node)
        changed.input[0] = round_trip(f"{result}::input", fed, fed, f"{result}::input")
        label, (steps, scale) = f"{result}::weights", _rounded(layer)
        inputs = [store(f"{label}::int8", steps), *scaling(label, scale)]
        changed.input[1] = add("DequantizeLinear", label, inputs, label, axis=layer.channel_axis)
        if layer.result_like:
            changed.output[0] = f"{result}::exact"
        graph.node.append(changed)
        if layer.result_like:
            round_trip(f"{result}::output", changed.output[0], layer.result_like, result)
    drop_unused(graph)
    return model


def _scale(largest: np.ndarray) -> np.ndarray:
    # A scale must be positive, even for a channel that is always zero.
    return np.asarray(np.maximum(largest, 1e-6) / STEPS, np.float32)


def _rounded(layer: Int8Layer) -> tuple[np.ndarray, np.ndarray]:
    others = tuple(axis for axis in range(layer.weights.ndim) if axis != layer.channel_axis)
    scale = _scale(np.abs(layer.weights).max(axis=others, keepdims=True))
    return np.rint(layer.weights / scale).astype(np.int8), scale.ravel()
