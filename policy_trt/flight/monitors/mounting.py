"""Checking the camera's mounting and stamps against the world, for as long as the vehicle moves."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from policy_trt.flight.messages import State, Status
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.flight.monitors.hand_eye import TWIST_SPAN_S, Keyframe, Solver
from policy_trt.geometry.frames import wrap
from policy_trt.navigation.perception import View
from policy_trt.settings import PilotSettings

# What is measured, in the solver's order.
PARAMETERS = ("camera_roll_deg", "camera_pitch_deg", "camera_yaw_deg", "depth_stamp_delay")
_KEYFRAME_M, _KEYFRAME_RAD = 0.4, math.radians(10)
# While a large error is suspected, the vehicle goes this slowly, and is measured this often.
DOUBTFUL_M_S, _DOUBTFUL_KEYFRAME_M = 0.8, 0.12
# A stop that is planned with a wrong yaw leads elsewhere, so until a first reading the
# vehicle gains speed gently, which keeps its stop short.
UNTRIED_M_S2, _TRIAL_M = 1.0, 2.0
# A keyframe is set against the oldest of these last few that still shows much the same.
_KEYFRAMES_KEPT, _MOST_APART_M, _MOST_TURN_RAD, _MOST_AGE_S = 8, 1.6, math.radians(35), 5.0
_READINGS_KEPT, _READINGS_NEEDED = 15, 6
LARGE_ERROR_DEG, _MENDED_DEG, _MENDED_S = 6.0, 3.0, 0.025
# The clearance margin already allows for the first. A greater error misplaces what was last seen
# at about the second.
_COVERED_DEG, _LAST_SEEN_M = 1.5, 2.0
_WAYS = (
    ("is rolled {} degrees farther right", "is rolled {} degrees farther left"),
    ("looks {} degrees lower", "looks {} degrees higher"),
    ("looks {} degrees farther left", "looks {} degrees farther right"),
)

Bracket = tuple[StateEstimate, StateEstimate, float]


class Assessment(NamedTuple):
    measured: Mapping[str, float] = MappingProxyType(
        {}
    )  # the value to type, for each that is known
    margin: float = 0.0  # to add to the guard's
    fault: Status | None = None
    is_in_doubt: bool = False
    is_untried: bool = False  # until the yaw has a reading, or has had its chance of one


def advice_on(measured: Mapping[str, float], settings: PilotSettings) -> dict[str, str]:
    """For each parameter that is far enough from its measured value to be worth changing."""
    advice = {}
    for name, value in measured.items():
        is_an_angle = name.endswith("_deg")
        error = math.remainder(value - getattr(settings, name), 360)
        if abs(error) > (_MENDED_DEG if is_an_angle else _MENDED_S):
            advice[name] = f"Set {name} to {value:.{1 if is_an_angle else 3}f}."
    return advice


class MountingMonitor:
    """A surface that is measured from two places must agree with itself.

    `assessment` is replaced by the work that `watch` returns, on whichever thread does that.
    """

    def __init__(self, settings: PilotSettings) -> None:
        self.assessment = Assessment(is_untried=settings.check_mounting)
        self._level_way = 0.0
        self._settings, self._solver = settings, Solver(settings)
        self._last: StateEstimate | None = None
        self._keyframes: deque[Keyframe] = deque(maxlen=_KEYFRAMES_KEPT)
        self._errors: list[deque[float]] = [deque(maxlen=_READINGS_KEPT) for _ in PARAMETERS]
        self._partner: Keyframe | None = None
        self._named = math.inf

    def forget_places(self) -> None:
        """Odometry has broken, so no later pose can be set against an earlier one."""
        self._last, self._keyframes = None, deque(maxlen=_KEYFRAMES_KEPT)

    def watch(
        self, view: View, poses: Bracket, around: Callable[[float], Bracket]
    ) -> Callable[[Any], None] | None:
        """The work that this view calls for, if it was taken from somewhere new."""
        last, vehicle, keyframes = self._last, poses[1], self._keyframes
        step = _DOUBTFUL_KEYFRAME_M if self.assessment.is_in_doubt else _KEYFRAME_M
        if (
            last
            and math.dist(last.position, vehicle.position) < step
            and abs(math.remainder(last.yaw - vehicle.yaw, math.tau)) < _KEYFRAME_RAD
        ):
            return None
        self._last, earlier = vehicle, around(poses[2] - TWIST_SPAN_S)
        return lambda _: self._add(keyframes, self._solver.keyframe(view, poses, earlier))

    def _add(self, keyframes: deque[Keyframe], new: Keyframe) -> None:
        partners = (
            old
            for old in keyframes
            if new.time - old.time < _MOST_AGE_S
            and new.turn_from(old) < _MOST_TURN_RAD
            and math.dist(new.pose.position, old.pose.position) < _MOST_APART_M
        )
        old = next(partners, None)
        # A view serves twice at most, so that one bad view cannot make most of the readings.
        if old is not None and old is self._partner:
            keyframes.remove(old)
        self._partner = old
        if keyframes:
            self._level_way += math.dist(keyframes[-1].pose.position[:2], new.pose.position[:2])
        keyframes.append(new)
        if old is None:
            self.assessment = self.assessment._replace(is_untried=self._is_untried(new))
            return
        believed = [statistics.median(errors) if errors else 0.0 for errors in self._errors]
        told, is_overturned = self._solver.errors(old, new, np.array(believed))
        for readings in self._errors * is_overturned:
            readings.clear()
        for index, error in told.items():
            # Half a turn may be read from either side.
            near = 0.0 if is_overturned else believed[index]
            self._errors[index].append(near + wrap(error - near))
        self.assessment = self._assess()._replace(is_untried=self._is_untried(new))

    def _is_untried(self, view: Keyframe) -> bool:
        """With nothing upright in view, a wrong yaw neither shows nor matters."""
        is_read = self._errors[PARAMETERS.index("camera_yaw_deg")]
        # A vehicle that has set off briskly would have to brake to keep the gentler limit.
        may_begin = self._level_way < _KEYFRAME_M / 2
        is_due = self._level_way < _TRIAL_M and (may_begin or self.assessment.is_untried)
        return is_due and any(view.upright) and not is_read

    def _assess(self) -> Assessment:
        measured, margin, worst = {}, 0.0, (0.0, 0)
        for index, (name, readings) in enumerate(zip(PARAMETERS, self._errors, strict=True)):
            if len(readings) < _READINGS_NEEDED // 2:
                continue
            low, error, high = statistics.quantiles(readings, n=4, method="inclusive")
            typed = getattr(self._settings, name)
            if index == len(_WAYS):
                measured[name] = typed + error
                continue
            measured[name] = math.degrees(wrap(math.radians(typed) + error))
            # Readings that disagree show no more than most of them do, and a few only half that.
            trust = 1.5 if len(readings) >= _READINGS_NEEDED else 0.5
            size = math.degrees(min(abs(error), trust * max(low, -high, 0)))
            worst = max(worst, (size, index))
            margin = max(margin, _LAST_SEEN_M * math.radians(size - _COVERED_DEG))
        (size, index), fault = worst, self.assessment.fault
        if size > LARGE_ERROR_DEG:
            fault = self._fault(index, measured)
        elif fault and fault.bears_on[0] not in advice_on(measured, self._settings):
            fault = None
        most = _LAST_SEEN_M * math.radians(LARGE_ERROR_DEG - _COVERED_DEG)
        is_in_doubt = fault is None and any(
            math.degrees(abs(statistics.median(readings))) > LARGE_ERROR_DEG
            for readings in self._errors[: len(_WAYS)]
            if 0 < len(readings) < _READINGS_NEEDED
        )
        return Assessment(measured, most if is_in_doubt else min(margin, most), fault, is_in_doubt)

    def _fault(self, index: int, measured: dict[str, float]) -> Status:
        name, shown = PARAMETERS[index], self.assessment.fault
        if shown and shown.bears_on == (name,) and abs(measured[name] - self._named) < 1:
            return shown
        self._named = measured[name]
        error = math.remainder(measured[name] - getattr(self._settings, name), 360)
        way = _WAYS[index][error < 0].format(round(abs(error)))
        otherwise = (
            ", or odometry_frame to ned if odometry has z down" * (abs(error) > 90),
            "",
            ", unless it is odometry's heading that is wrong",
        )[index]
        reason = f"the camera {way} than it is set to; set {name} to {self._named:.1f}{otherwise}"
        return Status(State.WRONG_MOUNTING, reason, (name,))
