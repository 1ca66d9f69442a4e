"""Where a bundle's engines are kept, and which of them suits this machine.

An engine's file name says what it was built from and for, and ends in a checksum of its
content. One atomic write therefore stores both the engine and all that is known about it.
"""

import logging
import os
import re
from dataclasses import astuple, dataclass
from pathlib import Path

from policy_trt.errors import UnavailableError
from policy_trt.policy.bundle import DEMO_FOLDER, ENGINES, Bundle, onnx_name
from policy_trt.runtime import cuda
from policy_trt.runtime.kernel_cache import user_cache
from policy_trt.runtime.tensorrt_library import tensorrt
from policy_trt.storage import sha256, write_atomically

log = logging.getLogger(__name__)

NO_GPU = "no-gpu"
_DIGITS = 16


@dataclass(frozen=True)
class _Key:
    precision: str
    weights: str
    tensorrt: str
    gpu: str

    @property
    def prefix(self) -> str:
        return "_".join(astuple(self))


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "-", text)


class EngineCache:
    def __init__(self, bundle: Bundle) -> None:
        try:
            gpu = cuda.gpu_name()
        except UnavailableError:
            gpu = NO_GPU
        precision = bundle.manifest.precision
        weights = bundle.checksum(onnx_name(precision))[:_DIGITS]
        self._key = _Key(precision, weights, _slug(tensorrt().name), _slug(gpu))
        self._own, self._shared = bundle.folder / ENGINES, user_cache() / ENGINES
        writable = os.access(self._own if self._own.exists() else bundle.folder, os.W_OK)
        self._home = self._own if writable and bundle.folder != DEMO_FOLDER else self._shared

    def _matching(self, folder: Path) -> list[Path]:
        return sorted(folder.glob(f"{self._key.prefix}_*.engine"))

    def load(self) -> bytes | None:
        """The intact engine for these weights, this TensorRT and this GPU, if there is one."""
        for path in self._matching(self._own) + self._matching(self._shared):
            plan = path.read_bytes()
            if path.stem.endswith(sha256(plan)[:_DIGITS]):
                return plan
            log.warning("%s is damaged or was replaced, and is not used.", path)
        return None

    def why_none(self) -> str:
        """How the bundle's closest engine differs from the one that is needed."""
        labels = ("another precision", "other weights", "another TensorRT", "another GPU")
        differences = [
            [
                f"{label} ({theirs})"
                for label, theirs, ours in zip(labels, fields, astuple(self._key), strict=False)
                if theirs != ours
            ]
            for fields in (path.stem.split("_") for path in self._own.glob("*.engine"))
        ]
        closest = min(differences, key=len, default=[])
        if closest:
            return f"the bundle's engine was made for {' and '.join(closest)}"
        return "there is none for this machine yet"

    def store(self, plan: bytes) -> Path:
        path = self._home / f"{self._key.prefix}_{sha256(plan)[:_DIGITS]}.engine"
        write_atomically(path, plan)
        for superseded in self._matching(self._home):
            if superseded != path:
                superseded.unlink(missing_ok=True)
        return path
