"""The --shape option, which takes as many sizes as follow it."""

import re
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

Shapes = Annotated[
    list[str] | None,
    typer.Option(
        "--shape",
        metavar="[NAME=]SIZES",
        help="An input's shape, once for each input: `224 224` for one image, `1x3x224x224`, or "
        "`images=1:8:70x3x224x224`, where an axis that varies is MIN:OPT:MAX.",
    ),
]


class ShapeCommand(TyperCommand):
    """Joins the numbers after --shape into one value, as an option's count is otherwise fixed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined: list[str] = []
        for word in args:
            in_shape = joined[-2:-1] == ["--shape"] or "".join(joined[-1:]).startswith("--shape=")
            if in_shape and re.fullmatch(r"[0-9:]+|-[0-9]+", word):
                joined[-1] += f" {word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)
