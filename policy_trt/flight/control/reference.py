"""The reference: the motion that setpoints are read from."""

import math

import numpy as np

from policy_trt.flight.messages import Setpoint
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.geometry.frames import Pose, Triple, heading, wrap
from policy_trt.geometry.gaze import FACING_RAD
from policy_trt.geometry.path import Path
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.selection import Author, Plan
from policy_trt.settings import PilotSettings

# The yaw rate is this many times the angle left, and takes the inverse to reach its limit.
_YAW_GAIN = 4.0
# A plan that is early or late by more than a setpoint may step the acceleration by this much.
_UNNOTICED_M_S2 = 0.5


class Reference:
    """Only the Pilot writes it. Its yaws are the camera's, and a setpoint's is the body's."""

    def __init__(self, settings: PilotSettings) -> None:
        self.limits = settings.limits(settings.speed)
        self.trajectory, self.author = Trajectory.hold(np.zeros(3), 0.0), Author.APPROACH
        self.time = self.yaw = self.wanted_yaw = self._yaw_rate = 0.0
        self.position: Triple = (0.0, 0.0, 0.0)  # as of `time`, which is the last setpoint's
        self.flown_m = dict.fromkeys(Author, 0.0)
        self._camera_yaw = math.radians(settings.camera_yaw_deg)
        self._period, self._is_guarded = settings.control_period, settings.guard
        self._told_yaw_rate: float | None = None
        self._course: float | None = None

    def follow(self, time: float, vehicle: StateEstimate) -> None:
        """Be where the vehicle is, so that taking control causes no jump."""
        position = kernel.position_at(vehicle, time)
        if math.hypot(*vehicle.velocity) < kernel.RESTING_M_S:
            self.trajectory = Trajectory.hold(position, time)
        else:
            self.trajectory = self.limits.straight_stop(position, vehicle.velocity, time)
        self.yaw = self.wanted_yaw = vehicle.yaw
        self._yaw_rate, self._told_yaw_rate, self.time = 0.0, None, time

    def can_hand_over_to(self, trajectory: Trajectory, time: float) -> bool:
        """Whether one that branches off the trajectory in force is still near enough to it."""
        if abs(time - trajectory.start_time) <= self._period:
            return True
        ours, theirs = kernel.state_at(self.trajectory, time), kernel.state_at(trajectory, time)
        return math.dist(ours[2], theirs[2]) <= _UNNOTICED_M_S2

    def fly(self, plan: Plan, course: float | None) -> None:
        """A policy's yaw rate holds until its trajectory brakes or is replaced."""
        assert plan.trajectory is not None
        self.trajectory, self.author, self._course = plan.trajectory, plan.author, course
        self._told_yaw_rate = None if plan.candidate is None else plan.proposal.yaw_rate

    def brake(self, time: float) -> None:
        self.trajectory, self._told_yaw_rate = self.limits.braked(self.trajectory, time), None

    def stop(self, time: float) -> None:
        """Brake, and stop turning."""
        self.brake(time)
        self.wanted_yaw = wrap(self.yaw + self._yaw_rate / _YAW_GAIN)

    def glide_to(self, place: Triple, time: float) -> None:
        self.trajectory = self.limits.glide(self.trajectory.state(time)[0], np.array(place), time)

    def creep_to(self, z: float, speed: float, time: float) -> None:
        """From rest, straight up or down, past the height band, to leave or meet the ground."""
        start, ramp = (
            self.trajectory.state(time)[0],
            max(0.5, math.sqrt(6 * speed / self.limits.jerk)),
        )
        rise = z - start[2]
        rate = math.copysign(min(speed, abs(rise) / ramp / 1.5), rise)
        steady = abs(rise / rate) - ramp
        heights = [(0, 0), (rate * ramp / 2, rate), (rise - rate * ramp / 2, rate), (rise, 0)]
        knots = [np.array([np.add(start, (0, 0, h)), (0, 0, v), (0, 0, 0)]) for h, v in heights]
        self.trajectory = Trajectory(Path.through(knots, [ramp, steady, ramp]), time)
        self.author = Author.APPROACH

    def shift(self, shift: Pose) -> None:
        self.trajectory = self.trajectory.moved(shift.rotation, shift.position)
        turn = heading(shift.rotation)
        self.yaw, self.wanted_yaw = wrap(self.yaw + turn), wrap(self.wanted_yaw + turn)
        self._course = None if self._course is None else wrap(self._course + turn)

    def setpoint(self, time: float, velocity_bias: np.ndarray | None = None) -> Setpoint:
        elapsed, self.time = time - self.time, time
        self._turn(elapsed)
        self.position, velocity, acceleration = kernel.state_at(self.trajectory, time)
        self.flown_m[self.author] += math.hypot(*velocity) * elapsed
        return Setpoint(
            np.array(self.position),
            np.array(velocity) if velocity_bias is None else velocity_bias + velocity,
            np.array(acceleration),
            wrap(self.yaw - self._camera_yaw),
            self._yaw_rate,
        )

    def _turn(self, elapsed: float) -> None:
        most, braking_from = (
            self.limits.yaw_rate,
            self.trajectory.start_time + self.trajectory.brake_after,
        )
        if self._told_yaw_rate is not None and self.time < braking_from:
            self.wanted_yaw = self.yaw + max(-most, min(self._told_yaw_rate, most)) / _YAW_GAIN
            # A guard knows only what it has seen, so both sides of the way are kept in view.
            if self._is_guarded and self._course is not None:
                aside = math.remainder(self.wanted_yaw - self._course, math.tau)
                self.wanted_yaw = self._course + max(-2 * FACING_RAD, min(aside, 2 * FACING_RAD))
        left = math.remainder(self.wanted_yaw - self.yaw, math.tau)
        change, most_change = (
            max(-most, min(_YAW_GAIN * left, most)) - self._yaw_rate,
            most * elapsed * _YAW_GAIN,
        )
        self._yaw_rate += max(-most_change, min(change, most_change))
        self.yaw = math.remainder(self.yaw + self._yaw_rate * elapsed, math.tau)
