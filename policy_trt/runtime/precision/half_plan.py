"""Precision written into the graph, where strongly typed TensorRT looks for it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from policy_trt.documents import nearest
from policy_trt.errors import InputError
from policy_trt.runtime.precision.batch_norm import fold_batch_norm
from policy_trt.runtime.precision.half_graph import HalfGraph, half_name
from policy_trt.runtime.precision.onnx_graph import (
    all_nodes,
    constants,
    element_types,
    read_model,
    tensors_read,
)
from policy_trt.runtime.precision.opset import opset_of

FP16_MAX = float(np.finfo(np.float16).max)
# These operations count, address pixels or set scales, for which 11 bits are too few.
_ALWAYS_FP32 = {"CumSum", "Range", "RoiAlign", "QuantizeLinear", "DequantizeLinear"}


@dataclass(frozen=True)
class HalfLayer:
    """A node that is to run in FP16, and the positions of the tensors that change with it."""

    node: onnx.NodeProto
    inputs: list[int]
    outputs: list[int]

    @property
    def tensors(self) -> list[str]:
        read = [self.node.input[index] for index in self.inputs]
        return read + [self.node.output[index] for index in self.outputs]


class Fp16Plan:
    """Which of a model's nodes run in FP16. Engines, emulation and diagnosis all follow one plan.

    `keep_fp32` holds layers' names and operation types, with or without shell wildcards.
    """

    def __init__(self, model: bytes | Path, keep_fp32: Collection[str] = ()) -> None:
        self.source = read_model(model)
        kept = matching_nodes(self.source.graph, keep_fp32)
        fold_batch_norm(self.source.graph, spared=kept)
        self.stored = constants(self.source.graph)
        self._types = element_types(self.source)
        self.layers = {
            index: layer for index, layer in self._half_layers() if layer.node.name not in kept
        }

    def convert(self, also_keep: Collection[str] = (), emulated: bool = False) -> onnx.ModelProto:
        graph = HalfGraph(self.source, self.stored, emulated)
        for index, node in enumerate(self.source.graph.node):
            layer = self.layers.get(index)
            if layer is None or node.name in also_keep:
                graph.add(node, (), ())
            else:
                graph.add(node, layer.inputs, layer.outputs)
        return graph.finish()

    @property
    def stays_fp32(self) -> dict[str, bool]:
        """For each tensor that a node computes, whether it is FP32 and is to remain so."""
        return {
            name: index not in self.layers and self._types.get(name) == onnx.TensorProto.FLOAT
            for index, node in enumerate(self.source.graph.node)
            for name in node.output
        }

    def _half_layers(self) -> Iterator[tuple[int, HalfLayer]]:
        # What follows from constants and shapes alone is cheap, and often a size or a position.
        varying = {value.name for value in self.source.graph.input}
        for index, node in enumerate(self.source.graph.node):
            if varying.isdisjoint(tensors_read(node)):
                continue
            if node.op_type not in ("Shape", "Size"):
                varying.update(node.output)
            if layer := self._as_half(node):
                yield index, layer

    def _as_half(self, node: onnx.NodeProto) -> HalfLayer | None:
        opset = opset_of(self.source)
        if (
            node.domain not in ("", "ai.onnx")
            or not onnx.defs.has(node.op_type, opset)
            or node.op_type in _ALWAYS_FP32
            or any(attribute.HasField("g") for attribute in node.attribute)
            or not all(self._types.get(name) for name in (*node.input, *node.output) if name)
        ):
            return None
        schema = onnx.defs.get_schema(node.op_type, opset)
        allowing = {
            constraint.type_param_str
            for constraint in schema.type_constraints
            if "tensor(float16)" in constraint.allowed_type_strs
        }
        # Resize's other inputs are coordinates.
        given = self._floats(node.input[: 1 if node.op_type == "Resize" else None], schema.inputs)
        inputs = {index: kind for index, kind in given.items() if kind in allowing}
        outputs = self._floats(node.output, schema.outputs)
        if not inputs or not set(outputs.values()) <= set(inputs.values()):
            return None
        weights = [self.stored[node.input[i]] for i in inputs if node.input[i] in self.stored]
        if any((np.isfinite(values) & (np.abs(values) > FP16_MAX)).any() for values in weights):
            return None
        return HalfLayer(node, list(inputs), list(outputs))

    def _floats(self, names: Sequence[str], formal: Sequence[Any]) -> dict[int, str]:
        """The schema's type variable for each FP32 tensor. The last may stand for several."""
        return {
            index: formal[min(index, len(formal) - 1)].type_str
            for index, name in enumerate(names)
            if self._types.get(name) == onnx.TensorProto.FLOAT
        }


def matching_nodes(graph: onnx.GraphProto, patterns: Collection[str]) -> set[str]:
    nodes = list(all_nodes(graph))
    labels = {label for node in nodes for label in (node.name, node.op_type) if label}
    chosen = set()
    for pattern in patterns:
        matches = {pattern} & labels or {label for label in labels if fnmatchcase(label, pattern)}
        if not matches:
            raise InputError(
                f"--keep-fp32 {pattern!r} matches no layer's name or operation type. "
                f"Did you mean {nearest(pattern, sorted(labels))}?"
            )
        chosen |= matches
    return {node.name for node in nodes if node.name in chosen or node.op_type in chosen}


def operations_matching(plan: Fp16Plan, patterns: Collection[str]) -> list[str]:
    operations = {node.op_type for node in plan.source.graph.node}
    return sorted(name for name in operations if any(fnmatchcase(name, p) for p in patterns))


def nodes_downstream_of(graph: onnx.GraphProto, input_name: str) -> set[str]:
    """The names of the nodes whose results depend on that input."""
    tainted, names = {input_name}, set()
    for node in graph.node:
        if tainted.intersection(node.input):
            tainted.update(node.output)
            names.add(node.name)
    return names


def nodes_left_in_fp32(converted: bytes) -> set[str]:
    """The names of the nodes that touch no FP16 tensor, in a model that an Fp16Plan wrote."""
    return {
        node.name
        for node in read_model(converted).graph.node
        if not any(name.endswith(half_name("")) for name in (*node.input, *node.output))
    }
