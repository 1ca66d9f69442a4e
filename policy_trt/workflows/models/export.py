"""Any PyTorch model to ONNX or TFLite: export, compare with PyTorch, and only then save."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from policy_trt.convert.behaviour import require_a_function
from policy_trt.convert.named_module import NamedModule, failure_of
from policy_trt.convert.onnx_routes import verified_onnx
from policy_trt.convert.tflite_export import export_tflite
from policy_trt.convert.tracing import FreeAxes, frozen_axis
from policy_trt.errors import CheckError, InputError, one_line
from policy_trt.policy.reference import ModelReference
from policy_trt.policy.verdict import Verdict, require_no_failure
from policy_trt.runtime.comparison import Tolerance
from policy_trt.runtime.litert_runner import LiteRtRunner
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.runner import Arrays, Runner, TensorSpec
from policy_trt.runtime.shapes import FREE, probe_shapes
from policy_trt.storage import write_atomically
from policy_trt.workflows.models.export_inputs import FeedMaker

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    runtime: str
    opset: int | None
    verdict: Verdict


class Export:
    """One module with known inputs, and PyTorch's outputs at each size that is to be checked."""

    def __init__(
        self,
        module: NamedModule,
        inputs: Sequence[TensorSpec],
        make_feed: FeedMaker,
        output_names: Sequence[str],
    ) -> None:
        self._module, self._inputs = module, inputs
        ranges = {spec.name: spec.profile for spec in inputs if spec.profile}
        self._free: FreeAxes = {name: r.free_axes for name, r in ranges.items() if r.free_axes}
        # torch.export takes a size of 1 for a constant.
        traced = {
            name: tuple(low if low == high else max(opt, 2) for low, opt, high in shapes.axes)
            for name, shapes in ranges.items()
        }
        self._sample = make_feed(traced, 0)
        self._feeds = [
            make_feed(shapes, seed) for seed, shapes in enumerate(probe_shapes(ranges), start=1)
        ]
        log.info("Running PyTorch on %s", ", ".join(map(str, inputs)))
        results = [self._run(feed) for feed in self._feeds]
        require_a_function(module.model, module, self._feeds[0])
        self._names = _output_names([name for name, _ in results[0]], output_names, list(ranges))
        expected = [
            {name: array for name, (_, array) in zip(self._names, found, strict=False)}
            for found in results
        ]
        self._reference = ModelReference("PyTorch", self._feeds, expected)

    def _run(self, feed: Arrays) -> list[tuple[str, np.ndarray]]:
        try:
            with torch.no_grad():
                found = self._module.results(*map(torch.tensor, feed.values()))
                arrays = [(name, t.detach().numpy()) for name, t in found if torch.is_tensor(t)]
        except Exception as error:  # The user's code can raise anything.
            given = ", ".join(str(TensorSpec(name, a.shape, a.dtype)) for name, a in feed.items())
            failure = failure_of(error, "Check --shape and --dtype.")
            raise InputError(f"PyTorch cannot run the model on {given} {failure}") from error
        if feed is self._feeds[0]:
            for name, value in found:
                if not torch.is_tensor(value):
                    log.warning("`%s` is a %s, and is left out.", name, type(value).__name__)
        if any((array != array).any() for _, array in arrays):
            raise InputError(
                "PyTorch itself gives NaN on these inputs. Check the weights, or pass real inputs "
                "with --inputs FILE.npz."
            )
        if not arrays:
            raise InputError("The model returns no tensor. Wrap it in a module that does.")
        return arrays

    def to_onnx(self, output: Path, tolerance: Tolerance, opset: int | None = None) -> Exported:
        """The default `opset` is the one that every TensorRT reads, if the model fits in it."""
        log.info("Exporting to ONNX")
        checked: dict[bytes, Exported] = {}

        def verify(content: bytes) -> None:
            checked[content] = self._verified(OnnxRunner(content), output, tolerance)

        content, opset = verified_onnx(
            self._module, self._sample, self._names, verify, self._free, opset
        )
        write_atomically(output, content)
        return replace(checked[content], opset=opset)

    def to_tflite(self, output: Path, tolerance: Tolerance) -> Exported:
        if isinstance(self._module.model, torch.jit.ScriptModule):
            raise InputError(
                "litert-torch cannot read TorchScript. Give the model as package.module:factory."
            )
        log.info("Exporting to TFLite")
        arrays = [*self._sample.values(), *self._reference.expected[0].values()]
        is_wide = any(array.dtype.itemsize == 8 for array in arrays)
        try:
            content = export_tflite(self._module, self._sample, self._names, self._free, is_wide)
            exported = self._verified(LiteRtRunner(content), output, tolerance)
        except (CheckError, InputError) as error:
            if not self._free:
                raise
            fixed = " ".join(
                f"--shape {spec.name}={'x'.join(map(str, self._module.own_shape(spec)))}"
                for spec in self._inputs
            )
            raise InputError(
                f"TFLite cannot keep the sizes of {', '.join(self._free)} free in this model "
                f"({one_line(error.cause, 200)}). Give each axis one size, as "
                f"in {fixed}."
            ) from error
        write_atomically(output, content)
        return exported

    def _verified(self, runner: Runner, output: Path, tolerance: Tolerance) -> Exported:
        self._check_interface(runner)
        if self._free:
            self._check_each_size_runs(runner)
        verdict = self._reference.check(output.name, runner, tolerance)
        look = "Look for branches on sizes in the model. " * bool(self._free)
        allow = "If it is only rounding, allow more with --rtol and --atol."
        require_no_failure([verdict], f"Nothing was written. {look}{allow}")
        return Exported(runner.inputs, runner.outputs, runner.description, None, verdict)

    def _check_each_size_runs(self, runner: Runner) -> None:
        for feed in self._feeds:
            try:
                runner.run(feed)
            except InputError as error:
                sizes = ", ".join("x".join(map(str, array.shape)) for array in feed.values())
                raise frozen_axis(
                    self._free, f"the exported model does not run at {sizes}"
                ) from error

    def _check_interface(self, runner: Runner) -> None:
        written = {spec.name: spec for spec in runner.inputs}
        for spec in self._inputs:
            if spec.name not in written:
                raise CheckError(f"No output depends on {spec.name}", "Leave that input out.")
            for axis in self._free.get(spec.name, ()):
                if (size := written[spec.name].shape[axis]) != FREE:
                    raise frozen_axis(
                        self._free, f"the exporter fixed axis {axis} of {spec.name} at {size}"
                    )


def _output_names(found: list[str], given: Sequence[str], inputs: list[str]) -> list[str]:
    if given and len(given) != len(found):
        raise InputError(
            f"The model has {len(found)} outputs ({one_line(', '.join(found), 200)}), and "
            f"--output-name names {len(given)}. Give it once for each, in order."
        )
    names = list(given or found)
    if "" in names or len({*names, *inputs}) < len(names) + len(inputs):
        raise InputError(
            f"Of {', '.join(inputs + names)}, a name is empty or used twice. "
            "Give each output its own with --output-name."
        )
    return names
