"""The inputs on which a model is calibrated and verified: the user's own, or seeded ones."""

import math
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.runtime.comparison import sample_feeds
from policy_trt.runtime.runner import Arrays, TensorSpec
from policy_trt.runtime.shapes import ShapeRange, probe_shapes
from policy_trt.storage import require_file

Sample = TypeVar("Sample")

MAX_SAMPLES = 256
MAX_SAMPLE_BYTES = 2 << 30
_LEAST_SAMPLES = 3


def seeded_samples(inputs: Sequence[TensorSpec], ranges: Mapping[str, ShapeRange]) -> list[Arrays]:
    if sum(math.prod(ranges[s.name].max) * s.dtype.itemsize for s in inputs) > MAX_SAMPLE_BYTES:
        raise InputError(
            f"The largest inputs are over the {MAX_SAMPLE_BYTES >> 30} GiB limit for verification. "
            "Give `policy-trt verify` a smaller --shape."
        )
    probes = probe_shapes(ranges)
    probes *= math.ceil(_LEAST_SAMPLES / len(probes))
    return [sample_feeds(inputs, shapes, seed) for seed, shapes in enumerate(probes)]


def read_sample(path: Path) -> Arrays:
    """One set of named inputs, as numpy.savez writes them."""
    require_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_SAMPLE_BYTES:
                raise ValueError(f"it is over the {MAX_SAMPLE_BYTES >> 30} GiB limit")
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(arrays[name]) for name in arrays.files}
    except Exception as error:  # A damaged archive can raise nearly anything.
        raise InputError(
            f"{path} is not a usable .npz file ({one_line(error, 100)}). "
            "Write it with numpy.savez(path, NAME=array, ...)."
        ) from error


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
