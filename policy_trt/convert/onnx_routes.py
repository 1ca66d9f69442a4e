"""A user's module to ONNX: both of PyTorch's exporters are tried, and what verifies is kept."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

import torch

from policy_trt.convert.behaviour import branch_on_values
from policy_trt.convert.named_module import NamedModule, gist
from policy_trt.convert.onnx_export import (
    CAPTURE_OPSET,
    OPSET,
    capture_onnx,
    check_onnx,
    export_onnx,
)
from policy_trt.convert.tracing import FreeAxes, frozen_axis
from policy_trt.errors import CheckError, PolicyTrtError
from policy_trt.runtime.precision.opset import lowered
from policy_trt.runtime.runner import Arrays

log = logging.getLogger(__name__)


def verified_onnx(
    module: NamedModule,
    sample: Arrays,
    output_names: Sequence[str],
    verify: Callable[[bytes], object],
    free_axes: FreeAxes | None = None,
    opset: int | None = None,
    traces_first: bool = False,
) -> tuple[bytes, int]:
    """The file and its opset. By default that is the one that every TensorRT reads, if either
    exporter can write it. `verify` raises for a file that is wrong.
    """
    wanted, free = opset or OPSET, free_axes or {}
    is_scripted = isinstance(module.model, torch.jit.ScriptModule)

    def trace() -> tuple[bytes, int]:
        if not is_scripted and (place := branch_on_values(module, sample)):
            raise CheckError(
                f"The model takes a branch on a tensor's values in {place}, which an exported file "
                "would always take the same way. Use torch.where, and keep tensors as tensors."
            )
        return export_onnx(module.traceable(sample), sample, output_names, wanted, free), wanted

    def capture() -> tuple[bytes, int]:
        content = capture_onnx(module, sample, output_names, wanted, free)
        if wanted < CAPTURE_OPSET:
            with suppress(CheckError):
                return lowered(content, wanted), wanted
        return content, max(wanted, CAPTURE_OPSET)

    # torch.export cannot read TorchScript, and fixes a recurrent layer's length.
    is_recurrent = any(isinstance(each, torch.nn.RNNBase) for each in module.modules())
    routes = [trace, capture] if traces_first or (free and is_recurrent) else [capture, trace]
    newer, errors = None, []
    for route in [trace] if is_scripted else routes:
        try:
            content, written = route()
            check_onnx(content, written)
            verify(content)
        except Exception as error:  # The exporters raise errors of every kind.
            if free and "specialized" in str(error):
                raise frozen_axis(free, "the model's code fixes its size") from error
            errors.append(error)
            continue
        if written == wanted:
            return content, written
        newer = content, written
    if newer is None:
        raise _most_telling(errors)
    if opset:
        raise CheckError(f"The model cannot be written in opset {opset}. Use --opset {newer[1]}.")
    log.warning("The model needs opset %d, which is too new for TensorRT 8.6.", newer[1])
    return newer


def _most_telling(errors: list[Exception]) -> PolicyTrtError:
    ours = (error for error in errors if isinstance(error, PolicyTrtError))
    return next(ours, None) or CheckError(
        f"PyTorch cannot export the model ({gist(errors[0])}). Replace that operation."
    )
