#!/usr/bin/env python3
"""Rebuilds the built-in bundle from the checkpoint.pth and checkpoint.yaml inside it."""

import os
import shutil
import tempfile
from pathlib import Path

from policy_trt.policy.bundle import CHECKPOINT, DEMO_FOLDER, Bundle, onnx_name
from policy_trt.workflows.bundle.conversion import convert_policy


def main() -> None:
    # So that the manifest records no path of this machine.
    os.chdir(DEMO_FOLDER)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "demo"
        manifest = convert_policy(Path(CHECKPOINT), folder, targets=["onnx"]).bundle.manifest
        # Engines are built from the FP32 file, so the package is spared the FP16 one.
        half = onnx_name("fp16")
        (folder / half).unlink()
        files = {name: checksum for name, checksum in manifest.files.items() if name != half}
        verdicts = [verdict for verdict in manifest.verification if verdict.subject != half]
        changes = {"files": files, "verification": verdicts}
        Bundle(folder, manifest.model_copy(update=changes)).write_manifest()
        shutil.copytree(folder, DEMO_FOLDER, dirs_exist_ok=True, copy_function=shutil.copyfile)


if __name__ == "__main__":
    main()
