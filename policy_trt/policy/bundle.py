"""A bundle: a folder that holds all that is needed to build, check and fly a policy."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Final, Literal

import numpy as np
from pydantic import Field, SerializeAsAny

from policy_trt.documents import Document, read_yaml, validate, yaml_bytes
from policy_trt.errors import InputError
from policy_trt.file_kinds import refuse_other_kinds
from policy_trt.policy.agreement import DEFAULT_TOLERANCE_M, BundlePrecision
from policy_trt.policy.kinds import stored_spec
from policy_trt.policy.model import Cases
from policy_trt.policy.source import Source
from policy_trt.policy.spec import PolicySpec, Positive
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.torch_archive import MAX_ARCHIVE_BYTES
from policy_trt.storage import read_bytes, sha256, write_atomically

FORMAT_VERSION: Final = 3
MANIFEST = "policy.yaml"
CHECKPOINT = "checkpoint.pth"
REFERENCE = "reference.npz"
# Enough to show a wrong or broken model, and few enough for every start on a CPU.
QUICK_CASES = 8
TORCH2TRT_FILE = "yopo_trt.pth"
TFLITE = "model.tflite"
ENGINES = "engines"
# The subject of an engine's verdict.
ENGINE = "TensorRT engine"
DEMO = "demo"
DEMO_FOLDER = Path(__file__).parent / DEMO

FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


def onnx_name(precision: BundlePrecision) -> str:
    return f"model_{precision}.onnx"


A_BUNDLE = "a bundle, which `policy-trt convert` makes"


class Manifest(Document):
    format_version: Literal[1, 2, 3]
    spec: SerializeAsAny[PolicySpec]
    source: Source
    precision: BundlePrecision
    # Whether the user named the precision. Version 1 did not record that.
    holds_precision: bool = False
    tolerance_m: dict[BundlePrecision, Positive]
    files: dict[FileName, str]
    spec_sha256: str
    verification: list[Verdict] = Field(default_factory=list)


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, location: str | Path) -> "Bundle":
        """Open a bundle's folder, or the built-in policy for the string `demo`."""
        folder = DEMO_FOLDER if location == DEMO else Path(location).expanduser()
        path = folder / MANIFEST
        if not path.is_file():
            refuse_other_kinds(folder, A_BUNDLE)
            problem = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
            raise InputError(
                f"{folder} {problem if folder.exists() else 'does not exist'}. "
                f"Give a bundle made by `policy-trt convert`, or `{DEMO}`."
            )
        values = read_yaml(path)
        version = values.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade policy_trt."
            )
        spec = stored_spec(values.get("spec", {}), f"{path}, under `spec`")
        manifest = validate(Manifest, {**values, "spec": spec}, str(path))
        if manifest.spec_sha256 != manifest.spec.checksum():
            raise InputError(
                f"The geometry in {path} was edited after conversion. "
                "Convert again with the right config."
            )
        if not {"fp32", manifest.precision} <= set(manifest.tolerance_m):
            raise InputError(f"{path} lacks a precision under `tolerance_m`. Convert again.")
        return cls(folder, manifest)

    @property
    def spec(self) -> PolicySpec:
        return self.manifest.spec

    def tolerance_m(self, precision: BundlePrecision) -> float:
        """FP32 stands in for the bundle's own precision, so it is never allowed more than that."""
        tolerances = DEFAULT_TOLERANCE_M | self.manifest.tolerance_m
        if precision == "fp32":
            return min(tolerances["fp32"], tolerances[self.manifest.precision])
        return tolerances[precision]

    def checksum(self, name: str) -> str:
        if name not in self.manifest.files:
            raise InputError(f"{self.folder} lists no {name}. Convert the checkpoint again.")
        return self.manifest.files[name]

    def read(self, name: str) -> bytes:
        """One of the bundle's files, as it was when the bundle was verified."""
        expected, path = self.checksum(name), self.folder / name
        content = read_bytes(path, MAX_ARCHIVE_BYTES) if path.exists() else b""
        if sha256(content) != expected:
            raise InputError(
                f"{path} is missing or has changed since conversion. "
                "Copy the whole bundle again, or convert again."
            )
        return content

    def reference(self, every_case: bool = False) -> tuple[Cases, np.ndarray]:
        """Inputs, and the source model's outputs for them."""
        rows = slice(None if every_case else QUICK_CASES)
        with np.load(io.BytesIO(self.read(REFERENCE))) as arrays:
            return Cases(arrays["depth_u8"], arrays["state"])[rows], arrays["outputs"][rows]

    def with_files(self, contents: Mapping[str, bytes]) -> "Bundle":
        """Write the files, and list them in a new manifest, which is still to be written."""
        for name, content in contents.items():
            write_atomically(self.folder / name, content)
        files = self.manifest.files | {name: sha256(content) for name, content in contents.items()}
        return Bundle(self.folder, self.manifest.model_copy(update={"files": files}))

    def write_manifest(self) -> None:
        # Only the verdicts of plain model files have these, and the manifest's format has neither.
        unstored = {"verification": {"__all__": {"differences", "advice"}}}
        stored = self.manifest.model_dump(mode="json", exclude=unstored)
        write_atomically(self.folder / MANIFEST, yaml_bytes(stored))


def reference_bytes(cases: Cases, outputs: np.ndarray) -> bytes:
    stream = io.BytesIO()
    np.savez_compressed(stream, depth_u8=cases.depth_u8, state=cases.state, outputs=outputs)
    return stream.getvalue()
