"""Telling a blank wall from a covered lens. Neither gives readings."""

import math

from policy_trt.flight.jobs import MOSTLY_OPEN, Findings
from policy_trt.flight.settings import PilotSettings
from policy_trt.kernel import kernel

# The floor before a blank wall leaves the image by degrees, so the last frame has under this share.
_FADING = 0.3
_SPARE_S = 3.0


class BlankWalls:
    """A blank frame shows no space to be free, so excusing one lets the vehicle move only where
    it has looked before. A whole turn without any reading is no longer excused.
    """

    def __init__(self, settings: PilotSettings) -> None:
        self._longest = 360 / settings.max_yaw_rate_deg + _SPARE_S
        self._last_sound: Findings | None = None
        self._trying_since = math.inf

    def explain(self, time: float, findings: Findings, has_goal: bool) -> bool:
        """Whether this frame failed only for want of readings, and a near wall accounts for it."""
        if findings.failure is None:
            self._last_sound, self._trying_since = findings, math.inf
            return False
        self._trying_since = min(self._trying_since, time) if has_goal else math.inf
        last = self._last_sound
        return (
            findings.view is not None
            and last is not None
            and last.view is not None
            and last.valid_fraction < _FADING
            and kernel.open_share(last.view) < MOSTLY_OPEN
            and time - self._trying_since < self._longest
        )
