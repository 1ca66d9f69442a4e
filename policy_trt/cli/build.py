"""The build command: a TensorRT engine for this machine."""

from pathlib import Path
from typing import Annotated

import typer

from policy_trt.cli.console import reporting
from policy_trt.cli.options import BundleArgument, Json
from policy_trt.cli.verdicts import show_verdicts
from policy_trt.errors import InputError
from policy_trt.policy.bundle import Bundle
from policy_trt.storage import write_atomically
from policy_trt.workflows.conversion import build_bundle_engine


def build(
    bundle: BundleArgument,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also write the engine here."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Build and verify a bundle's TensorRT engine on this machine. Needs no torch.

    Example: policy-trt build my_policy
    """
    with reporting(as_json) as report:
        opened = Bundle.open(bundle)
        if (
            output
            and output.resolve().parent == opened.folder.resolve()
            and output.suffix != ".engine"
        ):
            raise InputError(f"{output} could replace a file of the bundle. End it in .engine.")
        stored, verdict = build_bundle_engine(opened)
        files = [stored]
        if output:
            write_atomically(output, stored.read_bytes())
            files.append(output)
        report.data["files"] = files
        show_verdicts(report, [verdict])
        report.text += [f"Wrote {path}" for path in files]
