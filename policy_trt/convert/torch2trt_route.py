"""A TensorRT engine through torch2trt's converters.

torch2trt's `torch2trt()` function builds with flags that newer TensorRT lacks, and checks no
result. So its converters fill a network of ours, and the one builder builds it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from policy_trt.errors import CheckError
from policy_trt.runtime.tensorrt.builder import EngineBuilder
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.runtime.tensorrt.torch2trt_adapter import import_torch2trt

# These methods return their input only when they have nothing to do.
_MOVES = (".to", ".cpu", ".type", ".type_as")


def fill_via_torch2trt(
    builder: EngineBuilder,
    module: torch.nn.Module,
    sample: Mapping[str, np.ndarray],
    output_names: Sequence[str],
) -> None:
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in module.modules()):
        raise ValueError("Fold batch normalisation first: torch2trt can turn it into NaN.")
    library, api = import_torch2trt(), tensorrt().api
    inputs: list[Any] = [torch.from_numpy(array) for array in sample.values()]
    for name, tensor in zip(sample, inputs, strict=True):
        tensor._trt = builder.network.add_input(name, api.float32, tuple(tensor.shape))
    options = {
        "module": module,
        "default_device_type": api.DeviceType.GPU,
        "device_types": {},
        "gpu_fallback": True,
        "fp16_mode": False,
        "int8_mode": False,
    }
    context = library.ConversionContext(
        builder.network, _strict_converters(library), options, builder.config, tensorrt().logger
    )
    with torch.no_grad(), context:
        results = module(*inputs)
    outputs: Any = results if isinstance(results, tuple) else (results,)
    for name, output in zip(output_names, outputs, strict=True):
        output._trt.name = name
        builder.network.mark_output(output._trt)


def _strict_converters(library: Any) -> dict[str, Any]:
    """torch2trt's converters, with casts added and its warnings turned into errors."""
    api = tensorrt().api
    converters = {
        method: entry if entry["is_real"] else {**entry, "converter": _refuse_if_traced}
        for method, entry in library.CONVERTERS.items()
    }

    def add(method: str, converter: Callable[[Any], None]) -> None:
        converters[f"torch.Tensor.{method}"] = {
            "converter": converter,
            "is_real": True,
            "module": torch,
            "qual_name": f"Tensor.{method}",
            "method_str": f"torch.Tensor.{method}",
            "method_impl": getattr(torch.Tensor, method),
        }

    add("half", _cast_to(api.float16))
    add("float", _cast_to(api.float32))
    add("__setitem__", _refuse_if_traced)
    return converters


def _cast_to(dtype: Any) -> Callable[[Any], None]:
    def convert(context: Any) -> None:
        source = context.method_args[0]
        if hasattr(source, "_trt"):
            context.method_return._trt = context.network.add_cast(source._trt, dtype).get_output(0)

    return convert


def _tensors(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def _refuse_if_traced(context: Any) -> None:
    """Left alone, torch2trt would freeze this operation's sample result as a constant."""
    given = _tensors([context.method_args, list(context.method_kwargs.values())])
    if not any(hasattr(tensor, "_trt") for tensor in given):
        return
    method = context.method_str
    results = _tensors(context.method_return)
    # An operation in place returns its input, which still stands for the value before.
    returns_input = any(result is tensor for result in results for tensor in given)
    in_place = method.endswith("__setitem__") or (returns_input and not method.endswith(_MOVES))
    if in_place or any(not hasattr(result, "_trt") for result in results):
        raise CheckError(f"torch2trt has no converter for {method}. Convert with --via onnx.")
