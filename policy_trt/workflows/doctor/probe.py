"""Trying a native library in a child process, which it may abort without ending the report."""

import json
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from policy_trt.errors import one_line

_PATIENCE_S = 120
# Libraries print too, so the answer comes behind a mark.
_MARK = "\nanswer:"
_IMPORT = """\
answer = {{"answer": getattr(importlib.import_module({module!r}), "__version__", "")}}
"""
_CALL = """\
from {module} import {function}
from policy_trt.errors import PolicyTrtError
try:
    answer = {{"answer": {function}()}}
except PolicyTrtError as error:
    answer = {{"refusal": error.cause, "remedy": error.remedy}}
"""
# cv_bridge only prints one of these when it is imported, and crashes when it is first used.
_NUMPY_CLASHES = ("compiled using NumPy 1", "_ARRAY_API not found", "multiarray failed to import")


@dataclass(frozen=True)
class Probe:
    """The child gave an `answer`, or a `refusal` with its `remedy`, or died of an `error`."""

    installed: bool = True
    answer: str = ""
    refusal: str = ""
    remedy: str = ""
    error: str = ""
    clashes_with_numpy: bool = False


def try_import(module: str) -> Probe:
    """The answer is the module's version."""
    if find_spec(module.partition(".")[0]) is None:
        return Probe(installed=False)
    return _probe(_IMPORT.format(module=module))


def try_call(function: Callable[[], str]) -> Probe:
    """The answer is what a module's function returns."""
    return _probe(_CALL.format(module=function.__module__, function=function.__name__))


def _probe(statements: str) -> Probe:
    program = (
        "import importlib, json, sys; sys.path[:] = sys.argv[1:]\n"
        f"{statements}print({_MARK!r} + json.dumps(answer))"
    )
    command = [sys.executable, "-c", program, *sys.path]
    try:
        child = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PATIENCE_S
        )
    except subprocess.TimeoutExpired:
        return Probe(error=f"it hung for {_PATIENCE_S} s")
    if any(sign in child.stderr for sign in _NUMPY_CLASHES):
        return Probe(error="it was built for NumPy 1", clashes_with_numpy=True)
    # A library that has damaged the heap may abort only at exit, after the answer.
    if child.returncode or _MARK not in child.stdout:
        return Probe(error=_how_it_ended(child.returncode, child.stderr.splitlines()))
    return Probe(**json.loads(child.stdout.rpartition(_MARK)[2].partition("\n")[0]))


def _how_it_ended(status: int, said: list[str]) -> str:
    if status < 0:
        # A failed C++ assertion is one long line, which ends with what was asserted.
        last_words = f", after: {said[-1][-120:].strip()}" if said else ""
        return f"it ended Python with {signal.Signals(-status).name}{last_words}"
    # An exception's message may run over several lines, after the indented traceback.
    errors = [line for line in said if "Error" in line and line[0] != " "]
    return one_line(errors[-1], 200) if errors else f"it ended Python with status {status}"
