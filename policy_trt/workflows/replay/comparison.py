"""Two backends on one flight."""

from typing import Any

import numpy as np

from policy_trt.policy.agreement import compare
from policy_trt.policy.model import Policy

_WORST_OF = ("end_point_error_m", "velocity_error_m_s", "acceleration_error_m_s2", "score_error")


class ComparedPolicy(Policy):
    """Answers as `policy`, and gives `other` the same inputs.

    Two Pilots would drift apart at the first near tie, and then be asked different questions.
    """

    _may_bypass_infer = False

    def __init__(self, policy: Policy, other: Policy, tolerance_m: float) -> None:
        super().__init__(policy.spec, policy.runner)
        self._other, self._tolerance_m = other, tolerance_m
        self._frames = self._same_cell = self._failed = 0
        self._first_failure = self._chooses = ""
        self._worst = dict.fromkeys(_WORST_OF, 0.0)

    def infer(self, depth: np.ndarray, state: np.ndarray) -> np.ndarray:
        ours, theirs = super().infer(depth, state), self._other.infer(depth, state)
        agreement = compare(self.spec, ours[None], theirs[None], self._tolerance_m)
        self._frames, self._chooses = self._frames + 1, agreement.chooses
        self._same_cell += agreement.same_cell_fraction == 1
        self._failed += not agreement.passed
        self._first_failure = self._first_failure or agreement.failure
        for name, worst in self._worst.items():
            self._worst[name] = max(worst, getattr(agreement, name) or 0.0)
        return ours

    def as_json(self) -> dict[str, Any]:
        failure = self._first_failure if self._frames else "no frame was planned on"
        return {
            "backend": self._other.runner.description,
            "passed": not failure,
            "failure": failure,
            "frames": self._frames,
            "frames_over_tolerance": self._failed,
            "chooses": self._chooses,
            "frames_with_same_cell": self._same_cell,
            "tolerance_m": self._tolerance_m,
            **self._worst,
        }
