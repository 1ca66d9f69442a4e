#!/usr/bin/env python3
"""Checks the converter on this machine's GPU with ResNet-50 and ViT-base.

Each is exported, built in FP16 for batches of 1 to 70, and verified at 1, 7 and 70. Needs the
`convert` extra, a CUDA extra, TensorRT and transformers.
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD_OPTIONS = {"resnet50": [], "vit_base": ["--keep-fp32", "LayerNormalization"]}
PROFILE = ["--shape", "1:70:70x3x224x224"]


def check(name: str, prefix: str, folder: Path) -> bool:
    model, engine = str(folder / f"{name}.onnx"), str(folder / f"{name}.engine")
    for command in (
        [
            "export",
            f"examples/pretrained.py:{prefix}{name}",
            "-o",
            model,
            "--shape",
            "1:2:4x3x224x224",
        ],
        ["build", model, *PROFILE, "--precision", "fp16", *BUILD_OPTIONS[name]],
        ["verify", engine, "--shape", "1:7:70x3x224x224"],
    ):
        result = subprocess.run(
            [sys.executable, "-m", "policy_trt", *command], cwd=ROOT, capture_output=True, text=True
        )
        print(f"$ policy-trt {' '.join(command)}\n{result.stdout}", flush=True)
        if result.returncode:
            print(result.stderr, flush=True)
            return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeded", action="store_true", help="seeded weights, with no download")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the files here")
    arguments = parser.parse_args()
    prefix = "seeded_" if arguments.seeded else ""
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        folder = (arguments.keep or Path(scratch)).resolve()
        results = list(pool.map(lambda name: check(name, prefix, folder), BUILD_OPTIONS))
    print(f"{sum(results)} of {len(results)} models passed.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
