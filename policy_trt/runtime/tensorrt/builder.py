"""Building a TensorRT engine, with neither torch nor onnx installed."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import compress, count
from pathlib import Path
from typing import Any, Literal

from policy_trt.errors import CheckError, InputError, one_line
from policy_trt.runtime.shapes import Shape, ShapeRange
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.aligned_channels import align_channels
from policy_trt.runtime.tensorrt.exact_products import ExactProducts
from policy_trt.runtime.tensorrt.library import Typing, known_shape, tensorrt

Precision = Literal["fp32", "fp16"]
# TF32 is FP32 with products that keep only as many digits as FP16.
EnginePrecision = Literal["fp32", "tf32", "fp16", "int8"]

_MOST_WORKSPACE_GIB = 1024
# TensorRT would take all of the GPU's memory, which on a Jetson is the computer's too.
_DEFAULT_WORKSPACE_SHARE = 1 / 8
# These layers set their output's type themselves, or only steer, and TensorRT refuses another.
_OF_OWN_TYPE = {
    *("CAST", "IDENTITY", "QUANTIZE", "DEQUANTIZE", "FILL"),
    *("CONDITIONAL_INPUT", "CONDITIONAL_OUTPUT", "ITERATOR", "RECURRENCE", "LOOP_OUTPUT"),
}


def require_workspace(gib: float | None) -> None:
    if gib is not None and not 0 < gib <= _MOST_WORKSPACE_GIB:
        raise InputError(
            f"--workspace-size is in GiB. Give more than 0 and at most {_MOST_WORKSPACE_GIB}."
        )


def require_builder() -> None:
    if not tensorrt().is_rtx:
        # TensorRT proper times kernels on the GPU, and aborts the process without one.
        cuda.driver()


class EngineBuilder:
    """An empty network, to be filled by `parse_onnx` or layer by layer, and then built."""

    def __init__(
        self,
        precision: EnginePrecision,
        typing: Typing | None = None,
        workspace_gib: float | None = None,
    ) -> None:
        require_builder()
        self._library = library = tensorrt()
        self._precision, api = precision, library.api
        self.typing = typing or library.typings[0]
        by_flag = self.typing is Typing.FLAG
        self._builder = api.Builder(library.logger)
        flags = api.NetworkDefinitionCreationFlag
        name = "EXPLICIT_BATCH" if by_flag else "STRONGLY_TYPED"
        flag = 1 << int(getattr(flags, name)) if hasattr(flags, name) else 0
        self.network = self._builder.create_network(flag)
        self.config = self._builder.create_builder_config()
        if precision != "tf32":
            self.config.clear_flag(api.BuilderFlag.TF32)
        if by_flag and precision == "fp16":
            self.config.set_flag(api.BuilderFlag.FP16)
        pool = api.MemoryPoolType.WORKSPACE
        default = _DEFAULT_WORKSPACE_SHARE * self.config.get_memory_pool_limit(pool)
        self.config.set_memory_pool_limit(
            pool, int(workspace_gib * 2**30 if workspace_gib else default)
        )
        self._wants_exact_products = precision == "fp32"

    def parse_onnx(self, model: bytes | Path) -> None:
        """Give a path for a model with external data."""
        # The parser owns the weights until the build is done.
        self._parser = parser = self._library.api.OnnxParser(self.network, self._library.logger)
        self._library.take_errors()
        try:
            if isinstance(model, bytes):
                parsed = parser.parse(model)
            else:
                parsed = parser.parse_from_file(str(model))
        except RuntimeError as error:
            raise CheckError(
                f"{self._library.name} stopped reading the ONNX model: {one_line(error)}. "
                "Install any library that this names, or else export the model again."
            ) from error
        errors = [parser.get_error(index) for index in range(parser.num_errors)]
        reasons = "; ".join(dict.fromkeys(map(_describe, errors)))
        if not parsed and any(error.node() >= 0 for error in errors):
            remedy = "" if self._library.is_rtx else " name their library with --plugin,"
            raise CheckError(
                f"{self._library.name} cannot read the ONNX model: {reasons}. "
                f"Replace those operations,{remedy} or use an ONNX Runtime backend."
            )
        # A file that is not ONNX at all may parse, as an empty network.
        if not parsed or not self.network.num_outputs:
            raise InputError(
                f"{model if isinstance(model, Path) else 'This'} is not a whole ONNX model for "
                f"{self._library.name} ({reasons or self._library.take_errors()}). "
                "Export it again, and keep any data file beside it."
            )

    def hold_in_fp32(self, stays_fp32: Mapping[str, bool]) -> None:
        """Exempt layers from the FP16 flag, by the names of the ONNX tensors that they compute."""
        api, holds = self._library.api, False
        self.config.set_flag(api.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
        # The parser may make several layers of one node, and names only the last one's output.
        for layer in map(self.network.get_layer, reversed(range(self.network.num_layers))):
            outputs = [layer.get_output(index) for index in range(layer.num_outputs)]
            holds = next((stays_fp32[t.name] for t in outputs if t.name in stays_fp32), holds)
            floats = [t.dtype == api.float32 and not t.is_shape_tensor for t in outputs]
            if holds and any(floats) and layer.type.name not in _OF_OWN_TYPE:
                layer.precision = api.float32
                for index in compress(count(), floats):
                    layer.set_output_type(index, api.float32)

    @property
    def input_shapes(self) -> dict[str, Shape]:
        tensors = map(self.network.get_input, range(self.network.num_inputs))
        return {tensor.name: tuple(tensor.shape) for tensor in tensors}

    def set_shapes(self, ranges: Mapping[str, ShapeRange]) -> None:
        """Axes that do not vary become fixed, so that a fixed engine gets the tuned runner."""
        profile, varies = self._builder.create_optimization_profile(), False
        for tensor in map(self.network.get_input, range(self.network.num_inputs)):
            if tensor.is_shape_tensor:
                raise InputError(
                    f"The input {tensor.name} holds a shape, which is not supported. "
                    "Export the model with that value as a constant."
                )
            shapes = ranges[tensor.name]
            if shapes.declared != tuple(tensor.shape):
                tensor.shape = shapes.declared
            if shapes.free_axes:
                profile.set_shape(tensor.name, shapes.min, shapes.opt, shapes.max)
                varies = True
        if varies:
            self.config.add_optimization_profile(profile)
        outputs = map(self.network.get_output, range(self.network.num_outputs))
        if any(known_shape(tensor.shape) is None for tensor in outputs):
            raise InputError(
                f"The model cannot take these shapes: {self._library.take_errors()}. "
                "Change --shape."
            )

    def use_timing_cache(self, content: bytes) -> bool:
        """Returns whether TensorRT accepts the cache. With no content, a new one is begun."""
        with _ignoring_deprecation():
            # TensorRT-RTX accepts any bytes, so some other file would be overwritten afterwards.
            signature = bytes(self.config.create_timing_cache(b"").serialize())[:4]
            if content and not content.startswith(signature):
                return False
            self._timings = self.config.create_timing_cache(content)
            return self._timings is not None and self.config.set_timing_cache(self._timings, False)

    def timing_cache(self) -> bytes:
        with _ignoring_deprecation():
            return bytes(self.config.get_timing_cache().serialize())

    def tune_for_a_policy(self) -> None:
        """Rewrite the filled network for speed. Its results stay the same."""
        if self._precision == "fp16" and self._library.is_rtx:
            self._padded_weights = align_channels(self.network, self._library.api)

    def make_fp32_layers_exact(self) -> None:
        """TensorRT-RTX would compute an FP16 engine's FP32 layers in TF32, which is no finer."""
        self._wants_exact_products = True

    def build(self) -> bytes:
        if self._wants_exact_products and self._library.is_rtx:
            self._exact = ExactProducts(self.network, self._library.api)
        api = self._library.api
        layers = map(self.network.get_layer, range(self.network.num_layers))
        is_quantised = any(layer.type == api.LayerType.DEQUANTIZE for layer in layers)
        if is_quantised and self.typing is Typing.FLAG:
            self.config.set_flag(api.BuilderFlag.INT8)
        self._library.take_errors()
        plan = self._builder.build_serialized_network(self.network, self.config)
        if plan is None and is_quantised and self._library.is_rtx:
            # TensorRT-RTX's own message names neither INT8 nor a layer.
            raise CheckError(
                "The model is quantised, and TensorRT-RTX, which rejects INT8, could not build it. "
                "Run it on ONNX Runtime, or build its FP32 model with --precision fp16."
            )
        if plan is None:
            raise CheckError(
                f"{self._library.name} could not build the engine: {self._library.take_errors()}. "
                "Check any --shape and --workspace-size, free some GPU memory, or use ONNX Runtime."
            )
        return bytes(plan)


@contextmanager
def _ignoring_deprecation() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        yield


def _describe(error: Any) -> str:
    reason = one_line(error.desc()).rstrip(".")
    if error.node() < 0:
        return reason
    # TensorRT 8 gives only the node's number.
    if not hasattr(error, "node_name"):
        return f"node {error.node()}: {reason}"
    return f"node {error.node_name() or error.node()} ({error.node_operator()}): {reason}"
