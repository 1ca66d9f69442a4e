"""From the network's proposal to the one trajectory that is flown."""

import math
from dataclasses import dataclass

import numpy as np

from policy_trt.geometry.trajectory import Trajectory, quintic
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import MIN_LOOKAHEAD_M, Guard
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.proposal import Proposal

_ANYWHERE = (np.zeros(3), math.inf)


@dataclass(frozen=True)
class Plan:
    """The outcome of one frame. Without a trajectory, nothing was clear."""

    trajectory: Trajectory | None
    cell: int | None  # None too for the straight way to a near goal
    start: np.ndarray
    proposal: Proposal

    def candidates(self) -> np.ndarray:
        """The coefficients of every cell's path, as the network proposed it."""
        ends = self.proposal.ends_from(self.start[0])
        return np.array([quintic(self.start, end, self.proposal.duration) for end in ends])


def best_scored(proposal: Proposal, start: np.ndarray, time: float) -> Plan:
    """The network's first choice, unchecked, as upstream flies it."""
    cell = int(proposal.scores.argmin())
    coefficients = quintic(start, proposal.ends_from(start[0])[cell], proposal.duration)
    return Plan(Trajectory(coefficients, proposal.duration, time), cell, start, proposal)


@dataclass(frozen=True)
class Selector:
    limits: Limits
    guard: Guard | None

    def best_clear(
        self,
        proposal: Proposal,
        start: np.ndarray,
        time: float,
        lookahead: float = MIN_LOOKAHEAD_M,
        near: tuple[np.ndarray, float] = _ANYWHERE,
    ) -> Plan:
        """The best-scored path with room to spare, or else the clear one with the most room.

        At the guard's horizon it must be `near` a place: within that distance of it.
        """
        limits, coefficients = self.limits, np.empty((3, 6))
        found = kernel.best_clear(
            limits.packed,
            self.guard.packed(limits.reaction_time) if self.guard else None,
            proposal.scores,
            proposal.end_states,
            start,
            proposal.duration,
            limits.brake_time_from(start),
            (lookahead, *near),
            coefficients,
        )
        if found is None:
            return Plan(None, None, start, proposal)
        cell, duration, brake_time = found
        return Plan(
            limits.trajectory(coefficients, duration, brake_time, time), cell, start, proposal
        )

    def arrival(
        self, start: np.ndarray, goal: np.ndarray, time: float, keep_duration: float
    ) -> Trajectory | None:
        """The direct way to rest on `goal`, if all of it is clear."""
        trajectory = self.limits.arrival(start, goal, keep_duration, time)
        if (
            trajectory
            and self.guard
            and self.guard.room(trajectory, self.limits.reaction_time) is None
        ):
            return None
        return trajectory
