"""Writing files and folders so that an interruption never leaves half of one."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from policy_trt.errors import InputError


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def require_file(path: Path) -> None:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a user's file, refused unread if it is over `limit` bytes."""
    require_file(path)
    if path.stat().st_size > limit:
        raise InputError(
            f"{path} is over the {limit >> 20} MiB limit for this kind of file. "
            "Check that it is the right one."
        )
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _hidden_sibling(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}-{uuid.uuid4().hex[:8]}")


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _hidden_sibling(path, "partial")
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            # Drones are switched off by pulling the battery.
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` only if the block succeeds."""
    path = path.resolve()
    staging, previous = _hidden_sibling(path, "partial"), _hidden_sibling(path, "previous")
    staging.mkdir(parents=True)
    try:
        yield staging
        if path.exists():
            path.rename(previous)
        staging.rename(path)
    finally:
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(staging, ignore_errors=True)
        shutil.rmtree(previous, ignore_errors=True)
