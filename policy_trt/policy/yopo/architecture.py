"""A network's structure, read from the names and shapes of its tensors."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.policy.yopo.spec import Generation

Shape = tuple[int, ...]
ScoreActivation = Literal["tanh", "relu", "softplus"]

BACKBONE = "image_backbone.cnn"
HEADS: dict[Generation, str] = {1: "yopo_header", 2: "yopo_head.model"}
PROJECTIONS: dict[Generation, str] = {1: f"{BACKBONE}.fc", 2: f"{BACKBONE}.output_layer"}
STATE_CHANNELS = 9
OUTPUT_CHANNELS = 10
CHANGED_NETWORK = "If you changed the network, export it to ONNX and convert that file."


@dataclass(frozen=True)
class Architecture:
    generation: Generation
    stem_width: int
    stage_widths: tuple[int, ...]
    features: int
    head_widths: tuple[int, ...]
    head_activation: str = "ReLU"
    score_activation: ScoreActivation = "softplus"

    @property
    def stride(self) -> int:
        return 2 << len(self.stage_widths)

    @property
    def head_layers(self) -> list[str]:
        return [f"{HEADS[self.generation]}.{2 * i}" for i in range(len(self.head_widths) + 1)]

    def __str__(self) -> str:
        widths = "-".join(map(str, self.stage_widths))
        depth = 4 * len(self.stage_widths) + 2
        return f"ResNet-{depth} ({widths}), {self.score_activation} score"

    def tensor_shapes(self) -> dict[str, Shape]:
        """Every tensor that the network computes with."""
        shapes: dict[str, Shape] = {}

        def normalised(convolution: str, norm: str, shape: Shape) -> None:
            shapes[f"{convolution}.weight"] = shape
            for part in ("weight", "bias", "running_mean", "running_var"):
                shapes[f"{norm}.{part}"] = shape[:1]

        normalised(f"{BACKBONE}.conv1", f"{BACKBONE}.bn1", (self.stem_width, 1, 7, 7))
        widths = (self.stem_width, *self.stage_widths)
        for stage, (before, width) in enumerate(itertools.pairwise(widths), start=1):
            for index, fed in enumerate((before, width)):
                block = f"{BACKBONE}.layer{stage}.{index}"
                normalised(f"{block}.conv1", f"{block}.bn1", (width, fed, 3, 3))
                normalised(f"{block}.conv2", f"{block}.bn2", (width, width, 3, 3))
            shortcut = f"{BACKBONE}.layer{stage}.0.downsample"
            normalised(f"{shortcut}.0", f"{shortcut}.1", (width, before, 1, 1))
        shapes[f"{PROJECTIONS[self.generation]}.weight"] = (self.features, widths[-1], 1, 1)
        head = (STATE_CHANNELS + self.features, *self.head_widths, OUTPUT_CHANNELS)
        for layer, (fed, width) in zip(self.head_layers, itertools.pairwise(head), strict=True):
            shapes[f"{layer}.weight"] = (width, fed, 1, 1)
            shapes[f"{layer}.bias"] = (width,)
        return shapes


def read_architecture(
    tensors: Mapping[str, np.ndarray], generation: Generation, source: str
) -> Architecture:
    """The architecture that has exactly these tensors."""

    def weight_shape(layer: str) -> Shape:
        tensor = tensors.get(f"{layer}.weight")
        if tensor is None or tensor.ndim != 4 or not tensor.size:
            raise InputError(f"{source} lacks the convolution {layer}.weight. {CHANGED_NETWORK}")
        return tensor.shape

    def present(layers: Iterable[str]) -> list[str]:
        def has_tensors(layer: str) -> bool:
            return any(name.startswith(f"{layer}.") for name in tensors)

        return list(itertools.takewhile(has_tensors, layers))

    stem = weight_shape(f"{BACKBONE}.conv1")
    stages = present(f"{BACKBONE}.layer{k}" for k in itertools.count(1))
    first_head_layer = f"{HEADS[generation]}.0"
    later_head_layers = present(f"{HEADS[generation]}.{k}" for k in itertools.count(2, 2))
    head = [weight_shape(layer)[0] for layer in (first_head_layer, *later_head_layers)]
    _refuse_other_tasks(source, input_channels=stem[1], output_channels=head[-1])
    architecture = Architecture(
        generation,
        stem_width=stem[0],
        stage_widths=tuple(weight_shape(f"{stage}.0.conv1")[0] for stage in stages),
        features=weight_shape(PROJECTIONS[generation])[0],
        head_widths=tuple(head[:-1]),
    )
    _require_exactly(architecture.tensor_shapes(), tensors, source)
    return architecture


def _refuse_other_tasks(source: str, input_channels: int, output_channels: int) -> None:
    if input_channels == 4:
        kind = "YOPO-Tracker, which follows a target in colour images"
    elif 17 <= output_channels < 128 and output_channels % 2:
        kind = "generation 3 (YOPO-MINCO), whose outputs mean something else"
    else:
        return
    raise InputError(f"{source} is {kind}. Use a generation 1 or 2 (YOPO-Simple) checkpoint.")


def _require_exactly(
    expected: Mapping[str, Shape], tensors: Mapping[str, np.ndarray], source: str
) -> None:
    problems = {
        "missing": [name for name in expected if name not in tensors],
        "unexpected": [name for name in tensors if name not in expected],
        "misshapen": [
            f"{name} is {list(tensors[name].shape)}, not {list(shape)}"
            for name, shape in expected.items()
            if name in tensors and tensors[name].shape != shape
        ],
    }
    found = [
        f"{len(names)} {kind} tensor{'s' * (len(names) > 1)} ({one_line(names[0], 120)}"
        f"{', ...' * (len(names) > 1)})"
        for kind, names in problems.items()
        if names
    ]
    if found:
        raise InputError(f"{source} has {' and '.join(found)}. {CHANGED_NETWORK}")
