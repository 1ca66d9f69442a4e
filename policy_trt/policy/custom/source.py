"""A custom policy from the user's ONNX file, or from a PyTorch factory and its weights."""

from collections.abc import Mapping

import numpy as np

from policy_trt.documents import nearest, read_yaml, validate
from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.policy.custom import contract
from policy_trt.policy.custom.spec import CustomConfig, CustomSpec
from policy_trt.policy.model import Policy
from policy_trt.policy.source import Source, SourceModel, SourceRequest, tracing_sample
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.runner import Arrays, TensorSpec
from policy_trt.runtime.shapes import FREE, Shape
from policy_trt.storage import sha256


def open_source(request: SourceRequest) -> SourceModel:
    assert request.config
    config = validate(CustomConfig, read_yaml(request.config), str(request.config))
    if request.generation:
        raise InputError("Only YOPO has generations. Leave out --generation.")
    return (_from_onnx if request.is_onnx else _from_pytorch)(request, config)


def _from_onnx(request: SourceRequest, config: CustomConfig) -> SourceModel:
    from policy_trt.convert.onnx_import import import_onnx, with_interface

    request.refuse_pytorch_options()
    onnx, source = import_onnx(request.model), str(request.model)
    with OnnxRunner(onnx) as given:
        inputs = _input_shapes({t.name: t.shape for t in given.inputs}, config, request)
        _require_float32({t.name: t.dtype for t in given.inputs}, source)
        # Only a run shows the size of an output that the file leaves free.
        spec = _spec(config, inputs, given.run(tracing_sample(inputs)), source)
    onnx = with_interface(onnx, inputs, spec.output_shapes)
    return SourceModel(_record(request, spec, onnx), Policy(spec, OnnxRunner(onnx), source), onnx)


def _from_pytorch(request: SourceRequest, config: CustomConfig) -> SourceModel:
    require("torch", "Converting a PyTorch model")
    from policy_trt.convert.named_module import parameter_names
    from policy_trt.convert.onnx_import import with_interface
    from policy_trt.convert.torch_source import load_module
    from policy_trt.policy.custom.torch_module import FlownOutputs, results_of
    from policy_trt.runtime.torch_runner import TorchRunner

    source = str(request.model)
    module = load_module(source, request.weights, request.trust, request.choice)
    names = parameter_names(module)
    # A model whose one parameter is a dict or a tuple has its members listed under `shapes`.
    if len(names) == 1 and names[0] not in (contract.DEPTH, *contract.OBSERVED) and config.shapes:
        names = list(config.shapes)
    inputs = _input_shapes(dict.fromkeys(names), config, request)
    sample = tracing_sample(inputs)
    spec = _spec(config, inputs, results_of(module, sample, source), source)
    outputs = spec.output_shapes
    network = FlownOutputs(module, list(inputs), list(outputs))
    onnx = with_interface(network.onnx(sample), inputs, outputs)
    tensors = [TensorSpec(name, array.shape, array.dtype) for name, array in sample.items()]
    policy = Policy(spec, TorchRunner(network, tensors, list(outputs)), source)
    return SourceModel(_record(request, spec, onnx), policy, onnx, network)


def _input_shapes(
    declared: Mapping[str, Shape | None], config: CustomConfig, request: SourceRequest
) -> dict[str, Shape]:
    """What the model declares, completed by the config and the contract."""
    source = str(request.model)
    contract.require_known_inputs(declared, source)
    for name in config.shapes.keys() - declared.keys():
        raise InputError(
            f"{request.config} gives the shape of `{name[:80]}`, which {source} does not take. "
            f"Did you mean `{nearest(name, declared)}`?"
        )
    shapes = {}
    for name, own in declared.items():
        is_fixed = own is not None and FREE not in own
        shape = config.shapes.get(
            name, own if is_fixed else {**contract.QUANTITIES, contract.HEIGHT: (1, 1)}.get(name)
        )
        if shape is None:
            examples = {"depth": "1, 1, 48, 64", "rays": "1, 4, 36", "movers": "1, 5, 8"}
            example = examples.get(name.partition("_")[0], "1, 128")
            raise InputError(
                f"{source} leaves the shape of `{name}` open. Give it in {request.config}, "
                f"as in `shapes: {{{name}: [{example}]}}`."
            )
        if own is not None and not TensorSpec(name, own, np.dtype(np.float32)).accepts(shape):
            raise contract.wrong_shape(source, name, own, str(list(shape)))
        shapes[name] = shape
    return contract.checked_inputs(shapes, source)


def _spec(
    config: CustomConfig, inputs: contract.Shapes, results: Arrays, source: str
) -> CustomSpec:
    outputs = contract.checked_outputs({n: a.shape for n, a in results.items()}, inputs, source)
    _require_float32({name: results[name].dtype for name in outputs}, source)
    contract.warn_of_ignored(results, outputs, source)
    return config.spec(inputs, outputs)


def _require_float32(types: Mapping[str, np.dtype], source: str) -> None:
    for name, dtype in types.items():
        if dtype != np.float32:
            raise InputError(
                f"{source} has `{name}` as {dtype}, and it should be float32. "
                "Cast it inside the model."
            )


def _record(request: SourceRequest, spec: CustomSpec, onnx: bytes) -> Source:
    memory = f", with a memory of {spec.memory_size}" if spec.memory_size else ""
    return Source(
        name=request.model.name,
        sha256=sha256(onnx),
        network=f"a custom policy that gives {spec.command}{memory}",
        geometry_from=str(request.config),
    )
