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
HEADS: dict[Generation, str] = {1: "yopo_header", 2: "yopo_head.model", 3: "yopo_head.model"}
PROJECTIONS: dict[Generation, str] = {
    1: f"{BACKBONE}.fc",
    2: f"{BACKBONE}.output_layer",
    3: f"{BACKBONE}.output_layer",
}
STATE_CHANNELS = 9
# The head gives these channels of a path, then a score, then two for each predicted clearance.
PATH_CHANNELS: dict[Generation, int] = {1: 9, 2: 9, 3: 14}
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
    corridor_samples: int = 0

    @property
    def output_channels(self) -> int:
        return PATH_CHANNELS[self.generation] + 1 + 2 * self.corridor_samples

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
        head = (STATE_CHANNELS + self.features, *self.head_widths, self.output_channels)
        for layer, (fed, width) in zip(self.head_layers, itertools.pairwise(head), strict=True):
            shapes[f"{layer}.weight"] = (width, fed, 1, 1)
            shapes[f"{layer}.bias"] = (width,)
        return shapes


def read_architecture(
    tensors: Mapping[str, np.ndarray], generation: Generation, source: str
) -> Architecture:
    """The architecture that has exactly these tensors, named as `generation` names them.

    Generations 2 and 3 share their names, and only the width of the last layer tells them apart.
    """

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
    if stem[1] == 4:
        raise InputError(
            f"{source} is YOPO-Tracker, which follows a target in colour images. "
            "Use a checkpoint of the YOPO planner."
        )
    samples, odd_one = divmod(head[-1] - PATH_CHANNELS[3] - 1, 2)
    has_corridor = generation != 1 and samples >= 1 and not odd_one
    architecture = Architecture(
        3 if has_corridor else generation,
        stem_width=stem[0],
        stage_widths=tuple(weight_shape(f"{stage}.0.conv1")[0] for stage in stages),
        features=weight_shape(PROJECTIONS[generation])[0],
        head_widths=tuple(head[:-1]),
        corridor_samples=samples if has_corridor else 0,
    )
    _require_exactly(architecture.tensor_shapes(), tensors, source)
    return architecture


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
