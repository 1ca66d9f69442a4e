"""Where a bundle's engines are kept, and which of them suits this machine.

An engine's file name says what it was built from and for, and ends in a checksum of its
content. One atomic write therefore stores both the engine and all that is known about it.
"""

import logging
import os
import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import get_args

from policy_trt.errors import UnavailableError
from policy_trt.policy.agreement import BundlePrecision
from policy_trt.policy.bundle import DEMO_FOLDER, ENGINES, Bundle, onnx_name
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.kernel_cache import user_cache
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.storage import sha256, write_atomically

log = logging.getLogger(__name__)

NO_GPU = "no-gpu"
_DIGITS = 16
_LABEL = "policy_trt bundle: "


def engine_label(description: str) -> str:
    """A name for the network, which its engine keeps."""
    return _LABEL + description


@dataclass(frozen=True)
class StoredEngine:
    precision: BundlePrecision
    plan: bytes

    def description(self, label: str) -> str:
        """Given the loaded engine's label, which release 0.1 did not set."""
        return label.removeprefix(_LABEL) if label.startswith(_LABEL) else self.precision.upper()


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "-", text)


class EngineCache:
    """One engine for each GPU and TensorRT: the last that was chosen, in whatever precision."""

    def __init__(self, bundle: Bundle) -> None:
        try:
            gpu = cuda.gpu_name()
        except UnavailableError:
            gpu = NO_GPU
        manifest = bundle.manifest
        source = bundle.checksum(onnx_name("fp32"))
        weights = manifest.files.get(onnx_name(manifest.precision), source)
        self._key = (weights[:_DIGITS], _slug(tensorrt().name), _slug(gpu))
        # Bundles of the same weights may differ in what they allow, so they share no engine.
        identity = sha256(manifest.model_dump_json().encode())[:_DIGITS]
        self._own, shared = bundle.folder / ENGINES, user_cache() / ENGINES / identity
        writable = os.access(self._own if self._own.exists() else bundle.folder, os.W_OK)
        is_home = writable and bundle.folder != DEMO_FOLDER
        # New engines go to the first, so what it holds is the later choice.
        self._folders = (self._own, shared) if is_home else (shared, self._own)

    def _matching(self, folder: Path) -> list[tuple[BundlePrecision, Path]]:
        return [
            (precision, path)
            for precision in get_args(BundlePrecision)
            for path in sorted(folder.glob("_".join((precision, *self._key, "*.engine"))))
        ]

    def load(self) -> StoredEngine | None:
        """The intact engine for these weights, this TensorRT and this GPU, if there is one."""
        for precision, path in chain(*map(self._matching, self._folders)):
            plan = path.read_bytes()
            if path.stem.endswith(sha256(plan)[:_DIGITS]):
                return StoredEngine(precision, plan)
            log.warning("%s is damaged or was replaced, and is not used.", path)
        return None

    def why_none(self) -> str:
        """How the bundle's closest engine differs from the one that is needed."""
        labels = ("other weights", "another TensorRT", "another GPU")
        differences = [
            [
                f"{label} ({theirs})"
                for label, theirs, ours in zip(labels, fields[1:], self._key, strict=False)
                if theirs != ours
            ]
            for fields in (path.stem.split("_") for path in self._own.glob("*.engine"))
        ]
        closest = min(differences, key=len, default=[])
        if closest:
            return f"the bundle's engine was made for {' and '.join(closest)}"
        return "there is none for this machine yet"

    def store(self, precision: BundlePrecision, plan: bytes) -> Path:
        home = self._folders[0]
        path = home / f"{'_'.join((precision, *self._key, sha256(plan)[:_DIGITS]))}.engine"
        write_atomically(path, plan)
        for _, superseded in self._matching(home):
            if superseded != path:
                superseded.unlink(missing_ok=True)
        return path
