"""Fitting paths inside the limits of speed, acceleration, jerk and place, their stop included."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.frames import Triple, Vector, norm
from policy_trt.geometry.path import Path, at_rest
from policy_trt.geometry.trajectory import BRAKE_RAMP_S, Trajectory
from policy_trt.kernel import kernel

_LEAST_BAND_M = 0.5
# ArduPilot cuts a velocity from which it could not stop at its fence this gently.
_FENCE_BRAKE_M_S2 = 1.0


class Zone(NamedTuple):
    """All within `growth` metres of a polygon, at any height. A circle has one corner."""

    corners: tuple[tuple[float, float], ...]
    growth: float
    is_allowed: bool  # The vehicle stays inside every allowed zone, and outside every other.


def pack_zones(zones: Iterable[Zone]) -> bytes:
    """For the kernel, as doubles: each zone's side, growth, number of corners, and corners."""
    rows = (
        [1 if zone.is_allowed else -1, zone.growth, len(zone.corners), *np.ravel(zone.corners)]
        for zone in zones
    )
    return np.array([value for row in rows for value in row], float).tobytes()


@dataclass(frozen=True)
class VehicleLimits:
    """What an autopilot will follow. They hold beside the settings, whichever are tighter."""

    jerk: float = math.inf
    yaw_rate: float = math.inf
    speeding_up: float = math.inf  # the part of the acceleration that adds to the speed
    min_height: float = -math.inf
    max_height: float = math.inf
    zones: tuple[Zone, ...] = ()


UNLIMITED = VehicleLimits()


@dataclass(slots=True)
class Limits:
    """Never changed once made, so that a planning thread may share it."""

    speed: float
    acceleration: float
    jerk: float  # may be infinite
    lowest: Triple  # the corners of the fence and height band
    highest: Triple
    reaction_time: float  # how long a plan is flown before it brakes by itself
    yaw_rate: float
    speeding_up: float
    zones: bytes  # the rest of the fence, from `pack_zones`
    cruise: float = 0.0  # a long, slow path is flown quicker, up to this speed
    slope: Triple = (0.0, 0.0)  # of the height band, which is given where a path starts

    def brake_time(self, speed: float) -> float:
        return kernel.brake_times(self, speed)[0]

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

    def narrowed(self, cruise: float, ceiling: float) -> "Limits":
        east, north, top = self.highest
        highest = east, north, min(max(ceiling, self.lowest[2] + _LEAST_BAND_M), top)
        return Limits(
            self.speed,
            self.acceleration,
            self.jerk,
            self.lowest,
            highest,
            self.reaction_time,
            self.yaw_rate,
            self.speeding_up,
            self.zones,
            cruise,
            self.slope,
        )

    def between(self, low: float, high: float) -> "Limits":
        """With another height band."""
        return replace(self, lowest=(*self.lowest[:2], low), highest=(*self.highest[:2], high))

    def contains(self, position: np.ndarray) -> bool:
        return bool((self.inside(position) == position).all())

    def is_outside_the_zones(self, position: Vector) -> bool:
        return kernel.depth_in_zones(self.zones, position[0], position[1]) < 0

    def speed_near_zones(self, position: Vector) -> float:
        depth = kernel.depth_in_zones(self.zones, position[0], position[1])
        return math.sqrt(2 * _FENCE_BRAKE_M_S2 * max(depth, _LEAST_BAND_M))

    def inside(self, positions: np.ndarray, inset: float = 0.0) -> np.ndarray:
        """The nearest places that are at least `inset` within the fence and the height band."""
        nearest: np.ndarray = np.clip(
            positions, np.add(self.lowest, inset), np.subtract(self.highest, inset)
        )
        return nearest

    def arrival(
        self, start: np.ndarray, goal: Vector, keep_duration: float, time: float
    ) -> Trajectory | None:
        """The path that ends at rest on `goal`. `keep_duration` is tried first if positive."""
        coefficients = np.empty((1, 3, 6))
        timing = kernel.arrive(self, start, goal, keep_duration, coefficients)
        return timing and Trajectory(Path(coefficients, timing[0]), time, *timing[1:])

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
        return Trajectory(path, time, brake_ramp=kernel.brake_times(self, 0)[1])

    def straight_stop(self, position: Vector, velocity: Vector, time: float) -> Trajectory:
        brake_time, ramp = kernel.brake_times(self, math.hypot(*velocity))
        return Trajectory(
            Path.straight(position, velocity, brake_time), time, 0.0, brake_time, ramp
        )

    def braked(self, trajectory: Trajectory, time: float) -> Trajectory:
        """`trajectory`, stopping as soon as the limits allow and no farther along its path."""
        elapsed = max(time - trajectory.start_time, 0)
        if elapsed >= min(trajectory.brake_after, trajectory.path.duration):
            return trajectory
        brake_time = kernel.brake_sooner(self, trajectory, elapsed)
        if brake_time is None:
            return trajectory
        return replace(trajectory, brake_after=elapsed, brake_time=brake_time)
