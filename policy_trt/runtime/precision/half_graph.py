"""Rewriting a graph so that chosen nodes compute in FP16.

Every tensor keeps its name for its FP32 form, and its FP16 form gets a suffix. A cast is added
only where the other form is read, so FP32 neighbours never exchange values through FP16.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from policy_trt.runtime.precision.onnx_graph import drop_unused, tensors_read, without_weights

_SMALLEST = 2.0**-24


def half_name(name: str) -> str:
    return f"{name}::fp16"


class HalfGraph:
    """With `emulated`, FP16 tensors are FP32 ones that have been rounded to FP16.

    ONNX Runtime's CPU provider runs most FP16 nodes in FP32 and drops the casts between them,
    which hides overflow. The emulated graph leaves it no such choice.
    """

    def __init__(
        self, source: onnx.ModelProto, stored: Mapping[str, np.ndarray], emulated: bool
    ) -> None:
        self.model = without_weights(source)
        self._source, self._stored, self._emulated = source, stored, emulated
        self._graph = self.model.graph
        self._halves: set[str] = set()
        self._only_half: set[str] = set()

    def add(
        self, original: onnx.NodeProto, inputs: Collection[int], outputs: Collection[int]
    ) -> None:
        """Add a node, with the inputs and outputs at these positions in FP16."""
        node = onnx.NodeProto()
        node.CopyFrom(original)
        for index in inputs:
            node.input[index] = self._half(node.input[index])
        for name in tensors_read(node):
            self._restore(name)
        results = [original.output[index] for index in outputs]
        for index, name in zip(outputs, results, strict=True):
            node.output[index] = f"{name}::exact" if self._emulated else half_name(name)
        self._graph.node.append(node)
        if self._emulated:
            for name in results:
                self._round(f"{name}::exact", half_name(name))
        self._halves.update(results)
        self._only_half.update(results)

    def finish(self) -> onnx.ModelProto:
        for output in self._graph.output:
            self._restore(output.name)
        used = {name for node in self._graph.node for name in tensors_read(node)}
        used.update(output.name for output in self._graph.output)
        weights = self._source.graph.initializer
        self._graph.initializer.extend(tensor for tensor in weights if tensor.name in used)
        fed = [value for value in self._graph.input if all(value.name != w.name for w in weights)]
        del self._graph.input[:]
        self._graph.input.extend(fed)
        drop_unused(self._graph)
        return self.model

    def _half(self, name: str) -> str:
        if name in self._halves:
            return half_name(name)
        self._halves.add(name)
        if name in self._stored:
            values = self._stored[name]
            # An epsilon that became zero would no longer guard its division.
            tiny = (values != 0) & (np.abs(values) < _SMALLEST)
            values = np.where(tiny, np.copysign(_SMALLEST, values), values).astype(np.float16)
            values = values.astype(np.float32) if self._emulated else values
            self._graph.initializer.append(numpy_helper.from_array(values, half_name(name)))
        elif self._emulated:
            self._round(name, half_name(name))
        else:
            self._node("Cast", name, half_name(name), to=TensorProto.FLOAT16)
        return half_name(name)

    def _restore(self, name: str) -> None:
        if name in self._only_half:
            self._only_half.remove(name)
            self._node("Cast", half_name(name), name, to=TensorProto.FLOAT)

    def _round(self, source: str, target: str) -> None:
        self._node("Cast", source, f"{target}::narrow", to=TensorProto.FLOAT16)
        # Two casts in a row would be removed, even with optimisation off.
        self._node("Identity", f"{target}::narrow", f"{target}::held")
        self._node("Cast", f"{target}::held", target, to=TensorProto.FLOAT)

    def _node(self, operation: str, source: str, target: str, **attributes: Any) -> None:
        name = f"{target}::{operation}"
        self._graph.node.append(helper.make_node(operation, [source], [target], name, **attributes))
