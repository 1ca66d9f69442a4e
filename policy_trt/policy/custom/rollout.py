"""From a command to candidate paths that begin with it, and lead on far enough to be judged.

A velocity, an acceleration and waypoints all become a *course*: a few durations, and a velocity
to aim for in each. Acceleration changes linearly within a piece, so the path's velocity is a
quadratic B-spline with those aims as its control points. It stays within their convex hull
unless jerk holds it back, so the limits seldom have to slow it.
"""

import math
from dataclasses import dataclass

import numpy as np

from policy_trt.kernel import kernel

# The rest of each limit is left for the brake, and for what changes while the network runs.
_SPEED_SHARE, _ACCELERATION_SHARE, _JERK_SHARE = 0.97, 0.8, 0.5
# The least time in which one acceleration gives way to another.
_RAMP_S = 0.1
# The time constant with which a commanded velocity is approached.
_RESPONSE_S = 0.3
# A command lasts only until the next one. These are guesses at how much longer the policy will
# keep to it, the likeliest first, of which the guard takes one that is clear.
HOLDS_S = (0.4, 0.1, 0.8)
_DETOURS_RAD = np.radians([0, 10, -10, 22, -22])
_WAYPOINT_PIECES = 4
# In units of the pieces' duration: enough to settle what few waypoints leave open.
_SMOOTHING = 0.03
# Beyond the command, a slow path picks up to this share of the speed, so as not to last long.
_ONWARD_SHARE = 0.5


@dataclass(frozen=True)
class Envelope:
    """What a rolled path keeps within."""

    speed: float
    acceleration: float
    jerk: float
    ramp: float

    @classmethod
    def within(cls, speed: float, acceleration: float, jerk: float) -> "Envelope":
        speed, jerk = _SPEED_SHARE * speed, _JERK_SHARE * jerk
        # More than this could not be taken back before it had used up the speed.
        acceleration = min(_ACCELERATION_SHARE * acceleration, math.sqrt(speed * jerk) / 2)
        return cls(speed, acceleration, jerk, max(_RAMP_S, acceleration / jerk))


@dataclass(frozen=True)
class Course:
    durations: np.ndarray  # [candidate, piece]
    aims: np.ndarray  # [candidate, piece, xyz]


def after_acceleration(start: np.ndarray, command: np.ndarray, envelope: Envelope) -> Course:
    durations, settled, times = _held(start, envelope)
    return Course(durations, settled + _shortened(command, envelope.acceleration) * times)


def after_velocity(start: np.ndarray, command: np.ndarray, envelope: Envelope) -> Course:
    durations, settled, times = _held(start, envelope)
    change = _shortened(command, envelope.speed) - settled
    return Course(durations, settled + change * np.minimum(times / _RESPONSE_S, 1))


