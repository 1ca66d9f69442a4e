"""A `torch.export` program, which knows its own inputs."""

from pathlib import Path

import torch
from torch.utils._pytree import tree_unflatten

from policy_trt.runtime.runner import TensorSpec
from policy_trt.runtime.shapes import ShapeRange


class ProgramModule(torch.nn.Module):
    """Takes the program's tensors in one row, however its `forward` nested them."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        with path.open("rb") as stream:
            program = torch.export.load(stream)
        self.program = program.module()
        self._nesting = program.call_spec.in_spec
        examples = {
            node.name: node.meta["val"] for node in program.graph.nodes if node.op == "placeholder"
        }
        self._arguments = {
            spec.arg.name: examples[spec.arg.name]
            for spec in program.graph_signature.input_specs
            if spec.kind is torch.export.graph_signature.InputKind.USER_INPUT
        }
        self.inputs = [_spec(n, t) for n, t in self._arguments.items() if torch.is_tensor(t)]

    def train(self, mode: bool = True) -> "ProgramModule":
        """A program keeps the mode that it was saved in."""
        return self

    def forward(self, *tensors: torch.Tensor, **named: torch.Tensor) -> object:
        names = [spec.name for spec in self.inputs]
        given = self._arguments | dict(zip(names, tensors, strict=False)) | named
        arguments, keywords = tree_unflatten(list(given.values()), self._nesting)
        return self.program(*arguments, **keywords)


def _spec(name: str, example: torch.Tensor) -> TensorSpec:
    sizes = ShapeRange.of_axes([_axis(size) for size in example.shape])
    return TensorSpec(
        name, sizes.declared, torch.empty(0, dtype=example.dtype).numpy().dtype, sizes
    )


def _axis(size: int | torch.SymInt) -> tuple[int, int, int]:
    if isinstance(size, int):
        return size, size, size
    bounds = size.node.shape_env.bound_sympy(size.node.expr)
    usual = int(size.node.hint or max(bounds.lower, 2))
    # An axis may have no upper bound, and the largest size is only one that is tried.
    return int(max(bounds.lower, 1)), usual, int(min(bounds.upper, 2 * usual))
