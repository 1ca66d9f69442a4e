"""Fitting paths inside the limits of speed, acceleration and place, their stop included."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from policy_trt.kernel import kernel
from policy_trt.planning.frames import norm
from policy_trt.planning.trajectory import BRAKE_RAMP_S, Trajectory, at_rest, quintic

# The rest of the acceleration limit is left for turning while braking.
_BRAKING_SHARE = 0.75


@dataclass(frozen=True)
class Limits:
    speed: float
    acceleration: float
    lowest: np.ndarray  # the corners of the fence and height band
    highest: np.ndarray
    reaction_time: float  # how long a plan is flown before it brakes by itself

    def brake_time(self, speed: float) -> float:
        return max(speed / (_BRAKING_SHARE * self.acceleration), BRAKE_RAMP_S) + BRAKE_RAMP_S

    def fastest_stop_within(self, distance: float) -> float:
        """The speed from which reacting and braking take `distance`."""
        deceleration = _BRAKING_SHARE * self.acceleration
        delay = self.reaction_time + BRAKE_RAMP_S
        return deceleration * (math.sqrt(delay**2 + 2 * max(distance, 0) / deceleration) - delay)

    def contains(self, position: np.ndarray) -> bool:
        return bool(((self.lowest <= position) & (position <= self.highest)).all())

    def brake_time_from(self, start: np.ndarray) -> float:
        """For a path that begins in the state `start`, and may gain speed before it brakes."""
        _, (vx, vy, vz), (ax, ay, az) = start.tolist()
        ahead = 2 * self.reaction_time
        soon = math.hypot(vx + ahead * ax, vy + ahead * ay, vz + ahead * az)
        return self.brake_time(min(self.speed, max(math.hypot(vx, vy, vz), soon) + 0.5))

    def arrival(
        self, start: np.ndarray, goal: np.ndarray, keep_duration: float, time: float
    ) -> Trajectory | None:
        """The path that ends at rest on `goal`. `keep_duration` is tried first if positive."""
        # The path slows by itself, and a brake comes on top of that.
        coefficients, brake_time = np.empty((3, 6)), 2 * self.brake_time_from(start)
        timing = kernel.arrive(self.packed, start, goal, keep_duration, brake_time, coefficients)
        return self.trajectory(coefficients, *timing, time) if timing else None

    def glide(self, position: np.ndarray, target: np.ndarray, time: float) -> Trajectory:
        """A slow move from rest to rest."""
        inside = np.clip(
            target, np.minimum(self.lowest, position), np.maximum(self.highest, position)
        )
        distance, speed = norm(inside - position), min(self.speed, 1.0) or 1.0
        # A rest-to-rest quintic peaks at 1.875 d / T and 5.78 d / T^2.
        duration = max(1.9 * distance / speed, math.sqrt(12 * distance / self.acceleration), 0.5)
        coefficients = quintic(at_rest(position), at_rest(inside), duration)
        return Trajectory(coefficients, duration, time)

    def braked(self, trajectory: Trajectory, time: float) -> Trajectory:
        """`trajectory`, stopping as soon as the limits allow and no farther along its path."""
        elapsed = time - trajectory.start_time
        if elapsed >= min(trajectory.brake_after, trajectory.duration):
            return trajectory
        quickest = self.brake_time(norm(trajectory.state(time)[1]))
        brake_time = kernel.brake_sooner(self.packed, trajectory.path, elapsed, quickest)
        if brake_time is None:
            return trajectory
        return replace(trajectory, brake_after=elapsed, brake_time=brake_time)

    @cached_property
    def packed(self) -> np.ndarray:
        """As the kernel takes them."""
        scalars = [self.speed, self.acceleration, self.reaction_time]
        return np.concatenate([scalars, self.lowest, self.highest], dtype=float)

    def trajectory(
        self, coefficients: np.ndarray, duration: float, brake_time: float, time: float
    ) -> Trajectory:
        brake_after = self.reaction_time if duration > self.reaction_time else math.inf
        return Trajectory(coefficients, duration, time, brake_after, brake_time)
