"""LiteRT's interpreter, for .tflite files. It needs neither torch nor TensorFlow."""

import os
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.extras import require
from policy_trt.runtime.runner import Arrays, Runner, TensorSpec
from policy_trt.runtime.shapes import FREE

_DEFAULT_SIGNATURE = "serving_default"


class LiteRtRunner(Runner):
    """Tensors go by the names in the model's signature, whose order is not the model's own."""

    def __init__(self, model: bytes, threads: int = 0) -> None:
        litert = require("ai_edge_litert.interpreter", "Running a TFLite model")
        try:
            self._interpreter = litert.Interpreter(
                model_content=model, num_threads=threads or len(os.sched_getaffinity(0))
            )
            self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise InputError(
                f"LiteRT cannot load the model: {one_line(error)}", "Export or copy it again."
            ) from error
        self.description = f"LiteRT {version('ai-edge-litert')} on CPU"
        self._signature = self._choose_signature()
        if self._signature:
            self._inputs = self._signature.get_input_details()
            self._outputs = self._signature.get_output_details()
        else:
            self._inputs = {d["name"]: d for d in self._interpreter.get_input_details()}
            self._outputs = {d["name"]: d for d in self._interpreter.get_output_details()}
        self.inputs, self.outputs = _specs(self._inputs), _specs(self._outputs)
        if any(FREE in spec.shape for spec in self.inputs):
            # The interpreter gives the outputs' sizes for inputs of size 1, as if they were fixed.
            self.outputs = tuple(replace(s, shape=(FREE,) * len(s.shape)) for s in self.outputs)

    def _choose_signature(self) -> Any:
        names = list(self._interpreter.get_signature_list())
        if len(names) > 1 and _DEFAULT_SIGNATURE not in names:
            raise InputError(
                f"The model has the signatures {one_line(', '.join(names))}. "
                f"Export it with one, or call one of them {_DEFAULT_SIGNATURE}."
            )
        name = _DEFAULT_SIGNATURE if _DEFAULT_SIGNATURE in names else "".join(names)
        return self._interpreter.get_signature_runner(name) if names else None

    def _run(self, feeds: Arrays) -> Arrays:
        try:
            results: Arrays = self._signature(**feeds) if self._signature else self._invoke(feeds)
        except (ValueError, RuntimeError) as error:
            raise InputError(
                f"LiteRT cannot run the model on these inputs: {one_line(error)}",
                "Check their sizes and values.",
            ) from error
        return results

    def _invoke(self, feeds: Arrays) -> Arrays:
        """Runs a file from an older converter, which wrote no signature."""
        interpreter = self._interpreter
        for name, details in self._inputs.items():
            interpreter.resize_tensor_input(details["index"], feeds[name].shape)
        interpreter.allocate_tensors()
        for name, details in self._inputs.items():
            interpreter.set_tensor(details["index"], feeds[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(d["index"]) for name, d in self._outputs.items()}


def _specs(tensors: dict[str, Any]) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(name, tuple(details["shape_signature"].tolist()), np.dtype(details["dtype"]))
        for name, details in sorted(tensors.items(), key=lambda item: item[1]["index"])
    )
