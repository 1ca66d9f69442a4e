"""Asking the network where to go."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from policy_trt.planning.frames import clamp, heading, shortened, wrap
from policy_trt.planning.trajectory import at_rest
from policy_trt.policy.lattice import Lattice
from policy_trt.policy.model import Policy
from policy_trt.policy.spec import PolicySpec

# Training draws velocities and accelerations up to this multiple of their scales.
_TRAINED_RANGE = 1.2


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
        situation: np.ndarray,
        speed: float,
        meanwhile: Callable[[], None] | None = None,
    ) -> Proposal | None:
        """`situation` is the velocity, acceleration and goal offset, in the world frame.

        None if the network returns a number that is not finite.
        """
        velocity, acceleration, goal_offset = situation.dot(world_from_camera).tolist()
        state = self._lattice.state_input(velocity, acceleration, goal_offset, speed)
        outputs = self._policy.infer(depth, state, meanwhile)
        if b"\0" in np.isfinite(outputs).tobytes():  # several times quicker than all()
            return None
        end_states = self._lattice.end_states(outputs, speed, world_from_camera)
        return Proposal(end_states, outputs[9], self._policy.spec.duration(speed))


def familiar_situation(
    spec: PolicySpec,
    start: np.ndarray,
    goal: np.ndarray,
    world_from_camera: np.ndarray,
    speed: float,
) -> np.ndarray:
    """The situation, brought inside the range that the network was trained on."""
    geometry = spec.geometry
    east, north, rise = (goal - start[0]).tolist()
    distance = min(math.hypot(east, north, rise), geometry.reach_m)
    # Height first: a distant goal would otherwise hide a height error, and the vehicle drift.
    rise = clamp(rise, distance * math.sin(math.radians(geometry.vertical_fov_deg) / 2))
    level = math.sqrt(distance**2 - rise**2)
    facing = heading(world_from_camera)
    half_view = math.radians(geometry.horizontal_fov_deg) / 2
    direction = facing + clamp(wrap(math.atan2(north, east) - facing), half_view)
    situation = np.empty((3, 3))
    situation[0] = shortened(start[1], _TRAINED_RANGE * speed)
    situation[1] = shortened(start[2], _TRAINED_RANGE * spec.acceleration_scale(speed))
    situation[2] = level * math.cos(direction), level * math.sin(direction), rise
    return situation
