"""Generation 3 (YOPO-MINCO): two quintics for each cell, and a guess at their clearance.

The outputs are [channel, cell]: a waypoint, an end state, two durations, a score and a *corridor*,
which is the clearance at evenly spaced times along the path, and then the doubt in each.
"""

import math

import numpy as np

from policy_trt.policy.proposal import Proposal, Situation
from policy_trt.policy.yopo.lattice import LatticeProposer
from policy_trt.policy.yopo.spec import YopoSpec

END_STATE, DURATIONS, SCORE, CORRIDOR = slice(3, 12), slice(12, 14), 14, slice(15, None)


def yopo_proposer(spec: YopoSpec, as_upstream: bool = False) -> LatticeProposer:
    return (MincoProposer if spec.corridor else LatticeProposer)(spec, as_upstream)


class MincoProposer(LatticeProposer):
    """The kernel decodes the paths. This adds the network's own figures, for people."""

    def __init__(self, spec: YopoSpec, as_upstream: bool = False) -> None:
        super().__init__(spec, as_upstream)
        assert spec.corridor is not None
        self._samples, self._warp_m = spec.corridor.samples, spec.corridor.warp_m

    def proposal(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        proposal = super().proposal(outputs, situation)
        by_channel = outputs.reshape(-1, len(proposal.order))
        clearance = self._in_metres(self._clearance_and_bounds(by_channel)[1].min(axis=0))
        proposal.own_figures = {"scores": by_channel[SCORE], "predicted_clearance_m": clearance}
        return proposal

    def other_errors_m(self, expected: np.ndarray, actual: np.ndarray) -> dict[str, float]:
        """Between two runs, [frame, channel, cell], at the training speed."""
        speed, runs = self._spec.training_speed, np.array([expected, actual], np.float32)
        situation = Situation.level(np.zeros((3, 3)), np.zeros(3), speed)
        proposals = [[self.proposal(row, situation) for row in run] for run in runs]
        waypoints = [[each.knots[:, 0, 0] for each in run] for run in proposals]
        times = [[each.durations.cumsum(axis=1) for each in run] for run in proposals]
        # The coding flattens out with distance, where a small error would read as many metres.
        coded = self._clearance_and_bounds(np.moveaxis(runs.astype(float), 2, 0))
        clearance = self._in_metres(np.minimum(coded, -math.expm1(-1)))
        return {
            "waypoint error": float(np.linalg.norm(np.diff(waypoints, axis=0), axis=-1).max()),
            "timing error": speed * float(np.ptp(times, axis=0).max()),
            "predicted-clearance error": float(np.ptp(clearance, axis=2).max()),
        }

    def _clearance_and_bounds(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The predicted clearances, and each less its doubt, both still coded."""
        corridor = outputs[CORRIDOR]
        clearance = corridor[: self._samples]
        return clearance, clearance - corridor[self._samples :]

    def _in_metres(self, coded: np.ndarray) -> np.ndarray:
        # A saturated output with no doubt would otherwise be infinitely far.
        metres: np.ndarray = -self._warp_m * np.log1p(-np.minimum(coded, 1 - 1e-6))
        return metres
