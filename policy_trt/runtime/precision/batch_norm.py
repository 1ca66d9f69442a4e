"""Folding batch normalisation into the layer before it, while the weights are still FP32."""

from collections import Counter
from collections.abc import Collection

import numpy as np
import onnx
from onnx import numpy_helper

from policy_trt.runtime.precision.onnx_graph import constants, drop_unused, tensors_read


def fold_batch_norm(graph: onnx.GraphProto, spared: Collection[str] = ()) -> None:
    """Fold each normalisation that is a convolution's only reader, unless it is `spared`."""
    stored = constants(graph)
    readers = Counter(name for node in graph.node for name in tensors_read(node))
    readers.update(output.name for output in graph.output)
    convolutions = {node.output[0]: node for node in graph.node if node.op_type == "Conv"}
    for norm in graph.node:
        if norm.op_type != "BatchNormalization" or norm.name in spared or len(norm.output) > 1:
            continue
        convolution = convolutions.get(norm.input[0])
        if convolution is None or readers[norm.input[0]] > 1:
            continue
        weights = [name for name in (*norm.input[1:], *convolution.input[1:]) if name]
        if not all(name in stored for name in weights):
            continue
        scale, shift, mean, variance, kernel, *bias = (stored[n].astype(float) for n in weights)
        epsilon = next((a.f for a in norm.attribute if a.name == "epsilon"), 1e-5)
        gain = scale / np.sqrt(variance + epsilon)
        folded = {
            f"{norm.output[0]}::kernel": kernel * gain.reshape(-1, *[1] * (kernel.ndim - 1)),
            f"{norm.output[0]}::bias": (sum(bias) - mean) * gain + shift,
        }
        for name, values in folded.items():
            graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
        convolution.input[1:] = list(folded)
        convolution.output[0], norm.output[0] = norm.output[0], convolution.output[0]
    drop_unused(graph)
