"""Reading the command line, so that a mistake in it ends like any other bad input."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from policy_trt.cli.console import finish
from policy_trt.errors import one_line

# Typer exports only this subclass, and where its parent lives depends on Typer's release.
_UsageError: Any = typer.BadParameter.__base__


@contextmanager
def _reporting_mistakes(ctx: Any, words: Sequence[str]) -> Iterator[None]:
    as_json, is_bare = "--json" in words, not words and ctx.command.no_args_is_help
    try:
        yield
    except _UsageError as error:
        if is_bare:
            raise
        mistake = one_line(error.format_message())
        stop = "" if mistake.endswith((".", "?", "?)")) else "."
        finish({} if as_json else [], f"{mistake}{stop} See `{ctx.command_path} --help`.", 2)


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _reporting_mistakes(ctx, args):
            return super().parse_args(ctx, _with_shapes_joined(args))


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _reporting_mistakes(ctx, args):
            return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        with _reporting_mistakes(ctx, args):
            return super().resolve_command(ctx, args)


def _with_shapes_joined(words: list[str]) -> list[str]:
    """The numbers after --shape become one value, as an option's count is otherwise fixed."""
    joined: list[str] = []
    for word in words:
        in_shape = joined[-2:-1] == ["--shape"] or "".join(joined[-1:]).startswith("--shape=")
        if in_shape and re.fullmatch(r"[0-9:]+|-[0-9]+", word):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined
