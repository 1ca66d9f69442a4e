"""Muon for the hidden layers and AdamW for the rest, in a form that a CUDA graph can hold."""

import torch
from torch import Tensor, nn

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.1


def half_precision(like: Tensor) -> torch.autocast:
    """BF16 on a GPU. Most CPUs are slower for it."""
    return torch.autocast(like.device.type, torch.bfloat16, like.is_cuda, cache_enabled=False)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """With every singular value brought near 1, by Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = wide @ wide.T
        correction = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        wide = torch.addmm(wide, correction, wide, beta=3.4445)
    return wide.T if tall else wide


class Optimiser:
    """`rate` is a tensor, to be changed in place."""

    def __init__(self, network: nn.Module) -> None:
        self.rate = torch.zeros(())
        self._parameters = list(network.parameters())
        hidden = [weight for weight in self._parameters if weight.dim() == 4][1:-1]
        self._momenta = {weight: torch.zeros_like(weight) for weight in hidden}
        rest = [weight for weight in self._parameters if weight not in self._momenta]
        self._adam = torch.optim.AdamW(rest, self.rate, (0.9, 0.98), capturable=self.rate.is_cuda)

    def descend(self, loss: Tensor) -> None:
        for weight in self._parameters:
            weight.grad = None
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        self._adam.step()
        with torch.no_grad():
            for weight, momentum in self._momenta.items():
                assert weight.grad is not None
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
                with half_precision(weight):
                    step = _orthogonalised(ahead.flatten(1))
                # As large as AdamW's steps, so that one rate serves both.
                step = 0.2 * max(step.shape) ** 0.5 * step.float().reshape(weight.shape)
                weight.sub_(self.rate * step.add(weight, alpha=_WEIGHT_DECAY))
