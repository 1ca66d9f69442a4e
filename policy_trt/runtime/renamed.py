"""A converted model under the names of its source, so that the two can be compared."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from policy_trt.errors import InputError
from policy_trt.runtime.runner import Arrays, Runner, TensorSpec

log = logging.getLogger(__name__)


class Renamed(Runner):
    """`runner` with the names and float types of `source`. It leaves closing to the caller."""

    def __init__(self, runner: Runner, source: Runner) -> None:
        self._runner, self.description = runner, runner.description
        self._inputs = _pairs(source.inputs, runner.inputs, "takes")
        self._outputs = _pairs(source.outputs, runner.outputs, "gives")
        self.inputs, self.outputs = (
            tuple(replace(own, name=theirs.name, dtype=theirs.dtype) for theirs, own in pairs)
            for pairs in (self._inputs, self._outputs)
        )

    def _run(self, feeds: Arrays) -> Arrays:
        results = self._runner.run(
            {
                own.name: feeds[theirs.name].astype(own.dtype, copy=False)
                for theirs, own in self._inputs
            }
        )
        return {theirs.name: results[own.name] for theirs, own in self._outputs}


def _pairs(
    theirs: Sequence[TensorSpec], own: Sequence[TensorSpec], verb: str
) -> list[tuple[TensorSpec, TensorSpec]]:
    by_name, names = {spec.name: spec for spec in own}, [spec.name for spec in theirs]
    if set(by_name) == set(names):
        return [(spec, by_name[spec.name]) for spec in theirs]
    if len(own) != len(theirs) or not set(by_name).isdisjoint(names):
        raise InputError(
            f"The file {verb} {', '.join(map(str, own))}, but its source {verb} "
            f"{', '.join(map(str, theirs))}. Give --source the model that it was made from."
        )
    # torch2trt numbers its tensors.
    log.info("Taking %s for %s, in that order", ", ".join(by_name), ", ".join(names))
    return list(zip(theirs, own, strict=True))
