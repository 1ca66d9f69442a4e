"""Any module, presented as exporters want it: tensors in, a flat tuple of tensors out."""

import dataclasses
import inspect
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch

from policy_trt.errors import InputError
from policy_trt.runtime.runner import Arrays, TensorSpec
from policy_trt.runtime.shapes import Shape

log = logging.getLogger(__name__)

_TO_NCHW = (0, 3, 1, 2)
_BY_KEYWORD = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def parameter_names(module: torch.nn.Module) -> list[str]:
    if isinstance(module, torch.jit.ScriptModule):
        return [argument.name for argument in module.forward.schema.arguments[1:]]  # type: ignore[attr-defined]
    parameters = inspect.signature(module.forward).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind in _BY_KEYWORD]


class NamedModule(torch.nn.Module):
    """Takes tensors in the order of `input_names`; those in `channels_last` come as NHWC."""

    def __init__(
        self,
        model: torch.nn.Module,
        input_names: Sequence[str],
        channels_last: Collection[str] = (),
    ) -> None:
        super().__init__()
        self.model = model
        self.input_names = list(input_names)
        self._channels_last = channels_last
        self._by_keyword = _binds_by_keyword(parameter_names(model), self.input_names)
        self.eval()

    def train(self, mode: bool = True) -> "NamedModule":
        self.training = mode
        # A torch.export program keeps the mode that it was saved in.
        with suppress(NotImplementedError):
            self.model.train(mode)
        return self

    @contextmanager
    def in_evaluation(self) -> Iterator[None]:
        """Refuses a model that learns while it runs, as one traced in training mode always will."""
        means = {n: b.clone() for n, b in self.model.named_buffers() if n.endswith("running_mean")}
        yield
        for name, now in self.model.named_buffers():
            if name in means and not torch.equal(means[name], now):
                raise InputError(
                    f"The model is fixed in training mode: running it changes {name}. "
                    "Call model.eval() before you trace or save it."
                )

    def traceable(self, sample: Arrays) -> torch.nn.Module:
        """The exporter can trace round TorchScript only once that is all TorchScript."""
        if not isinstance(self.model, torch.jit.ScriptModule):
            return self
        traced: torch.nn.Module = torch.jit.trace(
            self, tuple(map(torch.tensor, sample.values())), check_trace=False
        )
        return traced

    def own_shape(self, spec: TensorSpec) -> Shape:
        """The input's usual shape, in the model's own layout."""
        shape = spec.profile.opt if spec.profile else spec.shape
        return tuple(shape[i] for i in _TO_NCHW) if spec.name in self._channels_last else shape

    def results(self, *tensors: torch.Tensor) -> list[tuple[str, Any]]:
        """Everything that the model returns, named by where it was found."""
        inputs = {
            name: tensor.permute(_TO_NCHW) if name in self._channels_last else tensor
            for name, tensor in zip(self.input_names, tensors, strict=True)
        }
        returned = self.model(**inputs) if self._by_keyword else self.model(*inputs.values())
        return list(_leaves(returned, ""))

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(leaf for _, leaf in self.results(*tensors) if isinstance(leaf, torch.Tensor))


def _binds_by_keyword(parameters: list[str], names: list[str]) -> bool:
    if names != parameters[: len(names)] and set(names) <= set(parameters):
        return True
    for place, name in enumerate(names):
        if name in parameters and parameters.index(name) != place:
            unknown = next(name for name in names if name not in parameters)
            raise InputError(
                f"The model's forward has no parameter `{unknown}`. "
                f"Name the inputs from: {', '.join(parameters[:12])}."
            )
    for name, parameter in zip(names, parameters, strict=False):
        if name != parameter:
            log.info("Input `%s` is passed as forward's `%s`", name, parameter)
    return False


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    children: Mapping[Any, Any]
    if isinstance(value, Mapping):
        children = value
    elif hasattr(value, "_asdict"):
        children = value._asdict()
    elif dataclasses.is_dataclass(value):
        children = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, tuple | list):
        children, path = dict(enumerate(value)), path or "output"
    else:
        if value is not None:
            yield path or "output", value
        return
    for key, child in children.items():
        yield from _leaves(child, f"{path}_{key}" if path else str(key))
