"""Asking the network where to go."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from policy_trt.geometry.frames import heading
from policy_trt.geometry.trajectory import at_rest
from policy_trt.kernel import kernel
from policy_trt.policy.model import Policy
from policy_trt.policy.spec import PolicySpec
from policy_trt.policy.yopo.lattice import Lattice, Vector

# Training draws velocities and accelerations up to this multiple of their scales.
_TRAINED_RANGE = 1.2

# The velocity, the acceleration and the offset of the goal, in the world frame.
Situation = tuple[Vector, Vector, Vector]


@dataclass(frozen=True)
class Proposal:
    """One end state and one score for each cell. The lowest score is the network's choice."""

    end_states: np.ndarray  # in the world frame, with the position as an offset from the start
    scores: np.ndarray
    duration: float

    def ends_from(self, position: np.ndarray) -> np.ndarray:
        return self.end_states + at_rest(position)


class Proposer:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._lattice = Lattice(policy.spec)

    def propose(
        self,
        depth: np.ndarray,
        world_from_camera: np.ndarray,
        situation: Situation,
        speed: float,
        meanwhile: Callable[[], None] | None = None,
    ) -> Proposal | None:
        """None if the network returns a number that is not finite."""
        state = self._lattice.state_input(*situation, speed, world_from_camera)
        outputs = self._policy.infer(depth, state, meanwhile)
        if not math.isfinite(sum(outputs.ravel().tolist())):
            return None
        end_states = self._lattice.end_states(outputs, speed, world_from_camera)
        return Proposal(end_states, outputs[9], self._policy.spec.duration(speed))


def familiar_situation(
    spec: PolicySpec,
    start: np.ndarray,
    goal: np.ndarray,
    world_from_camera: np.ndarray,
    speed: float,
) -> Situation:
    """The situation, brought inside the range that the network was trained on."""
    geometry = spec.geometry
    trained = (
        _TRAINED_RANGE * speed,
        _TRAINED_RANGE * spec.acceleration_scale(speed),
        geometry.reach_m,
        math.radians(geometry.horizontal_fov_deg) / 2,
        math.radians(geometry.vertical_fov_deg) / 2,
    )
    return kernel.familiar_situation(trained, start, goal, heading(world_from_camera))
