"""The clearance guard: which paths may be flown, given what the camera has seen."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from policy_trt.geometry.frames import UNMOVED, Pose, Triple, Vector
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View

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


class Response(NamedTuple):
    """How the vehicle follows its setpoints. By default it does so exactly."""

    offset: Triple = (0, 0, 0)  # from the start of the paths that are judged
    steady_offset: Triple = (0, 0, 0)  # to which it comes back, as in a crosswind
    felt_velocity: Triple = (0, 0, 0)  # the setpoint's, smoothed over `response_time`
    drift: Triple = (0, 0, 0)  # how fast it moves across its way
    gusts: Triple = (0, 0, 0)  # how far it may stray along each axis, beyond the allowance
    lag: float = 0.0  # it falls behind by this many seconds times each change of the felt velocity
    response_time: float = kernel.RESPONSE_TIME_S

    @property
    def stray(self) -> float:
        """How far from its setpoint it may be in a hover."""
        return max(self.gusts) + math.hypot(*self.offset)


EXACT = Response()


@dataclass(slots=True)
class Guard:
    """Passes a path only if all that the body may sweep up to its stop is known to be free, and no
    obstacle or mover comes within `radius`. Every motion is judged by it, and none is exempt.
    """

    voxels: Any  # the map
    map_from_world: Pose
    view: View | None  # the newest, which is not in the map yet
    radius: float
    preferred_clearance: float
    body_radius: float
    response: tuple[Any, ...] = EXACT  # a Response, or its fields
    movers: bytes = b""  # as MoverTracker gives them

    def judge(self, trajectory: Trajectory, lookahead: float = math.inf) -> Ruling:
        """Of the path up to its stop, and for at least `lookahead`."""
        verdict, room, place = kernel.judge(self, trajectory, lookahead)
        return Ruling(Verdict(verdict), room, self._in_the_world(place))

    def _in_the_world(self, place: Triple) -> np.ndarray:
        into_map = self.map_from_world
        return np.array(place) if into_map is UNMOVED else into_map.inverse().place(place)

    def room(self, trajectory: Trajectory) -> float | None:
        """None unless all of the path is clear. Otherwise its clearance, up to the preferred."""
        verdict, room, _ = kernel.judge(self, trajectory, math.inf)
        return room if verdict == Verdict.CLEAR else None

    def clearance_at(self, place: Vector) -> float:
        """From the nearest obstacle, up to the preferred clearance."""
        return kernel.clearance_at(self, place)

    def miss_distance(
        self, trajectory: Trajectory, time: float, braked: bool, stops_after: float = math.inf
    ) -> float:
        """How near a mover comes in the next seconds, to the path or to its stop."""
        elapsed = time - trajectory.start_time
        return kernel.miss_distance(self, trajectory, elapsed, braked, stops_after)

    def distance_from_courses(self, place: np.ndarray) -> float:
        """How near a mover would pass, on the level, if each kept its course for good."""
        movers = np.frombuffer(self.movers).reshape(-1, 10)
        offsets, ways = (self.map_from_world.place(place) - movers[:, :3])[:, :2], movers[:, 3:5]
        times = ((offsets * ways).sum(axis=1) / ((ways * ways).sum(axis=1) + 1e-9)).clip(min=0)
        return float(np.linalg.norm(offsets - times[:, None] * ways, axis=1).min(initial=math.inf))
