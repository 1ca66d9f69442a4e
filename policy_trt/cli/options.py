"""Arguments that several commands take."""

import logging
import re
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from policy_trt.config_folder import config_folder
from policy_trt.documents import nearest, validate
from policy_trt.errors import InputError
from policy_trt.policy.loading import Backend
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.parameter_files import (
    DEFAULT_NODE,
    likely_node,
    read_parameter_file,
    read_source,
    values_for,
)

log = logging.getLogger(__name__)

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
    int | None, typer.Option(min=1, max=3, help="The YOPO generation of an ONNX or torch2trt file.")
]
Upstream = Annotated[
    bool, typer.Option("--upstream", help="Upstream's exact arithmetic, with no guard or limits.")
]
Params = Annotated[
    list[Path] | None,
    typer.Option(metavar="YAML", help="The node's parameter file. Repeat it to merge several."),
]
CameraPreset = Annotated[
    str | None,
    typer.Option("--camera", metavar="NAME", help="A preset, such as d435. --params overrides it."),
]
Video = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Film the image, the map and the paths, as .mp4, .webm, .gif or .webp."
    ),
]
NodeName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Whose sections of --params to read, such as /uav1/policy_trt.",
    ),
]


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


def settings_from(
    params: list[Path] | None = None,
    camera: str | None = None,
    node: str | None = None,
    *,
    upstream: bool = False,
    **flags: Any,
) -> NodeSettings:
    """The settings that launch would give the node: the preset, the files, then the flags given."""
    preset = [_preset(camera)] if camera is not None else []
    values = read_parameter_file(*preset) if preset else {}
    values |= _from_files(params or [], node)
    validate(NodeSettings, values, " with ".join(map(str, [*(params or []), *preset])))
    values.update({name: value for name, value in flags.items() if value is not None})
    if upstream:
        values["profile"] = "upstream"
    return validate(NodeSettings, values, "On the command line")


def _preset(camera: str) -> Path:
    presets = {path.stem: path for path in sorted(config_folder().glob("cameras/*.yaml"))}
    if camera not in presets:
        raise InputError(
            f"There is no camera preset {camera!r}. Did you mean {nearest(camera, presets)}? "
            f"The presets are {', '.join(presets)}."
        )
    return presets[camera]


def _from_files(paths: list[Path], node: str | None) -> dict[str, Any]:
    sources = [read_source(path.expanduser()) for path in paths]
    for source in sources:
        if source.is_plain:
            log.warning("%s has no `ros__parameters` section, which the node needs.", source.name)
    if node is not None:
        if not re.fullmatch(r"/?\w+(/\w+)*", node):
            raise InputError(
                f"--node-name is {node!r}. Give a full name, such as /uav1/policy_trt."
            )
        return values_for("/" + node.removeprefix("/"), sources)
    node = likely_node(sources)
    if node != DEFAULT_NODE:
        log.info("Reading the parameters of %s.", node)
    try:
        return values_for(node, sources)
    except InputError as error:
        raise InputError(f"{error} To read it as another node would, give --node-name.") from error
