"""Reading and walking ONNX graphs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from onnx import numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from policy_trt.errors import InputError, one_line
from policy_trt.file_kinds import Kind, refuse_other_kinds
from policy_trt.storage import read_bytes

# Protobuf's limit for one message.
MAX_ONNX_BYTES = 2**31 - 1
# Shape inference reads the values of small tensors only.
_LARGEST_SHAPE_TENSOR = 1024


def read_outline(model: bytes | Path) -> onnx.ModelProto:
    """The model without its external data."""
    if isinstance(model, Path):
        refuse_other_kinds(model, "an ONNX model", Kind.ONNX)
    content = model if isinstance(model, bytes) else read_bytes(model, MAX_ONNX_BYTES)
    with naming_damage(model):
        result = onnx.load_from_string(content)
        if not result.graph.output:
            raise ValueError("it has no outputs")
    return result


def read_model(model: bytes | Path) -> onnx.ModelProto:
    """The model with its external data and functions inside it, and a name for every node."""
    result = read_outline(model)
    with naming_damage(model):
        if result.functions:
            result = onnx.inliner.inline_local_functions(result)
        if isinstance(model, Path):
            _load_external_data(result, model.parent)
    for index, node in enumerate(result.graph.node):
        node.name = node.name or f"{node.op_type}_{index}"
    return result


def _load_external_data(model: onnx.ModelProto, folder: Path) -> None:
    """onnx's own loader refuses links, and every file in a model hub's cache is one."""
    tensors = list(model.graph.initializer)
    for node in all_nodes(model.graph):
        for attribute in node.attribute:
            tensors += [attribute.t, *attribute.tensors, *attribute.g.initializer]
    for tensor in filter(uses_external_data, tensors):
        place = ExternalDataInfo(tensor)
        name = Path(place.location)
        if name.is_absolute() or ".." in name.parts or not (folder / name).is_file():
            raise ValueError(f"its data file {name} is not beside it")
        with (folder / name).open("rb") as stream:
            stream.seek(place.offset or 0)
            tensor.raw_data = stream.read(min(place.length or -1, MAX_ONNX_BYTES))
        if len(tensor.raw_data) < (place.length or 0):
            raise ValueError(f"its data file {name} is cut off")
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]


@contextmanager
def naming_damage(model: bytes | Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Protobuf's and onnx's errors share no narrower base class.
        raise InputError(
            f"{model if isinstance(model, Path) else 'This'} is not a whole ONNX model "
            f"({one_line(error, 200)}). Export it again, and keep any data file beside it."
        ) from error


def is_quantised(model: Path) -> bool:
    return any(n.op_type == "DequantizeLinear" for n in all_nodes(read_outline(model).graph))


def serialised(model: onnx.ModelProto) -> bytes:
    if sum(len(tensor.raw_data) for tensor in model.graph.initializer) > MAX_ONNX_BYTES:
        raise InputError(
            "The model's weights are over the 2 GiB limit for a change of precision. "
            "Export it in FP16, and build it without --precision."
        )
    return bytes(model.SerializeToString())


def exposing(model: onnx.ModelProto, names: Iterable[str]) -> bytes:
    """The model with more outputs: those of the named FP32 tensors that its nodes compute."""
    outputs, count = model.graph.output, len(model.graph.output)
    computed = {name for node in model.graph.node for name in node.output}
    for name in sorted(set(names) & computed - {output.name for output in outputs}):
        outputs.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    content = serialised(model)
    del outputs[count:]
    return content


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """A graph's nodes, with those inside its branches and loops."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def tensors_read(node: onnx.NodeProto) -> list[str]:
    """A node's inputs, and the names that its branches and loops use."""
    names = list(node.input)
    for attribute in node.attribute:
        names += [name for inner in attribute.g.node for name in tensors_read(inner)]
        names += [output.name for output in attribute.g.output]
    return [name for name in names if name]


def constants(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    """The FP32 tensors that are stored in the graph, under every name that they have."""
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        settings = {attribute.name: attribute for attribute in node.attribute}
        if node.op_type == "Constant" and "value" in settings:
            stored[node.output[0]] = numpy_helper.to_array(settings["value"].t)
        elif node.op_type in ("Identity", "Cast") and node.input[0] in stored:
            if node.op_type == "Identity":
                stored[node.output[0]] = stored[node.input[0]]
            elif settings["to"].i == onnx.TensorProto.FLOAT:
                stored[node.output[0]] = stored[node.input[0]].astype(np.float32)
    return {name: values for name, values in stored.items() if values.dtype == np.float32}


def without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """An empty graph with the model's inputs, outputs and operator sets."""
    graph = onnx.helper.make_graph([], model.graph.name, model.graph.input, model.graph.output)
    return onnx.helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=max(model.ir_version, 4)
    )


def element_types(model: onnx.ModelProto) -> dict[str, int]:
    """The type of each tensor, where it is stated or can be inferred."""
    outline = without_weights(model)
    outline.graph.node.extend(model.graph.node)
    outline.graph.value_info.extend(model.graph.value_info)
    for tensor in model.graph.initializer:
        if np.prod(tensor.dims) <= _LARGEST_SHAPE_TENSOR:
            outline.graph.initializer.append(tensor)
        else:
            outline.graph.input.append(
                onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
    try:
        graph = onnx.shape_inference.infer_shapes(outline).graph
    except onnx.shape_inference.InferenceError as error:
        raise InputError(
            f"The model is not valid ONNX: {one_line(error)}. Export it again."
        ) from error
    described = (*graph.input, *graph.value_info, *graph.output)
    types = {value.name: value.type.tensor_type.elem_type for value in described}
    return types | {tensor.name: tensor.data_type for tensor in graph.initializer}


def drop_unused(graph: onnx.GraphProto) -> None:
    used = {output.name for output in graph.output}
    for index in reversed(range(len(graph.node))):
        if used.intersection(graph.node[index].output):
            used.update(tensors_read(graph.node[index]))
        else:
            del graph.node[index]
    # Old exporters list the weights as inputs too.
    weights = {tensor.name for tensor in graph.initializer}
    for index in reversed(range(len(graph.input))):
        if graph.input[index].name in weights:
            del graph.input[index]
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
