"""INT8 as QuantizeLinear and DequantizeLinear nodes, kept to TensorRT's rules.

Those are: signed 8 bits with a zero point of 0, one scale for each activation and for each output
channel of a weight, scales that are stored in the graph, and biases left in FP32.

ONNX Runtime's `quantize_static` is not used, because one file must also build in TensorRT. Its
asymmetric form is about as exact as this one but breaks those rules, and its symmetric form has
over twice the worst error on the demo.

With a zero point of 0, what follows a ReLU would use only half of the steps. So a convolution's
input and result are shifted to centre on zero, and its bias makes up for both shifts.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from policy_trt.runtime.precision.onnx_graph import constants, drop_unused, tensors_read

# A scale must be positive, even for a channel that is always zero.
_LEAST_RANGE = 1e-6


class Observed:
    """What calibration saw of one tensor."""

    def __init__(self) -> None:
        self.size = self._count = 0
        self._low = self._high = 0.0
        self._sums = np.zeros(1)

    def add(self, values: np.ndarray) -> None:
        # The whole range is kept. Clipping it lowers the mean error, and trebles the worst.
        self._low = float(values.min(initial=self._low))
        self._high = float(values.max(initial=self._high))
        self.size, self._count = values.size, self._count + 1

    def add_channels(self, values: np.ndarray) -> None:
        self._sums = self._sums + values.mean((0, *range(2, values.ndim)))

    @property
    def channel_means(self) -> np.ndarray:
        return self._sums / self._count

    def steps(self, shifted: bool) -> tuple[float, float]:
        """The size of a step, and the value that the middle step stands for. Zero stays exact."""
        if not shifted:
            return max(-self._low, self._high, _LEAST_RANGE) / 127, 0.0
        step = max(self._high - self._low, _LEAST_RANGE) / 255
        return step, step * (round(self._low / step) + 128)


@dataclass(frozen=True)
class Int8Layer:
    """A convolution or a matrix product with stored weights."""

    node: onnx.NodeProto
    weights: np.ndarray
    channel_axis: int
    # The tensor whose range scales the result, which only a convolution rounds.
    result_like: str | None = None
    # The bias is None where the layer has no way to make up for a shift.
    bias: np.ndarray | None = None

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
            layers.append(Int8Layer(node, weights, 0, result, _bias(node, stored)))
        elif weights.ndim == 2:
            is_transposed = any(a.name == "transB" and a.i for a in node.attribute)
            layers.append(Int8Layer(node, weights, 0 if is_transposed else 1))
    return layers


def _bias(convolution: onnx.NodeProto, stored: Mapping[str, np.ndarray]) -> np.ndarray | None:
    if any(a.name == "auto_pad" and a.s.startswith(b"SAME") for a in convolution.attribute):
        return None
    name = "".join(convolution.input[2:])
    return stored.get(name) if name else np.zeros(len(stored[convolution.input[1]]))


def with_int8(
    source: onnx.ModelProto, layers: Collection[Int8Layer], seen: Mapping[str, Observed]
) -> onnx.ModelProto:
    """A copy in which `layers` are INT8. Activations beyond what was `seen` are clipped."""
    model = onnx.ModelProto()
    model.CopyFrom(source)
    del model.graph.node[:]
    writer, chosen = _Writer(model.graph), {layer.node.output[0]: layer for layer in layers}
    for node in source.graph.node:
        if node.output[0] in chosen:
            writer.layer(chosen[node.output[0]], seen)
        else:
            model.graph.node.append(node)
    drop_unused(model.graph)
    return model


def _mean_response(kernel: np.ndarray, channel_means: np.ndarray) -> np.ndarray:
    """A kernel's mean result in each output channel: the part of an error that a bias can undo."""
    filters, fed = kernel.shape[:2]
    by_group = kernel.reshape(len(channel_means) // fed, -1, fed, kernel[0, 0].size).sum(axis=3)
    response: np.ndarray = (by_group @ channel_means.reshape(-1, fed, 1)).reshape(filters)
    return response


class _Writer:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def layer(self, layer: Int8Layer, seen: Mapping[str, Observed]) -> None:
        node = onnx.NodeProto()
        node.CopyFrom(layer.node)
        fed, result = node.input[0], node.output[0]
        shifts = layer.bias is not None
        step, middle = seen[fed].steps(shifts)
        if shifts:
            fed = self._padded(node)
            fed = self._add("Sub", f"{result}::shifted", fed, np.array(middle, np.float32))
        node.input[0] = self._rounded(f"{result}::input", fed, step)

        others = tuple(axis for axis in range(layer.weights.ndim) if axis != layer.channel_axis)
        scales = np.abs(layer.weights).max(others, keepdims=True, initial=_LEAST_RANGE) / 127
        weights, scales = np.rint(layer.weights / scales).astype(np.int8), scales.ravel()
        zeros = np.zeros(len(scales), np.int8)
        node.input[1] = self._add(
            "DequantizeLinear",
            f"{result}::weights",
            weights,
            scales,
            zeros,
            axis=layer.channel_axis,
        )
        if layer.result_like is None:
            self._graph.node.append(node)
            return

        # TensorRT 8.6 takes a dequantised kernel for 1x1 unless its shape is stated.
        if all(attribute.name != "kernel_shape" for attribute in node.attribute):
            node.attribute.append(helper.make_attribute("kernel_shape", weights.shape[2:]))
        result_step, result_middle = seen[layer.result_like].steps(shifts)
        if layer.bias is not None:
            kernel = weights * scales.reshape(-1, *[1] * len(others))
            bias = layer.bias + middle * kernel.sum(others) - result_middle
            bias += _mean_response(layer.weights - kernel, seen[layer.node.input[0]].channel_means)
            node.input[2:] = [self._store(f"{result}::shifted_bias", bias.astype(np.float32))]
        node.output[0] = f"{result}::exact"
        self._graph.node.append(node)
        rounded = self._rounded(
            f"{result}::output" if shifts else result, node.output[0], result_step
        )
        if shifts:
            self._add("Add", result, rounded, np.array(result_middle, np.float32))

    def _padded(self, convolution: onnx.NodeProto) -> str:
        """Takes the padding out of the convolution, whose zeros would miss the shift."""
        for attribute in convolution.attribute:
            if attribute.name == "pads" and any(attribute.ints):
                before, after = np.reshape(list(attribute.ints), (2, -1))
                attribute.ints[:] = [0] * len(attribute.ints)
                pads = np.array([0, 0, *before, 0, 0, *after], np.int64)
                label = f"{convolution.output[0]}::padded"
                return self._add("Pad", label, convolution.input[0], pads)
        return str(convolution.input[0])

    def _rounded(self, output: str, tensor: str, step: float) -> str:
        scale = self._store(f"{output}::scale", np.array(step, np.float32))
        zero = self._store(f"{output}::zero", np.array(0, np.int8))
        steps = self._add("QuantizeLinear", f"{output}::int8", tensor, scale, zero)
        return self._add("DequantizeLinear", output, steps, scale, zero)

    def _add(self, op_type: str, output: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [
            given if isinstance(given, str) else self._store(f"{output}::{place}", given)
            for place, given in enumerate(inputs)
        ]
        name = f"{output}::{op_type}"
        self._graph.node.append(helper.make_node(op_type, names, [output], name, **attributes))
        return output

    def _store(self, name: str, values: np.ndarray) -> str:
        self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name
