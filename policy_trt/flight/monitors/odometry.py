"""The vehicle's recent poses, and whether they can be trusted."""

import math
from collections import deque

import numpy as np

from policy_trt.flight.messages import Odometry, State, Status
from policy_trt.flight.monitors.attitude import FROZEN_ATTITUDE, AttitudeMonitor
from policy_trt.flight.monitors.continuity import (
    Continuity,
    Discontinuity,
    OdometrySample,
    StateEstimate,
)
from policy_trt.flight.monitors.odometry_frames import OdometryFrames, UprightMonitor
from policy_trt.flight.monitors.sensors import StreamMonitor
from policy_trt.flight.monitors.timing import SLOW_CLOCK, Pace, Refusal
from policy_trt.geometry.frames import (
    is_rotation,
    norm,
    shortened,
)
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.settings import PilotSettings

# Odometry is trusted again after this long without a fault.
SETTLE_S = 0.5
_MAX_POSITION_M, _MAX_SPEED_M_S = 1e7, 200.0
_SPARE_S = 2.0
_BIAS_SMOOTHING_S = 1.0
# A sound estimator stays under the first, and gets its setpoints unchanged.
_IGNORED_M_S, _MOST_M_S = 0.1, 1.0


def why_unusable(odometry: Odometry) -> str:
    if not (
        norm(odometry.position) < _MAX_POSITION_M and norm(odometry.velocity_world) < _MAX_SPEED_M_S
    ):
        return "odometry holds a non-finite or absurd position or velocity"
    if not is_rotation(odometry.orientation_xyzw):
        return "odometry's quaternion is zero, non-finite or not of unit length"
    return ""


class VelocityBias:
    """How much the reported velocity exceeds the rate at which the position changes.

    The autopilot steers by both, so a bias holds the vehicle off its setpoint: with PX4's default
    gains, by a metre for each m/s, however slowly it flies. The same bias in the velocity that it
    is asked for cancels that. It is measured without the setpoints, so a vehicle that is held fast
    or blown off course winds nothing up.
    """

    def __init__(self) -> None:
        self._bias = np.zeros(3)
        self.correction: np.ndarray | None = None  # what to add to a setpoint's velocity

    def add(self, before: StateEstimate, after: StateEstimate) -> None:
        elapsed, moved = after.time - before.time, np.subtract(after.position, before.position)
        excess = (np.add(before.velocity, after.velocity) / 2 - self._bias) * elapsed - moved
        self._bias += excess / (_BIAS_SMOOTHING_S + elapsed)
        size = min(norm(self._bias) - _IGNORED_M_S, _MOST_M_S)
        self.correction = shortened(self._bias.copy(), size) if size > 0 else None


class OdometryMonitor:
    """Its poses are all in the frame of the newest message, whatever resets lie between."""

    def __init__(self, settings: PilotSettings) -> None:
        self.watch = StreamMonitor(
            "odometry",
            settings.odometry_timeout,
            settings,
            late=State.ODOMETRY_LATE,
            repeated=State.ODOMETRY_LATE,
            misstamped=State.ODOMETRY_STAMP,
        )
        self.frame_id = ""
        self.continuity, self.pace = Continuity(settings), Pace()
        self.attitude, self.velocity_bias = AttitudeMonitor(), VelocityBias()
        self._frames, self._upright = OdometryFrames(settings), UprightMonitor(settings)
        # An autopilot flies a vehicle that tilts. Any other source may be a simple simulation.
        self.is_of_an_autopilot = False
        self._settings = settings
        self.latest: StateEstimate | None = None
        self._camera_yaw = math.radians(settings.camera_yaw_deg)
        self._history: deque[StateEstimate] = deque(maxlen=2000)
        # Either stamp may be off, and a frame may wait for the one before it.
        self._history_s = 2 * settings.max_stamp_offset + settings.inference_timeout + _SPARE_S
        self._doubt: Status | None = None
        self._doubted_at = -math.inf

    @property
    def cautions(self) -> list[str]:
        """What is wrong with odometry, but no reason to stop."""
        has_no_attitude = bool(self.attitude.is_frozen and not self._must_tilt)
        return [SLOW_CLOCK] * self.pace.is_slow + [FROZEN_ATTITUDE] * has_no_attitude

    @property
    def _must_tilt(self) -> bool:
        return self.is_of_an_autopilot or self.attitude.has_tilted

    def add(
        self, time: float, now: float, odometry: Odometry, commanded: Trajectory | None = None
    ) -> Discontinuity | None:
        reason = why_unusable(odometry)
        if reason:
            status = Status(State.ODOMETRY_INVALID, reason)
            self.watch.refuse(time, status)
            return self.distrust(time, Discontinuity(status))
        if self._frames.changes_anything:
            odometry = self._frames.converted(odometry)
        self.pace.add(now, odometry.stamp)
        timing = self.watch.read_stamp(time, now, odometry.stamp, odometry.prompt)
        age = None if isinstance(timing, Refusal) else timing.age
        estimate = StateEstimate.of(odometry, time - (age or 0), self._camera_yaw)
        sample = OdometrySample(estimate, odometry, time, is_timed=age is not None)
        if isinstance(timing, Refusal):
            rival = self.continuity.pass_over(sample, timing)
            return rival and self.distrust(time, rival)

        if askew := self._upright.add(time, estimate, odometry.frame_id):
            self.watch.refuse(time, askew)
            return self.distrust(time, Discontinuity(askew))
        found = self.continuity.follow(sample, timing.stepped, commanded)
        if (found and found.fault) or self.watch.problem(time):
            self._history.clear()
            self.velocity_bias = VelocityBias()
        elif found and found.shift:
            moved = [earlier.moved(found.shift) for earlier in self._history]
            self._history = deque(moved, self._history.maxlen)
        elif odometry.is_steered_by and self._settings.correct_velocity_bias:
            self.velocity_bias.add(self._history[-1], estimate)
        self._history.append(estimate)
        while estimate.time - self._history[0].time > self._history_s:
            self._history.popleft()
        self.latest, self.frame_id = estimate, odometry.frame_id
        self.watch.accept(time)
        self.attitude.add(time, estimate)
        if found is None and self.attitude.is_frozen and self._must_tilt:
            found = Discontinuity(Status(State.ATTITUDE_FROZEN, FROZEN_ATTITUDE))
        return self.distrust(time, found) if found and found.fault else found

    def distrust(self, time: float, found: Discontinuity) -> Discontinuity:
        # The first cause stays on show, but a jump is over at once, and a mismatch lasts.
        states = [fault and fault.state for fault in (self._doubt, found.fault)]
        if time - self._doubted_at >= SETTLE_S or states == [
            State.ODOMETRY_JUMP,
            State.FRAME_MISMATCH,
        ]:
            self._doubt = found.fault
        self._doubted_at = time
        return found

    def problem(self, time: float) -> Status | None:
        if time - self._doubted_at < SETTLE_S:
            return self._doubt
        return None if time <= self.watch.usable_until else self.watch.problem(time)

    def around(self, time: float) -> tuple[StateEstimate, StateEstimate, float]:
        """The estimates before and after `time`, or the nearest twice, as the kernel takes them."""
        after = self._history[-1]
        if time < after.time:
            for before in reversed(self._history):
                if before.time <= time:
                    return before, after, time
                after = before
        return after, after, time
