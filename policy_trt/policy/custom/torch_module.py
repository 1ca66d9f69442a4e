"""A user's PyTorch module, with its results picked by name. Importing this imports torch."""

from collections.abc import Sequence

import numpy as np
import torch

from policy_trt.convert.behaviour import require_a_function
from policy_trt.convert.named_module import NamedModule, failure_of
from policy_trt.convert.onnx_routes import verified_onnx
from policy_trt.errors import CheckError, InputError
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.runner import Arrays, TensorSpec


def results_of(module: torch.nn.Module, sample: Arrays, source: str) -> dict[str, np.ndarray]:
    named = NamedModule(module, list(sample))
    with torch.no_grad():
        try:
            results = named.results(*map(torch.tensor, sample.values()))
            arrays = {name: t.detach().numpy() for name, t in results if torch.is_tensor(t)}
        except Exception as error:  # It is the user's code.
            given = ", ".join(str(TensorSpec(name, a.shape, a.dtype)) for name, a in sample.items())
            failure = failure_of(error, "Check its forward, and `shapes` in the config.")
            raise InputError(f"{source} cannot run on {given} {failure}") from error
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

    def onnx(self, sample: Arrays) -> bytes:
        """It is checked closely later, in metres. Here that only chooses between the exporters."""
        rng = np.random.default_rng(0)
        feed = {name: rng.uniform(0.1, 1, a.shape).astype(a.dtype) for name, a in sample.items()}
        require_a_function(self.model, self, feed)
        with torch.no_grad():
            expected = self(*map(torch.tensor, feed.values()))

        def verify(content: bytes) -> None:
            with OnnxRunner(content) as runner:
                given = runner.run({spec.name: feed[spec.name] for spec in runner.inputs})
                for name, tensor in zip(self._output_names, expected, strict=True):
                    if not np.allclose(given[name], tensor.numpy(), 0.01, 0.01, equal_nan=True):
                        raise CheckError(
                            f"Once exported, `{name}` differs from PyTorch's. Find the operation "
                            "at fault by exporting parts of the model with `policy-trt export`."
                        )

        return verified_onnx(self, sample, self._output_names, verify, traces_first=True)[0]