def _held(start: np.ndarray, envelope: Envelope) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The durations, the velocity that the start settles at, and the time from that to each aim."""
    ramp = envelope.ramp
    durations = np.array([(ramp, ramp, hold) for hold in HOLDS_S])
    times = _spans(durations, ramp).cumsum(axis=1)
    return durations, start[1] + start[2] * ramp / 2, times[..., None]


class WaypointFit:
    """Smooth courses through waypoints, by least squares.

    A path through every point would turn a few centimetres of noise into more acceleration than a
    vehicle has.
    """

    def __init__(self, points: int, period: float) -> None:
        self._period, self._duration = period, points * period / _WAYPOINT_PIECES
        # Time is counted in pieces. Each column is one knot's acceleration, a sum of three ramps.
        self._times = np.arange(1, points + 1)[:, None] * _WAYPOINT_PIECES / points
        cubics = np.maximum(self._times - np.arange(-1, _WAYPOINT_PIECES + 2), 0) ** 3 / 6
        offsets = np.diff(cubics, 2)
        # The first knot has no ramp up to it.
        offsets[:, :1] -= self._times / 2 + 1 / 6
        changes = _SMOOTHING * np.diff(np.eye(_WAYPOINT_PIECES + 1), axis=0)
        system = np.vstack([offsets / math.sqrt(points), changes])
        inverse = np.linalg.pinv(system[:, 1:])
        self._from_offsets = inverse[:, :points] / math.sqrt(points)
        self._from_start = -inverse @ system[:, :1]

    def course(self, start: np.ndarray, waypoints: np.ndarray, envelope: Envelope) -> Course:
        """`waypoints` is [candidate, point, xyz]. Those that are too fast are flown slower."""
        steps = np.diff(waypoints, axis=1, prepend=0)
        pace = np.linalg.norm(steps, axis=2).mean(axis=1) / self._period
        duration = self._duration * np.maximum(pace / envelope.speed, 1)[:, None, None]
        offsets = waypoints - start[1] * self._times * duration
        accelerations = self._from_offsets @ offsets / duration**2 + self._from_start * start[2]
        durations = np.repeat(duration[:, 0], _WAYPOINT_PIECES, axis=1)
        gains = accelerations * _spans(durations, envelope.ramp)[..., None]
        return Course(durations, start[1] + start[2] * duration / 2 + gains.cumsum(axis=1))


def with_detours(course: Course, wanted: int, facing: float) -> Course:
    """Adds the `wanted` candidate made level: straight on, to either side, and towards `facing`.

    A policy that gives one command has no second choice, and may lead where the camera cannot see.
    A detour is no faster than the command, so a policy that wants to stop is never overruled.
    """
    east, north = course.aims[wanted, :, :2].T
    turns = np.append(_DETOURS_RAD, facing - math.atan2(north[-1], east[-1]))
    turned = (east + 1j * north) * np.exp(1j * turns)[:, None]
    aims = np.stack([turned.real, turned.imag, np.zeros(turned.shape)], axis=-1)
    durations = np.tile(course.durations[wanted], (len(turns), 1))
    return Course(np.vstack([course.durations, durations]), np.vstack([course.aims, aims]))


def rolled(
    start: np.ndarray, course: Course, envelope: Envelope, facing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Knots and durations, as a Proposal holds them. One at rest leads on towards `facing`."""
    count, pieces = course.durations.shape
    knots, durations = np.zeros((count, pieces + 2, 3, 3)), np.empty((count, pieces + 2))
    durations[:, :pieces], durations[:, pieces] = course.durations, envelope.ramp
    aims, spans = _shortened(course.aims, envelope.speed), _spans(course.durations, envelope.ramp)

    offset, velocity, acceleration = np.zeros(3), start[1], start[2]
    for piece in range(pieces + 1):
        duration = durations[:, piece, None]
        settled, reached = velocity + acceleration * duration / 2, np.zeros(3)
        if piece < pieces:
            wanted = (aims[:, piece] - settled) / spans[:, piece, None]
            change = _shortened(wanted, envelope.acceleration) - acceleration
            reached = acceleration + _shortened(change, envelope.jerk * duration)
        offset = offset + (velocity + (acceleration / 3 + reached / 6) * duration) * duration
        velocity, acceleration = settled + reached * duration / 2, reached
        knots[:, piece, 0], knots[:, piece, 1], knots[:, piece, 2] = offset, velocity, acceleration

    speed, ahead = _lengths(velocity), np.array([math.cos(facing), math.sin(facing), 0])
    direction = velocity + 0.01 * envelope.speed * ahead * (speed < 0.01 * envelope.speed)
    direction /= _lengths(direction)
    onward = np.maximum(speed, _ONWARD_SHARE * envelope.speed)
    duration = 2 * kernel.HORIZON_M / (speed + onward)
    knots[:, -1, 1], durations[:, -1:] = onward * direction, duration
    knots[:, -1, 0] = offset + (velocity + knots[:, -1, 1]) * duration / 2
    return knots, durations


def _spans(durations: np.ndarray, ramp: float) -> np.ndarray:
    """For how long each piece's last acceleration acts: half of that piece and half of the next."""
    following = np.full_like(durations, ramp)
    following[:, :-1] = durations[:, 1:]
    spans: np.ndarray = (durations + following) / 2
    return spans


def _lengths(vectors: np.ndarray) -> np.ndarray:
    lengths: np.ndarray = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    return lengths


def _shortened(vectors: np.ndarray, longest: float | np.ndarray) -> np.ndarray:
    result: np.ndarray = vectors / np.maximum(_lengths(vectors) / longest, 1)
    return result
