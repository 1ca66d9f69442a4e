#!/usr/bin/env python3
"""Trains the demo policy from nothing. docs/how-it-works.md describes the method and the result."""

import logging
import statistics
import time
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from policy_trt.cli.console import reporting
from policy_trt.errors import InputError, UnavailableError
from policy_trt.extras import require
from policy_trt.policy.bundle import CHECKPOINT, DEMO_FOLDER
from policy_trt.policy.yopo.checkpoint import read_checkpoint
from policy_trt.policy.yopo.upstream_config import read_config
from policy_trt.sim.layouts import Layout
from policy_trt.storage import write_atomically

CONFIG = (DEMO_FOLDER / CHECKPOINT).with_suffix(".yaml")
GENERATION_3_CONFIG = Path(__file__).parent / "trainer" / "generation_3.yaml"
REPORTS = 20

log = logging.getLogger("policy_trt.train")
app = typer.Typer(add_completion=False, rich_markup_mode=None)


@app.command()
def train(
    folder: Annotated[Path, typer.Argument(help="Where to write the checkpoint and its config.")],
    steps: Annotated[int, typer.Option(min=1, max=10**7, help="Of the optimiser.")] = 5000,
    batch: Annotated[int, typer.Option(min=2, max=4096, help="Images in a step.")] = 512,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of weights and worlds.")] = 0,
    generation: Annotated[int, typer.Option(min=2, max=3, help="Of YOPO.")] = 2,
    head_only: Annotated[
        bool, typer.Option("--head-only", help="Keep the built-in policy's backbone as it is.")
    ] = False,
    layout: Annotated[
        list[str] | None,
        typer.Option(help="Train in this layout of `policy-trt fly`, not in forests. Repeatable."),
    ] = None,
    cpu: Annotated[
        bool, typer.Option("--cpu", help="Use no GPU. For a few steps, or with --head-only.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Train the demo policy, and write it as an ordinary YOPO checkpoint.

    Example: scripts/train_demo.py trained
    """
    with reporting(as_json) as report:
        checkpoint, config = folder / CHECKPOINT, folder / CONFIG.name
        for path in (checkpoint, config):
            if path.exists():
                raise InputError(f"{path} already exists. Remove it, or give another folder.")
        layouts: list[Any] = layout or []
        if unknown := set(layouts) - set(known := get_args(Layout)):
            raise InputError(
                f"There is no layout {min(unknown)!r}. Choose from {', '.join(known)}."
            )
        torch = require("torch", "Training")
        if not cpu and not torch.cuda.is_available():
            raise UnavailableError("PyTorch finds no CUDA GPU. To try a few steps, pass --cpu.")
        folder.mkdir(parents=True, exist_ok=True)
        from policy_trt.policy.yopo.network import PolicyNetwork
        from trainer.trainer import Trainer

        source, parent = GENERATION_3_CONFIG if generation == 3 else CONFIG, None
        if head_only:
            built_in = read_checkpoint(DEMO_FOLDER / CHECKPOINT)
            parent = PolicyNetwork.from_checkpoint(built_in, read_config(CONFIG, 2))
        began, costs, recent = time.monotonic(), [], []
        with torch.device("cpu" if cpu else "cuda"):
            trainer = Trainer(read_config(source, generation), batch, seed, parent, layouts)
            for done, cost in enumerate(trainer.run(steps), start=1):
                recent.append(cost)
                if done * REPORTS // steps > (done - 1) * REPORTS // steps:
                    costs.append(statistics.fmean(recent))
                    recent.clear()
                    log.info("step %d of %d: cost %.3f", done, steps, costs[-1])
        write_atomically(checkpoint, trainer.checkpoint())
        write_atomically(config, source.read_bytes())

        seconds = time.monotonic() - began
        report.data.update(checkpoint=checkpoint, config=config, costs=costs, seconds=seconds)
        report.text.append(f"Wrote {checkpoint} and {config} after {seconds:.0f} s.")


if __name__ == "__main__":
    app()
