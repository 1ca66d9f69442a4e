"""YOPO's answer to a situation: one path for each cell of its lattice."""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.frames import heading
from policy_trt.kernel import kernel
from policy_trt.policy.proposal import Proposal, Proposer, Situation
from policy_trt.policy.yopo.lattice import Lattice
from policy_trt.policy.yopo.spec import YopoSpec
from policy_trt.policy.yopo.upstream import upstream_depth_u8

# Training draws velocities and accelerations up to this multiple of their scales.
_TRAINED_RANGE = 1.2


class _TrainedRange(NamedTuple):
    speed: float
    acceleration: float
    reach: float
    half_width: float
    half_height: float


def _trained_range(spec: YopoSpec, speed: float) -> _TrainedRange:
    geometry = spec.geometry
    return _TrainedRange(
        _TRAINED_RANGE * speed,
        _TRAINED_RANGE * spec.acceleration_scale(speed),
        geometry.reach_m,
        math.radians(geometry.horizontal_fov_deg) / 2,
        math.radians(geometry.vertical_fov_deg) / 2,
    )


class LatticeProposer(Proposer):
    """With `as_upstream`, the network is told the situation as it is, however unfamiliar."""

    uses_rates = False

    def __init__(self, spec: YopoSpec, as_upstream: bool = False) -> None:
        self._spec, self._lattice, self._as_upstream = spec, Lattice(spec), as_upstream
        # Frame after frame is planned at one speed.
        self._trained_range = lru_cache(1)(partial(_trained_range, spec))
        self._durations_at = lru_cache(1)(self._equal_durations)

    def _equal_durations(self, speed: float) -> np.ndarray:
        return np.full((self._lattice.anchors.shape[1], 1), self._spec.duration(speed))

    def state(self, situation: Situation) -> np.ndarray:
        return self._state(situation, self._as_upstream)

    def case(self, pixels: np.ndarray, situation: Situation) -> tuple[np.ndarray, np.ndarray]:
        return upstream_depth_u8(pixels, self._spec), self._state(situation, as_upstream=True)[0]

    def _state(self, situation: Situation, as_upstream: bool) -> np.ndarray:
        told = self._told(situation, as_upstream)
        return self._lattice.state_input(told, situation.speed, situation.world_from_camera)

    def familiar_situation(self, situation: Situation) -> np.ndarray:
        """The velocity, acceleration and goal offset, brought inside the range of training."""
        trained, facing = self._trained_range(situation.speed), heading(situation.world_from_camera)
        return kernel.familiar_situation(
            trained, situation.start, situation.goal, facing, np.empty((3, 3))
        )

    def _told(self, situation: Situation, as_upstream: bool) -> np.ndarray:
        if not as_upstream:
            return self.familiar_situation(situation)
        position, velocity, acceleration = situation.start
        return np.array([velocity, acceleration, situation.goal - position], float)

    def proposal(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        ends = self._lattice.end_states(outputs, situation.speed, situation.world_from_camera)
        durations = self._durations_at(situation.speed)
        return Proposal.by_cost(situation.start, ends[:, None], durations, outputs[9])
