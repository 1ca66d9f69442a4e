"""What two views say of the camera's mounting and stamps, given how odometry says it moved."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from policy_trt.geometry.frames import Pose, norm, roll_and_pitch, rotation_from_euler, wrap
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View, upright
from policy_trt.settings import PilotSettings

TWIST_SPAN_S = 0.06
# The unknowns are the errors of roll, pitch and yaw, and the stamps' delay. Each is expected
# within the first of these, and a pair of views counts for it if it tells it within the second.
# A straight flight says nothing of a roll about its way, so that is held near what is believed.
_EXPECTED = np.array([*np.radians([3, 60, 60]), 0.05])
_TOLD = np.array([*np.radians([1.5, 4, 4]), 0.025])
# What is tried if things are not found again where they were expected.
_OTHER_HEADINGS = np.outer(np.arange(1, 8), [0, 0, math.pi / 4, 0])
_UPSIDE_DOWN, _TELLING_TURN_RAD = np.array([math.pi, 0, 0, 0]), math.radians(4)
# Mountings that differ by the first are rivals, and are judged on this many pairs of views.
_FAR_RAD, _PAIRS_KEPT = math.radians(30), 8
# What the errors may leave unexplained of a motion, in squared standard deviations.
_MOST_MISFIT = 30.0
_LEAST_MATCHES, _LEAST_FOUND_AGAIN, _LEAST_EDGES_M = 12, 0.4, 6.0
# A barometer may drift this fast, which looks like a wrong pitch unless the ground shows otherwise.
_HEIGHT_DRIFT_M_S, _LEVEL_RAD = 0.25, math.radians(3)


def _skew(vector: np.ndarray) -> np.ndarray:
    x, y, z = vector.tolist()
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def _turn_of(rotation: np.ndarray) -> np.ndarray:
    """The axis times the angle, for a small rotation."""
    (_, a, b), (c, _, d), (e, f, _) = rotation.tolist()
    return np.array([f - d, b - e, c - a]) / 2


class Keyframe(NamedTuple):
    time: float
    pose: Pose  # the camera's place, with the body's axes
    velocity: np.ndarray  # in the world's frame, as is the next
    turn_rate: np.ndarray
    landmarks: Any
    ground: tuple[float, ...]  # its normal in the camera's frame, of any length; zero if unseen
    upright: tuple[float, ...]  # the edges of tall things there, laid end to end

    def turn_from(self, other: "Keyframe") -> float:
        cosine = (float(np.vdot(self.pose.rotation, other.pose.rotation)) - 1) / 2
        return math.acos(min(max(cosine, -1), 1))


class _Alignment(NamedTuple):
    """As Alignment in kernel/landmarks.h."""

    pose: Pose
    information: np.ndarray
    shared: np.ndarray
    matches: float
    upright_matches: float
    upright_in_view: float
    things: float

    @classmethod
    def of(cls, first: Keyframe, second: Keyframe, guess: Pose) -> "_Alignment":
        found = np.frombuffer(kernel.align(first.landmarks, second.landmarks, guess))
        information, shared = found[12:84].reshape(2, 6, 6)
        return cls(Pose(found[:3], found[3:12].reshape(3, 3)), information, shared, *found[84:])

    def sound_information(self) -> np.ndarray:
        """Without the directions in which it comes from noise."""
        root = np.linalg.cholesky(self.information + np.eye(6))
        inverse = np.linalg.inv(root)
        agreement, directions = np.linalg.eigh(inverse @ self.shared @ inverse.T)
        scaled = root @ directions
        sound: np.ndarray = scaled * np.clip(2 * agreement - 1, 0, 1) @ scaled.T
        return sound


class _Motion:
    """From one keyframe to another by odometry, along the first one's body axes."""

    def __init__(self, first: Keyframe, second: Keyframe) -> None:
        self.first, self.second, into_first = first, second, first.pose.rotation.T
        way = second.pose.position - first.pose.position
        self.shift, self.rotation = into_first @ way, into_first @ second.pose.rotation
        # How both change with each second by which the images are older than their stamps.
        drift = _skew(first.turn_rate) @ way + first.velocity - second.velocity
        self.per_delay = np.array([drift, first.turn_rate - second.turn_rate]) @ into_first.T
        self.elapsed, self.length, self.up = second.time - first.time, norm(way), into_first[:, 2]
        self.turn = second.turn_from(first)

    def seen_by(self, mounting: np.ndarray, delay: float) -> Pose:
        drift, turn = delay * self.per_delay
        rotation = mounting.T @ rotation_from_euler(*turn) @ self.rotation @ mounting
        return Pose((self.shift + drift) @ mounting, rotation)

    def covariance(self, mounting: np.ndarray) -> np.ndarray:
        """Of odometry's own errors: in general, in scale, and in height."""
        shift = 0.005 + 0.015 * self.length + 0.01 * self.elapsed + 0.05 * self.turn
        turn = 0.002 + 0.002 * self.elapsed + 0.02 * self.turn
        covariance = np.diag([shift * shift] * 3 + [turn * turn] * 3)
        ways = np.array([0.05 * self.shift, 0.02 * self.elapsed * self.up]) @ mounting
        covariance[:3, :3] += ways.T @ ways
        return covariance


