"""A user's PyTorch module, with its results picked by name. Importing this imports torch."""

from collections.abc import Sequence

import numpy as np
import torch

from policy_trt.convert.named_module import NamedModule
from policy_trt.convert.onnx_export import export_onnx
from policy_trt.errors import CheckError, InputError, one_line
from policy_trt.runtime.runner import Arrays, TensorSpec


def results_of(module: torch.nn.Module, sample: Arrays, source: str) -> dict[str, np.ndarray]:
    named = NamedModule(module, list(sample))
    with named.in_evaluation(), torch.no_grad():
        try:
            results = named.results(*map(torch.tensor, sample.values()))
            arrays = {name: t.detach().numpy() for name, t in results if torch.is_tensor(t)}
        except Exception as error:  # It is the user's code.
            given = ", ".join(str(TensorSpec(name, a.shape, a.dtype)) for name, a in sample.items())
            raise InputError(
                f"{source} cannot run on {given} ({type(error).__name__}: {one_line(error, 300)}). "
                "Check its forward, and `shapes` in the config."
            ) from error
    if all(name.startswith("output") for name in arrays):
        raise InputError(
            f"{source} returns tensors without names. Return a dict, such as "
            '{"command_velocity_body": velocity}.'
        )
    return arrays


class FlownOutputs(NamedModule):
    def __init__(
        self, model: torch.nn.Module, input_names: Sequence[str], output_names: Sequence[str]
    ) -> None:
        super().__init__(model, input_names)
        self._output_names = list(output_names)

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        # A model that scales an input in place would otherwise change the reference cases.
        results = dict(self.results(*(tensor.clone() for tensor in tensors)))
        return tuple(results[name] for name in self._output_names)

    def onnx(self, sample: Arrays, source: str) -> bytes:
        try:
            return export_onnx(self.traceable(sample), sample, self._output_names)
        except Exception as error:  # The exporter raises errors of every kind.
            raise CheckError(
                f"PyTorch cannot trace {source} ({one_line(error, 300)}). Replace that operation, "
                "or make an ONNX file with `policy-trt export` and convert that."
            ) from error
