"""Comparing what two Runners give for the same inputs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from policy_trt.errors import InputError
from policy_trt.runtime.runner import Arrays, Runner, TensorSpec
from policy_trt.runtime.shapes import Shape


@dataclass(frozen=True)
class Tolerance:
    """A value passes within atol + rtol |expected|. Integers and booleans must be equal.

    Without `atol`, it is rtol times the output's root mean square, which suits any scale.
    """

    rtol: float
    atol: float | None = None

    def __post_init__(self) -> None:
        if not all(0 <= value < math.inf for value in (self.rtol, self.atol or 0)):
            raise InputError("A tolerance is negative or not finite. Give --rtol and --atol >= 0.")


@dataclass(frozen=True)
class Difference:
    """One output for one set of inputs. The figures are None where none can be taken."""

    output: str
    inputs: dict[str, Shape]
    rtol: float
    atol: float
    max_error: float | None = None
    share_of_tolerance: float | None = None
    failure: str = ""

    @property
    def passed(self) -> bool:
        return not self.failure

    @property
    def sizes(self) -> str:
        return ", ".join("x".join(map(str, shape)) or "scalar" for shape in self.inputs.values())


def sample_feeds(
    inputs: Sequence[TensorSpec], shapes: Mapping[str, Shape] | None = None, seed: int = 0
) -> dict[str, np.ndarray]:
    """Seeded inputs that vary within and between rows, since zeros hide most faults."""
    random = np.random.default_rng(seed)
    feeds = {}
    for spec in inputs:
        shape = (shapes or {}).get(spec.name, spec.shape)
        if spec.dtype.kind == "f":
            gains = random.uniform(0.5, 1.5, shape[:1] + (1,) * (len(shape) - 1))
            values = random.standard_normal(shape, np.float32) * gains.astype(np.float32)
        else:
            # Bytes are pixels. Other integers may be indices or masks, where only 0 and 1 are safe.
            values = np.array(random.integers(0, 256 if spec.dtype == np.uint8 else 2, shape))
            values.flat[:1] = 1
        feeds[spec.name] = np.asarray(values, spec.dtype)
    return feeds


def compare_outputs(
    expected: Arrays, actual: Arrays, feed: Arrays, tolerance: Tolerance
) -> list[Difference]:
    """A Difference for each expected output, which is matched by name."""
    shapes = {name: array.shape for name, array in feed.items()}
    return [
        _compare(name, expected[name], actual.get(name), shapes, tolerance) for name in expected
    ]


def outputs_over(runner: Runner, feeds: Iterable[Arrays]) -> list[np.ndarray]:
    """For each output, its values for all of `feeds` in one vector."""
    runs = [[array.astype(float).ravel() for array in runner.run(feed).values()] for feed in feeds]
    return [np.concatenate(parts) for parts in zip(*runs, strict=True)]


def first_failure(differences: Iterable[Difference]) -> str:
    """A phrase for an error message, or nothing if all passed."""
    return next((f"{d.output} at {d.sizes} {d.failure}" for d in differences if d.failure), "")


def _compare(
    name: str,
    expected: np.ndarray,
    actual: np.ndarray | None,
    shapes: dict[str, Shape],
    tolerance: Tolerance,
) -> Difference:
    wanted = expected.astype(np.float64).ravel()
    finite = np.isfinite(wanted)
    rtol, atol = (tolerance.rtol, tolerance.atol) if expected.dtype.kind == "f" else (0.0, 0.0)
    if atol is None:
        atol = rtol * math.sqrt(np.mean(wanted[finite] ** 2)) if finite.any() else 0.0

    def unmeasured(failure: str) -> Difference:
        return Difference(name, shapes, rtol, atol, failure=failure)

    if actual is None:
        return unmeasured("is missing")
    if actual.shape != expected.shape:
        return unmeasured(f"has the shape {list(actual.shape)}, not {list(expected.shape)}")
    if np.isnan(wanted).any():
        return unmeasured("is NaN in the source model itself, so these inputs prove nothing")
    given = actual.astype(np.float64).ravel()
    if lost := np.count_nonzero(np.where(finite, ~np.isfinite(given), given != wanted)):
        return unmeasured(f"is NaN or wrongly infinite in {lost} of {given.size} values")

    errors = np.abs(given[finite] - wanted[finite])
    allowed = atol + rtol * np.abs(wanted[finite])
    worst, failure = float(errors.max(initial=0)), ""
    if outside := np.count_nonzero(errors > allowed):
        failure = (
            f"is off by up to {worst:.3g}, with {outside} of {given.size} values "
            f"outside rtol {rtol:.3g} and atol {atol:.3g}"
        )
    share = float((errors / allowed).max(initial=0)) if allowed.all() else None
    return Difference(name, shapes, rtol, atol, worst, share, failure)
