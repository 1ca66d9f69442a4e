"""Which layers of a model to keep in FP32. Flight imports this, so it must not import onnx."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from pydantic import computed_field

from policy_trt.documents import Document

# The names of the nodes that make up one layer.
Layer = Sequence[str]
Suspect = TypeVar("Suspect")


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


def fewest(suspects: Sequence[Suspect], mends: Callable[[list[Suspect]], bool]) -> list[Suspect]:
    """The shortest head of `suspects` that mends the model, by doubling and then halving."""
    failing, count = 0, 1
    while suspects and not mends(list(suspects[:count])):
        if count >= len(suspects):
            return []
        failing, count = count, min(2 * count, len(suspects))
    while count - failing > 1:
        middle = (failing + count) // 2
        failing, count = (failing, middle) if mends(list(suspects[:middle])) else (middle, count)
    return list(suspects[:count])
