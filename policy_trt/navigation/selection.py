"""From a policy's proposal to the one trajectory that is flown."""

import struct
from collections import Counter
from dataclasses import dataclass
from enum import Enum

import numpy as np

from policy_trt.geometry.frames import Pose, Vector
from policy_trt.geometry.path import Path
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Guard, Ruling, Verdict
from policy_trt.navigation.limits import Limits
from policy_trt.policy.proposal import Proposal

_RULING = struct.Struct("i4d")  # as Ruling in kernel.h


class Author(str, Enum):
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
    rulings: bytes = b""  # the kernel's, for each candidate in the proposal's order

    @property
    def verdicts(self) -> list[Verdict]:
        tried = [Verdict(verdict) for verdict, *_ in _RULING.iter_unpack(self.rulings)]
        return tried + [Verdict.UNTRIED] * (len(self.proposal.order) - len(tried))

    def commonest_refusal(self, map_from_world: Pose) -> Ruling | None:
        """With the place where the best-ranked path met it."""
        verdicts = self.verdicts
        refusals = Counter(verdict for verdict in verdicts if verdict > Verdict.CLEAR)
        if not refusals:
            return None
        verdict = refusals.most_common(1)[0][0]
        place = _RULING.unpack_from(self.rulings, verdicts.index(verdict) * _RULING.size)[2:]
        return Ruling(verdict, 0, map_from_world.inverse().place(place))


@dataclass(slots=True)
class Selector:
    """The policy ranks, the limits fit, and the guard decides."""

    limits: Limits
    guard: Guard | None

    def best_clear(self, proposal: Proposal, start: np.ndarray, time: float) -> Plan:
        """The best-ranked path with room to spare, or else the clear one with the most room."""
        coefficients = np.empty((proposal.durations.shape[1], 3, 6))
        # Without a guard, the policy's own refusal of a path is the only check there is.
        order = proposal.order if self.guard else proposal.order[: proposal.accepted]
        rulings, rank, timing = kernel.best_clear(
            self.limits, self.guard, proposal, order, start, coefficients
        )
        if timing is None:
            return Plan(None, None, proposal, rulings=rulings)
        trajectory = Trajectory(Path(coefficients, timing[0]), time, *timing[1:])
        author = Author.GUARD if rank else Author.POLICY
        return Plan(trajectory, order[rank], proposal, author, rulings)

    def arrival(
        self, start: np.ndarray, goal: Vector, time: float, keep_duration: float
    ) -> Trajectory | None:
        """The direct way to rest on `goal`, if all of it is clear."""
        trajectory = self.limits.arrival(start, goal, keep_duration, time)
        if trajectory and self.guard and self.guard.room(trajectory) is None:
            return None
        return trajectory
