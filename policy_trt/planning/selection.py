"""From the network's proposal to the one trajectory that is flown."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from policy_trt.planning.guard import MIN_LOOKAHEAD_M, Guard
from policy_trt.planning.limits import Limits
from policy_trt.planning.proposal import Proposal
from policy_trt.planning.trajectory import Trajectory, quintic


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
        worthwhile: Callable[[Sequence[float]], bool] | None = None,
    ) -> Plan:
        """The best-scored path with room to spare, or else the clear one with the most room.

        `worthwhile` may rule paths out by where they are at the guard's horizon.
        """
        ends, brake_time = proposal.ends_from(start[0]), self.limits.brake_time_from(start)
        preferred = self.guard.preferred_clearance if self.guard else 0.0
        best, best_cell, most_room = None, None, -math.inf
        for cell in proposal.scores.argsort(kind="stable").tolist():
            trajectory = self.limits.fit(start, ends[cell], proposal.duration, brake_time, time)
            judgement = trajectory and self._judge(trajectory, lookahead)
            if not judgement:
                continue
            room, horizon_point = judgement
            if room > most_room and (worthwhile is None or worthwhile(horizon_point)):
                best, best_cell, most_room = trajectory, cell, room
                if room >= preferred:
                    break
        return Plan(best, best_cell, start, proposal)

    def arrival(
        self, start: np.ndarray, goal: np.ndarray, time: float, keep_duration: float
    ) -> Trajectory | None:
        """The direct way to rest on `goal`, if all of it is clear."""
        trajectory = self.limits.arrival(start, goal, keep_duration, time)
        return trajectory if trajectory and self._judge(trajectory, math.inf) else None

    def _judge(
        self, trajectory: Trajectory, lookahead: float
    ) -> tuple[float, Sequence[float]] | None:
        if self.guard is not None:
            return self.guard.judge(trajectory, self.limits.reaction_time, lookahead)
        return math.inf, trajectory.coefficients @ trajectory.duration ** np.arange(6)
