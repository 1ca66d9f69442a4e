"""A PyTorch module to ONNX, by either of PyTorch's exporters."""

import ast
import io
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import torch

from policy_trt.convert.tracing import FreeAxes, dynamic_shapes, quietly
from policy_trt.errors import CheckError, one_line
from policy_trt.runtime.precision.opset import opset_of

# The newest opset that TensorRT 8.6 documents.
OPSET = 17
# The oldest opset that the torch.export route writes by itself.
CAPTURE_OPSET = 18


def export_onnx(
    module: torch.nn.Module,
    sample: Mapping[str, np.ndarray],
    output_names: Sequence[str],
    opset: int = OPSET,
    free_axes: FreeAxes | None = None,
) -> bytes:
    """Export by tracing, which is deprecated, but alone reads TorchScript and writes old opsets."""
    stream = io.BytesIO()
    with quietly():
        torch.onnx.export(
            module,
            tuple(torch.from_numpy(array) for array in sample.values()),
            stream,  # type: ignore[arg-type]
            input_names=list(sample),
            output_names=list(output_names),
            opset_version=opset,
            dynamic_axes={name: list(axes) for name, axes in (free_axes or {}).items()},
            dynamo=False,
        )
    onnx.checker.check_model(stream.getvalue())
    return stream.getvalue()


def capture_onnx(
    module: torch.nn.Module,
    sample: Mapping[str, np.ndarray],
    output_names: Sequence[str],
    opset: int,
    free_axes: FreeAxes,
) -> bytes:
    """Export through torch.export, which keeps sizes symbolic where tracing would freeze them.

    The file is in `CAPTURE_OPSET` at least. The exporter would lower it before folding constants,
    and carry on if that failed.
    """
    tensors = tuple(torch.from_numpy(array) for array in sample.values())
    with quietly():
        program = torch.export.export(
            module,
            tensors,
            dynamic_shapes=(tuple(dynamic_shapes(sample, free_axes)),),
            strict=False,
        )
        exported = torch.onnx.export(
            program,
            input_names=list(sample),
            output_names=list(output_names),
            opset_version=max(opset, CAPTURE_OPSET),
            dynamo=True,
            verbose=False,
        )
    assert exported is not None
    model = exported.model_proto
    _name_nodes_by_layer(model.graph)
    return bytes(model.SerializeToString())


def _name_nodes_by_layer(graph: onnx.GraphProto) -> None:
    """As in `encoder.0.norm/LayerNormalization`, for --keep-fp32 to match and errors to name."""
    seen: Counter[str] = Counter()
    for node in graph.node:
        notes = {entry.key: entry.value for entry in node.metadata_props}
        scopes = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))
        # The last scope is the operation, and the first part of each is NamedModule's attribute.
        layer = "".join(scopes[-2:-1]).partition(".")[2]
        name = f"{layer}/{node.op_type}" if layer else node.op_type
        node.name = f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1
        # The rest is stack traces, with the paths of the user's machine.
        del node.metadata_props[:]


def check_onnx(content: bytes, opset: int) -> None:
    """Refuse a model that is invalid, or in another opset than was asked for."""
    try:
        onnx.checker.check_model(content, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise CheckError(
            f"The exporter wrote invalid ONNX ({one_line(error, 300)}). Try another --opset."
        ) from error
    written = opset_of(onnx.load_from_string(content))
    if written != opset:
        raise CheckError(
            f"The exporter wrote opset {written} when asked for {opset}. Use --opset {written}."
        )
