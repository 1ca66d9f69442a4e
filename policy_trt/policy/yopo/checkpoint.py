"""YOPO checkpoints of every generation, read strictly and without torch."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from policy_trt.documents import validate
from policy_trt.errors import InputError
from policy_trt.file_kinds import Kind, kind_of
from policy_trt.policy.spec import Positive
from policy_trt.policy.yopo.architecture import (
    BACKBONE,
    CHANGED_NETWORK,
    HEADS,
    Architecture,
    read_architecture,
)
from policy_trt.policy.yopo.spec import Degrees, YopoSpec
from policy_trt.policy.yopo.upstream_config import LatticeKeys, find_config, read_config
from policy_trt.runtime.torch_archive import Inert
from policy_trt.runtime.weights import (
    ANY_WEIGHTS,
    WeightsChoice,
    find_weights,
    plain_name,
    read_saved,
)

_HEAD_ACTIVATIONS = re.compile(
    "[CGS]?ELU|Hard(sigmoid|swish|tanh)|LeakyReLU|Mish|ReLU6?|SiLU|Sigmoid|Soft(plus|sign)|Tanh"
)
# A lone row or column looks straight ahead, so its pickle says nothing of the camera.
_USUAL_FOV_DEG = (90.0, 60.0)


@dataclass(frozen=True)
class Checkpoint:
    architecture: Architecture
    tensors: dict[str, np.ndarray]
    stored_spec: YopoSpec | None
    # Whether the file holds just these weights, in the form that upstream's code loads.
    is_plain: bool = True


class _PickledLattice(LatticeKeys):
    vel_max: Positive
    horizon_fov: Degrees
    vertical_fov: Degrees
    segment_time: Positive | None = None

    def spec(self) -> YopoSpec:
        def whole_view(between_outer_anchors: float, cells: int, usual: float) -> float:
            return between_outer_anchors * cells / (cells - 1) if cells > 1 else usual

        fov_deg = (
            whole_view(self.horizon_fov, self.horizon_num, _USUAL_FOV_DEG[0]),
            whole_view(self.vertical_fov, self.vertical_num, _USUAL_FOV_DEG[1]),
        )
        return self.generation_1_spec(fov_deg, self.vel_max)


def read_checkpoint(path: Path, choice: WeightsChoice = ANY_WEIGHTS) -> Checkpoint:
    saved = read_saved(path)
    if isinstance(saved, dict) and "engine" in saved and "input_names" in saved:
        raise InputError(
            f"{path} is a torch2trt engine, which holds no loadable weights. "
            "Give the training checkpoint (epoch*.pth) that it was made from."
        )
    weights = find_weights(path, saved, {f"{BACKBONE}.conv1.weight": None}, choice, _is_a_layer)
    tensors = _tensors(path, weights)
    if any(name.startswith(f"{HEADS[1]}.") for name in tensors):
        if choice.key:
            raise InputError("Generation 1 is read as training saved it. Leave out --weights-key.")
        return _generation_1(path, saved, tensors)
    architecture = read_architecture(tensors, 2, str(path))
    is_alone = isinstance(saved, dict) and saved.keys() == weights.keys()
    return Checkpoint(architecture, tensors, None, is_alone and kind_of(path) is Kind.CHECKPOINT)


def _is_a_layer(name: str) -> bool:
    """Reading the architecture names any of these that it does not know."""
    return name.startswith(("image_backbone.", "yopo_head"))


def _generation_1(path: Path, saved: Any, tensors: dict[str, np.ndarray]) -> Checkpoint:
    if not isinstance(saved, dict) or not {"state_dict", "data"} <= saved.keys():
        raise InputError(
            f"{path} has generation 1 weights without the `data` entry that holds their geometry. "
            "Give the checkpoint as training saved it."
        )
    architecture = read_architecture(tensors, 1, str(path))
    spec, head_activation, tanh_score = describe_generation_1(path, saved, architecture.head_layers)
    architecture = replace(
        architecture,
        head_activation=head_activation,
        score_activation="tanh" if tanh_score else "relu",
    )
    return Checkpoint(architecture, tensors, spec)


def describe_generation_1(
    path: Path, saved: dict[Any, Any], head_layers: list[str]
) -> tuple[YopoSpec, str, bool]:
    """From the pickled objects: the spec, the head's activation, and whether scores use tanh."""
    data = saved["data"] if isinstance(saved["data"], dict) else {}
    pickled = data.get("lattice_space")
    if not isinstance(pickled, Inert) or not isinstance(pickled.state, dict):
        raise InputError(f"{path} has no lattice_space. Give the checkpoint as training saved it.")
    values = {
        key: value.arguments[0] if isinstance(value, Inert) and value.arguments else value
        for key, value in pickled.state.items()
    }
    lattice = validate(_PickledLattice, values, f"The lattice in {path}")

    activation = getattr(data.get("activation_fn"), "name", None)
    if not _HEAD_ACTIVATIONS.fullmatch(str(activation)):
        raise InputError(f"{path} uses the unsupported activation {activation}. {CHANGED_NETWORK}")

    # The older head ends in a weightless tanh, which leaves a trace only in the metadata.
    metadata = getattr(saved["state_dict"], "_metadata", None)
    if isinstance(metadata, dict):
        last = f"{HEADS[1]}.{2 * len(head_layers) - 1}"
        tanh_score = any(plain_name(str(name)).endswith(last) for name in metadata)
    else:
        tanh_score = lattice.segment_time is None
    return lattice.spec(), str(activation), tanh_score


