"""Telling a blank wall, or the sky, from a covered lens. None of them gives readings."""

import math

from policy_trt.flight.jobs import MOSTLY_OPEN, Findings
from policy_trt.flight.settings import PilotSettings
from policy_trt.kernel import kernel

# The floor before a blank wall leaves the image by degrees, so the last frame has under this share.
_FADING = 0.3
_SPARE_S = 3.0
# A vehicle that brakes leans back, and from this angle on its camera may lose the ground.
_LEANING_BACK_DEG = 12.0


class BlankViews:
    """A blank frame shows no space to be free, so excusing one lets the vehicle move only where
    it has looked before. A whole turn without any reading is no longer excused.
    """

    def __init__(self, settings: PilotSettings) -> None:
        self._longest = 360 / settings.max_yaw_rate_deg + _SPARE_S
        self._last_sound: Findings | None = None
        self._trying_since, self._is_unbroken = math.inf, False
        self._skyward = math.sin(math.radians(_LEANING_BACK_DEG - settings.camera_pitch_deg))

    def explain(self, time: float, findings: Findings, has_goal: bool) -> bool:
        """Whether this frame failed only for want of readings, and its view accounts for that."""
        if findings.failure is None:
            self._last_sound, self._trying_since = findings, math.inf
            self._is_unbroken = True
            return False
        self._trying_since = min(self._trying_since, time) if has_goal else math.inf
        last, camera = self._last_sound, findings.camera
        if camera is None or last is None or time - self._trying_since >= self._longest:
            return False
        # A lens that is covered fails before the brake that it causes.
        self._is_unbroken &= camera.rotation.item(2, 0) > self._skyward
        return self._is_unbroken or (
            last.view is not None
            and last.valid_fraction < _FADING
            and kernel.open_share(last.view) < MOSTLY_OPEN
        )
