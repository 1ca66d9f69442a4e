"""A PyTorch module to TFLite, through litert-torch."""

from collections.abc import Mapping, Sequence
from inspect import Parameter, Signature

import numpy as np
import torch

from policy_trt.convert.tracing import FreeAxes, dynamic_shapes, quietly
from policy_trt.errors import CheckError, one_line
from policy_trt.extras import require


def _with_names(
    module: torch.nn.Module, input_names: Sequence[str], output_names: Sequence[str]
) -> torch.nn.Module:
    """litert-torch takes the file's names from keyword arguments and from a returned dict."""

    class Named(torch.nn.Module):
        def forward(self, /, **inputs: torch.Tensor) -> dict[str, torch.Tensor]:
            results = self.get_submodule("model")(*(inputs[name] for name in input_names))
            if isinstance(results, torch.Tensor):
                results = (results,)
            return dict(zip(output_names, results, strict=True))

    # torch.export finds free axes only on parameters that are declared one by one.
    Named.forward.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in ("_self", *input_names)]
    )
    named = Named()
    named.add_module("model", module)
    return named.eval()


def export_tflite(
    module: torch.nn.Module,
    sample: Mapping[str, np.ndarray],
    output_names: Sequence[str],
    free_axes: FreeAxes | None = None,
    keep_64_bits: bool = False,
) -> bytes:
    """Inputs and outputs keep PyTorch's layout. Unless kept, 64-bit types become 32-bit."""
    with quietly():
        litert_torch = require("litert_torch", "Making a TFLite model")
        litert_torch.config.show_progress = False
        free = dict(zip(sample, dynamic_shapes(sample, free_axes or {}), strict=True))
        try:
            converted = litert_torch.convert(
                _with_names(module, list(sample), output_names),
                sample_kwargs={name: torch.from_numpy(array) for name, array in sample.items()},
                dynamic_shapes=free if free_axes else None,
                enable_x64=keep_64_bits,
            )
            return bytes(converted.model_content())
        except Exception as error:  # litert-torch raises errors of every kind.
            raise CheckError(
                f"litert-torch cannot convert it ({type(error).__name__}: {one_line(error, 300)})",
                "Replace that operation, or export to ONNX.",
            ) from error
