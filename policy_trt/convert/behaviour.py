"""What a module does that no exported file can: remember, draw lots, or branch on its inputs."""

import linecache
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from policy_trt.errors import InputError, one_line
from policy_trt.runtime.runner import Arrays

Forward = Callable[..., Sequence[torch.Tensor]]

_TO_PYTHON = {
    "__bool__",
    "__float__",
    "__int__",
    "__index__",
    "item",
    "tolist",
    "numpy",
    "__array__",
}
_TORCH = str(Path(torch.__file__).parent)


def _held(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Its buffers, and the tensors that it keeps as plain attributes."""
    plain = {
        f"{owner}.{name}".lstrip("."): value
        for owner, module in model.named_modules()
        for name, value in vars(module).items()
        if torch.is_tensor(value)
    }
    return {name: t.clone() for name, t in (plain | dict(model.named_buffers())).items()}


def _are_equal(one: Sequence[torch.Tensor], other: Sequence[torch.Tensor]) -> bool:
    # TorchScript optimises a graph after its first runs, which changes its rounding.
    return len(one) == len(other) and all(
        a.shape == b.shape and torch.allclose(a.double(), b.double(), 1e-4, 1e-5, equal_nan=True)
        for a, b in zip(one, other, strict=True)
    )


def require_a_function(model: torch.nn.Module, forward: Forward, sample: Arrays) -> None:
    """Refuses a model whose outputs depend on anything but its inputs."""

    def run(seed: int, scale: float = 1.0) -> list[torch.Tensor]:
        inputs = (torch.tensor(a * scale if a.dtype.kind == "f" else a) for a in sample.values())
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            return [output.clone() for output in forward(*inputs)]

    before, first = _held(model), run(0)
    run(0, 0.5)
    again, after = run(0), _held(model)
    changed = [n for n, t in after.items() if n not in before or not _are_equal([t], [before[n]])]
    if means := [name for name in changed if name.endswith("running_mean")]:
        raise InputError(
            f"The model is fixed in training mode: running it changes {means[0]}. "
            "Call model.eval() before you trace or save it."
        )
    if not _are_equal(first, again):
        where = f", in `{one_line('`, `'.join(changed), 120)}`" if changed else ""
        raise InputError(
            f"The model keeps state between calls{where}, and an exported file would forget it. "
            "Wrap it so that forward takes that state as an input and returns the next one; a "
            "policy calls them `memory` and `next_memory`."
        )
    if not _are_equal(first, run(1)):
        raise InputError(
            "The model's outputs depend on randomness, as from sample() or dropout that stays on. "
            "Return a distribution's mean, and call model.eval() before you trace or save it."
        )


def branch_on_values(forward: Forward, sample: Arrays) -> str:
    """Where Python reads a value that depends on the inputs, which a trace would freeze."""
    places: list[str] = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(
            cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            caller = sys._getframe(1)
            file, line = caller.f_code.co_filename, caller.f_lineno
            if getattr(func, "__name__", "") in _TO_PYTHON and not file.startswith(_TORCH):
                this, following = (linecache.getline(file, n).split() for n in (line, line + 1))
                # A check that only raises leaves the results as they are.
                if not {"assert", "raise"} & {*this, *following[:1]}:
                    places.append(f"{Path(file).name}, line {line}")
            return super().__torch_function__(func, types, args, kwargs)

    with torch.no_grad():
        forward(*(torch.tensor(array).as_subclass(Watched) for array in sample.values()))
    return next(iter(places), "")