def _tensors(path: Path, weights: dict[str, Any]) -> dict[str, np.ndarray]:
    tensors = {}
    for name, value in weights.items():
        if name.endswith((".num_batches_tracked", "_extra_state")):
            continue
        tensors[name] = tensor = value.astype(np.float32)
        if not np.isfinite(tensor).all() or (name.endswith("running_var") and (tensor < 0).any()):
            raise InputError(
                f"{path} has NaN, infinite or impossible values in {name[:80]!r}. "
                "Training diverged or the file is damaged; use an earlier checkpoint."
            )
    return tensors


def resolve_spec(path: Path, checkpoint: Checkpoint, config: Path | None) -> tuple[YopoSpec, str]:
    """The policy's spec, checked against its network, and where it came from."""
    spec = checkpoint.stored_spec
    if spec is None:
        config = config or find_config(path)
        spec, origin = read_config(config, checkpoint.architecture.generation), str(config)
    else:
        origin = "the checkpoint"
        if config is not None:
            _require_same_geometry(spec, config)

    geometry, stride = spec.geometry, checkpoint.architecture.stride
    grid = (math.ceil(geometry.image_height / stride), math.ceil(geometry.image_width / stride))
    if grid != (geometry.rows, geometry.columns):
        raise InputError(
            f"{origin} does not fit {path}: this network turns a {geometry.image_height}x"
            f"{geometry.image_width} image into {grid[0]}x{grid[1]} cells, not {geometry.rows}x"
            f"{geometry.columns}. Pass --config with the traj_opt.yaml that it was trained with."
        )
    samples = checkpoint.architecture.corridor_samples
    if spec.corridor and spec.corridor.samples != samples:
        raise InputError(
            f"{origin} does not fit {path}: `radius_num` is {spec.corridor.samples}, but this "
            f"network predicts {samples} clearances. Pass --config with the traj_opt.yaml that it "
            "was trained with."
        )
    return spec, origin


def _require_same_geometry(stored: YopoSpec, config: Path) -> None:
    given = read_config(config, 1).geometry
    for key, value in stored.geometry:
        if not math.isclose(value, getattr(given, key), rel_tol=1e-6):
            raise InputError(
                f"{config} gives {key} {getattr(given, key):g}, but the checkpoint was trained "
                f"with {value:g}. Leave out --config: generation 1 stores its own geometry."
            )
