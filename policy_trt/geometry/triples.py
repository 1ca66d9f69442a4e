"""Vectors as plain numbers, for what runs at every tick. NumPy takes longer to start on three."""

from collections.abc import Sequence

Triple = Sequence[float]
ZERO: Triple = (0.0, 0.0, 0.0)


def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def plus(a: Triple, times: float, b: Triple) -> Triple:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]
