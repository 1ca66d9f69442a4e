"""What TensorRT learns about kernels, kept for next time.

TensorRT-RTX compiles them when an engine is loaded, and TensorRT proper times them in each build.

The cache only saves time, so nothing that is wrong with it is an error.
"""

import hashlib
import logging
import os
from pathlib import Path

from policy_trt.storage import sha256, write_atomically

log = logging.getLogger(__name__)

_KEPT_FILES = 32
_DIGEST_BYTES = hashlib.sha256().digest_size


def user_cache() -> Path:
    # Unlike Path.home(), expanduser does not raise for a service's user that has no home.
    home = Path(os.path.expanduser("~"))
    return Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache") / "policy_trt"


def with_checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest() + content


class KernelCache:
    """For one `subject`, such as an engine, on one `platform`: a TensorRT release and a GPU."""

    def __init__(self, subject: bytes, platform: str) -> None:
        key = sha256(f"{sha256(subject)} {platform}".encode())[:32]
        self.path = user_cache() / "kernels" / f"{key}.cache"
        self._stored = b""

    def load(self) -> bytes:
        """What was stored, or nothing. TensorRT itself is never shown a damaged file."""
        try:
            content = self.path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return b""
        except OSError as error:
            log.warning("The kernel cache cannot be read, so this start is slower: %s.", error)
            return b""
        if content != with_checksum(content[_DIGEST_BYTES:]):
            log.warning("%s is damaged, so this start is slower.", self.path)
            return b""
        self._stored = content[_DIGEST_BYTES:]
        return self._stored

    def store(self, kernels: bytes) -> None:
        # The same kernels may be serialised in another order.
        if len(kernels) == len(self._stored):
            return
        self._stored = kernels
        try:
            write_atomically(self.path, with_checksum(kernels))
            others = set(self.path.parent.glob("*.cache")) - {self.path}
            for path in sorted(others, key=os.path.getmtime, reverse=True)[_KEPT_FILES - 1 :]:
                path.unlink(missing_ok=True)
        except OSError as error:
            log.warning("The kernels were not saved, so the next start is slow too: %s.", error)
