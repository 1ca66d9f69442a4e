"""YOPO's answer to a situation: one path for each cell of its lattice."""

import math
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


def familiar_situation(spec: YopoSpec, situation: Situation) -> np.ndarray:
    """The velocity, acceleration and goal offset, brought inside the range that was trained on."""
    geometry, speed = spec.geometry, situation.speed
    trained = _TrainedRange(
        _TRAINED_RANGE * speed,
        _TRAINED_RANGE * spec.acceleration_scale(speed),
        geometry.reach_m,
        math.radians(geometry.horizontal_fov_deg) / 2,
        math.radians(geometry.vertical_fov_deg) / 2,
    )
    facing = heading(situation.world_from_camera)
    return kernel.familiar_situation(
        trained, situation.start, situation.goal, facing, np.empty((3, 3))
    )


class LatticeProposer(Proposer):
    """With `as_upstream`, the network is told the situation as it is, however unfamiliar."""

    def __init__(self, spec: YopoSpec, as_upstream: bool = False) -> None:
        self._spec, self._lattice, self._as_upstream = spec, Lattice(spec), as_upstream

    def state(self, situation: Situation) -> np.ndarray:
        return self._state(situation, self._as_upstream)

    def case(self, pixels: np.ndarray, situation: Situation) -> tuple[np.ndarray, np.ndarray]:
        return upstream_depth_u8(pixels, self._spec), self._state(situation, as_upstream=True)[0]

    def _state(self, situation: Situation, as_upstream: bool) -> np.ndarray:
        told = self._told(situation, as_upstream)
        return self._lattice.state_input(told, situation.speed, situation.world_from_camera)

    def _told(self, situation: Situation, as_upstream: bool) -> np.ndarray:
        if not as_upstream:
            return familiar_situation(self._spec, situation)
        position, velocity, acceleration = situation.start
        return np.array([velocity, acceleration, situation.goal - position], float)

    def proposal(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        ends = self._lattice.end_states(outputs, situation.speed, situation.world_from_camera)
        durations = np.empty((len(ends), 1))
        durations.fill(self._spec.duration(situation.speed))
        return Proposal.by_cost(situation.start, ends[:, None], durations, outputs[9])
