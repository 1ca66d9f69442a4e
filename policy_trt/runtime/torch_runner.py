"""Any PyTorch module, torch2trt's TRTModule included."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from policy_trt.errors import UnavailableError
from policy_trt.runtime.runner import Runner, TensorSpec


def require_cuda() -> None:
    if not torch.cuda.is_available():
        raise UnavailableError(
            f"PyTorch {torch.__version__} sees no GPU",
            "Install its CUDA build (on a Jetson, NVIDIA's wheel), or choose another backend.",
        )


class TorchRunner(Runner):
    """Calls `module` with the inputs in order, and names its results `output_names`."""

    def __init__(
        self,
        module: torch.nn.Module,
        inputs: Sequence[TensorSpec],
        output_names: Sequence[str],
        device: str = "cpu",
        description: str = "",
    ) -> None:
        self._module = module.eval().to(device)
        self._device = device
        self._output_names = output_names
        self.description = description or f"PyTorch {torch.__version__} on {device.upper()}"
        self.inputs = tuple(inputs)
        sample = self._run({spec.name: np.zeros(spec.shape, spec.dtype) for spec in inputs})
        self.outputs = tuple(
            TensorSpec(name, array.shape, array.dtype) for name, array in sample.items()
        )

    def _run(self, feeds: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        with torch.inference_mode():
            results = self._module(
                *(torch.as_tensor(feeds[spec.name], device=self._device) for spec in self.inputs)
            )
        if isinstance(results, torch.Tensor):
            results = (results,)
        return {
            name: result.cpu().numpy()
            for name, result in zip(self._output_names, results, strict=True)
        }
