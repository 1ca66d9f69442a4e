"""Any module, presented as exporters want it: tensors in, a flat tuple of tensors out."""

import dataclasses
import inspect
import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from policy_trt.convert.exported_program import ProgramModule
from policy_trt.errors import InputError, one_line
from policy_trt.runtime.runner import Arrays, TensorSpec
from policy_trt.runtime.shapes import Shape

log = logging.getLogger(__name__)

Call = Callable[[torch.nn.Module, dict[str, torch.Tensor]], Any]

_TO_NCHW = (0, 3, 1, 2)
_BY_KEYWORD = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def parameter_names(module: torch.nn.Module) -> list[str]:
    if isinstance(module, ProgramModule):
        return [spec.name for spec in module.inputs]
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
        self._calls = _possible_calls(parameter_names(model), self.input_names)
        self.eval()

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
        errors = []
        for call in self._calls:
            try:
                with _without_validation():
                    returned = call(self.model, inputs)
            except Exception as error:  # Only a run shows how the user's code takes its inputs.
                errors.append(error)
            else:
                self._calls = [call]
                return list(_leaves(returned, ""))
        raise errors[0]

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(leaf for _, leaf in self.results(*tensors) if isinstance(leaf, torch.Tensor))


@contextmanager
def _without_validation() -> Iterator[None]:
    """A distribution checks its arguments by branching on them, which no exporter can follow."""
    distribution = torch.distributions.Distribution
    before = distribution._validate_args
    distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        distribution.set_default_validate_args(before)


def _possible_calls(parameters: list[str], names: list[str]) -> list[Call]:
    """The ways to pass the inputs. Those that name no parameter may be one dict or one tuple."""
    loose = [name for name in names if name not in parameters]
    if not loose and names != parameters[: len(names)]:
        return [lambda model, inputs: model(**inputs)]
    unnamed = [parameter for parameter in parameters if parameter not in names]

    def packed(pack: Callable[[dict[str, torch.Tensor]], Any]) -> Call:
        return lambda model, inputs: model(
            **{name: tensor for name, tensor in inputs.items() if name not in loose},
            **{unnamed[0]: pack({name: inputs[name] for name in loose})},
        )

    calls = [packed(dict), packed(lambda t: tuple(t.values()))] if loose and unnamed else []
    is_in_order = all(parameters.index(n) == at for at, n in enumerate(names) if n not in loose)
    if not is_in_order and (len(loose) < 2 or not calls):
        raise InputError(
            f"The model's forward has no parameter `{loose[0]}`. "
            f"Name the inputs from: {', '.join(parameters[:12])}."
        )
    if is_in_order:
        # With more inputs than parameters, the error that matters is that of the dict.
        place = len(calls) if len(names) > len(parameters) else 0
        calls.insert(place, lambda model, inputs: model(*inputs.values()))
    if loose and unnamed:
        log.info("forward has no `%s`, so that goes to `%s`", "`, `".join(loose), unnamed[0])
    return calls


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


def gist(error: BaseException) -> str:
    """Exporters wrap the cause in advice for PyTorch's own developers."""
    while error.__cause__:
        error = error.__cause__
    text = str(error).strip()
    if "Traceback of TorchScript" in text:
        text = text.splitlines()[-1]
    return one_line(re.split(r"\n\s*\n", text)[0] or error, 300)


def failure_of(error: Exception, remedy: str) -> str:
    """An error from the user's code in brackets, and what to do about it."""
    if re.search("cuda|nvidia", gist(error), re.IGNORECASE):
        remedy = (
            "It names a GPU, and is exported on the CPU. Move it there before you save it, and "
            "take each new tensor's device from an input."
        )
    return f"({type(error).__name__}: {gist(error)}). {remedy}"
