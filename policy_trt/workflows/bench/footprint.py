"""Start-up time and memory, which only a fresh process for each row can show."""

import logging
import pickle
import re
import subprocess
import sys
import time
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from policy_trt.errors import CheckError, one_line
from policy_trt.runtime.devices import use_one_thread
from policy_trt.workflows.bench.rows import Rows

_CALLS = 10


def peak_memory_mib(process: int | str = "self") -> float:
    # getrusage would count the memory of the parent that the process was forked from.
    status = Path(f"/proc/{process}/status").read_text()
    return max(map(int, re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status))) / 1024


def footprint(rows: Rows, name: str) -> dict[str, float]:
    """The time from starting Python to the row's first result, and its peak resident memory."""
    request, began = pickle.dumps((rows.portable(), name)), time.monotonic()
    child = subprocess.run([sys.executable, "-m", __name__], input=request, capture_output=True)
    if child.returncode:
        last_words = one_line(child.stderr.decode(errors="replace")[-300:])
        raise CheckError(
            f"Row {name} failed in a process of its own ({last_words}). "
            "Free some memory, or choose fewer rows with --row."
        )
    ready_at, memory = map(float, child.stdout.split()[-2:])
    return {"start_s": ready_at - began, "peak_memory_mib": memory}


def _in_child() -> None:
    logging.disable(logging.WARNING)
    use_one_thread()
    rows, name = pickle.load(sys.stdin.buffer)
    with ExitStack() as closing, redirect_stdout(sys.stderr):
        subject, finished_at = rows.subject(name, closing), []
        for _ in range(_CALLS):
            subject.get_ready()
            subject.work()
            finished_at.append(time.monotonic())
    print(finished_at[0], peak_memory_mib())


if __name__ == "__main__":
    _in_child()
