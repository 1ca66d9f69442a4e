"""Telling the vehicle's motion from a move of the frame that it is reported in."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policy_trt.flight.messages import Odometry, State, Status
from policy_trt.flight.monitors.timing import Refusal
from policy_trt.geometry.frames import Pose, clamp, norm, rotation_from_euler, wrap
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.settings import PilotSettings

_MAX_YAW_JUMP_RAD, _MAX_YAW_RATE_RAD_S = math.radians(20), 6.0
_MAX_RESET_TURN_RAD = math.radians(15)


@dataclass(frozen=True)
class Discontinuity:
    """Odometry did not simply go on. Without a fault, it was a reset small enough to fly on."""

    fault: Status | None
    # Where the frame of the earlier messages lies in that of the later.
    shift: Pose | None = None


class OdometrySample(NamedTuple):
    """A message whose arrays will not change."""

    odometry: Odometry
    yaw: float
    arrived_at: float
    # By its stamp, or None if that cannot be set against the stamp before it.
    measured_at: float | None


class Continuity:
    """Sets each message against the one before it.

    The time between the two is known from their stamps and from their arrival, and either may
    mislead. So a message is no jump if any time up to the longer of those explains it.
    """

    def __init__(self, settings: PilotSettings) -> None:
        self._settings = settings
        # The last message that was followed, and the last of any kind.
        self._last: OdometrySample | None = None
        self._previous: OdometrySample | None = None
        self._yaw_rate = 0.0
        self.forget_resets()

    def forget_resets(self) -> None:
        self._reset_offset, self._reset_turn = np.zeros(3), 0.0

    def _recent(self, time: float) -> OdometrySample | None:
        """The last message, unless it is too old to set another against."""
        last = self._last
        return last if last and time - last.arrived_at <= self._settings.odometry_timeout else None

    def pass_over(self, sample: OdometrySample, why: Refusal) -> Discontinuity | None:
        """A message whose stamp is of no use may still show a second source, or bridge a gap."""
        previous, self._previous = self._previous, sample
        has_its_stamp = previous and previous.odometry.stamp == sample.odometry.stamp
        if previous and has_its_stamp and self._breaks(previous, sample):
            reason = "odometry gives two poses for one stamp; are two sources publishing?"
            return Discontinuity(Status(State.ODOMETRY_JUMP, reason))
        last = self._recent(sample.arrived_at)
        # A repeat may come from a source that has frozen, and then says nothing of the present.
        if why is Refusal.MISSTAMPED and last and not self._breaks(last, sample):
            self._last = sample
        return None

    def follow(
        self, sample: OdometrySample, stamps_stepped: bool, commanded: Trajectory | None
    ) -> Discontinuity | None:
        last = self._recent(sample.arrived_at)
        self._last = self._previous = sample
        if last is None:
            self._yaw_rate = 0.0
            return self._jump_in_gap(sample, commanded) if commanded else None
        elapsed = _elapsed(last, sample, stamps_stepped)
        if not self._breaks(last, sample):
            if elapsed > 0:
                self._yaw_rate = clamp(wrap(sample.yaw - last.yaw) / elapsed, _MAX_YAW_RATE_RAD_S)
            return None
        before, after = last.odometry, sample.odometry
        expected = before.position + before.velocity_world * elapsed
        turn = wrap(sample.yaw - last.yaw - self._yaw_rate * elapsed)
        # The frame turns about the vehicle: a new heading alone leaves its position as it was.
        rotation = rotation_from_euler(yaw=turn)
        shift = Pose(after.position - rotation @ expected, rotation)
        reason = self._why_stop(before, after, after.position - expected, turn)
        if not reason:
            return Discontinuity(None, shift)
        self.forget_resets()
        return Discontinuity(Status(State.ODOMETRY_JUMP, reason), shift)

    def _jump_in_gap(self, sample: OdometrySample, commanded: Trajectory) -> Discontinuity | None:
        """Across a gap, only the setpoint can show that the estimate has moved."""
        offset = sample.odometry.position - commanded.state(sample.arrived_at)[0]
        if norm(offset) <= self._settings.max_odometry_jump:
            return None
        fault = Status(State.ODOMETRY_JUMP, f"odometry came back {norm(offset):.1f} m away")
        return Discontinuity(fault, Pose(offset, np.eye(3)))

    def _breaks(self, last: OdometrySample, sample: OdometrySample) -> bool:
        before, after = last.odometry, sample.odometry
        if (after.resets, after.frame_id) != (before.resets, before.frame_id):
            return True
        longest = max(_elapsed(last, sample, False), sample.arrived_at - last.arrived_at)
        if abs(wrap(sample.yaw - last.yaw)) > _MAX_YAW_JUMP_RAD + _MAX_YAW_RATE_RAD_S * longest:
            return True
        step, velocity = after.position - before.position, before.velocity_world
        if norm(step) <= self._settings.max_odometry_jump:
            return False
        best_fit = min(max(step @ velocity / max(velocity @ velocity, 1e-12), 0), longest)
        return norm(step - velocity * best_fit) > self._settings.max_odometry_jump

    def _why_stop(self, before: Odometry, after: Odometry, offset: np.ndarray, turn: float) -> str:
        if after.frame_id != before.frame_id:
            return "odometry changed its frame; are two sources publishing?"
        if after.resets == before.resets:
            return f"odometry jumped by {_size(offset, turn)}"
        if not self._is_small(offset, turn) or norm(offset) > self._settings.max_odometry_jump:
            return f"the estimator was reset, by {_size(offset, turn)}"
        self._reset_offset, self._reset_turn = self._reset_offset + offset, self._reset_turn + turn
        if not self._is_small(self._reset_offset, self._reset_turn):
            return f"the estimator's resets add up to {_size(self._reset_offset, self._reset_turn)}"
        return ""

    def _is_small(self, offset: np.ndarray, turn: float) -> bool:
        return norm(offset) < self._settings.max_odometry_reset and abs(turn) < _MAX_RESET_TURN_RAD


def _elapsed(last: OdometrySample, sample: OdometrySample, stamps_stepped: bool) -> float:
    if stamps_stepped or last.measured_at is None or sample.measured_at is None:
        return sample.arrived_at - last.arrived_at
    return max(sample.measured_at - last.measured_at, 0)


def _size(offset: np.ndarray, turn: float) -> str:
    return f"{norm(offset):.2f} m and {abs(math.degrees(turn)):.0f} degrees"
