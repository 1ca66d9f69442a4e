"""What every command shares: progress on standard error, one result, and an exit status."""

import ctypes
import errno
import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from typing import Any, TextIO

import typer
from rich import box
from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from policy_trt.cli.failures import explain


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which means that a check failed."""
        raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))


def plain_console(*, stderr: bool = False) -> Console:
    # Paths and messages come from users, and must never be read as markup.
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        result.add_column(heading, overflow="fold")
    for row in rows:
        result.add_row(*row)
    return result


@dataclass
class Report:
    """Filled in by a command: `data` is printed with --json, and `text` without."""

    progress: Progress
    data: dict[str, Any] = field(default_factory=dict)
    text: list[RenderableType] = field(default_factory=list)
    passed: bool = True

    def count(self, done: int, total: int, noun: str) -> None:
        description = f"{done} of {total} {noun}"
        self.progress.update(
            self.progress.task_ids[0], completed=done, total=total, description=description
        )
        if not self.progress.console.is_terminal and done * 10 // total > (done - 1) * 10 // total:
            self.progress.console.print(description)


class _StepHandler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__(logging.INFO)
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        self._console.print(prefix + record.getMessage(), soft_wrap=True)


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Standard output is for the result alone, and libraries print too, some of them from C."""
    standard_output = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(standard_output, 1)
        os.close(standard_output)


@contextmanager
def reporting(as_json: bool) -> Iterator[Report]:
    errors = plain_console(stderr=True)
    progress = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=errors,
        transient=True,
        disable=not errors.is_terminal,
    )
    progress.add_task("working", total=None)
    report, failure, status = Report(progress), "", 0
    log, handler = logging.getLogger("policy_trt"), _StepHandler(errors)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with _printing_to_stderr(), progress:
            yield report
    except Exception as error:
        if not (explained := explain(error)):
            raise
        failure, status = str(explained), explained.exit_status
    finally:
        log.removeHandler(handler)
    finish(report.data if as_json else report.text, failure, status or int(not report.passed))


def finish(result: dict[str, Any] | list[RenderableType], failure: str, status: int) -> None:
    """Prints one JSON object or some text, then any failure, and exits unless `status` is 0."""
    try:
        if isinstance(result, dict):
            extra = {"passed": False, "error": failure} if failure else {}
            print(json.dumps({**result, **extra}, allow_nan=False, default=str), flush=True)
        else:
            for part in result:
                plain_console().print(part, soft_wrap=isinstance(part, str))
    except OSError as error:
        _discard(sys.stdout)
        failure = failure or f"The result cannot be printed: {error.strerror}. Send it to a file."
        status = 2
    if failure:
        try:
            plain_console(stderr=True).print(f"error: {failure}", soft_wrap=True)
        except OSError:
            _discard(sys.stderr)
    if status:
        raise typer.Exit(status)


def _discard(stream: TextIO) -> None:
    """Python flushes its streams as it exits, and would fail on this one again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
