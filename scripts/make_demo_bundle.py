#!/usr/bin/env python3
"""Rebuilds the built-in bundle from the checkpoint.pth and checkpoint.yaml inside it."""

import os
import shutil
import tempfile
from pathlib import Path

from policy_trt.policy.bundle import CHECKPOINT, DEMO_FOLDER
from policy_trt.workflows.conversion import convert_policy


def main() -> None:
    # So that the manifest records no path of this machine.
    os.chdir(DEMO_FOLDER)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "demo"
        # docs/demo-policy.md says why it is not FP16.
        convert_policy(Path(CHECKPOINT), folder, precision="fp32", targets=["onnx"])
        shutil.copytree(folder, DEMO_FOLDER, dirs_exist_ok=True, copy_function=shutil.copyfile)


if __name__ == "__main__":
    main()
