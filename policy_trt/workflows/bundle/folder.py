"""Which folders a conversion may write to, and how it replaces a bundle that is there."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import get_args

from policy_trt.errors import InputError
from policy_trt.policy import bundle as layout
from policy_trt.policy.agreement import BundlePrecision
from policy_trt.storage import scratch_in

_OWN_NAMES = (
    layout.MANIFEST,
    layout.CHECKPOINT,
    layout.REFERENCE,
    layout.TORCH2TRT_FILE,
    layout.TFLITE,
    layout.ENGINES,
    *map(layout.onnx_name, get_args(BundlePrecision)),
)


def require_replaceable(output: Path) -> None:
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file, and a bundle is a folder. Choose another -o.")
    if output.resolve() == layout.DEMO_FOLDER.resolve():
        raise InputError(f"{output} is the built-in policy. Give -o a folder of its own.")
    # A mounted disk is never quite empty.
    if any(not path.name.startswith((".", "lost+found")) for path in output.glob("*")):
        manifest = output / layout.MANIFEST
        if not (manifest.is_file() and b"spec_sha256" in manifest.read_bytes()):
            raise InputError(f"{output} is not empty and not a bundle. Give -o a new folder.")


@contextmanager
def staged_bundle(output: Path) -> Iterator[Path]:
    """An empty folder, whose files replace the bundle's own only if the block succeeds.

    `output` itself stays, with the user's files in it, because it may be a mount point.
    """
    is_new = not output.exists()
    output.mkdir(parents=True, exist_ok=True)
    try:
        with scratch_in(output) as staging:
            yield staging
            _swap_in(staging, output)
    finally:
        if is_new and not any(output.iterdir()):
            output.rmdir()


def _swap_in(staging: Path, output: Path) -> None:
    """Should the power fail in between, the manifest's checksums refuse the mixture."""
    moves = []
    for name in _OWN_NAMES:
        moves += [(output / name, staging / f"{name}.previous"), (staging / name, output / name)]
    with ExitStack() as undoing:
        for source, target in moves:
            if source.exists():
                source.rename(target)
                undoing.callback(target.rename, source)
        undoing.pop_all()
