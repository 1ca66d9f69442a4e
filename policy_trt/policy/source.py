"""The model that a bundle is made from, as each kind of policy opens it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from policy_trt.documents import Document
from policy_trt.errors import InputError
from policy_trt.policy.model import Policy
from policy_trt.runtime.shapes import Shape
from policy_trt.runtime.weights import ANY_WEIGHTS, WeightsChoice

if TYPE_CHECKING:
    from torch.nn import Module


class Source(Document):
    name: str
    sha256: str
    network: str
    geometry_from: str


@dataclass(frozen=True)
class SourceRequest:
    """What the user gave to `convert`."""

    model: Path  # a file, or a factory's name
    config: Path | None = None
    generation: int | None = None
    weights: Path | None = None
    trust: bool = False
    choice: WeightsChoice = ANY_WEIGHTS

    @property
    def is_onnx(self) -> bool:
        return self.model.suffix.lower() == ".onnx"

    def refuse_pytorch_options(self) -> None:
        if self.weights or self.trust:
            raise InputError(
                f"--weights and --trust are for a custom policy in PyTorch, and {self.model} "
                "needs neither. Leave them out."
            )
        if self.choice != ANY_WEIGHTS and self.is_onnx:
            raise InputError(
                f"{self.model} holds one set of weights. Give no --weights-key or --leave-out."
            )


@dataclass(frozen=True)
class SourceModel:
    record: Source
    policy: Policy
    onnx: bytes
    # In PyTorch and ready to export; and, for torch2trt, the same with its backbone in FP16.
    network: "Module | None" = None
    half_network: "Module | None" = None
    checkpoint: bytes | None = None


def tracing_sample(shapes: dict[str, Shape]) -> dict[str, np.ndarray]:
    """An exporter needs only the shapes. Zeros might be divided by."""
    return {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
