"""What to tell the user of a model that fails in FP16. Flight imports this, so it needs no onnx."""

import shlex
from dataclasses import dataclass
from typing import Literal

from pydantic import computed_field

from policy_trt.documents import Document


@dataclass(frozen=True)
class Finding:
    layer: str
    operation: str
    problem: str

    def __str__(self) -> str:
        return f"{self.layer} ({self.operation}) {self.problem}"


class Advice(Document):
    """The layers at fault, and those to keep in FP32, which are none if nothing helped."""

    findings: list[Finding]
    keep_fp32: tuple[str, ...] = ()
    confirmed_on: Literal["", "emulation", "engine"] = ""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        found = "FP16 rounding between layers does not explain it."
        if self.findings:
            found = f"In FP16, {'; '.join(map(str, self.findings))}."
        if not self.keep_fp32:
            return f"{found} No few layers mend it: try --precision fp32, or a wider tolerance."
        flags = " ".join(f"--keep-fp32 {shlex.quote(name)}" for name in self.keep_fp32)
        return f"{found} It passes with: {flags}"
