"""One whole benchmark: load every row, time them in turns, then start each afresh."""

import gc
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from policy_trt.documents import nearest
from policy_trt.errors import InputError, UnavailableError
from policy_trt.workflows.bench.footprint import footprint
from policy_trt.workflows.bench.machine import describe_machine
from policy_trt.workflows.bench.rows import FLOOR, FRAME, WORST_CASE, Rows
from policy_trt.workflows.bench.timing import time_in_turns

log = logging.getLogger(__name__)


def run_benchmark(
    rows: Rows,
    chosen: Sequence[str],
    seconds: float,
    rate: float,
    count: Callable[[int, int, str], None],
) -> dict[str, Any]:
    """With no row `chosen`, all that can run here; the others are listed with the reason."""
    for name in set(chosen) - set(rows.names):
        raise InputError(f"There is no row {name!r}. Did you mean {nearest(name, rows.names)}?")
    names = [name for name in rows.names if name in chosen or not chosen]
    # The row that the user came for is loaded first, and may not be left out.
    main = FRAME if FRAME in names else names[0]
    subjects, left_out = {}, {}
    with ExitStack() as closing:
        for name in sorted(names, key=lambda name: name != main):
            try:
                subjects[name] = rows.subject(name, closing)
            except (UnavailableError, InputError) as error:
                if chosen or name == main:
                    raise
                left_out[name] = str(error)
        # As in the node. Otherwise each full collection would walk all of PyTorch.
        gc.freeze()
        closing.callback(gc.unfreeze)
        results = time_in_turns(
            [subjects[name] for name in names if name in subjects],
            seconds,
            rate,
            lambda done, total: count(done, total, "rounds"),
        )
    log.info("Starting each row in a process of its own.")
    for result in results:
        if result["name"] not in (FLOOR, WORST_CASE):
            result.update(footprint(rows, result["name"]))
    return {"rows": results, "left_out": left_out, "rate_hz": rate, "machine": describe_machine()}
