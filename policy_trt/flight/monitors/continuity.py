"""Telling the vehicle's motion from a move of the frame that it is reported in."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policy_trt.flight.messages import Odometry, State, Status
from policy_trt.flight.monitors.timing import Refusal
from policy_trt.geometry.frames import Pose, Triple, clamp, heading, norm, rotation_from_euler, wrap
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


class StateEstimate(NamedTuple):
    """The vehicle, at the flight time when it was measured. The kernel reads it by position."""

    time: float
    position: Triple
    orientation: Triple  # as x, y, z, w, of unit length
    velocity: Triple
    yaw: float  # of the camera

    @classmethod
    def of(cls, odometry: Odometry, time: float, camera_yaw: float = 0.0) -> "StateEstimate":
        """A copy, because the caller may write its next message into the same arrays."""
        x, y, z, w = odometry.orientation_xyzw.tolist()
        length = math.hypot(x, y, z, w)
        x, y, z, w = x / length, y / length, z / length, w / length
        yaw = wrap(math.atan2(x * y + z * w, 0.5 - y * y - z * z) + camera_yaw)
        position, velocity = odometry.position.tolist(), odometry.velocity_world.tolist()
        return cls(time, tuple(position), (x, y, z, w), tuple(velocity), yaw)

    def moved(self, shift: Pose) -> "StateEstimate":
        """In a frame that has moved, and turned about the vertical."""
        turn, (x, y, z, w) = heading(shift.rotation), self.orientation
        half_turn = complex(math.cos(turn / 2), math.sin(turn / 2))
        xy, zw = complex(x, y) * half_turn, complex(w, z) * half_turn
        return StateEstimate(
            self.time,
            tuple(shift.place(self.position).tolist()),
            (xy.real, xy.imag, zw.imag, zw.real),
            tuple(shift.rotation.dot(self.velocity).tolist()),
            wrap(self.yaw + turn),
        )


class OdometrySample(NamedTuple):
    estimate: StateEstimate
    message: Odometry  # Its arrays may have changed since.
    arrived_at: float
    is_timed: bool = True  # whether the estimate's time can be set against the one before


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
        has_its_stamp = previous and previous.message.stamp == sample.message.stamp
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
                self._yaw_rate = clamp(
                    wrap(sample.estimate.yaw - last.estimate.yaw) / elapsed, _MAX_YAW_RATE_RAD_S
                )
            return None
        before, position = last.estimate, np.array(sample.estimate.position)
        expected = before.position + np.multiply(before.velocity, elapsed)
        turn = wrap(sample.estimate.yaw - last.estimate.yaw - self._yaw_rate * elapsed)
        # The frame turns about the vehicle: a new heading alone leaves its position as it was.
        rotation = rotation_from_euler(yaw=turn)
        shift = Pose(position - rotation @ expected, rotation)
        reason = self._why_stop(last.message, sample.message, position - expected, turn)
        if not reason:
            return Discontinuity(None, shift)
        self.forget_resets()
        return Discontinuity(Status(State.ODOMETRY_JUMP, reason), shift)

    def _jump_in_gap(self, sample: OdometrySample, commanded: Trajectory) -> Discontinuity | None:
        """Across a gap, only the setpoint can show that the estimate has moved."""
        offset = sample.estimate.position - commanded.state(sample.arrived_at)[0]
        if norm(offset) <= self._settings.max_odometry_jump:
            return None
        fault = Status(State.ODOMETRY_JUMP, f"odometry came back {norm(offset):.1f} m away")
        return Discontinuity(fault, Pose(offset, np.eye(3)))

    def _breaks(self, last: OdometrySample, sample: OdometrySample) -> bool:
        before, after = last.message, sample.message
        if (after.resets, after.frame_id) != (before.resets, before.frame_id):
            return True
        longest = max(_elapsed(last, sample, False), sample.arrived_at - last.arrived_at)
        if (
            abs(wrap(sample.estimate.yaw - last.estimate.yaw))
            > _MAX_YAW_JUMP_RAD + _MAX_YAW_RATE_RAD_S * longest
        ):
            return True
        start, end = last.estimate.position, sample.estimate.position
        if math.dist(start, end) <= self._settings.max_odometry_jump:
            return False
        step, velocity = np.subtract(end, start), np.array(last.estimate.velocity)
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
    if stamps_stepped or not (last.is_timed and sample.is_timed):
        return sample.arrived_at - last.arrived_at
    return max(sample.estimate.time - last.estimate.time, 0)


def _size(offset: np.ndarray, turn: float) -> str:
    return f"{norm(offset):.2f} m and {abs(math.degrees(turn)):.0f} degrees"
