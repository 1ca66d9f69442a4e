"""The clearance guard: which paths may be flown, given what the camera has seen."""

import math
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.surroundings import Surroundings
from policy_trt.navigation.traffic import Mover

HORIZON_M = kernel.HORIZON_M


class Verdict(IntEnum):
    """What was found of one path. The kernel's Verdict has the same order."""

    UNTRIED = 0
    CLEAR = 1
    OVER_A_LIMIT = 2
    TOO_SHORT = 3
    TOO_NEAR = 4
    NOT_SEEN = 5
    CROSSED = 6  # by something that moves


class Ruling(NamedTuple):
    verdict: Verdict
    room: float  # of a clear path, up to the preferred clearance
    place: np.ndarray  # where a path is too near, not seen or crossed


@dataclass(slots=True)
class Guard:
    """Passes a path only if all that the body sweeps up to its stop was seen to be empty, and no
    obstacle or mover comes within `radius`.

    That must hold at both of the vehicle's offsets from its setpoint: the present and the usual.
    """

    surroundings: Surroundings
    radius: float
    preferred_clearance: float
    body_radius: float
    blind_radius: float  # no camera sees the space this near to the vehicle's centre
    vehicle_offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    steady_offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    movers: list[Mover] = field(default_factory=list)

    def at(self, time: float, offset: np.ndarray, steady: np.ndarray, wander: float) -> "Guard":
        """For paths that begin at `time`, and a vehicle that may stray by `wander` more."""
        return Guard(
            self.surroundings,
            self.radius + wander,
            self.preferred_clearance + wander,
            self.body_radius,
            self.blind_radius,
            offset,
            steady,
            self.surroundings.traffic.movers(time),
        )

    def judge(self, trajectory: Trajectory, lookahead: float = math.inf) -> Ruling:
        """Of the path up to its stop, and for at least `lookahead`."""
        verdict, room, place = kernel.judge(self, trajectory, lookahead)
        return Ruling(
            Verdict(verdict), room, self.surroundings.world_from_map.place(np.array(place))
        )

    def room(self, trajectory: Trajectory) -> float | None:
        """None unless all of the path is clear. Otherwise its clearance, up to the preferred."""
        verdict, room, _ = kernel.judge(self, trajectory, math.inf)
        return room if verdict == Verdict.CLEAR else None

    def miss_distance(self, trajectory: Trajectory, time: float, braked: bool) -> float:
        """How near a mover comes in the next seconds, to the path or to its stop."""
        return kernel.miss_distance(self, trajectory, time - trajectory.start_time, braked)
