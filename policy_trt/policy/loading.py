"""From a bundle or a torch2trt file to a policy that has been checked on this machine."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

from policy_trt.documents import nearest
from policy_trt.errors import CheckError, InputError, PolicyTrtError, UnavailableError
from policy_trt.extras import require
from policy_trt.file_kinds import Kind, refuse_other_kinds
from policy_trt.policy.agreement import BundlePrecision
from policy_trt.policy.bundle import A_BUNDLE, CHECKPOINT, DEMO, ENGINE, TFLITE, Bundle, onnx_name
from policy_trt.policy.engines.cache import EngineCache, StoredEngine
from policy_trt.policy.engines.search import EngineRequest
from policy_trt.policy.kinds import KINDS
from policy_trt.policy.model import Policy
from policy_trt.policy.reference import PolicyReference
from policy_trt.policy.yopo.spec import GENERATIONS
from policy_trt.policy.yopo.upstream_config import read_config
from policy_trt.runtime.litert_runner import LiteRtRunner
from policy_trt.runtime.runner import Runner
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.runtime.tensorrt.runner import TensorRtRunner
from policy_trt.runtime.tensorrt.torch2trt_adapter import import_torch2trt, torch2trt_runner
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile
from policy_trt.storage import sha256

log = logging.getLogger(__name__)

Backend = Literal[
    "auto", "tensorrt", "torch2trt", "onnx-cuda", "onnx", "litert", "torch-cuda", "torch"
]


def is_torch2trt_file(location: str | Path) -> bool:
    return location != DEMO and Path(location).expanduser().is_file()


def policy_checksum(location: str | Path) -> str:
    """Of a torch2trt file, or of a bundle's source model and geometry."""
    if is_torch2trt_file(location):
        return sha256(Path(location).expanduser().read_bytes())
    manifest = Bundle.open(location).manifest
    return sha256(f"{manifest.source.sha256} {manifest.spec_sha256}".encode())


def load_policy(
    location: str | Path,
    backend: Backend = "auto",
    *,
    config: Path | None = None,
    generation: int | None = None,
    threads: int = 0,
    cpu_fallback: bool = True,
) -> Policy:
    """Load a bundle, `demo`, or a torch2trt file together with its `config` and `generation`.

    `threads` caps the CPU backends; 0 leaves the choice to them. Without `cpu_fallback`,
    `auto` takes a GPU or fails, unless the bundle was converted for the CPU.
    """
    if backend not in get_args(Backend):
        raise InputError(
            f"There is no backend {backend!r}. Did you mean {nearest(backend, get_args(Backend))}?"
        )
    if is_torch2trt_file(location):
        refuse_other_kinds(Path(location).expanduser(), A_BUNDLE, Kind.CHECKPOINT)
        return _load_torch2trt_file(Path(location).expanduser(), backend, config, generation)
    bundle = Bundle.open(location)
    if config or generation:
        raise InputError(
            "A bundle holds its own config and generation. Leave them out, or convert again."
        )
    if backend != "auto":
        policy = _load_bundle(bundle, backend, threads)
        log.info("Backend %s: %s.", backend, policy.runner.description)
        return policy

    passed_over = ""
    choices, reason = auto_choices(bundle, cpu_fallback)
    for choice in choices:
        try:
            policy = _load_bundle(bundle, choice, threads)
        except UnavailableError as error:
            if choice == "litert":
                raise UnavailableError(
                    f"{error} Or set backend to onnx, to fly this TFLite bundle's ONNX file."
                ) from error
            passed_over += f" Not {choice}: {error.cause}."
            continue
        why = passed_over or f" {reason}."
        log.info("Backend auto chose %s: %s.%s", choice, policy.runner.description, why)
        return policy
    raise UnavailableError(
        f"No GPU backend works here.{passed_over} "
        "Run `policy-trt doctor`, or set backend to onnx to use the CPU."
    )


def _load_bundle(bundle: Bundle, backend: Backend, threads: int) -> Policy:
    if backend in ("tensorrt", "torch2trt"):
        return _load_engine(bundle, _engine_runner(backend))
    precision: BundlePrecision = "fp32"
    if backend in ("torch", "torch-cuda"):
        runner = checkpoint_runner(bundle, "cuda" if backend == "torch-cuda" else "cpu", threads)
    elif backend == "litert":
        runner = litert_runner(bundle, threads)
    else:
        from policy_trt.runtime.onnx_runner import OnnxRunner

        precision = "int8" if bundle.manifest.precision == "int8" else "fp32"
        model = bundle.read(onnx_name(precision))
        runner = OnnxRunner(model, "cuda" if backend == "onnx-cuda" else "cpu", threads)
    if bundle.manifest.precision == "int8":
        runner.description += f", {precision.upper()}"
    return checked(bundle, runner, precision)


def litert_runner(bundle: Bundle, threads: int = 0) -> Runner:
    if TFLITE not in bundle.manifest.files:
        raise InputError(
            f"{bundle.folder} has no {TFLITE}. Convert its checkpoint with --target tflite."
        )
    return LiteRtRunner(bundle.read(TFLITE), threads)


