"""The reference: the motion that setpoints are read from."""

import math
from dataclasses import replace

import numpy as np

from policy_trt.flight.control.response_estimator import RESTING_M_S
from policy_trt.flight.messages import Setpoint
from policy_trt.flight.monitors.odometry import StateEstimate
from policy_trt.geometry.frames import Pose, bearing, clamp, heading, norm, wrap
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.route import BESIDE_M, LOOK_AHEAD_M
from policy_trt.navigation.selection import Author
from policy_trt.settings import PilotSettings

# The yaw rate is this many times the angle left, and takes the inverse to reach its limit.
_YAW_GAIN = 4.0


class Reference:
    """Its yaws are the camera's heading. Only a setpoint's is the body's."""

    def __init__(self, settings: PilotSettings) -> None:
        self.limits = settings.limits(settings.speed)
        self.speed_cap = math.inf  # what the vehicle can keep up with
        self.trajectory = Trajectory.hold(np.zeros(3), 0.0)
        self.yaw = self.wanted_yaw = self._yaw_rate = 0.0
        self._max_yaw_rate = math.radians(settings.max_yaw_rate_deg)
        self._camera_yaw = math.radians(settings.camera_yaw_deg)
        self._time, self._is_guarded = 0.0, settings.guard
        self._told_yaw_rate: float | None = None
        self._course: float | None = None
        self.author = Author.APPROACH
        self.flown_m = dict.fromkeys(Author, 0.0)

    @property
    def cruise(self) -> float:
        """The speed to plan for. The limit stays, so that a faster path can ease down to this."""
        return min(self.limits.speed, self.speed_cap)

    @property
    def cruising_limits(self) -> Limits:
        limits, cruise = self.limits, self.cruise
        if limits.cruise != cruise:
            limits = self.limits = replace(limits, cruise=cruise)
        return limits

    def follow(self, time: float, estimate: StateEstimate) -> None:
        """Be where the vehicle is, so that taking control causes no jump."""
        position, speed = estimate.position_at(time), norm(estimate.velocity)
        if speed < RESTING_M_S:
            self.trajectory = Trajectory.hold(position, time)
        else:
            self.trajectory = self.limits.straight_stop(position, estimate.velocity, time)
        self.yaw = self.wanted_yaw = estimate.yaw
        self._yaw_rate, self._told_yaw_rate, self._time = 0.0, None, time

    def fly(
        self, trajectory: Trajectory, author: Author, aim: np.ndarray, yaw_rate: float | None = None
    ) -> None:
        """Turn at `yaw_rate` until the trajectory brakes or is replaced, or else towards `aim`.

        A guard knows only what it has seen, so with one the path is always kept in view.
        """
        self.trajectory, self.author, self._told_yaw_rate = trajectory, author, yaw_rate
        self._course = course_of(trajectory)
        if self._course is not None:
            self.wanted_yaw = gaze(self._course, trajectory.path.origin, aim)

    def look_at(self, place: np.ndarray, time: float) -> None:
        offset = place - self.trajectory.state(time)[0]
        if norm(offset[:2]) > BESIDE_M / 2:
            self.wanted_yaw = bearing(offset)

    def brake(self, time: float) -> None:
        self.trajectory, self._told_yaw_rate = self.limits.braked(self.trajectory, time), None

    def stop(self, time: float) -> None:
        """Brake, and stop turning."""
        self.brake(time)
        self.wanted_yaw = wrap(self.yaw + self._yaw_rate / _YAW_GAIN)

    def shift(self, shift: Pose) -> None:
        self.trajectory = self.trajectory.moved(shift.rotation, shift.position)
        turn = heading(shift.rotation)
        self.yaw, self.wanted_yaw = wrap(self.yaw + turn), wrap(self.wanted_yaw + turn)
        self._course = None if self._course is None else wrap(self._course + turn)

    def is_at_rest(self, time: float) -> bool:
        return time >= self.trajectory.rest_time

    def has_come_to_rest(self) -> bool:
        """Whether the last setpoint, and so every later one, stands still."""
        return self.is_at_rest(self._time)

    def has_turned(self) -> bool:
        return abs(wrap(self.wanted_yaw - self.yaw)) < math.radians(5)

    def setpoint(self, time: float) -> Setpoint:
        elapsed, self._time = time - self._time, time
        braking_from = self.trajectory.start_time + self.trajectory.brake_after
        if self._told_yaw_rate is not None and time < braking_from:
            self.wanted_yaw = self.yaw + clamp(self._told_yaw_rate, self._max_yaw_rate) / _YAW_GAIN
            if self._is_guarded and self._course is not None:
                self.wanted_yaw = with_course_in_view(self.wanted_yaw, self._course)
        wanted_rate = clamp(_YAW_GAIN * wrap(self.wanted_yaw - self.yaw), self._max_yaw_rate)
        most_change = self._max_yaw_rate * elapsed * _YAW_GAIN
        self._yaw_rate += clamp(wanted_rate - self._yaw_rate, most_change)
        self.yaw = wrap(self.yaw + self._yaw_rate * elapsed)
        position, velocity, acceleration = self.trajectory.state(time)
        self.flown_m[self.author] += norm(velocity) * elapsed
        return Setpoint(
            position, velocity, acceleration, wrap(self.yaw - self._camera_yaw), self._yaw_rate
        )


# The camera faces a way within the first angle, and has both sides of it in view within twice that.
# A policy that heads off its aim by the second has gone astray.
FACING_RAD, ASTRAY_RAD = math.radians(15), math.radians(70)


def course_of(trajectory: Trajectory) -> float | None:
    """The yaw that points the camera down the path, unless the path goes nowhere."""
    east, north, _ = kernel.offset_ahead(trajectory, LOOK_AHEAD_M)
    return math.atan2(north, east) if math.hypot(east, north) > BESIDE_M else None


def with_course_in_view(yaw: float, course: float) -> float:
    """The nearest to `yaw` from which the camera still sees both sides of the way ahead."""
    return wrap(course + clamp(wrap(yaw - course), 2 * FACING_RAD))


def gaze(course: float, start: np.ndarray, aim: np.ndarray) -> float:
    """Along `course`, with a glance towards `aim`."""
    to_aim = math.atan2(aim.item(1) - start.item(1), aim.item(0) - start.item(0))
    return wrap(course + clamp(wrap(to_aim - course), 3 * FACING_RAD) / 2)
