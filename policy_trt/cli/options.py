"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from policy_trt.documents import validate
from policy_trt.flight.node_settings import NodeSettings, read_parameter_file
from policy_trt.policy.loading import Backend

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
PolicyArgument = Annotated[
    str, typer.Argument(metavar="BUNDLE", help="A bundle's folder, `demo`, or a torch2trt file.")
]
BundleArgument = Annotated[
    str, typer.Argument(metavar="BUNDLE", help="A bundle's folder, or `demo`.")
]
BackendOption = Annotated[
    str | None,
    typer.Option("--backend", help=f"One of {', '.join(get_args(Backend))}. Default: auto."),
]
Config = Annotated[Path | None, typer.Option(metavar="YAML", help="The policy's traj_opt.yaml.")]
Generation = Annotated[
    int | None, typer.Option(min=1, max=2, help="The YOPO generation of an ONNX or torch2trt file.")
]
Upstream = Annotated[
    bool, typer.Option("--upstream", help="Upstream's exact arithmetic, with no guard or limits.")
]
Params = Annotated[Path | None, typer.Option(metavar="YAML", help="The node's parameter file.")]


def _positive(metres: float | None) -> float | None:
    if metres is not None and not 0 < metres <= 100:
        raise typer.BadParameter("give more than 0 and at most 100 metres")
    return metres


Tolerance = Annotated[
    float | None,
    typer.Option(
        metavar="METRES",
        callback=_positive,
        help="The largest end-point error that passes. Default: 0.01 in FP32, 0.05 in FP16, "
        "0.3 in INT8.",
    ),
]


def settings_from(params: Path | None, upstream: bool, **flags: Any) -> NodeSettings:
    """The parameter file's settings, overridden by the flags that were given."""
    values = read_parameter_file(params) if params else {}
    validate(NodeSettings, values, str(params))
    values.update({name: value for name, value in flags.items() if value is not None})
    if upstream:
        values["profile"] = "upstream"
    return validate(NodeSettings, values, "On the command line")
