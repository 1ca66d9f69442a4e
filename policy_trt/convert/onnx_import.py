"""A user's own ONNX file, made self-contained and of fixed size."""

from collections.abc import Mapping
from pathlib import Path

import onnx

from policy_trt.errors import InputError, one_line
from policy_trt.runtime.precision.onnx_graph import drop_unused
from policy_trt.runtime.shapes import Shape
from policy_trt.runtime.torch_archive import MAX_ARCHIVE_BYTES
from policy_trt.storage import read_bytes


def import_onnx(path: Path) -> bytes:
    """The model with its external data inside it, and a free batch size fixed at 1."""
    content = read_bytes(path, MAX_ARCHIVE_BYTES)
    try:
        model = onnx.load_from_string(content)
        onnx.load_external_data_for_model(model, str(path.parent))
        onnx.checker.check_model(model)
    except Exception as error:  # Protobuf's and onnx's errors share no narrower base class.
        raise InputError(
            f"{path} is not a whole ONNX model ({one_line(error, 200)}). "
            "Export it again, and keep any data file beside it."
        ) from error
    shapes = [t.type.tensor_type.shape.dim for t in (*model.graph.input, *model.graph.output)]
    # A recurrent layer's state has the batch on its second axis.
    batches = {sizes[0].dim_param for sizes in shapes if sizes} - {""}
    for sizes in shapes:
        for axis, size in enumerate(sizes):
            if size.dim_param in batches or not (axis or size.HasField("dim_value")):
                size.dim_value = 1
    for index, node in enumerate(model.graph.node):
        node.name = node.name or f"{node.op_type}_{index}"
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
