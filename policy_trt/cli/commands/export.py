"""The export command: any PyTorch model to ONNX or TFLite."""

from pathlib import Path
from typing import Annotated, Any

import typer

from policy_trt.cli.console import reporting
from policy_trt.cli.model_options import LeaveOut, Shapes, WeightsKey
from policy_trt.cli.options import Json
from policy_trt.cli.verdicts import show_verdicts
from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.policy.verdict import VerificationError
from policy_trt.runtime.comparison import Tolerance
from policy_trt.runtime.runner import TensorSpec
from policy_trt.runtime.weights import WeightsChoice
from policy_trt.workflows.models.export_inputs import describe_inputs, feed_maker
from policy_trt.workflows.models.samples import read_sample


def _each(flag: str, metavar: str, meaning: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{meaning}; repeatable.")


def export(
    model: Annotated[
        str,
        typer.Argument(
            help="package.module:factory or file.py:factory. With --trust, a file of TorchScript, "
            "torch.export or a pickled module."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Ending in .onnx or .tflite.")
    ],
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A checkpoint, or a .safetensors file.")
    ] = None,
    weights_key: WeightsKey = None,
    leave_out: LeaveOut = None,
    shape: Shapes = None,
    dtype: Annotated[
        list[str] | None, _each("--dtype", "[NAME=]TYPE", "For inputs that are not float32")
    ] = None,
    output_name: Annotated[
        list[str] | None, _each("--output-name", "NAME", "The outputs' names, in order")
    ] = None,
    channels_last: Annotated[
        list[str] | None, _each("--channels-last", "NAME", "An image input to take as NHWC")
    ] = None,
    inputs: Annotated[
        Path | None,
        typer.Option(metavar="NPZ", help="Real inputs by name, in place of seeded ones."),
    ] = None,
    opset: Annotated[
        int | None, typer.Option(min=9, help="Of ONNX. Default: 17, or 18 if the model needs it.")
    ] = None,
    rtol: Annotated[float, typer.Option(help="Relative tolerance against PyTorch.")] = 1e-3,
    atol: Annotated[float, typer.Option(help="Absolute tolerance against PyTorch.")] = 1e-5,
    trust: Annotated[bool, typer.Option("--trust", help="Let the model's file run code.")] = False,
    as_json: Json = False,
) -> None:
    """Export any PyTorch model to ONNX or TFLite, and check it against PyTorch.

    Example: policy-trt export my.nets:detector --weights best.pth --shape 224 224 -o detector.onnx
    """
    with reporting(as_json) as report:
        tolerance, is_tflite = Tolerance(rtol, atol), output.suffix.lower() == ".tflite"
        _check_output(output, weights)
        if is_tflite and opset:
            raise InputError("--opset is for ONNX files. Leave it out.")
        for module in ("torch", "onnx", "ai_edge_litert" if is_tflite else "onnxscript"):
            require(module, "Exporting")
        from policy_trt.convert.exported_program import ProgramModule
        from policy_trt.convert.named_module import NamedModule, parameter_names
        from policy_trt.convert.torch_source import load_module
        from policy_trt.workflows.models.export import Export

        choice = WeightsChoice(weights_key, tuple(leave_out or ()))
        source, nhwc = load_module(model, weights, trust, choice), channels_last or []
        real = read_sample(inputs) if inputs else {}
        known = source.inputs if isinstance(source, ProgramModule) else []
        specs = describe_inputs(
            parameter_names(source), shape or [], dtype or [], nhwc, real, known
        )
        named = NamedModule(source, [spec.name for spec in specs], nhwc)
        job = Export(named, specs, feed_maker(specs, real, nhwc), output_name or [])
        try:
            result = (
                job.to_tflite(output, tolerance)
                if is_tflite
                else job.to_onnx(output, tolerance, opset)
            )
        except VerificationError as error:
            show_verdicts(report, error.verdicts, flat=True)
            raise
        report.data.update(files=[output], opset=result.opset, runtime=result.runtime)
        for role, tensors in (("inputs", result.inputs), ("outputs", result.outputs)):
            report.data[role] = [_as_json(tensor) for tensor in tensors]
            report.text.append(f"{role.capitalize()}: {', '.join(map(str, tensors))}")
        show_verdicts(report, [result.verdict], flat=True)
        report.text.append(f"Wrote {output}")


def _check_output(output: Path, weights: Path | None) -> None:
    if output.suffix.lower() not in (".onnx", ".tflite") or output.is_dir():
        raise InputError(
            f"{output} is not a file ending in .onnx or .tflite. Give -o one; "
            "`policy-trt build` makes an engine from ONNX."
        )
    if weights and weights.resolve() == output.resolve():
        raise InputError(f"{output} holds the weights. Choose another -o.")


def _as_json(tensor: TensorSpec) -> dict[str, Any]:
    return {"name": tensor.name, "shape": tensor.shape, "dtype": str(tensor.dtype)}
