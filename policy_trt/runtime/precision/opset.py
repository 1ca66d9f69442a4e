"""A model's version of ONNX's operators, and rewriting it in an older one."""

from pathlib import Path

import onnx
import onnx.version_converter

from policy_trt.errors import CheckError, one_line
from policy_trt.runtime.precision.onnx_graph import read_model, serialised

_ALLOWZERO_OPSET = 14


def opset_of(model: onnx.ModelProto) -> int:
    return next((int(e.version) for e in model.opset_import if e.domain in ("", "ai.onnx")), 0)


def lowered(model: bytes | Path, opset: int) -> bytes:
    source = read_model(model)
    # Exporters always set what older opsets lack, and it matters only for empty tensors.
    for node in source.graph.node:
        if node.op_type == "Reshape" and opset < _ALLOWZERO_OPSET:
            del node.attribute[:]
    try:
        content = serialised(onnx.version_converter.convert_version(source, opset))
        onnx.checker.check_model(content)
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.checker.ValidationError) as e:
        reason = one_line(str(e).rpartition("failed: ")[2], 200)
        raise CheckError(f"The model cannot be written in opset {opset} ({reason}).") from e
    return content
