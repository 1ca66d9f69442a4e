"""What `build` and `verify` do with plain model files."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from policy_trt.errors import InputError, UnavailableError
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.loading import ENGINE_SUFFIXES, load
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.renamed import Renamed
from policy_trt.runtime.runner import Runner
from policy_trt.runtime.shapes import FREE, ShapeRange, complete_shapes, resolve_shapes
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.runtime.tensorrt.runner import TensorRtRunner
from policy_trt.storage import require_file, write_atomically
from policy_trt.workflows.models.building import BuildOptions, Recipe, build_engine
from policy_trt.workflows.models.verification import Adviser, Checks, reference_for

log = logging.getLogger(__name__)


def build_file(
    model: Path, output: Path, recipe: Recipe, options: BuildOptions, checks: Checks | None
) -> tuple[list[Path], list[Verdict]]:
    """The files written, which are none if verification fails, and its verdicts."""
    require_file(model)
    if output.suffix.lower() not in ENGINE_SUFFIXES or output.is_dir():
        raise InputError(f"{output} is no name for an engine. End it in .engine, .trt or .plan.")
    if options.timing_cache and options.timing_cache.resolve() == output.resolve():
        raise InputError(f"{output} cannot be the timing cache too. Give each a file of its own.")
    if recipe.precision == "fp32" and tensorrt().is_rtx:
        log.warning(
            "TensorRT-RTX reaches FP32 only by a rewrite that it has miscompiled in some models. "
            "Use this engine only once it is verified on a GPU; if it fails, use --precision tf32."
        )
        checks = checks or Checks()
    # A model or inputs that ONNX Runtime refuses are found before a build of minutes.
    source = OnnxRunner(model) if checks else None
    given = (
        reference_for(model, source, {}, checks) if source and checks and checks.inputs else None
    )
    engine = build_engine(model, recipe, options)
    verdicts = []
    if checks and source:
        reference = given or reference_for(model, source, engine.ranges, checks)
        adviser = Adviser(model, reference, recipe, checks.tolerance(recipe))
        try:
            cuda.driver()
        except UnavailableError as error:
            if recipe.precision == "fp16":
                verdicts.append(adviser.check_emulation())
            verdicts.append(Verdict(subject=output.name, status="unverified", detail=str(error)))
        else:
            rebuild = partial(_rebuild, model, options)
            with TensorRtRunner(engine.plan) as runner:
                verdicts.append(adviser.check(output.name, runner, rebuild))
    if any(verdict.status == "failed" for verdict in verdicts):
        return [], verdicts
    files = {output: engine.plan}
    if options.timing_cache:
        files[options.timing_cache] = engine.timing_cache
    for path, content in files.items():
        write_atomically(path, content)
    return list(files), verdicts


def _rebuild(model: Path, options: BuildOptions, recipe: Recipe) -> Runner:
    return TensorRtRunner(build_engine(model, recipe, options).plan)


def verify_file(
    path: Path,
    source: Path | None,
    recipe: Recipe | None,
    checks: Checks,
    shapes: Sequence[str] = (),
    plugins: Sequence[Path] = (),
) -> Verdict:
    """With no `recipe`, an engine's own is used. An ONNX file alone is tried in emulated FP16."""
    require_file(path)
    source = source or path.with_suffix(".onnx")
    if source.suffix.lower() != ".onnx" or not source.is_file():
        raise InputError(f"There is no ONNX file {source} to compare with. Give one with --source.")
    original = OnnxRunner(source)
    if source.samefile(path):
        if recipe is None or recipe.precision != "fp16":
            raise InputError(
                f"{path} would be compared with itself. Give the model it came from with "
                "--source, or try it in FP16 with --precision fp16."
            )
        ranges = _ranges(original, original, shapes, checks)
        reference = reference_for(source, original, ranges, checks)
        return Adviser(source, reference, recipe, checks.tolerance(recipe)).check_emulation()

    with load(path, plugins=plugins) as loaded:
        own = Recipe.from_label(loaded.label) if isinstance(loaded, TensorRtRunner) else None
        if own and recipe and (recipe.precision != own.precision or recipe.keep_fp32):
            raise InputError(
                f"{path} was built in {own.precision}, and knows which layers it keeps in FP32. "
                "Leave out --precision and --keep-fp32."
            )
        if recipe and recipe.keep_fp32 and not isinstance(loaded, TensorRtRunner):
            raise InputError(f"{path} is run as it is. Leave out --keep-fp32.")
        if not (own or recipe or checks.rtol is not None):
            log.info("The tolerance is that of FP32; for another, pass --precision or --rtol")
        recipe = own or recipe or Recipe()
        tolerance, candidate = checks.tolerance(recipe), Renamed(loaded, original)
        reference = reference_for(
            source, original, _ranges(original, candidate, shapes, checks), checks
        )
        built = [
            f"{s.name}={s.profile or ShapeRange.fixed(s.shape)}"
            for s in candidate.inputs
            if s.shape
        ]
        rebuild = partial(_rebuild, source, BuildOptions(built, plugins=plugins))
        # Advice on building is of no use for any other kind of file.
        advised = recipe if isinstance(loaded, TensorRtRunner) else Recipe()
        return Adviser(source, reference, advised, tolerance).check(path.name, candidate, rebuild)


def _ranges(
    source: Runner, candidate: Runner, shapes: Sequence[str], checks: Checks
) -> dict[str, ShapeRange]:
    """The shapes to try: those asked for, or else all that the candidate takes."""
    if checks.inputs:
        if shapes:
            raise InputError("--inputs have shapes of their own. Leave out --shape.")
        return {}
    fixed = {spec.name: spec.shape for spec in source.inputs if FREE not in spec.shape}
    declared = {spec.name: fixed.get(spec.name, spec.shape) for spec in candidate.inputs}
    profiles = {s.name: s.profile for s in candidate.inputs if s.profile and s.name not in fixed}
    return complete_shapes(profiles | resolve_shapes(shapes, declared), declared)
