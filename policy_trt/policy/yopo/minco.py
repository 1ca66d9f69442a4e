"""Generation 3 (YOPO-MINCO): two quintics for each cell, and a guess at their clearance.

The outputs are [channel, cell]: a waypoint, an end state, two durations, a score and a *corridor*,
which is the clearance at evenly spaced times along the path, and then the doubt in each.
"""

import math

import numpy as np

from policy_trt.policy.proposal import Proposal, Situation
from policy_trt.policy.yopo.proposer import LatticeProposer
from policy_trt.policy.yopo.spec import YopoSpec

END_STATE, DURATIONS, SCORE, CORRIDOR = slice(3, 12), slice(12, 14), 14, slice(15, None)
SHORTEST_PIECE_S = 0.1
_REQUIRED_CLEARANCE_M = 0.05

# Jerk and snap are continuous at the waypoint, which gives two linear equations for each axis. The
# columns are their terms: on the left the velocity and acceleration there, and on the right the
# start's velocity and acceleration, the two pieces' displacements, and the end's velocity and
# acceleration. Each term is the sum, over the two pieces, of a factor times duration ** -power.
JOINT_POWERS = np.array([[2, 1, 2, 1, 3, 3, 2, 1], [3, 2, 3, 2, 4, 4, 3, 2]], float)
JOINT_FACTORS = np.array(
    [
        [[-12, 3, 8, 1, -20, 0, 0, 0], [16, -3, -14, -2, 30, 0, 0, 0]],
        [[12, 3, 0, 0, 0, 20, -8, 1], [16, 3, 0, 0, 0, 30, -14, 2]],
    ],
    float,
)


class MincoProposer(LatticeProposer):
    """Paths that the network believes to be clear rank first, each group by its highest score."""

    def __init__(self, spec: YopoSpec, as_upstream: bool = False) -> None:
        super().__init__(spec, as_upstream)
        assert spec.corridor is not None
        self._samples, self._warp_m = spec.corridor.samples, spec.corridor.warp_m
        self._least_eligible = -math.expm1(-_REQUIRED_CLEARANCE_M / self._warp_m)

    def _told(self, situation: Situation, as_upstream: bool) -> np.ndarray:
        """A far goal keeps its height, and only its level part is shortened to the reach."""
        told, reach = super()._told(situation, as_upstream), self._spec.geometry.reach_m
        x, y, z = told[2].tolist()
        rise = min(max(z, -reach), reach)
        shrink = min(math.sqrt(reach**2 - rise**2) / (math.hypot(x, y) + 1e-9), 1.0)
        told[2] = shrink * x, shrink * y, rise
        return told

    def proposal(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        speed, rotation = situation.speed, situation.world_from_camera
        durations = self._durations(outputs, speed).T.copy()
        knots = np.empty((len(durations), 2, 3, 3))
        knots[:, 0, 0] = self._lattice.end_states(outputs, speed, rotation)[:, 0]
        knots[:, 1] = self._lattice.free_end_states(outputs[END_STATE], speed, rotation)
        knots[:, 0, 1:] = _smoothest_joint(situation.start, knots, durations)

        scores, bounds = outputs[SCORE], self._clearance_and_bounds(outputs)[1].min(axis=0)
        is_refused, costs = bounds < self._least_eligible, -scores
        order = np.lexsort((costs, is_refused)).tolist()
        accepted = len(order) - int(np.count_nonzero(is_refused))
        own = {"scores": scores, "predicted_clearance_m": self._in_metres(bounds)}
        return Proposal(situation.start, knots, durations, costs, order, accepted, own_figures=own)

    def errors_m(self, expected: np.ndarray, actual: np.ndarray) -> dict[str, float]:
        """Between two runs, [frame, channel, cell], at the training speed."""
        speed = self._spec.training_speed
        runs = np.array([expected, actual], np.float32)
        waypoints = [[self._lattice.end_states(row, speed)[:, 0] for row in run] for run in runs]
        by_channel = np.moveaxis(runs.astype(float), 2, 0)
        durations = self._durations(by_channel, speed).cumsum(axis=0)
        # The coding flattens out with distance, where a small error would read as many metres.
        coded = np.minimum(self._clearance_and_bounds(by_channel), -math.expm1(-1))
        clearance = self._in_metres(coded)
        return {
            "waypoint error": float(np.linalg.norm(np.diff(waypoints, axis=0), axis=-1).max()),
            "timing error": speed * float(np.ptp(durations, axis=1).max()),
            "predicted-clearance error": float(np.ptp(clearance, axis=2).max()),
        }

    def _durations(self, outputs: np.ndarray, speed: float) -> np.ndarray:
        shares = 1 + outputs[DURATIONS].astype(float)
        durations: np.ndarray = np.maximum(
            shares * (self._spec.duration(speed) / 2), SHORTEST_PIECE_S
        )
        return durations

    def _clearance_and_bounds(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The predicted clearances, and each less its doubt, both still coded."""
        corridor = outputs[CORRIDOR]
        clearance = corridor[: self._samples]
        return clearance, clearance - corridor[self._samples :]

    def _in_metres(self, coded: np.ndarray) -> np.ndarray:
        # A saturated output with no doubt would otherwise be infinitely far.
        metres: np.ndarray = -self._warp_m * np.log1p(-np.minimum(coded, 1 - 1e-6))
        return metres


def _smoothest_joint(start: np.ndarray, knots: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """[cell, (velocity, acceleration), xyz] at each waypoint, for the least squared jerk."""
    terms = (JOINT_FACTORS * durations[:, :, None, None] ** -JOINT_POWERS).sum(axis=1)
    known = np.empty((len(knots), 6, 3))
    known[:, :2], known[:, 2], known[:, 3:] = start[1:], knots[:, 0, 0], knots[:, 1]
    known[:, 3] -= known[:, 2]
    return np.linalg.solve(terms[..., :2], terms[..., 2:] @ known)
