#!/usr/bin/env python3
"""Checks this machine's GPU path: conversion by both routes, engines, the GPU tests and flights.

Needs the `sim` and `test` extras, a CUDA extra and TensorRT. What needs torch, torch2trt or ROS 2
is left out, with a note, where they are missing, so it runs on a vehicle too. Checkpoints given as
arguments are converted, and bundles are built, on copies.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from policy_trt import PolicyTrtError
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.builder import Precision
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.workflows.bundle.conversion import Route, convert_policy

ROOT = Path(__file__).resolve().parents[1]
# torch2trt cannot keep single layers in FP32, so it may rightly fall from FP16 to FP32.
PRECISIONS: dict[Route, tuple[Precision | None, ...]] = {
    "onnx": ("fp16", "fp32"),
    "torch2trt": (None, "fp32"),
}


def full_size_checkpoints(folder: Path) -> list[Path]:
    sys.path.insert(0, str(ROOT / "test"))
    from support.golden import write_checkpoint

    return [write_checkpoint(name, folder / f"{name}.pth") for name in ("gen1", "gen2", "gen3")]


def converts(checkpoint: Path, bundle: Path, via: Route, precision: Precision | None) -> bool:
    try:
        conversion = convert_policy(checkpoint, bundle, via=via, precision=precision)
    except PolicyTrtError as error:
        print(f"{bundle.name}: {error}")
        return False
    verdict = conversion.bundle.manifest.verification[-1]
    print(f"{bundle.name}: {verdict.status}; {verdict.agreement}", flush=True)
    return verdict.status == "passed"


def succeeds(*arguments: str | Path) -> bool:
    return subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT).returncode == 0


def conversions(checkpoints: list[Path], scratch: Path, jobs: int) -> list[bool]:
    routes: tuple[Route, ...] = ("onnx", "torch2trt") if find_spec("torch2trt") else ("onnx",)
    cases = [
        (checkpoint, scratch / f"{checkpoint.stem}-{via}-{precision or 'default'}", via, precision)
        for checkpoint in full_size_checkpoints(scratch) + checkpoints
        for via in routes
        for precision in PRECISIONS[via]
    ]
    # A CUDA context does not survive a fork.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(converts, *zip(*cases, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", type=Path, metavar="CHECKPOINT|BUNDLE")
    parser.add_argument("--jobs", type=int, default=4, help="checks at once; 1 on a Jetson")
    arguments = parser.parse_args()
    # Jobs that each spin a thread on every core slow each other down tenfold.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    print(f"{tensorrt().name} on {cuda.gpu_name()}")
    for module in ("torch", "torch2trt", "rclpy"):
        if not find_spec(module):
            print(f"{module} is not installed, so the checks that need it are left out.")

    results = []
    with tempfile.TemporaryDirectory() as name:
        scratch, bundles = Path(name), [path for path in arguments.policies if path.is_dir()]
        if find_spec("torch"):
            checkpoints = [path for path in arguments.policies if path not in bundles]
            results += conversions(checkpoints, scratch, arguments.jobs)
        for index, bundle in enumerate(bundles):
            copy = shutil.copytree(bundle, scratch / f"bundle{index}")
            results.append(succeeds("policy_trt", "build", copy))
    results.append(succeeds("policy_trt", "build", "demo"))
    flights = ("--episodes", "3", "--jobs", "1")
    results.append(succeeds("policy_trt", "fly", "demo", "--backend", "tensorrt", *flights))
    if find_spec("rclpy"):
        results.append(succeeds("policy_trt", "demo", "--backend", "tensorrt"))
    results.append(succeeds("pytest", "-q", "-m", "gpu", "-n", str(arguments.jobs)))
    print(f"{sum(results)} of {len(results)} checks passed.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except PolicyTrtError as error:
        sys.exit(f"error: {error}")
