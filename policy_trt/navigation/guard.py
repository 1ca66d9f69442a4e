"""The clearance guard: which paths may be flown, given what the camera has seen."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.map import Surroundings

HORIZON_M = kernel.HORIZON_M
# A vehicle takes about this long to feel a change in its setpoint's velocity.
RESPONSE_TIME_S = 0.5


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


class Response(NamedTuple):
    """How the vehicle follows its setpoints."""

    offset: np.ndarray  # from the start of the paths that are judged
    steady_offset: np.ndarray  # to which it comes back, as in a crosswind
    felt_velocity: np.ndarray  # the setpoint's, smoothed over `response_time`
    drift: np.ndarray  # how fast it moves across its way
    gusts: np.ndarray  # how far it may stray along each axis, beyond the kernel's allowance
    lag: float  # it falls behind by this many seconds times each change of the felt velocity
    response_time: float = RESPONSE_TIME_S


EXACT = Response(np.zeros(3), np.zeros(3), np.zeros(3), np.zeros(3), np.zeros(3), 0.0)


@dataclass(slots=True)
class Guard:
    """Passes a path only if all that the body may sweep up to its stop is known to be free, and no
    obstacle or mover comes within `radius`. Every motion is judged by it, and none is exempt.
    """

    surroundings: Surroundings
    radius: float
    preferred_clearance: float
    body_radius: float
    response: Response = EXACT
    movers: bytes = b""  # the rows that MoverTracker gives

    def at(self, time: float, response: Response) -> "Guard":
        """For paths that begin at `time`."""
        around, body = self.surroundings, self.body_radius
        movers = around.tracker.movers(time).tobytes()
        return Guard(around, self.radius, self.preferred_clearance, body, response, movers)

    @property
    def radius_in_gusts(self) -> float:
        gusts: float = self.response.gusts.max()
        return max(self.radius, self.body_radius + kernel.ALLOWANCE_M + gusts)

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

    def miss_distance(
        self, trajectory: Trajectory, time: float, braked: bool, stops_after: float = math.inf
    ) -> float:
        """How near a mover comes in the next seconds, to the path or to its stop."""
        elapsed = time - trajectory.start_time
        return kernel.miss_distance(self, trajectory, elapsed, braked, stops_after)
