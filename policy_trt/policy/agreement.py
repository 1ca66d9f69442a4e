"""How far two runs of a policy disagree, in terms of the flight they command."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from policy_trt.documents import Document
from policy_trt.policy.kinds import proposer_for
from policy_trt.policy.proposal import Situation
from policy_trt.policy.spec import PolicySpec

BundlePrecision = Literal["fp32", "fp16", "int8"]

DEFAULT_TOLERANCE_M: dict[BundlePrecision, float] = {"fp32": 0.01, "fp16": 0.05, "int8": 0.3}
# An end velocity or acceleration moves the path far less than the end point does.
_DERIVATIVE_ALLOWANCE = 3


class Agreement(Document):
    """The worst case over every frame and candidate, at the training speed."""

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
    # What the policy chooses among. It is empty for one that gives a single path.
    chooses: Literal["cell", "path", ""] = "cell"
    other_errors_m: dict[str, float] = Field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not self.failure


def compare(
    spec: PolicySpec, expected: np.ndarray, actual: np.ndarray, tolerance_m: float
) -> Agreement:
    """Compare two runs, [frame, ...outputs], by the paths that they propose."""
    frames = len(expected)
    if not (np.isfinite(actual).all() and np.isfinite(expected).all()):
        return Agreement(frames=frames, tolerance_m=tolerance_m, failure="outputs are not finite")

    proposer, speed = proposer_for(spec), spec.training.speed
    situation = Situation.level(np.zeros((3, 3)), np.array([spec.training.reach_m, 0, 0]), speed)
    wanted, given = (
        [proposer.for_comparison(row, situation) for row in run] for run in (expected, actual)
    )
    errors = np.linalg.norm(
        [ours.knots - theirs.knots for ours, theirs in zip(given, wanted, strict=True)], axis=-1
    )
    # Inner knots count by their place alone, from which their velocity and acceleration follow.
    end_point, (_, velocity, acceleration) = errors[..., 0].max(), errors[:, :, -1].max(axis=(0, 1))

    scores, own_scores = (np.array([p.costs for p in run], float) for run in (wanted, given))
    chosen = own_scores.argmin(axis=1)
    regret = scores[np.arange(frames), chosen] - scores.min(axis=1)
    cost = regret.max() / max(float(np.ptp(scores, axis=1).mean()), 1e-9)

    figures = Agreement(
        frames=frames,
        tolerance_m=tolerance_m,
        end_point_error_m=float(end_point),
        velocity_error_m_s=float(velocity),
        acceleration_error_m_s2=float(acceleration),
        score_error=float(np.abs(own_scores - scores).max()),
        same_cell_fraction=float(np.mean(chosen == scores.argmin(axis=1))),
        other_choice_cost=float(cost),
        chooses="" if scores.shape[1] < 2 else "cell" if spec.policy == "yopo" else "path",
        other_errors_m=proposer.other_errors_m(expected, actual),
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
    tolerance_m, training = figures.tolerance_m, spec.training
    allowance = _DERIVATIVE_ALLOWANCE * tolerance_m / (training.reach_m / 2)
    velocity, acceleration = figures.velocity_error_m_s or 0, figures.acceleration_error_m_s2 or 0
    cost = figures.other_choice_cost or 0
    return [
        ("end-point error", figures.end_point_error_m or 0, tolerance_m, " m"),
        ("end-velocity error", velocity, allowance * training.speed, " m/s"),
        ("end-acceleration error", acceleration, allowance * training.acceleration, " m/s^2"),
        (
            f"cost of choosing another {figures.chooses}",
            100 * cost,
            100 * tolerance_m,
            " % of the score spread",
        ),
        *((name, error, tolerance_m, " m") for name, error in figures.other_errors_m.items()),
    ]
