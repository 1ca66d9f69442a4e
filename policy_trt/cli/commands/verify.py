"""The verify command: a converted model against its source."""

from pathlib import Path
from typing import Annotated

import typer

from policy_trt.cli.console import reporting
from policy_trt.cli.model_options import (
    Atol,
    Inputs,
    KeepFp32,
    Plugins,
    Rtol,
    Shapes,
    refuse_for_bundle,
)
from policy_trt.cli.options import Json, Tolerance
from policy_trt.cli.verdicts import show_verdicts
from policy_trt.errors import InputError
from policy_trt.policy.bundle import DEMO, Bundle
from policy_trt.policy.verdict import require_no_failure
from policy_trt.runtime.loading import SUFFIXES
from policy_trt.runtime.tensorrt.builder import EnginePrecision
from policy_trt.workflows.bundle.verification import verify_bundle
from policy_trt.workflows.models.building import Recipe
from policy_trt.workflows.models.files import verify_file
from policy_trt.workflows.models.verification import Checks


def verify(
    model: Annotated[
        str,
        typer.Argument(
            metavar="BUNDLE|FILE",
            help="A bundle, `demo`, or an engine, ONNX, torch2trt or TFLite file.",
        ),
    ],
    tolerance: Tolerance = None,
    source: Annotated[
        Path | None,
        typer.Option(
            metavar="ONNX", help="What FILE was made from. Default: FILE's name in .onnx."
        ),
    ] = None,
    shape: Shapes = None,
    precision: Annotated[
        EnginePrecision | None,
        typer.Option(help="FILE's, if `build` did not make it. fp16 tries an ONNX file in FP16."),
    ] = None,
    keep_fp32: KeepFp32 = None,
    rtol: Rtol = None,
    atol: Atol = None,
    inputs: Inputs = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Compare a bundle's policy or any model file, run on this machine, with its source.

    When a file fails in FP16, this names the layers at fault and the --keep-fp32 that mends it.
    A bundle takes only --tolerance.

    Example: policy-trt verify my_policy

    Example: policy-trt verify model.engine --source model.onnx
    """
    with reporting(as_json) as report:
        path = Path(model).expanduser()
        if model == DEMO or path.is_dir() or not (path.exists() or path.suffix.lower() in SUFFIXES):
            refuse_for_bundle(source=source, shape=shape, precision=precision, keep_fp32=keep_fp32)
            refuse_for_bundle(rtol=rtol, atol=atol, inputs=inputs, plugin=plugin)
            show_verdicts(report, verify_bundle(Bundle.open(model), tolerance))
            return
        if tolerance is not None:
            raise InputError("--tolerance is in metres, for bundles. Use --rtol and --atol.")
        kept = tuple(keep_fp32 or ())
        recipe = Recipe(precision or "fp32", kept) if precision or kept else None
        checks = Checks(rtol, atol, inputs or ())
        verdicts = [verify_file(path, source, recipe, checks, shape or (), plugin or ())]
        show_verdicts(report, verdicts)
        require_no_failure(
            verdicts,
            "Check that it was made from this source, or allow more with --rtol and --atol.",
        )
