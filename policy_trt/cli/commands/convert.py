"""The convert command: a checkpoint to a verified bundle."""

import shlex
from pathlib import Path
from typing import Annotated, get_args

import typer

from policy_trt.cli.console import reporting
from policy_trt.cli.model_options import KeepFp32, LeaveOut, WeightsKey
from policy_trt.cli.options import (
    CameraPreset,
    Generation,
    Json,
    NodeName,
    Params,
    Tolerance,
    settings_from,
)
from policy_trt.cli.verdicts import show_engine, show_int8, show_verdicts
from policy_trt.errors import InputError
from policy_trt.policy.agreement import BundlePrecision
from policy_trt.policy.bundle import CHECKPOINT, DEMO, DEMO_FOLDER
from policy_trt.policy.loading import auto_choices
from policy_trt.policy.verdict import VerificationError
from policy_trt.workflows.bundle.calibration_frames import FrameSource
from policy_trt.workflows.bundle.conversion import Route, Target, convert_policy


def _targets(names: list[str]) -> list[Target]:
    known: tuple[Target, ...] = get_args(Target)
    for name in set(names) - set(known):
        raise InputError(f"There is no target {name!r}. Choose from {', '.join(known)}.")
    return [target for target in known if target in names]


def convert(
    checkpoint: Annotated[
        str,
        typer.Argument(
            help="A YOPO checkpoint, an ONNX file, `demo`, or for a custom policy "
            "package.module:factory or file.py:factory."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="BUNDLE", help="The folder to write.")
    ],
    config: Annotated[
        Path | None,
        typer.Option(metavar="YAML", help="YOPO's traj_opt.yaml, or one with `policy: custom`."),
    ] = None,
    generation: Generation = None,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For a factory: a checkpoint, or a .safetensors file."),
    ] = None,
    weights_key: WeightsKey = None,
    leave_out: LeaveOut = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Let a custom policy's model file run code.")
    ] = False,
    keep_reach: Annotated[
        bool,
        typer.Option(
            "--keep-reach", help="Keep the config's reach, though the scores contradict it."
        ),
    ] = False,
    precision: Annotated[
        BundlePrecision | None,
        typer.Option(
            help="Held to, if named. Default: fp16, or fp32 where no FP16 engine passes; fp32 for "
            "TFLite alone. int8 flies on ONNX Runtime."
        ),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            help="onnx, tensorrt, torch2trt (yopo_trt.pth) or tflite; repeatable. Default: ONNX, "
            "and an engine if TensorRT is there."
        ),
    ] = None,
    via: Annotated[Route, typer.Option(help="How the engine is built.")] = "onnx",
    tolerance: Tolerance = None,
    keep_fp32: KeepFp32 = None,
    calibration: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER|BAG", help="Your own depth frames for INT8, beside simulated ones."
        ),
    ] = None,
    depth_topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="If that bag has several.")
    ] = None,
    params: Params = None,
    camera: CameraPreset = None,
    node_name: NodeName = None,
    as_json: Json = False,
) -> None:
    """Make a verified bundle from a checkpoint.

    Example: policy-trt convert epoch50.pth --config traj_opt.yaml -o my_policy
    """
    with reporting(as_json) as report:
        if (depth_topic or params or camera or node_name) and not calibration:
            raise InputError(
                "--depth-topic, --params and --camera describe your frames. Add --calibration."
            )
        frames = None
        if calibration:
            frames = FrameSource(calibration, depth_topic, settings_from(params, camera, node_name))
        try:
            conversion = convert_policy(
                DEMO_FOLDER / CHECKPOINT if checkpoint == DEMO else Path(checkpoint),
                output,
                config=config,
                generation=generation,
                weights=weights,
                weights_key=weights_key,
                leave_out=leave_out or [],
                trust=trust,
                precision=precision,
                targets=_targets(target or []),
                via=via,
                tolerance_m=tolerance,
                keep_fp32=keep_fp32 or (),
                frames=frames,
                keep_reach=keep_reach,
            )
        except VerificationError as error:
            show_verdicts(report, error.verdicts)
            raise
        manifest = conversion.bundle.manifest
        report.data.update(
            generation=dict(manifest.spec).get("generation"),
            network=manifest.source.network,
            geometry_from=manifest.source.geometry_from,
            precision=manifest.precision,
            geometry=manifest.spec.model_dump().get("geometry"),
            reach_check=conversion.reach and conversion.reach._asdict(),
            files=conversion.files,
        )
        show_verdicts(report, manifest.verification)
        if conversion.int8:
            show_int8(report, conversion.int8)
        show_engine(report, conversion.engine)
        choices, _ = auto_choices(conversion.bundle, cpu_fallback=False)
        if "tensorrt" in choices and not (conversion.engine and conversion.engine.trial.agreement):
            report.text.append(
                "No engine has been checked yet. On the machine that flies, run "
                f"`policy-trt build {shlex.quote(str(output))}`, or leave it to the node."
            )
        report.text.append(f"Wrote {output}")
