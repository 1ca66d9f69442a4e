"""The recover command."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from policy_trt.cli import options
from policy_trt.cli.console import reporting
from policy_trt.errors import InputError
from policy_trt.recordings import recovery
from policy_trt.recordings.bag import Bag
from policy_trt.recordings.black_box import usual_folder
from policy_trt.recordings.log_reader import FlightLog

log = logging.getLogger(__name__)


def recover(
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[LOG]", help="A part of a flight log, or a folder. Default: the node's folder."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: NAME_recovered.mcap, here."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Copy a flight out of the black box, as one file that any MCAP reader opens.

    Example: policy-trt recover -o crash.mcap
    """
    with reporting(as_json) as report:
        bag = Bag((source or usual_folder()).expanduser(), log.warning)
        if not (flight := FlightLog.in_bag(bag)):
            raise InputError(f"{bag.path} is not a flight log. For a bag, run `ros2 bag reindex`.")
        output = (output or Path(f"{bag.parts[0].stem}_recovered.mcap")).expanduser()
        seconds = recovery.recover(flight, output)
        report.data = {"file": output, "parts": bag.parts, "duration_s": seconds}
        report.text.append(f"Wrote {output}: {seconds:.1f} s from {len(bag.parts)} parts.")
