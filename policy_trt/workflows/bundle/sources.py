"""The two things that a bundle can be made from: a checkpoint, or a user's own ONNX file."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.policy.bundle import Source
from policy_trt.policy.model import Policy
from policy_trt.policy.spec import PolicySpec
from policy_trt.policy.yopo.checkpoint import read_checkpoint, resolve_spec
from policy_trt.policy.yopo.spec import GENERATIONS
from policy_trt.policy.yopo.upstream_config import read_config
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.sim.scenes import flight_cases
from policy_trt.storage import sha256

if TYPE_CHECKING:
    from policy_trt.policy.yopo.network import PolicyNetwork


@dataclass(frozen=True)
class SourceModel:
    record: Source
    policy: Policy
    onnx: bytes
    network: "PolicyNetwork | None" = None
    checkpoint: bytes | None = None


def conversion_sample(spec: PolicySpec) -> dict[str, np.ndarray]:
    return dict(zip(spec.input_shapes, flight_cases(spec, 1, seed=0).inputs()[0], strict=True))


def open_source(path: Path, config: Path | None, generation: int | None) -> SourceModel:
    if path.suffix.lower() == ".onnx":
        return _open_onnx(path, config, generation)
    checkpoint = read_checkpoint(path)
    spec, origin = resolve_spec(path, checkpoint, config)
    if generation not in (None, spec.generation):
        raise InputError(f"{path} is generation {spec.generation}. Leave out --generation.")
    require("torch", "Converting a checkpoint")
    from policy_trt.convert.onnx_export import export_onnx
    from policy_trt.policy.yopo.network import PolicyNetwork, network_runner

    content = path.read_bytes()
    record = Source(
        name=path.name,
        sha256=sha256(content),
        network=str(checkpoint.architecture),
        geometry_from=origin,
    )
    network = PolicyNetwork.from_checkpoint(checkpoint, spec)
    onnx = export_onnx(network.folded(), conversion_sample(spec), list(spec.output_shapes))
    return SourceModel(record, Policy(spec, network_runner(network, spec)), onnx, network, content)


def _open_onnx(path: Path, config: Path | None, generation: int | None) -> SourceModel:
    if config is None or generation not in GENERATIONS:
        raise InputError(
            f"{path} stores no geometry. Pass --config with its traj_opt.yaml, "
            "and --generation 1, 2 or 3."
        )
    spec = read_config(config, generation)
    from policy_trt.convert.onnx_import import import_onnx

    onnx = import_onnx(path)
    record = Source(
        name=path.name,
        sha256=sha256(path.read_bytes()),
        network="the user's own ONNX model",
        geometry_from=str(config),
    )
    return SourceModel(record, Policy(spec, OnnxRunner(onnx), str(path)), onnx)
