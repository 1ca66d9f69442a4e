"""Options of `build` and `verify` for plain model files."""

from pathlib import Path
from typing import Annotated, Any

import typer

from policy_trt.errors import InputError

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
