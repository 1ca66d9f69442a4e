"""Telling a blank wall, or the sky, from a covered lens. None of them gives readings."""

import math

from policy_trt.flight.jobs import Findings
from policy_trt.flight.settings import PilotSettings
from policy_trt.flight.states import State
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View


class BlankViews:
    """A blank frame is explained if what the camera last read has since left its view, as when the
    vehicle leans back or turns. Such a frame shows no space to be free, so accepting it lets the
    vehicle move only where it has looked before. Two whole turns without a reading are too many.
    """

    def __init__(self, settings: PilotSettings) -> None:
        self._longest, self._few = 720 / settings.max_yaw_rate_deg, settings.min_valid_fraction
        self._last_sound: View | None = None
        self._trying_since, self._is_explained = math.inf, False
        self._is_blank = self._is_retracing = False

    def retrace(self) -> None:
        """The way back is known, so a camera that is blank now need not show it."""
        self._is_retracing = self._is_blank

    def explain(self, time: float, findings: Findings, state: State | None) -> bool:
        """Whether this frame failed only for want of readings, and may be flown by all the same.

        `state` is that of the mission, if there is one.
        """
        if findings.view is None:
            return False
        was_blank, self._is_blank = self._is_blank, findings.failure is not None
        self._is_retracing &= self._is_blank and state is not None
        if not self._is_blank:
            self._last_sound, self._trying_since = findings.view, math.inf
            return False
        if not was_blank:
            # A covered lens fails before the brake that it causes, so the first frame decides.
            self._is_explained = self._last_sound is not None and (
                kernel.share_gone_missing(self._last_sound, findings.view) < 2 * self._few
            )
        is_held_up = state not in (None, State.FLYING, State.ASSISTED)
        self._trying_since = min(self._trying_since, time) if is_held_up else math.inf
        is_brief = time - self._trying_since < self._longest
        return self._is_retracing or (self._is_explained and is_brief)