class _Fit(NamedTuple):
    errors: np.ndarray
    spreads: np.ndarray  # their standard deviations
    support: float  # how many landmarks were found again; none if the errors leave a gap
    has_lost_things: bool  # whether most of the upright ones were not
    things: float


class Solver:
    def __init__(self, settings: PilotSettings) -> None:
        typed = settings.body_from_camera()
        self._lens = Pose(typed.position, np.eye(3))
        self._angles = np.radians(
            [settings.camera_roll_deg, settings.camera_pitch_deg, settings.camera_yaw_deg]
        )
        self._flip = typed.rotation.T @ upright(typed).rotation
        self._motions: deque[_Motion] = deque(maxlen=_PAIRS_KEPT)

    def keyframe(self, view: View, poses: tuple[Any, ...], earlier: tuple[Any, ...]) -> Keyframe:
        now, before = (
            kernel.camera_at(at, self._lens, np.empty((4, 3))) for at in (poses, earlier)
        )
        twist = now[0] - before[0], _turn_of(now[1:] @ before[1:].T)
        velocity, turn_rate = (each / TWIST_SPAN_S for each in twist)
        pose = Pose(now[0], now[1:])
        return Keyframe(poses[2], pose, velocity, turn_rate, *kernel.landmarks(view))

    def _mounting(self, errors: np.ndarray) -> np.ndarray:
        mounting: np.ndarray = rotation_from_euler(*(self._angles + errors[:3])) @ self._flip
        return mounting

    def errors(
        self, first: Keyframe, second: Keyframe, believed: np.ndarray
    ) -> tuple[dict[int, float], bool]:
        """The unknowns that this pair tells, by index, and whether they overturn the belief."""
        self._motions.append(motion := _Motion(first, second))
        (errors, spreads, support, *_), is_overturned = self._best_fit(motion, believed)
        is_told = (spreads < _TOLD) & (support > 0)
        # Any turn shows which way up the camera is, though not to a degree.
        is_in_doubt = min(math.cos(errors[0]), math.cos(believed[0])) < 0
        is_told[0] |= is_in_doubt and motion.turn > _TELLING_TURN_RAD and support > 0

        ground = self._lean_of(second.ground, second, errors[2]) if any(second.ground) else None
        if ground and abs(errors[1]) * motion.length < _HEIGHT_DRIFT_M_S * motion.elapsed:
            is_told[1] &= abs(errors[1]) < _LEVEL_RAD or abs(ground[1]) > _LEVEL_RAD
        # Sliding along trunks and walls shows nothing, so there their lean must tell. The pitch
        # needs that only without ground, and the roll is taken only if the ground bears it out.
        if math.hypot(*second.upright) > _LEAST_EDGES_M and support and not is_in_doubt:
            roll, pitch = self._lean_of(second.upright, second, errors[2])
            if ground is None and not is_told[1]:
                errors[1], is_told[1] = pitch, True
            elif ground and not is_told[0] and math.dist(ground, (roll, pitch)) < _LEVEL_RAD:
                errors[0], is_told[0] = (roll + ground[0]) / 2, True
        told = {index: float(errors[index]) for index in np.flatnonzero(is_told).tolist()}
        return told, is_overturned

    def _best_fit(self, motion: _Motion, believed: np.ndarray) -> tuple[_Fit, bool]:
        """Also whether it is of quite another mounting than the believed one."""
        typed = believed * [0, 0, 0, 1]
        is_far = np.cos(believed[:3]).min() < math.cos(_FAR_RAD)
        if is_far and self._record(typed) >= self._record(believed):
            return self._fit(motion, typed), True
        fit = self._fit(motion, believed)
        if fit.support and not fit.has_lost_things:
            return fit, False
        guesses = list(believed + _OTHER_HEADINGS)
        guesses += [believed + _UPSIDE_DOWN] * (motion.turn > _TELLING_TURN_RAD)
        sees_ground = any(motion.first.ground) or any(motion.second.ground)

        def likelihood(fit: _Fit) -> float:
            """Bare ground or a corridor fits several. Most cameras look ahead, and see ground."""
            is_turned_over, yaw = math.cos(fit.errors[0]) < 0, self._angles[2] + fit.errors[2]
            return fit.support * (1 + 0.05 * math.cos(yaw) - 0.2 * (is_turned_over and sees_ground))

        other = max((self._fit(motion, guess) for guess in guesses), key=likelihood)
        # One pole can pass for another, but hardly two, and not in all the recent pairs of views.
        if (
            other.things >= 2
            and other.support >= fit.support + _LEAST_MATCHES
            and self._record(other.errors) >= self._record(believed) + _LEAST_MATCHES
        ):
            return other, bool(np.cos(other.errors - believed).min() < math.cos(_FAR_RAD))
        return fit, False

    def _record(self, errors: np.ndarray) -> float:
        return sum(self._fit(motion, errors).support for motion in self._motions)

    def _fit(self, motion: _Motion, start: np.ndarray) -> _Fit:
        """By Gauss-Newton."""
        guess = motion.seen_by(self._mounting(start), start[3])
        found = _Alignment.of(motion.first, motion.second, guess)
        errors, information, prior = start, found.sound_information(), _EXPECTED**-2.0
        blur = motion.covariance(self._mounting(start))
        weight = np.linalg.solve(np.eye(6) + information @ blur, information)
        for _ in range(4):
            mounting = self._mounting(errors)
            seen, yaw = motion.seen_by(mounting, errors[3]), self._angles[2] + errors[2]
            axes = np.array([mounting[:, 0], [-math.sin(yaw), math.cos(yaw), 0], [0, 0, 1]])
            slopes = np.empty((6, 4))
            slopes[:3, :3], slopes[3:, :3] = _skew(seen.position), seen.rotation - np.eye(3)
            slopes[:, :3] = slopes[:, :3] @ (axes @ mounting).T
            slopes[:, 3] = (motion.per_delay @ mounting).ravel()
            gap = np.concatenate(
                [
                    found.pose.position - seen.position,
                    _turn_of(found.pose.rotation @ seen.rotation.T),
                ]
            )
            weighted = slopes.T @ weight
            covariance = np.linalg.inv(weighted @ slopes + np.diag(prior))
            step = covariance @ (weighted @ gap + prior * (start - errors))
            errors = errors + step
            if norm(step[:3]) < 0.1:
                break
        variances = covariance.diagonal()
        # The expectation has pulled each towards the start, by this share.
        pulled = np.minimum(variances * prior, 0.5)
        left = gap - slopes @ step
        # Level ground is found again wherever it is sought, so more of it proves no more.
        level = min(found.matches - found.upright_matches, _LEAST_MATCHES)
        sought = _LEAST_FOUND_AGAIN * found.upright_in_view
        return _Fit(
            start + (errors - start) / (1 - pulled),
            np.sqrt(variances),
            (level + found.upright_matches) * (left @ weight @ left < _MOST_MISFIT),
            found.upright_matches < sought >= _LEAST_MATCHES / 2,
            found.things,
        )

    def _lean_of(
        self, vertical: tuple[float, ...], keyframe: Keyframe, yaw_error: float
    ) -> tuple[float, float]:
        """The errors of roll and pitch, if this direction in the view is truly up."""
        up = self._flip @ vertical / math.hypot(*vertical)
        roll, pitch = roll_and_pitch(up, keyframe.pose.rotation[2], self._angles[2] + yaw_error)
        return wrap(roll - self._angles[0]), wrap(pitch - self._angles[1])
