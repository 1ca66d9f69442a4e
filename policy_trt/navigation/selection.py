"""From a policy's proposal to the one trajectory that is flown."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum

import numpy as np

from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Guard, Ruling, Verdict
from policy_trt.navigation.limits import Limits
from policy_trt.policy.proposal import Proposal


class Author(Enum):
    """Whose path a trajectory is."""

    POLICY = "policy"  # its first choice
    GUARD = "guard"  # another of the policy's paths, which the guard or the limits chose
    APPROACH = "approach"  # the straight way to a near goal
    ROUTE = "route"
    EVASION = "evasion"


@dataclass(slots=True)
class Plan:
    """The outcome of one frame. Without a trajectory, nothing was clear."""

    trajectory: Trajectory | None
    candidate: int | None  # None too for a path that is not the policy's
    proposal: Proposal
    author: Author = Author.POLICY
    # For each candidate, in the proposal's order: its Verdict, and its Ruling's place in the map.
    rulings: np.ndarray | None = None

    @property
    def verdicts(self) -> list[Verdict]:
        if self.rulings is None:
            return [Verdict.UNTRIED] * len(self.proposal.order)
        return [Verdict(int(verdict)) for verdict in self.rulings[:, 0]]

    def commonest_refusal(self, guard: Guard | None) -> Ruling | None:
        """With the place where the best-ranked path met it."""
        verdicts = self.verdicts
        refusals = Counter(verdict for verdict in verdicts if verdict > Verdict.CLEAR)
        if self.rulings is None or not refusals:
            return None
        verdict = refusals.most_common(1)[0][0]
        place = self.rulings[verdicts.index(verdict), 1:]
        return Ruling(
            verdict, 0, guard.surroundings.world_from_map.place(place) if guard else place
        )


def first_choice(proposal: Proposal, time: float) -> Plan:
    """The policy's own choice, unchecked, as upstream flies it."""
    candidate = proposal.order[0]
    return Plan(Trajectory(proposal.path(candidate), time), candidate, proposal)


@dataclass(slots=True)
class Selector:
    """The policy ranks, the limits fit, and the guard decides."""

    limits: Limits
    guard: Guard | None

    def best_clear(self, proposal: Proposal, start: np.ndarray, time: float) -> Plan:
        """The best-ranked path with room to spare, or else the clear one with the most room."""
        limits, coefficients = self.limits, np.empty((proposal.durations.shape[1], 3, 6))
        # Without a guard, the policy's own refusal of a path is the only check there is.
        order = proposal.order if self.guard else proposal.order[: proposal.accepted]
        brake_time, rulings = limits.brake_time_from(start), np.zeros((len(proposal.order), 4))
        found = kernel.best_clear(
            limits,
            self.guard,
            proposal,
            order,
            start,
            brake_time,
            coefficients,
            rulings[: len(order)],
        )
        if found is None:
            return Plan(None, None, proposal, rulings=rulings)
        candidate, durations, brake_time = found
        trajectory = limits.trajectory(coefficients, durations, brake_time, time)
        author = Author.POLICY if candidate == order[0] else Author.GUARD
        return Plan(trajectory, candidate, proposal, author, rulings)

    def arrival(
        self, start: np.ndarray, goal: np.ndarray, time: float, keep_duration: float
    ) -> Trajectory | None:
        """The direct way to rest on `goal`, if all of it is clear."""
        trajectory = self.limits.arrival(start, goal, keep_duration, time)
        if trajectory and self.guard and self.guard.room(trajectory) is None:
            return None
        return trajectory
