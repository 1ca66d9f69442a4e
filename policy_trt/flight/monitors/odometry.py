"""The vehicle's recent poses, and whether they can be trusted."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from policy_trt.flight.control.speed_governor import VelocityBias
from policy_trt.flight.messages import Odometry, State, Status
from policy_trt.flight.monitors.attitude import FROZEN_ATTITUDE, AttitudeMonitor
from policy_trt.flight.monitors.continuity import Continuity, Discontinuity, OdometrySample
from policy_trt.flight.monitors.sensors import StreamMonitor
from policy_trt.flight.monitors.timing import SLOW_CLOCK, Pace, Refusal
from policy_trt.geometry.frames import (
    Pose,
    heading,
    is_rotation,
    norm,
    wrap,
)
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.settings import PilotSettings

# Odometry is trusted again after this long without a fault.
SETTLE_S = 0.5
_MAX_POSITION_M, _MAX_SPEED_M_S = 1e7, 200.0
_MAX_EXTRAPOLATION_S = 0.1
_SPARE_S = 2.0


@dataclass(slots=True)
class StateEstimate:
    """One odometry message, at the flight time when it was measured."""

    time: float
    position: np.ndarray
    velocity: np.ndarray
    yaw: float  # of the camera
    report: tuple[float, ...]  # the position and the quaternion, as the kernel takes them

    def position_at(self, time: float) -> np.ndarray:
        ahead = min(time - self.time, _MAX_EXTRAPOLATION_S)
        (x, y, z), (east, north, up) = self.position.tolist(), self.velocity.tolist()
        return np.array((x + east * ahead, y + north * ahead, z + up * ahead))

    def moved(self, shift: Pose) -> "StateEstimate":
        """In a frame that has moved, and turned about the vertical."""
        position, turn = shift.place(self.position), heading(shift.rotation)
        cosine, sine, (x, y, z, w) = math.cos(turn / 2), math.sin(turn / 2), self.report[3:]
        xy, zw = complex(x, y) * complex(cosine, sine), complex(w, z) * complex(cosine, sine)
        report = (*position.tolist(), xy.real, xy.imag, zw.imag, zw.real)
        return StateEstimate(
            self.time, position, shift.rotation.dot(self.velocity), wrap(self.yaw + turn), report
        )


def why_unusable(odometry: Odometry) -> str:
    if not (
        norm(odometry.position) < _MAX_POSITION_M and norm(odometry.velocity_world) < _MAX_SPEED_M_S
    ):
        return "odometry holds a non-finite or absurd position or velocity"
    if not is_rotation(odometry.orientation_xyzw):
        return "odometry's quaternion is zero, non-finite or not of unit length"
    return ""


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
        # An autopilot flies a vehicle that tilts. Any other source may be a simple simulation.
        self.is_of_an_autopilot = False
        self._settings = settings
        self._mounting = settings.body_from_camera()
        self._camera_yaw = math.radians(settings.camera_yaw_deg)
        self._history: deque[StateEstimate] = deque(maxlen=2000)
        # Either stamp may be off, and a frame may wait for the one before it.
        self._history_s = 2 * settings.max_stamp_offset + settings.inference_timeout + _SPARE_S
        self._doubt: Status | None = None
        self._doubted_at = -math.inf

    @property
    def latest(self) -> StateEstimate | None:
        return self._history[-1] if self._history else None

    @property
    def cautions(self) -> list[str]:
        """What is wrong with odometry, but no reason to stop."""
        has_no_attitude = self.attitude.is_frozen and not self._must_tilt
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
        self.pace.add(now, odometry.stamp)
        timing = self.watch.read_stamp(time, now, odometry.stamp, odometry.prompt)
        orientation = odometry.orientation_xyzw / norm(odometry.orientation_xyzw)
        x, y, z, w = orientation.tolist()
        yaw = wrap(math.atan2(x * y + z * w, 0.5 - y * y - z * z) + self._camera_yaw)
        # Copies, because the caller may write its next message into the same arrays.
        position, velocity = odometry.position.astype(float), odometry.velocity_world.astype(float)
        kept = Odometry(
            odometry.stamp, position, orientation, velocity, odometry.frame_id, odometry.resets
        )
        if isinstance(timing, Refusal):
            rival = self.continuity.pass_over(OdometrySample(kept, yaw, time, None), timing)
            return rival and self.distrust(time, rival)

        report = (*position.tolist(), x, y, z, w)
        estimate = StateEstimate(time - timing.age, position, velocity, yaw, report)
        found = self.continuity.follow(
            OdometrySample(kept, yaw, time, estimate.time), timing.stepped, commanded
        )
        if (found and found.fault) or self.watch.problem(time):
            self._history.clear()
            self.velocity_bias = VelocityBias()
        elif found and found.shift:
            moved = [earlier.moved(found.shift) for earlier in self._history]
            self._history = deque(moved, self._history.maxlen)
        elif odometry.prompt and self._settings.correct_velocity_bias:
            # Only PX4's own odometry is known to hold the very velocity that it steers by.
            before = self._history[-1]
            mean_velocity = (before.velocity + velocity) / 2
            self.velocity_bias.add(
                estimate.time - before.time, position - before.position, mean_velocity
            )
        self._history.append(estimate)
        while estimate.time - self._history[0].time > self._history_s:
            self._history.popleft()
        self.frame_id = odometry.frame_id
        self.watch.accept(time)
        self.attitude.add(time, kept)
        if found is None and self.attitude.is_frozen and self._must_tilt:
            found = Discontinuity(Status(State.ATTITUDE_FROZEN, FROZEN_ATTITUDE))
        return self.distrust(time, found) if found and found.fault else found

    def distrust(self, time: float, found: Discontinuity) -> Discontinuity:
        if time - self._doubted_at >= SETTLE_S:
            self._doubt = found.fault
        self._doubted_at = time
        return found

    def problem(self, time: float) -> Status | None:
        if time - self._doubted_at < SETTLE_S:
            return self._doubt
        return self.watch.problem(time)

    def camera_at(self, time: float) -> Pose:
        pose = kernel.camera_between(*self._around(time), self._mounting, np.empty((4, 3)))
        return Pose(pose[0], pose[1:])

    def _around(self, time: float) -> tuple[tuple[float, ...], tuple[float, ...], float]:
        """The reports before and after `time`, and its share of the way between them."""
        after = self._history[-1]
        if time < after.time:
            for before in reversed(self._history):
                if before.time <= time:
                    share = (time - before.time) / (after.time - before.time)
                    return before.report, after.report, share
                after = before
        position = after.position_at(max(time, after.time - _MAX_EXTRAPOLATION_S))
        return after.report, (*position.tolist(), *after.report[3:]), 1.0
