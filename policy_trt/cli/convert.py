"""The convert command: a checkpoint to a verified bundle."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from policy_trt.cli.console import reporting
from policy_trt.cli.options import Config, Generation, Json, Tolerance
from policy_trt.cli.verdicts import show_verdicts
from policy_trt.errors import InputError
from policy_trt.policy.bundle import CHECKPOINT, DEMO, DEMO_FOLDER
from policy_trt.runtime.tensorrt_builder import Precision
from policy_trt.workflows.conversion import Route, Target, convert_policy
from policy_trt.workflows.verification import VerificationError


def _targets(names: list[str]) -> list[Target]:
    known: tuple[Target, ...] = get_args(Target)
    for name in set(names) - set(known):
        raise InputError(f"There is no target {name!r}. Choose from {', '.join(known)}.")
    return [target for target in known if target in names]


def convert(
    checkpoint: Annotated[
        str, typer.Argument(help="A YOPO checkpoint, an ONNX file of a changed network, or `demo`.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="BUNDLE", help="The folder to write.")
    ],
    config: Config = None,
    generation: Generation = None,
    precision: Annotated[Precision, typer.Option(help="Of the engine.")] = "fp16",
    target: Annotated[
        list[str] | None,
        typer.Option(
            help="onnx, tensorrt or torch2trt (yopo_trt.pth); repeatable. Default: ONNX, and an "
            "engine if TensorRT is there."
        ),
    ] = None,
    via: Annotated[Route, typer.Option(help="How the engine is built.")] = "onnx",
    tolerance: Tolerance = None,
    as_json: Json = False,
) -> None:
    """Make a verified bundle from a checkpoint.

    Example: policy-trt convert epoch50.pth --config traj_opt.yaml -o my_policy
    """
    with reporting(as_json) as report:
        try:
            conversion = convert_policy(
                DEMO_FOLDER / CHECKPOINT if checkpoint == DEMO else Path(checkpoint),
                output,
                config=config,
                generation=generation,
                precision=precision,
                targets=_targets(target or []),
                via=via,
                tolerance_m=tolerance,
            )
        except VerificationError as error:
            show_verdicts(report, error.verdicts)
            raise
        manifest = conversion.bundle.manifest
        report.data.update(
            generation=manifest.spec.generation,
            network=manifest.source.network,
            geometry_from=manifest.source.geometry_from,
            precision=manifest.precision,
            files=conversion.files,
        )
        show_verdicts(report, manifest.verification)
        report.text.append(f"Wrote {output}")
