"""A converted model under the names of its source, so that the two can be compared."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from policy_trt.errors import InputError
from policy_trt.runtime.runner import Arrays, Runner, TensorSpec
from policy_trt.runtime.shapes import FREE, Shape, ShapeRange

log = logging.getLogger(__name__)

# The order of axes that gives the source's layout, by the layout of the file.
_LAYOUTS = {"channels last": (0, 3, 1, 2), "channels first": (0, 2, 3, 1)}


@dataclass(frozen=True)
class _Pair:
    """One tensor in the source and in the file. `order` is empty if their layouts agree."""

    theirs: TensorSpec
    own: TensorSpec
    order: Shape

    @property
    def spec(self) -> TensorSpec:
        spec = replace(self.own, name=self.theirs.name, dtype=self.theirs.dtype)
        if not self.order:
            return spec
        profile = spec.profile and ShapeRange.of_axes([spec.profile.axes[i] for i in self.order])
        return replace(spec, shape=tuple(spec.shape[i] for i in self.order), profile=profile)

    def as_own(self, array: np.ndarray) -> np.ndarray:
        if self.order:
            array = array.transpose(np.argsort(self.order))
        return array.astype(self.own.dtype, order="C", copy=False)

    def as_theirs(self, array: np.ndarray) -> np.ndarray:
        return array.transpose(self.order) if self.order else array


class Renamed(Runner):
    """`runner` with the names, layouts and types of `source`. It leaves closing to the caller."""

    def __init__(self, runner: Runner, source: Runner) -> None:
        self._runner, self.description = runner, runner.description
        self._inputs = _pairs(source.inputs, runner.inputs, "takes")
        if not all(_agree(pair.spec.shape, pair.theirs.shape) for pair in self._inputs):
            raise _unrelated(source.inputs, runner.inputs, "takes")
        self._outputs = _pairs(source.outputs, runner.outputs, "gives")
        self.inputs = tuple(pair.spec for pair in self._inputs)
        self.outputs = tuple(pair.spec for pair in self._outputs)

    def _run(self, feeds: Arrays) -> Arrays:
        results = self._runner.run(
            {pair.own.name: pair.as_own(feeds[pair.theirs.name]) for pair in self._inputs}
        )
        return {pair.theirs.name: pair.as_theirs(results[pair.own.name]) for pair in self._outputs}


def _pairs(theirs: Sequence[TensorSpec], own: Sequence[TensorSpec], verb: str) -> list[_Pair]:
    by_name, names = {spec.name: spec for spec in own}, [spec.name for spec in theirs]
    if set(by_name) == set(names):
        own = [by_name[name] for name in names]
    elif len(own) != len(theirs) or not set(by_name).isdisjoint(names):
        raise _unrelated(theirs, own, verb)
    else:
        # torch2trt numbers its tensors.
        log.info("Taking %s for %s, in that order", ", ".join(by_name), ", ".join(names))
    return [_Pair(a, b, _order(a, b)) for a, b in zip(theirs, own, strict=True)]


def _order(theirs: TensorSpec, own: TensorSpec) -> Shape:
    if len(own.shape) == 4 and not _agree(own.shape, theirs.shape):
        for layout, order in _LAYOUTS.items():
            if _agree(tuple(own.shape[i] for i in order), theirs.shape):
                log.info("The file has %s with %s, unlike its source", own.name, layout)
                return order
    return ()


def _agree(first: Shape, second: Shape) -> bool:
    return len(first) == len(second) and all(
        a == b or FREE in (a, b) for a, b in zip(first, second, strict=True)
    )


def _unrelated(theirs: Sequence[TensorSpec], own: Sequence[TensorSpec], verb: str) -> InputError:
    return InputError(
        f"The file {verb} {', '.join(map(str, own))}, but its source {verb} "
        f"{', '.join(map(str, theirs))}. Give --source the model that it was made from."
    )
