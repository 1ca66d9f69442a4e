"""Any ONNX model to a TensorRT engine."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from policy_trt.errors import CheckError, InputError
from policy_trt.extras import require
from policy_trt.runtime.loading import MAX_MODEL_BYTES
from policy_trt.runtime.shapes import ShapeRange, complete_shapes, resolve_shapes
from policy_trt.runtime.tensorrt_builder import EngineBuilder, EnginePrecision
from policy_trt.runtime.tensorrt_library import load_plugins, tensorrt
from policy_trt.storage import read_bytes

log = logging.getLogger(__name__)

_MOST_WORKSPACE_GIB = 1024
_LABEL = "policy_trt"
# TensorRT's limit for a network's name.
_LONGEST_LABEL = 4095


@dataclass(frozen=True)
class Recipe:
    """An engine's precision. It is kept in the engine's name, where `verify` finds it."""

    precision: EnginePrecision = "fp32"
    keep_fp32: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.keep_fp32 and self.precision != "fp16":
            raise InputError("--keep-fp32 is for FP16. Add --precision fp16, or leave it out.")

    @property
    def label(self) -> str:
        whole = "\n".join((_LABEL, self.precision, *self.keep_fp32))
        return whole if len(whole.encode()) <= _LONGEST_LABEL else Recipe(self.precision).label

    @classmethod
    def from_label(cls, label: str) -> "Recipe | None":
        match label.split("\n"):
            case [maker, "fp16", *kept] if maker == _LABEL:
                return cls("fp16", tuple(kept))
            case [maker, "fp32" | "tf32" as precision] if maker == _LABEL:
                return cls("tf32" if precision == "tf32" else "fp32")
        return None

    def keeping(self, names: Sequence[str]) -> "Recipe":
        return replace(self, keep_fp32=tuple(dict.fromkeys((*self.keep_fp32, *names))))


@dataclass(frozen=True)
class BuildOptions:
    shapes: Sequence[str] = ()
    workspace_gib: float | None = None
    plugins: Sequence[Path] = ()
    timing_cache: Path | None = None

    def __post_init__(self) -> None:
        if self.workspace_gib is not None and not 0 < self.workspace_gib <= _MOST_WORKSPACE_GIB:
            raise InputError(
                f"--workspace-size is in GiB. Give more than 0 and at most {_MOST_WORKSPACE_GIB}."
            )


@dataclass(frozen=True)
class BuiltEngine:
    plan: bytes
    ranges: dict[str, ShapeRange]
    timing_cache: bytes


def build_engine(model: Path, recipe: Recipe, options: BuildOptions) -> BuiltEngine:
    load_plugins(options.plugins)
    builder = EngineBuilder(recipe.precision)
    if options.workspace_gib:
        builder.limit_workspace(int(options.workspace_gib * 2**30))
    if options.timing_cache:
        _attach_timings(builder, options.timing_cache)
    if recipe.precision == "fp16":
        require("onnx", "Converting a model to FP16")
        from policy_trt.runtime.precision.half_plan import to_fp16

        builder.parse_onnx(to_fp16(model, recipe.keep_fp32))
    else:
        builder.parse_onnx(model)
    declared = builder.input_shapes
    ranges = complete_shapes(resolve_shapes(options.shapes, declared), declared)
    builder.set_shapes(ranges)
    builder.network.name = recipe.label
    described = ", ".join(f"{name} {shapes}" for name, shapes in ranges.items())
    log.info("Building the %s engine for %s with %s", recipe.precision, described, tensorrt().name)
    try:
        plan = builder.build()
    except CheckError as error:
        # Its own words for this name neither INT8 nor a layer.
        if tensorrt().is_rtx and b"DequantizeLinear" in read_bytes(model, MAX_MODEL_BYTES):
            raise CheckError(
                f"{model} is quantised, and TensorRT-RTX, which rejects INT8, could not build it. "
                "Run it on ONNX Runtime, or build its FP32 model with --precision fp16."
            ) from error
        raise
    return BuiltEngine(plan, ranges, builder.timing_cache() if options.timing_cache else b"")


def _attach_timings(builder: EngineBuilder, path: Path) -> None:
    content = read_bytes(path, MAX_MODEL_BYTES) if path.exists() else b""
    if tensorrt().is_rtx:
        log.warning("TensorRT-RTX times no kernels, so a timing cache does not speed its builds.")
    if not builder.use_timing_cache(content):
        raise InputError(
            f"{path} is not a timing cache for this TensorRT and GPU. "
            "Name a new file, or delete this one if it is an old cache."
        )
