"""The command behind scripts/yopo_trt_transfer.py, which takes upstream's flags."""

from pathlib import Path
from typing import Annotated

import typer

from policy_trt.cli import options
from policy_trt.cli.console import reporting
from policy_trt.cli.parsing import Command
from policy_trt.cli.verdicts import show_verdicts
from policy_trt.policy.bundle import TORCH2TRT_FILE
from policy_trt.workflows.bundle.conversion import Route
from policy_trt.workflows.bundle.transfer import find_checkpoint, transfer

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command(cls=Command)
def yopo_trt_transfer(
    trial: Annotated[int, typer.Option(min=0, help="The trial's number.")] = 1,
    epoch: Annotated[
        int | None, typer.Option(min=0, help="Default: 0 in generation 1, 50 in later ones.")
    ] = None,
    iteration: Annotated[int, typer.Option("--iter", min=0, help="Generation 1 only.")] = 0,
    fp16_mode: Annotated[int, typer.Option("--fp16_mode", min=0, max=1, help="0 for FP32.")] = 1,
    filename: Annotated[
        Path, typer.Option("--filename", "--dir", help="The file to write, or its folder.")
    ] = Path(TORCH2TRT_FILE),
    root: Annotated[Path, typer.Option(help="Upstream's checkout, or its run/ or YOPO/.")] = Path(),
    checkpoint: Annotated[
        Path | None, typer.Option(help="In place of --trial and --epoch.")
    ] = None,
    config: options.Config = None,
    via: Annotated[Route, typer.Option(help="How the engine is built.")] = "onnx",
    as_json: options.Json = False,
) -> None:
    """Convert a trial's checkpoint to the torch2trt file that upstream's node loads.

    Example: python scripts/yopo_trt_transfer.py --root ~/YOPO --trial 1 --epoch 50
    """
    with reporting(as_json) as report:
        filename = filename / TORCH2TRT_FILE if filename.is_dir() else filename
        checkpoint = checkpoint or find_checkpoint(root, trial, epoch, iteration)
        result = transfer(checkpoint, filename, config, "fp16" if fp16_mode else "fp32", via)
        show_verdicts(report, [result.engine])
        for name, timing in (("PyTorch", result.pytorch), ("TensorRT", result.tensorrt)):
            report.data[f"{name.lower()}_ms"] = timing and timing.median_ms
            figure = (
                f"{timing.median_ms:.3f} ms ({timing.description})" if timing else "not measured"
            )
            report.text.append(f"{name} latency: {figure}")
        agreement = result.engine.agreement
        error = f"{agreement.end_point_error_m:.4f} m at worst" if agreement else "not measured"
        report.data["files"] = [filename]
        report.text += [f"Transfer error: {error}", f"Wrote {filename}"]
