"""Any ONNX model to a TensorRT engine."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, get_args

from policy_trt.errors import CheckError, InputError
from policy_trt.runtime.loading import MAX_MODEL_BYTES
from policy_trt.runtime.shapes import ShapeRange, complete_shapes, resolve_shapes
from policy_trt.runtime.tensorrt.builder import EngineBuilder, EnginePrecision, require_workspace
from policy_trt.runtime.tensorrt.library import Typing, load_plugins, tensorrt
from policy_trt.storage import read_bytes

log = logging.getLogger(__name__)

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
            case [maker, precision] if maker == _LABEL and precision in get_args(EnginePrecision):
                return cls(cast(EnginePrecision, precision))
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
        require_workspace(self.workspace_gib)


@dataclass(frozen=True)
class BuiltEngine:
    plan: bytes
    ranges: dict[str, ShapeRange]
    timing_cache: bytes


def recipe_for(model: Path, precision: EnginePrecision | None, keep_fp32: Sequence[str]) -> Recipe:
    """With no `precision`, a quantised model is INT8 and any other TF32, as in TensorRT."""
    from policy_trt.runtime.precision.onnx_graph import is_quantised

    own: EnginePrecision = "int8" if is_quantised(model) else "tf32"
    if precision == "int8" and own != "int8":
        raise InputError(
            f"{model} is not quantised. Build the file that `policy-trt quantize` makes of it."
        )
    return Recipe(precision or own, tuple(keep_fp32))


def build_engine(model: Path, recipe: Recipe, options: BuildOptions) -> BuiltEngine:
    load_plugins(options.plugins)
    *earlier, last = tensorrt().typings
    for typing in earlier:
        try:
            return _build(model, recipe, options, typing)
        except CheckError as error:
            log.warning("With %s, %s Trying %s.", typing.value, error, last.value)
    return _build(model, recipe, options, last)


def _build(model: Path, recipe: Recipe, options: BuildOptions, typing: Typing) -> BuiltEngine:
    from policy_trt.runtime.precision.network import network_of

    precision, workspace_gib = recipe.precision, options.workspace_gib
    with network_of(model, precision, recipe.keep_fp32, typing, workspace_gib) as builder:
        if options.timing_cache:
            _attach_timings(builder, options.timing_cache)
        declared = builder.input_shapes
        ranges = complete_shapes(resolve_shapes(options.shapes, declared), declared)
        builder.set_shapes(ranges)
        builder.network.name = recipe.label
        described = ", ".join(f"{name} {shapes}" for name, shapes in ranges.items())
        log.info("Building the %s engine for %s with %s", precision, described, tensorrt().name)
        plan = builder.build()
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
