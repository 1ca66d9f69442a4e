"""The build command: a TensorRT engine for this machine."""

from pathlib import Path
from typing import Annotated

import typer

from policy_trt.cli.console import Report, reporting
from policy_trt.cli.model_options import (
    Atol,
    Inputs,
    KeepFp32,
    Plugins,
    Rtol,
    Shapes,
    refuse_for_bundle,
)
from policy_trt.cli.options import Json
from policy_trt.cli.verdicts import show_engine, show_verdicts
from policy_trt.errors import InputError
from policy_trt.policy.bundle import DEMO, Bundle
from policy_trt.policy.engines.search import EngineRequest
from policy_trt.policy.verdict import require_no_failure
from policy_trt.runtime.tensorrt.builder import EnginePrecision
from policy_trt.storage import write_atomically
from policy_trt.workflows.bundle.engine import build_bundle_engine, engine_verdict
from policy_trt.workflows.models.building import BuildOptions, recipe_for
from policy_trt.workflows.models.files import build_file
from policy_trt.workflows.models.verification import Checks


def build(
    model: Annotated[
        str,
        typer.Argument(metavar="BUNDLE|MODEL.onnx", help="A bundle, `demo`, or any ONNX file."),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            "--trt-file",
            metavar="FILE",
            help="Where to write the engine. Default: MODEL.engine; a bundle keeps its own too.",
        ),
    ] = None,
    shape: Shapes = None,
    precision: Annotated[
        EnginePrecision | None,
        typer.Option(
            help="For a bundle, the default is the fastest that passes. For a file it is tf32, as "
            "in TensorRT, or int8 if it is quantised. Inputs and outputs stay FP32."
        ),
    ] = None,
    keep_fp32: KeepFp32 = None,
    workspace_size: Annotated[
        float | None,
        typer.Option(
            metavar="GIB",
            help="The most scratch memory a layer may use. Default: an eighth of the GPU's.",
        ),
    ] = None,
    plugin: Plugins = None,
    timing_cache: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Kernel timings to reuse and update.")
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Save the engine only if it matches ONNX Runtime.")
    ] = False,
    rtol: Rtol = None,
    atol: Atol = None,
    inputs: Inputs = None,
    as_json: Json = False,
) -> None:
    """Build a TensorRT engine on this machine, from a bundle or any ONNX model. Needs no torch.

    For a bundle it keeps the first engine that passes the reference cases: FP16, FP16 with the
    fewest layers in FP32, or FP32. It takes -o, --precision, --keep-fp32 and --workspace-size.

    Example: policy-trt build my_policy

    Example: policy-trt build model.onnx --shape 224 224 --precision fp16 --verify
    """
    with reporting(as_json) as report:
        path = Path(model).expanduser()
        if path.suffix.lower() != ".onnx" or path.is_dir():
            if path.is_file() and model != DEMO:
                raise InputError(
                    f"{path} is neither a bundle nor an .onnx file. "
                    "Make one with `policy-trt convert` or `policy-trt export`."
                )
            refuse_for_bundle(shape=shape, plugin=plugin, timing_cache=timing_cache)
            refuse_for_bundle(rtol=rtol, atol=atol, inputs=inputs)
            if precision == "tf32":
                raise InputError("tf32 is as coarse as FP16 and slower. Choose fp16 or fp32.")
            request = EngineRequest(precision, keep_fp32 or (), workspace_size)
            files = _build_bundle(report, Bundle.open(model), request, output)
        else:
            checks = Checks(rtol, atol, tuple(inputs or ()))
            files, verdicts = build_file(
                path,
                output or path.with_suffix(".engine"),
                recipe_for(path, precision, keep_fp32 or ()),
                BuildOptions(shape or (), workspace_size, plugin or (), timing_cache),
                checks if verify or checks != Checks() else None,
            )
            report.data["files"] = files
            if verdicts:
                show_verdicts(report, verdicts)
                report.text += [] if files else ["Nothing was written."]
                require_no_failure(
                    verdicts, "Try another --precision, or allow more with --rtol and --atol."
                )
        report.text += [f"Wrote {path}" for path in files]


def _build_bundle(
    report: Report, bundle: Bundle, request: EngineRequest, output: Path | None
) -> list[Path]:
    if output and output.resolve().parent == bundle.folder.resolve() and output.suffix != ".engine":
        raise InputError(f"{output} could replace a file of the bundle. End it in .engine.")
    stored, choice = build_bundle_engine(bundle, request)
    files = [stored]
    if output:
        write_atomically(output, stored.read_bytes())
        files.append(output)
    report.data["files"] = files
    show_verdicts(report, [engine_verdict(choice)])
    show_engine(report, choice)
    return files
