"""What the ONNX and TFLite exporters share, since both start with torch.export."""

import io
import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import torch

from policy_trt.errors import CheckError

# By input name, the axes whose size is chosen at run time.
FreeAxes = Mapping[str, Sequence[int]]


def dynamic_shapes(input_names: Iterable[str], free_axes: FreeAxes) -> list[dict[int, Any]]:
    # Unlike AUTO, DYNAMIC is an error where the model's code fixes the size.
    return [
        dict.fromkeys(free_axes.get(name, ()), torch.export.Dim.DYNAMIC) for name in input_names
    ]


@contextmanager
def quietly() -> Iterator[None]:
    """Exporters print pages of graphs and deprecations. What matters is raised, or checked."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with (
            warnings.catch_warnings(),
            redirect_stdout(io.StringIO()) as sink,
            redirect_stderr(sink),
        ):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


def frozen_axis(free_axes: FreeAxes, reason: str) -> CheckError:
    return CheckError(
        f"An axis of {', '.join(free_axes)} cannot stay dynamic: {reason}",
        "Give it one size in --shape, or keep int(), len() and loops over it out of forward.",
    )
