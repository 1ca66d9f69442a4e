"""World-frame velocity from odometry, whichever way its source fills the twist."""

import math
import statistics
from collections import deque
from typing import Literal, NamedTuple

import numpy as np

from policy_trt.geometry.frames import Triple, is_rotation, norm, rotated

TwistFrame = Literal["body", "world", "none"]

_DIFFERENCE_S = 0.1
# Stamps that part by this many of their usual intervals may have been stepped.
_IRREGULAR = 2.5
_MARK_EVERY_S, _MARKS_KEPT = 0.2, 20
# Over a shorter way, an estimator's corrections to its position would pass for motion.
_LEAST_TRAVEL_M, _LEAST_TRAVEL_IN_NOISE = 1.0, 4.0
_FASTEST_M_S = 50.0
_STRETCHES_KEPT, _STRETCHES_NEEDED = 50, 6
# Shares of the motion. A reading that is off by the first is doubtful, though an estimator's bias
# alone can do that. One that is off by the second says next to nothing about the motion.
DOUBTFUL_SHARE, USELESS_SHARE = 0.35, 0.7


class _Mark(NamedTuple):
    stamp: float
    position: np.ndarray
    reckoned: np.ndarray  # the way that the twist adds up to, read as body and as world


class TwistReader:
    """Also compares each reading of the twist with how the position really changes."""

    def __init__(self, twist_frame: TwistFrame) -> None:
        self._twist_frame = twist_frame
        self._stamp = self._interval = math.nan
        self._recent: deque[tuple[float, np.ndarray]] = deque(maxlen=500)
        self._velocity = np.zeros(3)
        self._reckoned = [0.0] * 6
        self._marks: deque[_Mark] = deque(maxlen=_MARKS_KEPT)
        self._noises: deque[float] = deque(maxlen=_MARKS_KEPT)
        self._errors: deque[tuple[float, float]] = deque(maxlen=_STRETCHES_KEPT)

    def velocity_world(
        self, stamp: float, position: np.ndarray, orientation_xyzw: np.ndarray, twist: np.ndarray
    ) -> np.ndarray:
        if not (is_rotation(orientation_xyzw) and norm(position) < 1e7):
            return twist
        elapsed, self._stamp = stamp - self._stamp, stamp
        if self._twist_frame == "none":
            return self._differenced(stamp, elapsed, position)
        as_world = twist.tolist()
        if not math.hypot(*as_world) < 1e7:
            return twist
        as_body = rotated(orientation_xyzw.tolist(), as_world)
        self._compare(elapsed, position, (*as_body, *as_world))
        return np.array(as_body) if self._twist_frame == "body" else twist

    def _differenced(self, stamp: float, elapsed: float, position: np.ndarray) -> np.ndarray:
        recent, usual = self._recent, self._interval
        if elapsed > 0:
            self._interval = elapsed
        if not abs(elapsed) < 1:
            recent.clear()
            self._velocity = np.zeros(3)
        elif elapsed < usual / _IRREGULAR or elapsed > usual * _IRREGULAR:
            # No speed is taken across a step in the stamps. The last one stands meanwhile.
            recent.clear()
        elif norm(position - recent[-1][1] - self._velocity * elapsed) > 0.1 + 10 * elapsed:
            # A jump, which the Pilot must see as one and not as speed.
            recent.clear()
        recent.append((stamp, position))
        while len(recent) > 2 and stamp - recent[1][0] >= _DIFFERENCE_S:
            recent.popleft()
        if stamp > recent[0][0]:
            self._velocity = (position - recent[0][1]) / (stamp - recent[0][0])
        return self._velocity

    def _compare(self, elapsed: float, position: np.ndarray, readings: Triple) -> None:
        marks = self._marks
        if not 0 <= elapsed < 1:
            marks.clear()
            elapsed = 0.0
        for part, reading in enumerate(readings):
            self._reckoned[part] += reading * elapsed
        if marks and self._stamp - marks[-1].stamp < _MARK_EVERY_S:
            return
        here = _Mark(self._stamp, position.copy(), np.reshape(self._reckoned, (2, 3)))
        if len(marks) > 1:
            self._noises.append(norm(position - 2 * marks[-1].position + marks[-2].position))
            self._judge_stretch_to(here)
        marks.append(here)

    def _judge_stretch_to(self, here: _Mark) -> None:
        """From the latest mark that is far enough away, if there is one."""
        least = max(_LEAST_TRAVEL_M, _LEAST_TRAVEL_IN_NOISE * statistics.median(self._noises))
        for mark in reversed(self._marks):
            motion = here.position - mark.position
            travel = norm(motion)
            if least <= travel < _FASTEST_M_S * (here.stamp - mark.stamp):
                body, world = here.reckoned - mark.reckoned - motion
                self._errors.append((norm(body) / travel, norm(world) / travel))
                return

    def relative_errors(self) -> dict[TwistFrame, float] | None:
        """How far each reading is from the motion, as a share of it; None before much motion."""
        if len(self._errors) < _STRETCHES_NEEDED:
            return None
        body, world = np.median(self._errors, axis=0).tolist()
        return {"body": body, "world": world}

    def better_frame(self) -> TwistFrame | None:
        """What `twist_frame` should be, if the motion shows that it is wrong."""
        errors = self.relative_errors()
        if errors is None or errors[self._twist_frame] < DOUBTFUL_SHARE:
            return None
        best = min(errors, key=errors.__getitem__)
        if errors[best] >= USELESS_SHARE:
            return "none"
        return best if errors[best] < errors[self._twist_frame] / 2 else None

    def warning(self) -> str:
        better = self.better_frame()
        if better is None:
            return ""
        read = "in either frame" if better == "none" else f"in the {self._twist_frame} frame"
        return (
            f"odometry's twist, read {read}, disagrees with its motion; set twist_frame to {better}"
        )