def checkpoint_runner(bundle: Bundle, device: str = "cpu", threads: int = 0) -> Runner:
    open_checkpoint = KINDS[bundle.spec.policy].checkpoint_runner
    if CHECKPOINT not in bundle.manifest.files or open_checkpoint is None:
        raise UnavailableError(
            f"{bundle.folder} holds no checkpoint, so PyTorch cannot run it",
            "Choose another backend.",
        )
    torch = require("torch", "The torch backend")
    from policy_trt.runtime.torch_runner import require_cuda

    if device == "cuda":
        require_cuda()
        # TF32 would spend most of the FP32 tolerance.
        torch.backends.cudnn.allow_tf32 = False
    if threads:
        torch.set_num_threads(threads)
    bundle.read(CHECKPOINT)
    return open_checkpoint(bundle.spec, bundle.folder / CHECKPOINT, device)


def _engine_runner(backend: Backend) -> Callable[[bytes], Runner]:
    """How to run an engine. Raises if it could not be run, before time is spent building it."""
    cuda.driver()
    tensorrt()
    if backend == "torch2trt":
        import_torch2trt()
        return torch2trt_runner
    return TensorRtRunner


def _load_engine(bundle: Bundle, open_runner: Callable[[bytes], Runner]) -> Policy:
    def opened(engine: StoredEngine) -> Policy:
        runner = open_runner(engine.plan)
        if isinstance(runner, TensorRtRunner):
            runner.description += f", {engine.description(runner.label)}"
        # An engine's rounding may pass the tolerance on only a few frames, and it is quick.
        return checked(bundle, runner, engine.precision, every_case=True)

    cache = EngineCache(bundle)
    reason = cache.why_none()
    if stored := cache.load():
        try:
            return opened(stored)
        except (InputError, CheckError) as error:
            reason = f"the stored one is unusable: {str(error).rstrip('.')}"
    from policy_trt.policy.engines.builder import OnnxEngineBuilder

    reference = PolicyReference.stored_in(bundle, every_case=True)
    builder = OnnxEngineBuilder(bundle, reference, EngineRequest())
    log.warning("Building the engine, which can take minutes on a Jetson: %s.", reason)
    choice = builder.find_engine()
    log.warning("%s", choice.summary)
    engine = StoredEngine(choice.trial.attempt.precision, choice.trial.plan)
    policy = opened(engine)
    try:
        log.info("Saved the engine as %s.", cache.store(engine.precision, engine.plan))
    except OSError as error:
        log.warning("The engine was not saved, and will be built again next time: %s.", error)
    return policy


def checked(
    bundle: Bundle, runner: Runner, precision: BundlePrecision, every_case: bool = False
) -> Policy:
    """`runner` as a policy, once it has reproduced the bundle's reference cases."""
    policy = Policy(bundle.spec, runner)
    try:
        reference = PolicyReference.stored_in(bundle, every_case)
        agreement = reference.measure(runner, bundle.tolerance_m(precision))
        if not agreement.passed:
            raise CheckError(
                f"{runner.description} fails the reference cases: {agreement.failure}. "
                "Do not fly it; convert with another --precision, or choose another backend."
            )
    except PolicyTrtError:
        policy.close()
        raise
    return policy


def _load_torch2trt_file(
    path: Path, backend: Backend, config: Path | None, generation: int | None
) -> Policy:
    saved = Torch2trtFile.read(path)
    if config is None or generation not in GENERATIONS:
        raise InputError(
            f"{path} is a torch2trt engine, which stores no geometry. Give its traj_opt.yaml and "
            "its generation, 1, 2 or 3 (--config and --generation; for the node, policy_config and "
            "generation)."
        )
    spec = read_config(config, generation)
    if backend not in ("auto", "tensorrt", "torch2trt"):
        raise InputError(
            f"{path} is an engine, which the {backend} backend cannot run. "
            "Use tensorrt or torch2trt, or convert the checkpoint to a bundle."
        )
    policy = Policy(spec, _engine_runner(backend)(saved.plan), str(path))
    log.warning(
        "%s holds no weights or reference cases, so it can be neither checked nor rebuilt. "
        "Prefer a bundle from `policy-trt convert`.",
        path,
    )
    log.info("Backend: %s, with the geometry in %s.", policy.runner.description, config)
    return policy


def auto_choices(bundle: Bundle, cpu_fallback: bool) -> tuple[list[Backend], str]:
    """In order, and why the first is first. A bundle made for a CPU has nothing to fall back on."""
    manifest = bundle.manifest
    if manifest.precision == "int8":
        return ["onnx"], "The bundle was converted to INT8"
    if TFLITE not in manifest.files:
        gpu: list[Backend] = ["tensorrt", "onnx-cuda"]
        return [*gpu, "onnx"] if cpu_fallback else gpu, "It is the fastest"
    if any(verdict.subject == ENGINE for verdict in manifest.verification):
        return ["tensorrt", "litert"] if cpu_fallback else ["tensorrt"], "It is the fastest"
    return ["litert"], "The bundle was converted for it"
