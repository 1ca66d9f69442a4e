"""Which folders a conversion may replace, and what it keeps of them."""

import shutil
from pathlib import Path
from typing import get_args

from policy_trt.errors import InputError
from policy_trt.policy import bundle as layout
from policy_trt.policy.agreement import BundlePrecision

_OWN_NAMES = {
    layout.MANIFEST,
    layout.CHECKPOINT,
    layout.REFERENCE,
    layout.TORCH2TRT_FILE,
    layout.TFLITE,
    layout.ENGINES,
    *map(layout.onnx_name, get_args(BundlePrecision)),
}


def require_replaceable(output: Path) -> None:
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file, and a bundle is a folder. Choose another -o.")
    if output.resolve() in (Path.cwd(), *Path.cwd().parents, layout.DEMO_FOLDER.resolve()):
        raise InputError(f"{output} is in use and cannot be replaced. Give -o a folder of its own.")
    if output.is_dir() and any(output.iterdir()):
        manifest = output / layout.MANIFEST
        if not (manifest.is_file() and b"spec_sha256" in manifest.read_bytes()):
            raise InputError(f"{output} is not empty and not a bundle. Give -o a new folder.")


def keep_users_files(old: Path, new: Path) -> None:
    if old.is_dir():
        shutil.copytree(
            old,
            new,
            symlinks=True,
            dirs_exist_ok=True,
            ignore=lambda folder, _: _OWN_NAMES if Path(folder) == old else (),
        )
