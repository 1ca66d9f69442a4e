"""Paths made of polynomial pieces in time.

A *state* is a [3, 3] array: position, velocity and acceleration, each as x, y, z.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from policy_trt.geometry.frames import Vector
from policy_trt.kernel import kernel

MAX_PIECES = kernel.MAX_PIECES

_DIFFERENTIATE = np.diag(np.arange(1.0, 6), k=1)
# Turns the powers of time into the rows that give position, velocity and acceleration.
_DERIVATIVES = np.stack([np.eye(6), _DIFFERENTIATE, _DIFFERENTIATE @ _DIFFERENTIATE])


def at_rest(position: Vector) -> np.ndarray:
    state = np.zeros((3, 3))
    state[0] = position
    return state


def quintic(start: np.ndarray, end: np.ndarray, duration: float) -> np.ndarray:
    """Coefficients [xyz, rising power] of the piece from `start` to `end`."""
    return kernel.join(start, end, duration, np.empty((3, 6)))


@dataclass(slots=True)
class Path:
    """Quintics flown one after another. Whatever the policy, flight knows only this."""

    coefficients: np.ndarray  # [piece, xyz, rising power of the piece's own time]
    durations: tuple[float, ...]

    @classmethod
    def through(cls, states: Sequence[np.ndarray], durations: Sequence[float]) -> "Path":
        """One piece from each state to the next."""
        ends = zip(pairwise(states), durations, strict=True)
        pieces = [quintic(start, end, duration) for (start, end), duration in ends]
        return cls(np.array(pieces), tuple(durations))

    @classmethod
    def straight(cls, position: Vector, velocity: Vector, duration: float) -> "Path":
        coefficients = np.zeros((1, 3, 6))
        coefficients[0, :, 0], coefficients[0, :, 1] = position, velocity
        return cls(coefficients, (duration,))

    @property
    def duration(self) -> float:
        return sum(self.durations)

    @property
    def origin(self) -> np.ndarray:
        return self.coefficients[0, :, 0]

    def states(self, times: np.ndarray) -> np.ndarray:
        """[time, derivative, xyz]. Past the end, the last piece runs on."""
        begins = np.cumsum((0.0, *self.durations[:-1]))
        piece = begins[1:].searchsorted(times, side="right")
        powers = np.vander(times - begins[piece], 6, increasing=True)
        states: np.ndarray = np.einsum(
            "taq,dpq,tp->tda", self.coefficients[piece], _DERIVATIVES, powers
        )
        return states

    def points(self, count: int) -> np.ndarray:
        """[point, xyz], evenly spaced in time from the start to the end."""
        return self.states(np.linspace(0, self.duration, count))[:, 0]

    def moved(self, rotation: np.ndarray, translation: np.ndarray) -> "Path":
        coefficients = rotation @ self.coefficients
        coefficients[:, :, 0] += translation
        return Path(coefficients, self.durations)

    def as_json(self) -> list[dict[str, object]]:
        pieces = zip(self.durations, self.coefficients.tolist(), strict=True)
        return [{"duration": duration, "coefficients": rows} for duration, rows in pieces]
