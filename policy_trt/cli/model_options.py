"""Options for plain model files, as against bundles."""

from pathlib import Path
from typing import Annotated, Any

import typer

from policy_trt.errors import InputError

Shapes = Annotated[
    list[str] | None,
    typer.Option(
        "--shape",
        metavar="[NAME=]SIZES",
        help="An input's shape, once for each input: `224 224` for one image, `1x3x224x224`, or "
        "`images=1:8:70x3x224x224`, where an axis that varies is MIN:OPT:MAX.",
    ),
]
WeightsKey = Annotated[
    str | None,
    typer.Option(
        "--weights-key",
        metavar="KEY",
        help="Which set of weights to take from a file that holds several, such as `ema`. "
        "Default: those as trained, not an average.",
    ),
]
LeaveOut = Annotated[
    list[str] | None,
    typer.Option(
        "--leave-out",
        metavar="NAME",
        help="An entry of the checkpoint that seems needed, but is not. Repeatable.",
    ),
]
KeepFp32 = Annotated[
    list[str] | None,
    typer.Option(
        "--keep-fp32",
        metavar="PATTERN",
        help="Layers to leave out of FP16: a name or an operation type, with * and ? as "
        "wildcards. Repeat it for more.",
    ),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="LIBRARY",
        help="A TensorRT plugin library, whose code is run. Repeatable.",
    ),
]
Rtol = Annotated[
    float | None,
    typer.Option(
        "--rtol", help="Relative tolerance. Default: 0.001 in FP32, 0.01 in TF32, 0.02 in FP16."
    ),
]
Atol = Annotated[
    float | None,
    typer.Option(
        "--atol", help="Absolute tolerance. Default: rtol times the output's root mean square."
    ),
]
Inputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--inputs", metavar="NPZ", help="Verify on these named arrays, not seeded ones. Repeatable."
    ),
]


def refuse_for_bundle(**options: Any) -> None:
    given = [name for name, value in options.items() if value not in (None, [])]
    if given:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in given)
        raise InputError(
            f"A bundle has settings of its own. Leave out {flags}, or give a model file."
        )
