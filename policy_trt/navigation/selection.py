"""From a policy's proposal to the one trajectory that is flown."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import MIN_LOOKAHEAD_M, Guard
from policy_trt.navigation.limits import Limits
from policy_trt.policy.proposal import Proposal


class Demand(NamedTuple):
    """A path must be clear for `lookahead`, and at the guard's horizon be `within` of `goal`."""

    lookahead: float = MIN_LOOKAHEAD_M
    goal: np.ndarray = np.zeros(3)
    within: float = math.inf


_ANY_CLEAR_PATH = Demand()


@dataclass(frozen=True)
class Plan:
    """The outcome of one frame. Without a trajectory, nothing was clear."""

    trajectory: Trajectory | None
    candidate: int | None  # None too for the straight way to a near goal
    proposal: Proposal


def first_choice(proposal: Proposal, time: float) -> Plan:
    """The policy's own choice, unchecked, as upstream flies it."""
    candidate = proposal.order[0]
    return Plan(Trajectory(proposal.path(candidate), time), candidate, proposal)


@dataclass(frozen=True)
class Selector:
    """The policy ranks, the limits fit, and the guard decides."""

    limits: Limits
    guard: Guard | None

    def best_clear(
        self, proposal: Proposal, start: np.ndarray, time: float, demand: Demand = _ANY_CLEAR_PATH
    ) -> Plan:
        """The best-ranked path with room to spare, or else the clear one with the most room."""
        limits, coefficients = self.limits, np.empty((proposal.durations.shape[1], 3, 6))
        # Without a guard, the policy's own refusal of a path is the only check there is.
        order = proposal.order if self.guard else proposal.order[: proposal.accepted]
        brake_time = limits.brake_time_from(start)
        found = kernel.best_clear(
            limits, self.guard, proposal, order, start, brake_time, demand, coefficients
        )
        if found is None:
            return Plan(None, None, proposal)
        candidate, durations, brake_time = found
        return Plan(
            limits.trajectory(coefficients, durations, brake_time, time), candidate, proposal
        )

    def arrival(
        self, start: np.ndarray, goal: np.ndarray, time: float, keep_duration: float
    ) -> Trajectory | None:
        """The direct way to rest on `goal`, if all of it is clear."""
        trajectory = self.limits.arrival(start, goal, keep_duration, time)
        if trajectory and self.guard and self.guard.room(trajectory) is None:
            return None
        return trajectory
