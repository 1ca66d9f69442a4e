"""Writing files and folders so that an interruption never leaves half of one."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from policy_trt.errors import InputError

SCRATCH_PREFIX = ".policy_trt-partial-"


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


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A hidden folder for work in progress. Those that killed runs left there are cleared."""
    for left in folder.glob(f"{SCRATCH_PREFIX}*"):
        # A run that is alive holds the lock on its own, from before it puts anything in it.
        with suppress(OSError):
            if any(left.iterdir()):
                with _locked(left):
                    shutil.rmtree(left)
    with ExitStack() as lock, tempfile.TemporaryDirectory("", SCRATCH_PREFIX, folder) as name:
        # Some network file systems have no locks, and there nothing is cleared.
        with suppress(OSError):
            lock.enter_context(_locked(Path(name)))
        yield Path(name)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_in(path.parent) as scratch:
        with (scratch / path.name).open("wb") as stream:
            stream.write(content)
            stream.flush()
            # Drones are switched off by pulling the battery.
            os.fsync(stream.fileno())
        (scratch / path.name).replace(path)
