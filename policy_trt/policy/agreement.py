"""How far two runs of a policy disagree, in terms of the flight they command."""

import math
from typing import Literal

import numpy as np

from policy_trt.documents import Document
from policy_trt.policy.spec import PolicySpec
from policy_trt.policy.yopo.lattice import Lattice

BundlePrecision = Literal["fp32", "fp16", "int8"]

DEFAULT_TOLERANCE_M: dict[BundlePrecision, float] = {"fp32": 0.01, "fp16": 0.05, "int8": 0.3}
# An end velocity or acceleration moves the path far less than the end point does.
_DERIVATIVE_ALLOWANCE = 3


class Agreement(Document):
    """The worst case over every frame and cell, at the training speed."""

    frames: int
    tolerance_m: float
    failure: str = ""
    end_point_error_m: float | None = None
    velocity_error_m_s: float | None = None
    acceleration_error_m_s2: float | None = None
    score_error: float | None = None
    same_cell_fraction: float | None = None
    # What the other choice costs, by the expected scores, as a fraction of their usual spread.
    other_choice_cost: float | None = None

    @property
    def passed(self) -> bool:
        return not self.failure


def compare(
    spec: PolicySpec, expected: np.ndarray, actual: np.ndarray, tolerance_m: float
) -> Agreement:
    """Compare two [frame, 10, cell] arrays of outputs."""
    frames = len(expected)
    if not (np.isfinite(actual).all() and np.isfinite(expected).all()):
        return Agreement(frames=frames, tolerance_m=tolerance_m, failure="outputs are not finite")

    lattice, speed = Lattice(spec), spec.training_speed
    differences = [
        lattice.end_states(ours, speed) - lattice.end_states(theirs, speed)
        for ours, theirs in zip(actual, expected, strict=True)
    ]
    end_point, velocity, acceleration = np.linalg.norm(differences, axis=-1).max(axis=(0, 1))

    scores, chosen = expected[:, 9].astype(np.float64), actual[:, 9].argmin(axis=1)
    regret = scores[np.arange(frames), chosen] - scores.min(axis=1)
    cost = regret.max() / max(float(np.ptp(scores, axis=1).mean()), 1e-9)

    figures = Agreement(
        frames=frames,
        tolerance_m=tolerance_m,
        end_point_error_m=float(end_point),
        velocity_error_m_s=float(velocity),
        acceleration_error_m_s2=float(acceleration),
        score_error=float(np.abs(actual[:, 9] - scores).max()),
        same_cell_fraction=float(np.mean(chosen == scores.argmin(axis=1))),
        other_choice_cost=float(cost),
    )
    failures = (
        f"{name} is {value:.3g}{unit}, over the limit of {limit:.3g}"
        for name, value, limit, unit in _checks(spec, figures)
        if value > limit
    )
    return figures.model_copy(update={"failure": next(failures, "")})


def share_of_tolerance(spec: PolicySpec, agreement: Agreement) -> float:
    """The figure that is nearest to its limit, or farthest past it, over that limit."""
    if agreement.end_point_error_m is None:
        return math.inf
    return max(value / limit for _, value, limit, _ in _checks(spec, agreement))


def _checks(spec: PolicySpec, figures: Agreement) -> list[tuple[str, float, float, str]]:
    tolerance_m = figures.tolerance_m
    allowance = _DERIVATIVE_ALLOWANCE * tolerance_m / (spec.geometry.reach_m / 2)
    velocity, acceleration = figures.velocity_error_m_s or 0, figures.acceleration_error_m_s2 or 0
    cost = figures.other_choice_cost or 0
    return [
        ("end-point error", figures.end_point_error_m or 0, tolerance_m, " m"),
        ("end-velocity error", velocity, allowance * spec.training_speed, " m/s"),
        ("end-acceleration error", acceleration, allowance * spec.training_acceleration, " m/s^2"),
        ("cost of choosing another cell", 100 * cost, 100 * tolerance_m, " % of the score spread"),
    ]
