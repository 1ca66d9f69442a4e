"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal

# A `note` is advice. `unknown` means that a check which matters had too little to go on.
Outcome = Literal["ok", "note", "unknown", "failed"]
VISIBLE_VENV = "/usr/bin/python3 -m venv --system-site-packages"


@dataclass(frozen=True)
class Check:
    name: str
    status: Outcome
    finding: str
    remedy: str = ""

    @property
    def passed(self) -> bool:
        return self.status in ("ok", "note")
