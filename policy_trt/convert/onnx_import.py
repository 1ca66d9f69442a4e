"""A user's own ONNX file, made self-contained and of fixed size."""

from collections.abc import Mapping
from pathlib import Path

import onnx

from policy_trt.runtime.precision.onnx_graph import drop_unused, naming_damage, read_model
from policy_trt.runtime.shapes import Shape


def import_onnx(path: Path) -> bytes:
    """The model with its external data inside it, and a free batch size fixed at 1."""
    model = read_model(path)
    with naming_damage(path):
        onnx.checker.check_model(model)
    shapes = [t.type.tensor_type.shape.dim for t in (*model.graph.input, *model.graph.output)]
    # A recurrent layer's state has the batch on its second axis.
    batches = {sizes[0].dim_param for sizes in shapes if sizes} - {""}
    for sizes in shapes:
        for axis, size in enumerate(sizes):
            if size.dim_param in batches or not (axis or size.HasField("dim_value")):
                size.dim_value = 1
    return _with_shapes_inferred(model)


def with_interface(
    content: bytes, inputs: Mapping[str, Shape], outputs: Mapping[str, Shape]
) -> bytes:
    """With just these tensors, in these shapes. An input that the exporter dropped is put back."""
    model = onnx.load_from_string(content)
    graph = model.graph
    types = {t.name: t.type.tensor_type.elem_type for t in (*graph.input, *graph.output)}
    for tensors, shapes in ((graph.input, inputs), (graph.output, outputs)):
        del tensors[:]
        tensors.extend(
            onnx.helper.make_tensor_value_info(name, types.get(name, onnx.TensorProto.FLOAT), shape)
            for name, shape in shapes.items()
        )
    drop_unused(graph)
    # Before version 4, weights had to be listed as inputs.
    model.ir_version = max(model.ir_version, 4)
    return _with_shapes_inferred(model)


def _with_shapes_inferred(model: onnx.ModelProto) -> bytes:
    del model.graph.value_info[:]
    return bytes(onnx.shape_inference.infer_shapes(model, data_prop=True).SerializeToString())
