"""The quantize command: any ONNX model to INT8."""

from pathlib import Path
from typing import Annotated

import typer

from policy_trt.cli.console import reporting
from policy_trt.cli.model_options import Atol
from policy_trt.cli.options import Json
from policy_trt.cli.verdicts import show_int8, show_verdicts
from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.runtime.comparison import Tolerance
from policy_trt.storage import require_file
from policy_trt.workflows.models.verification import DEFAULT_RTOL


def quantize(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="An FP32 ONNX model.")],
    calibration: Annotated[
        Path,
        typer.Option(
            metavar="FOLDER", help="The model's inputs: a .npy or .npz file for each run."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")
    ],
    keep_fp32: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="A layer's name or operation type; repeatable."),
    ] = None,
    rtol: Annotated[float, typer.Option(help="Relative tolerance.")] = DEFAULT_RTOL["int8"],
    atol: Atol = None,
    as_json: Json = False,
) -> None:
    """Make any ONNX model INT8, calibrated and verified on your own inputs.

    Example: policy-trt quantize detector.onnx --calibration inputs -o detector_int8.onnx
    """
    with reporting(as_json) as report:
        tolerance = Tolerance(rtol, atol)
        require_file(model)
        if output.suffix.lower() != ".onnx" or output.is_dir():
            raise InputError(f"{output} is not a file ending in .onnx. Choose another -o.")
        if output.exists() and output.samefile(model):
            raise InputError(f"{output} is the FP32 model itself. Choose another -o.")
        require("onnx", "Quantising")
        from policy_trt.workflows.models.quantization import quantize_model

        result, verdict = quantize_model(model, calibration, output, tolerance, keep_fp32 or ())
        report.data["files"] = [output]
        show_verdicts(report, [verdict], flat=True)
        show_int8(report, result)
        report.text.append(f"Wrote {output}")
