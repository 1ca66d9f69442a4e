#!/usr/bin/env python3
"""Checks this machine's GPU path: conversion by both routes, the GPU tests, and a flight.

Needs the `all` and `test` extras, a CUDA extra and TensorRT. What needs torch2trt or ROS 2 is
left out, with a note, where they are missing. Checkpoints given as arguments are converted too.
"""

import argparse
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from policy_trt import PolicyTrtError
from policy_trt.runtime import cuda
from policy_trt.runtime.tensorrt_builder import Precision
from policy_trt.runtime.tensorrt_library import tensorrt
from policy_trt.workflows.conversion import Route, convert_policy

ROOT = Path(__file__).resolve().parents[1]
PRECISIONS: tuple[Precision, ...] = ("fp16", "fp32")


def full_size_checkpoints(folder: Path) -> list[Path]:
    sys.path.insert(0, str(ROOT / "test"))
    from support.golden import write_checkpoint

    return [write_checkpoint(name, folder / f"{name}.pth") for name in ("gen1", "gen2")]


def converts(checkpoint: Path, bundle: Path, via: Route, precision: Precision) -> bool:
    try:
        conversion = convert_policy(checkpoint, bundle, via=via, precision=precision)
    except PolicyTrtError as error:
        print(f"{bundle.name}: {error}")
        return False
    verdict = conversion.bundle.manifest.verification[-1]
    print(f"{bundle.name}: {verdict.status}; {verdict.agreement}")
    return verdict.status == "passed"


def succeeds(*arguments: str) -> bool:
    return subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", nargs="*", type=Path)
    checkpoints = parser.parse_args().checkpoints
    print(f"{tensorrt().name} on {cuda.gpu_name()}")
    for module in ("torch2trt", "rclpy"):
        if not find_spec(module):
            print(f"{module} is not installed, so the checks that need it are left out.")
    routes: tuple[Route, ...] = ("onnx", "torch2trt") if find_spec("torch2trt") else ("onnx",)

    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for checkpoint in full_size_checkpoints(Path(scratch)) + checkpoints:
            for via in routes:
                for precision in PRECISIONS:
                    bundle = Path(scratch) / f"{checkpoint.stem}-{via}-{precision}"
                    results.append(converts(checkpoint, bundle, via, precision))
    results.append(succeeds("pytest", "-q", "-m", "gpu", "-n", "4"))
    if find_spec("rclpy"):
        results.append(succeeds("policy_trt", "demo", "--backend", "tensorrt"))
    print(f"{sum(results)} of {len(results)} checks passed.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except PolicyTrtError as error:
        sys.exit(f"error: {error}")
