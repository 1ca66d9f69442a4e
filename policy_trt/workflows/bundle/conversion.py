"""Convert, verify, and only then save."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from policy_trt.errors import CheckError, InputError, UnavailableError
from policy_trt.policy import bundle as layout
from policy_trt.policy.agreement import DEFAULT_TOLERANCE_M, BundlePrecision
from policy_trt.policy.bundle import ENGINE, Bundle, Manifest, onnx_name
from policy_trt.policy.engines.cache import EngineCache
from policy_trt.policy.engines.search import Choice, EngineRequest
from policy_trt.policy.kinds import open_source
from policy_trt.policy.model import Cases, Policy
from policy_trt.policy.reference import PolicyReference
from policy_trt.policy.source import SourceModel, SourceRequest, tracing_sample
from policy_trt.policy.verdict import Verdict, VerificationError, require_no_failure
from policy_trt.policy.yopo.spec import YopoSpec, require_yopo
from policy_trt.runtime.tensorrt.builder import require_builder
from policy_trt.runtime.tensorrt.torch2trt_adapter import (
    import_torch2trt,
    warn_if_upstream_cannot_import,
)
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile
from policy_trt.runtime.weights import WeightsChoice
from policy_trt.workflows.bundle.calibration_frames import FrameSource, calibration_frames
from policy_trt.workflows.bundle.engine import engine_verdict
from policy_trt.workflows.bundle.folder import require_replaceable, staged_bundle
from policy_trt.workflows.bundle.policy_precision import fp16_policy, int8_policy
from policy_trt.workflows.bundle.reach import ReachCheck, check_reach, describe_geometry
from policy_trt.workflows.bundle.verification import check_files, simulated_cases
from policy_trt.workflows.models.int8_result import Int8Result

log = logging.getLogger(__name__)

Route = Literal["onnx", "torch2trt"]
Target = Literal["onnx", "tensorrt", "torch2trt", "tflite"]

_REMEDY = "Nothing was written. Try another --precision or --via, or allow more with --tolerance."
_INT8_REMEDY = (
    "Nothing was written. Calibrate on more varied frames, spare layers with --keep-fp32, "
    "allow more with --tolerance, or use --precision fp16."
)


@dataclass(frozen=True)
class Conversion:
    bundle: Bundle
    files: list[Path]
    int8: Int8Result | None = None
    engine: Choice | None = None
    reach: ReachCheck | None = None


def convert_policy(
    model: Path,
    output: Path,
    *,
    config: Path | None = None,
    generation: int | None = None,
    weights: Path | None = None,
    weights_key: str | None = None,
    leave_out: Collection[str] = (),
    trust: bool = False,
    precision: BundlePrecision | None = None,
    targets: Collection[Target] = (),
    via: Route = "onnx",
    tolerance_m: float | None = None,
    keep_fp32: Collection[str] = (),
    frames: FrameSource | None = None,
    keep_reach: bool = False,
) -> Conversion:
    """Make a verified bundle. With no `targets`, it has an engine if TensorRT can build one."""
    holds_precision = precision is not None
    precision = precision or ("fp32" if set(targets) - {"onnx"} == {"tflite"} else "fp16")
    _require_consistent(precision, targets, via, keep_fp32, frames)
    require_replaceable(output)
    log.info("Reading %s", model)
    choice = WeightsChoice(weights_key, tuple(leave_out))
    source = open_source(SourceRequest(model, config, generation, weights, trust, choice))
    spec, record = source.policy.spec, source.record
    log.info("Network: %s; geometry from %s", record.network, record.geometry_from)
    reach = _checked_reach(source.policy, keep_reach)
    builds_engine = precision != "int8" and _will_build_engine(source, targets, via)
    files = {layout.TFLITE: _tflite(source)} if "tflite" in targets else {}

    int8_frames = calibration_frames(spec, frames or FrameSource()) if precision == "int8" else None
    cases, held_back = simulated_cases(spec), int8_frames.held_back if int8_frames else []
    reference = PolicyReference.of(source.policy, cases.inputs() + held_back)
    if not np.isfinite(reference.expected).all():
        raise InputError(f"{model} gives non-finite outputs. Use an earlier checkpoint.")
    tolerance_m = tolerance_m or DEFAULT_TOLERANCE_M[precision]
    int8 = None
    if int8_frames:
        int8 = int8_policy(source, int8_frames, tolerance_m, keep_fp32)
        files[onnx_name(precision)] = int8.quantised.model
    elif precision == "fp16":
        half = fp16_policy(source, reference, tolerance_m, keep_fp32)
        if isinstance(half, bytes):
            files[onnx_name(precision)] = half
        elif holds_precision:
            raise VerificationError([Verdict.of(onnx_name(precision), half)], _REMEDY)
        else:
            log.warning("The bundle is FP32, because in FP16 %s.", half.failure)
            precision, tolerance_m = "fp32", min(tolerance_m, DEFAULT_TOLERANCE_M["fp32"])
    files |= _source_files(source, cases, reference.expected, precision)
    manifest = Manifest(
        format_version=layout.FORMAT_VERSION,
        spec=spec,
        source=record,
        precision=precision,
        holds_precision=holds_precision,
        tolerance_m={"fp32": DEFAULT_TOLERANCE_M["fp32"], precision: tolerance_m},
        files={},
        spec_sha256=spec.checksum(),
    )

    with staged_bundle(output) as folder:
        staged, engine = Bundle(folder, manifest).with_files(files), None
        verdicts = check_files(reference, staged)
        require_no_failure(verdicts, _INT8_REMEDY if int8 else _REMEDY)
        if builds_engine:
            try:
                engine = _find_engine(staged, reference, source, via)
            except CheckError as error:
                failed = Verdict(subject=ENGINE, status="failed", detail=str(error))
                raise VerificationError([*verdicts, failed], "Nothing was written.") from error
            verdicts.append(engine_verdict(engine))
            plan = engine.trial.plan
            EngineCache(staged).store(engine.trial.attempt.precision, plan)
            if "torch2trt" in targets:
                saved = torch2trt_file(plan, source.policy).to_bytes()
                staged = staged.with_files({layout.TORCH2TRT_FILE: saved})
                warn_if_upstream_cannot_import()
        manifest = staged.manifest.model_copy(update={"verification": verdicts})
        Bundle(folder, manifest).write_manifest()
        written = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    paths = [output / path for path in written]
    return Conversion(Bundle(output, manifest), paths, int8, engine, reach)


def _checked_reach(policy: Policy, keep_reach: bool) -> ReachCheck | None:
    if not (keep_reach or isinstance(policy.spec, YopoSpec)):
        return None
    spec = require_yopo(policy.spec, "--keep-reach")
    log.info("%s", describe_geometry(spec))
    reach = check_reach(policy, spec)
    if not keep_reach:
        reach.require()
    log.log(logging.WARNING if reach.is_contradicted else logging.INFO, "%s", reach)
    return reach


def torch2trt_file(plan: bytes, source: Policy) -> Torch2trtFile:
    return Torch2trtFile(plan, source.input_names, source.output_names)


def _require_consistent(
    precision: BundlePrecision,
    targets: Collection[Target],
    via: Route,
    keep_fp32: Collection[str],
    frames: FrameSource | None,
) -> None:
    if precision == "int8" and (via != "onnx" or set(targets) - {"onnx"}):
        raise InputError(
            "An INT8 bundle is converted for ONNX Runtime only. Leave out --via, and any --target "
            "but onnx; `policy-trt build` makes its engine."
        )
    if frames and precision != "int8":
        raise InputError("Only INT8 is calibrated. Add --precision int8.")
    if keep_fp32 and precision == "fp32":
        raise InputError("Every layer is FP32 already. Leave out --keep-fp32, or set --precision.")
    if keep_fp32 and via == "torch2trt":
        raise InputError("--keep-fp32 names layers of the ONNX file. Use --via onnx.")
    if "tflite" in targets and precision != "fp32":
        log.warning("%s is FP32; %s is for the engine alone.", layout.TFLITE, precision)


def _will_build_engine(source: SourceModel, targets: Collection[Target], via: Route) -> bool:
    wants_none = bool(targets) and set(targets) <= {"onnx", "tflite"}
    if via == "torch2trt":
        if source.half_network is None:
            raise InputError("torch2trt converts only a YOPO checkpoint. Use --via onnx.")
        if wants_none:
            raise InputError("--via torch2trt builds an engine. Add --target tensorrt.")
        import_torch2trt()
    if wants_none:
        return False
    try:
        require_builder()
    except UnavailableError as error:
        if targets or via == "torch2trt":
            raise
        log.warning("No engine is built here; the machine that flies builds its own. %s", error)
        return False
    return True


def _source_files(
    source: SourceModel, cases: Cases, expected: np.ndarray, precision: BundlePrecision
) -> dict[str, bytes]:
    # Each GPU rounds in its own way, and may exceed the tolerance on only a few frames.
    # A flight with memory cannot be taken up halfway, so all of it is kept.
    is_exact = precision == "fp32" and not source.policy.spec.memory_size
    kept = slice(layout.QUICK_CASES if is_exact else len(cases.state))
    files = {
        layout.REFERENCE: layout.reference_bytes(cases[kept], expected[kept]),
        onnx_name("fp32"): source.onnx,
    }
    if source.checkpoint is not None:
        files[layout.CHECKPOINT] = source.checkpoint
    return files


def _tflite(source: SourceModel) -> bytes:
    if source.network is None:
        raise InputError("TFLite is made from a checkpoint, not from ONNX. Leave out that target.")
    from policy_trt.convert.tflite_export import export_tflite

    log.info("Converting to TFLite")
    spec = source.policy.spec
    return export_tflite(
        source.network, tracing_sample(spec.input_shapes), list(spec.output_shapes)
    )


def _find_engine(
    bundle: Bundle, reference: PolicyReference, source: SourceModel, via: Route
) -> Choice:
    from policy_trt.policy.engines.builder import OnnxEngineBuilder

    if via == "onnx":
        return OnnxEngineBuilder(bundle, reference, EngineRequest()).find_engine()
    from policy_trt.workflows.bundle.torch2trt_builder import Torch2trtEngineBuilder

    return Torch2trtEngineBuilder(bundle, reference, source).find_engine()
