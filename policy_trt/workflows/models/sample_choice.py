"""Choosing among a user's inputs: which are used at all, and which only for checking."""

from collections.abc import Iterable
from typing import TypeVar

Sample = TypeVar("Sample")

MAX_SAMPLES = 256


def spread_evenly(samples: Iterable[Sample]) -> list[Sample]:
    """At most `MAX_SAMPLES`, from first to last, without ever holding more."""
    kept: list[Sample] = []
    stride = 1
    for index, sample in enumerate(samples):
        if index % stride == 0:
            kept.append(sample)
        if len(kept) > MAX_SAMPLES:
            kept, stride = kept[::2], 2 * stride
    return kept


def hold_back(samples: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    """The last fifth is for verification: neighbours in a recording are too much alike."""
    count = max(1, len(samples) * 4 // 5)
    return samples[:count], samples[count:]
