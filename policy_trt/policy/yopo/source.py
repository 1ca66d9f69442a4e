"""The two things that a YOPO bundle is made from: a checkpoint, or a user's own ONNX file."""

import io
import logging
from pathlib import Path

from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.policy.model import Policy
from policy_trt.policy.source import Source, SourceModel, SourceRequest, tracing_sample
from policy_trt.policy.yopo.checkpoint import read_checkpoint, resolve_spec
from policy_trt.policy.yopo.spec import GENERATIONS, YopoSpec
from policy_trt.policy.yopo.upstream_config import read_config
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.runner import Runner
from policy_trt.storage import sha256

log = logging.getLogger(__name__)


def open_source(request: SourceRequest) -> SourceModel:
    request.refuse_pytorch_options()
    path, config, generation = request.model, request.config, request.generation
    if request.is_onnx:
        return _open_onnx(path, config, generation)
    checkpoint = read_checkpoint(path, request.choice)
    spec, origin = resolve_spec(path, checkpoint, config)
    if generation not in (None, spec.generation):
        raise InputError(f"{path} is generation {spec.generation}. Leave out --generation.")
    log.info("It is YOPO, generation %d", spec.generation)
    torch = require("torch", "Converting a checkpoint")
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
    folded, half = network.folded(), network.folded(half_backbone=True)
    onnx = export_onnx(folded, tracing_sample(spec.input_shapes), list(spec.output_shapes))
    policy = Policy(spec, network_runner(network, spec))
    if not checkpoint.is_plain:
        # A bundle keeps the chosen weights alone, without an optimiser or another set.
        stream = io.BytesIO()
        torch.save({name: torch.tensor(t) for name, t in checkpoint.tensors.items()}, stream)
        content = stream.getvalue()
    return SourceModel(record, policy, onnx, folded, half, content)


def _open_onnx(path: Path, config: Path | None, generation: int | None) -> SourceModel:
    if config is None or generation not in GENERATIONS:
        raise InputError(
            f"{path} stores no geometry. Pass --config with its traj_opt.yaml, "
            "and --generation 1, 2 or 3. If it is not YOPO, its config needs `policy: custom`."
        )
    spec = read_config(config, generation)
    from policy_trt.convert.onnx_import import import_onnx, with_interface

    onnx = import_onnx(path)
    record = Source(
        name=path.name,
        sha256=sha256(path.read_bytes()),
        network="the user's own ONNX model",
        geometry_from=str(config),
    )
    policy = Policy(spec, OnnxRunner(onnx), str(path))
    flown = {t.name: t.shape for t in policy.runner.outputs if t.name in policy.output_names}
    if len(flown) < len(policy.runner.outputs):
        onnx = with_interface(onnx, {t.name: t.shape for t in policy.runner.inputs}, flown)
    return SourceModel(record, policy, onnx)


def checkpoint_runner(spec: YopoSpec, path: Path, device: str) -> Runner:
    from policy_trt.policy.yopo.network import PolicyNetwork, network_runner

    return network_runner(PolicyNetwork.from_checkpoint(read_checkpoint(path), spec), spec, device)
