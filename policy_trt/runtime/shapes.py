"""Shapes as users write them: `224 224`, `1x3x224x224`, `images=1:8:70x3x224x224`."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from policy_trt.errors import InputError, one_line

Shape = tuple[int, ...]

FREE = -1
# TensorRT's own limits for a tensor.
MAX_AXES = 8
MAX_ELEMENTS = 2**31 - 1
_AXIS = re.compile(r"[0-9]{1,10}(:[0-9]{1,10}){0,2}")


@dataclass(frozen=True)
class ShapeRange:
    """The smallest, the most usual and the largest shape of one input."""

    min: Shape
    opt: Shape
    max: Shape

    @classmethod
    def fixed(cls, shape: Sequence[int]) -> "ShapeRange":
        return cls(tuple(shape), tuple(shape), tuple(shape))

    @classmethod
    def of_axes(cls, axes: Sequence[tuple[int, int, int]]) -> "ShapeRange":
        return cls(*(tuple(axis[corner] for axis in axes) for corner in range(3)))

    @property
    def axes(self) -> list[tuple[int, int, int]]:
        return list(zip(self.min, self.opt, self.max, strict=True))

    @property
    def free_axes(self) -> list[int]:
        return [index for index, (low, _, high) in enumerate(self.axes) if low != high]

    @property
    def declared(self) -> Shape:
        """As a model declares it, with FREE for each size that varies."""
        return tuple(low if low == high else FREE for low, _, high in self.axes)

    def holds(self, shape: Shape) -> bool:
        return len(shape) == len(self.min) and all(
            low <= size <= high for size, (low, _, high) in zip(shape, self.axes, strict=True)
        )

    def __str__(self) -> str:
        return "x".join(
            f"{low}" if low == high else f"{low}:{opt}:{high}" for low, opt, high in self.axes
        )


def parse_shape(text: str, declared: Shape | None = None) -> tuple[str, ShapeRange]:
    """The input's name, empty if none is given, and its range.

    One or two sizes are an image's height and width if the model's `declared` shape has four
    axes, or, where that is unknown, if they are not joined by an x.
    """
    name, _, sizes = text.rpartition("=")
    words = re.split(r"\s*[x,\N{MULTIPLICATION SIGN}]\s*|\s+", sizes.strip())
    if len(words) > MAX_AXES or not all(map(_AXIS.fullmatch, words)):
        raise InputError(
            f"--shape {one_line(repr(text), 80)} is not a shape of up to {MAX_AXES} axes. Write "
            "224 224, 1x3x224x224, or NAME=1:8:70x3x224x224 for an axis of MIN:OPT:MAX."
        )
    axes = [_axis(word, text) for word in words]
    is_image = words == sizes.split() if declared is None else len(declared) == 4
    if len(axes) <= 2 and is_image:
        axes = _image(axes[0], axes[-1], declared or (FREE,) * 4)
    shapes = ShapeRange.of_axes(axes)
    if math.prod(shapes.max) > MAX_ELEMENTS:
        raise InputError(f"--shape {text} is over the limit of 2^31 values. Give smaller sizes.")
    return name, shapes


def _axis(word: str, text: str) -> tuple[int, int, int]:
    sizes = [int(size) for size in word.split(":")]
    if sizes != sorted(sizes) or not sizes[0]:
        raise InputError(
            f"--shape {text} has the axis {word}. Give sizes from 1 up, in the order MIN:OPT:MAX."
        )
    return sizes[0], sizes[min(1, len(sizes) - 1)], sizes[-1]


def _image(
    height: tuple[int, int, int], width: tuple[int, int, int], declared: Shape
) -> list[tuple[int, int, int]]:
    channels_last = declared[3] in (1, 3, 4) and declared[1] not in (1, 3, 4)
    batch, channels = max(declared[0], 1), declared[3 if channels_last else 1]
    channels = 3 if channels == FREE else channels
    axes = [(batch, batch, batch), height, width]
    axes.insert(3 if channels_last else 1, (channels, channels, channels))
    return axes


def resolve_shapes(texts: Sequence[str], declared: Mapping[str, Shape]) -> dict[str, ShapeRange]:
    """A range for each input that `texts` mention, checked against the model's own shapes."""
    ranges: dict[str, ShapeRange] = {}
    for text in texts:
        name = text.rpartition("=")[0] or _only_candidate(text, declared)
        if name not in declared:
            raise InputError(f"The model has no input {name!r}. Name one of {', '.join(declared)}.")
        if name in ranges:
            raise InputError(f"--shape is given twice for {name}. Give one, with MIN:OPT:MAX axes.")
        own = declared[name]
        ranges[name] = shapes = parse_shape(text, own)[1]
        if len(own) != len(shapes.min) or any(
            size != FREE and (low, high) != (size, size)
            for size, (low, _, high) in zip(own, shapes.axes, strict=True)
        ):
            raise InputError(
                f"--shape {shapes} does not fit {name}, which is {list(own)} with -1 for a free "
                "size. Keep its fixed sizes, or export the model again with those axes dynamic."
            )
    return ranges


def _only_candidate(text: str, declared: Mapping[str, Shape]) -> str:
    free = [name for name, shape in declared.items() if FREE in shape]
    candidates = free or list(declared)
    if len(candidates) != 1:
        raise InputError(
            f"--shape {one_line(text, 80)} could be for any of {', '.join(candidates)}. "
            "Write --shape NAME=SIZES for each."
        )
    return candidates[0]


def complete_shapes(
    ranges: Mapping[str, ShapeRange], declared: Mapping[str, Shape]
) -> dict[str, ShapeRange]:
    """A range for every input. A free size is never guessed."""
    for name, shape in declared.items():
        if FREE in shape and name not in ranges:
            example = "x".join("N" if size == FREE else str(size) for size in shape)
            raise InputError(
                f"The input {name} has a free size. Pass --shape {name}={example}, "
                "with a size or MIN:OPT:MAX for each N."
            )
    return {name: ranges.get(name) or ShapeRange.fixed(shape) for name, shape in declared.items()}


def probe_shapes(ranges: Mapping[str, ShapeRange]) -> list[dict[str, Shape]]:
    """The smallest, usual and largest shapes, and one between if the usual one is an end."""
    probes = []
    for corner in ("min", "opt", "max"):
        probe = {name: getattr(shapes, corner) for name, shapes in ranges.items()}
        if probe not in probes:
            probes.append(probe)
    between = {
        name: tuple(round(math.sqrt(low * high)) for low, _, high in shapes.axes)
        for name, shapes in ranges.items()
    }
    if len(probes) == 2 and between not in probes:
        probes.insert(1, between)
    return probes
