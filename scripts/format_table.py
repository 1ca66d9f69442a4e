#!/usr/bin/env python3
"""Prints the table in docs/convert.md: a policy's size, error, latency and score in each format.

It converts at the default tolerances. A format that fails them, or that this machine cannot make
or run, is left out with the reason.
"""

import argparse
import logging
import multiprocessing
import re
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from policy_trt.errors import PolicyTrtError
from policy_trt.policy.bundle import CHECKPOINT, DEMO_FOLDER, TFLITE, Bundle, onnx_name
from policy_trt.policy.engines.cache import EngineCache
from policy_trt.policy.loading import Backend, load_policy
from policy_trt.policy.model import Policy
from policy_trt.runtime.devices import use_one_thread
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.settings import PilotSettings
from policy_trt.sim.worlds_file import read_worlds
from policy_trt.workflows.bench.machine import describe_machine
from policy_trt.workflows.bench.subjects import Call
from policy_trt.workflows.bench.timing import time_in_turns
from policy_trt.workflows.bundle.conversion import convert_policy
from policy_trt.workflows.bundle.verification import reference_for
from policy_trt.workflows.fly.episode import fly_episode

WORLDS = Path(__file__).resolve().parents[1] / "test" / "data" / "forests" / "dense.json.gz"
SPEED = 4.0
HEADINGS = (
    *("Format", "Runs on", "Size, MB", "End-point error, m", "Same cell", "Latency, ms"),
    *("Arrived", "Collided", "Least clearance, m", "Time, s"),
)
CONVERSIONS: dict[str, dict[str, Any]] = {
    "fp32": {"precision": "fp32", "targets": ["onnx"]},
    "fp16": {"precision": "fp16", "targets": ["onnx"]},
    "int8": {"precision": "int8"},
    "tflite": {"targets": ["tflite"]},
}


@dataclass(frozen=True)
class Format:
    name: str
    conversion: str
    # None for a file that no backend flies as it is.
    backend: Backend | None
    # None for an engine.
    file: str | None

    def load(self, root: Path) -> Policy:
        bundle = Bundle.open(root / self.conversion)
        if self.backend is None:
            return Policy(bundle.spec, OnnxRunner(bundle.read(str(self.file)), threads=1))
        return load_policy(bundle.folder, self.backend, threads=1)

    def megabytes(self, root: Path) -> float:
        bundle = Bundle.open(root / self.conversion)
        if self.file:
            return len(bundle.read(self.file)) / 1e6
        engine = EngineCache(bundle).load()
        return len(engine.plan) / 1e6 if engine else 0


FORMATS = (
    Format("PyTorch FP32", "fp32", "torch", CHECKPOINT),
    Format("ONNX FP32", "fp32", "onnx", onnx_name("fp32")),
    Format("ONNX FP16", "fp16", None, onnx_name("fp16")),
    Format("ONNX INT8", "int8", "onnx", onnx_name("int8")),
    Format("TFLite FP32", "tflite", "litert", TFLITE),
    Format("TensorRT FP32", "fp32", "tensorrt", None),
    Format("TensorRT FP16", "fp16", "tensorrt", None),
)


def loaded_formats(
    checkpoint: Path, config: Path | None, root: Path, wanted: str
) -> dict[Format, Policy]:
    policies = {}
    for form in (form for form in FORMATS if re.search(wanted, form.name)):
        try:
            if not (folder := root / form.conversion).exists():
                made = convert_policy(
                    checkpoint, folder, config=config, **CONVERSIONS[form.conversion]
                )
                if made.int8:
                    layers = made.int8.quantised
                    print(
                        f"INT8: {len(layers.int8_layers)} layers, {len(layers.fp32_layers)} left "
                        f"in FP32, {layers.share_of_weights:.0%} of the weights",
                        file=sys.stderr,
                    )
            policies[form] = form.load(root)
        except PolicyTrtError as error:
            print(f"No {form.name}: {error}", file=sys.stderr)
    return policies


def score(root: Path, episodes: int, form: Format) -> list[str]:
    use_one_thread()
    logging.disable(logging.WARNING)
    with form.load(root) as policy:
        flights = [
            fly_episode(policy, PilotSettings(speed=SPEED), world, "ideal", None, seed)
            for seed, world in enumerate(read_worlds(WORLDS)[:episodes])
        ]
    times = [flight.time for flight in flights if flight.outcome == "arrived"]
    return [
        f"{len(times)} of {len(flights)}",
        str(sum(flight.outcome == "collided" for flight in flights)),
        f"{min(flight.least_clearance for flight in flights):.2f}",
        f"{statistics.median(times):.1f}" if times else "-",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", nargs="?", type=Path, default=DEMO_FOLDER / CHECKPOINT)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--episodes", type=int, default=100, choices=range(1, 101), metavar="N")
    parser.add_argument("--jobs", type=int, help="formats flown at once; default: one a core")
    parser.add_argument("--formats", default="", help="only those that match this expression")
    arguments = parser.parse_args()
    use_one_thread()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        policies = loaded_formats(arguments.checkpoint, arguments.config, root, arguments.formats)
        reference = reference_for(Bundle.open(root / next(iter(policies)).conversion))
        calls = [Call(f.name, "", policy.infer, reference.inputs) for f, policy in policies.items()]
        timings = time_in_turns(calls, 2.0, 30.0, lambda *_: None)

        print(describe_machine(), file=sys.stderr)
        print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
        # A CUDA context does not survive a fork.
        with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
            scores = pool.map(partial(score, root, arguments.episodes), policies)
            for (form, policy), timing, flown in zip(
                policies.items(), timings, scores, strict=True
            ):
                with policy:
                    figures = reference.measure(policy.runner, 1)
                cells = [
                    form.name,
                    policy.runner.description.removesuffix(", INT8"),
                    f"{form.megabytes(root):.1f}",
                    f"{figures.end_point_error_m:.2g}",
                    f"{figures.same_cell_fraction:.1%}",
                    # One thread's CPU time is its latency, less any waiting for other programs.
                    f"{timing['cpu_ms' if form.file else 'p50_ms']:.2f}",
                ]
                print("|", " | ".join(cells + flown), "|", flush=True)


if __name__ == "__main__":
    main()
