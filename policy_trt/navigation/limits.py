"""Fitting paths inside the limits of speed, acceleration, jerk and place, their stop included."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from policy_trt.geometry.frames import norm
from policy_trt.geometry.path import Path, at_rest
from policy_trt.geometry.trajectory import BRAKE_RAMP_S, Trajectory
from policy_trt.kernel import kernel

# The rest of the acceleration limit is left for turning while braking.
_BRAKING_SHARE = 0.75
# The rest of the jerk limit is left for the path's own changes of acceleration.
_BRAKING_JERK_SHARE = 0.85
_LEAST_BAND_M = 0.5


@dataclass(frozen=True)
class Limits:
    speed: float
    acceleration: float
    jerk: float  # may be infinite
    lowest: np.ndarray  # the corners of the fence and height band
    highest: np.ndarray
    reaction_time: float  # how long a plan is flown before it brakes by itself
    cruise: float = 0.0  # a long, slow path is flown quicker, up to this speed

    @cached_property
    def brake_ramp(self) -> float:
        """How long the brake takes to reach its full strength."""
        deceleration = _BRAKING_SHARE * self.acceleration
        return max(deceleration / (_BRAKING_JERK_SHARE * self.jerk), BRAKE_RAMP_S)

    def brake_time(self, speed: float) -> float:
        # From a low speed, the brake must fade before it has reached its full strength.
        ramp = max(math.sqrt(speed / (_BRAKING_JERK_SHARE * self.jerk)), BRAKE_RAMP_S)
        ramp = min(ramp, self.brake_ramp)
        return max(speed / (_BRAKING_SHARE * self.acceleration), ramp) + ramp

    def fastest_stop_within(self, distance: float) -> float:
        """The speed, up to the limit, from which reacting and braking take `distance` or less."""

        def fits(speed: float) -> bool:
            # Half a ramp is spare, for the guard's samples and for speed gained before the brake.
            delay = self.reaction_time + BRAKE_RAMP_S / 2
            return speed * (delay + self.brake_time(speed) / 2) <= distance

        slow, fast = (self.speed if fits(self.speed) else 0.0), self.speed
        while fast - slow > 1e-12:
            middle = (slow + fast) / 2
            slow, fast = (middle, fast) if fits(middle) else (slow, middle)
        return slow

    def under(self, ceiling: float) -> "Limits":
        if ceiling >= self.highest.item(2):
            return self
        height = min(max(ceiling, self.lowest[2] + _LEAST_BAND_M), self.highest[2])
        return replace(self, highest=np.array((*self.highest[:2], height)))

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
        coefficients, brake_time = np.empty((1, 3, 6)), 2 * self.brake_time_from(start)
        timing = kernel.arrive(self, start, goal, keep_duration, brake_time, coefficients)
        return self.trajectory(coefficients, *timing, time) if timing else None

    def glide(self, position: np.ndarray, target: np.ndarray, time: float) -> Trajectory:
        """A slow move from rest to rest."""
        inside = np.clip(
            target, np.minimum(self.lowest, position), np.maximum(self.highest, position)
        )
        distance, speed = norm(inside - position), min(self.speed, 1.0) or 1.0
        # A rest-to-rest quintic peaks at 1.875 d / T, 5.78 d / T^2 and 60 d / T^3.
        duration = max(
            1.9 * distance / speed,
            math.sqrt(12 * distance / self.acceleration),
            (65 * distance / self.jerk) ** (1 / 3),
            0.5,
        )
        path = Path.through([at_rest(position), at_rest(inside)], [duration])
        return Trajectory(path, time, brake_ramp=self.brake_ramp)

    def straight_stop(self, position: np.ndarray, velocity: np.ndarray, time: float) -> Trajectory:
        brake_time = self.brake_time(norm(velocity))
        path = Path.straight(position, velocity, brake_time)
        return Trajectory(path, time, 0.0, brake_time, self.brake_ramp)

    def braked(self, trajectory: Trajectory, time: float) -> Trajectory:
        """`trajectory`, stopping as soon as the limits allow and no farther along its path."""
        elapsed = time - trajectory.start_time
        if elapsed >= min(trajectory.brake_after, trajectory.path.duration):
            return trajectory
        quickest = self.brake_time(norm(trajectory.state(time)[1]))
        brake_time = kernel.brake_sooner(self, trajectory, elapsed, quickest)
        if brake_time is None:
            return trajectory
        return replace(trajectory, brake_after=elapsed, brake_time=brake_time)

    def trajectory(
        self, coefficients: np.ndarray, durations: tuple[float, ...], brake_time: float, time: float
    ) -> Trajectory:
        brake_after = self.reaction_time if sum(durations) > self.reaction_time else math.inf
        path = Path(coefficients, durations)
        return Trajectory(path, time, brake_after, brake_time, self.brake_ramp)
