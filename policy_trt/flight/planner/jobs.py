"""A frame's work, as it passes from the Pilot to a planning thread and back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from policy_trt.errors import one_line
from policy_trt.flight.messages import DepthFrame, State, Status
from policy_trt.geometry.frames import Pose, Triple
from policy_trt.geometry.route import Route
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.ground import Inspection, Site
from policy_trt.navigation.guard import Guard
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.map import Submit, Surroundings
from policy_trt.navigation.perception import View
from policy_trt.navigation.selection import Author, Plan

Passage = tuple[np.ndarray, np.ndarray]  # a place, and the velocity there


class ApproachState(NamedTuple):
    arrival_time: float = -math.inf  # of the way to rest on the goal, while that is flown
    corner: Passage | None = None  # where the curve round the coming waypoint ends
    exit: Passage | None = None  # and that round the last one


class FollowerState(NamedTuple):
    stepped_in_at: Triple | None = None  # while the route leads the policy
    handbacks: int = 0
    approved_since: float = math.inf
    look_at: np.ndarray | None = None
    waits_for_a_mover: bool = False
    # Where the vehicle backs off to, to see a place that is too near or too steep.
    viewpoint: np.ndarray | None = None
    viewpoints: int = 0
    stuck_at: Triple = (math.inf,) * 3
    stuck_since: float = 0.0
    facing_since: float = 0.0


class EvasionState(NamedTuple):
    gives_way_until: float = -math.inf
    is_retreating: bool = False
    has_moved_aside: bool = False  # while it had no goal


AT_EASE = EvasionState()


@dataclass(slots=True)
class Leg:
    """What the behaviours are told of a mission."""

    goal: Triple
    next_goal: Triple | None
    aim: Triple
    route: Route | None
    climb_waypoint: Triple | None
    is_turning: bool
    # While the mission is blocked: how near the goal a path must lead, to count as a way.
    must_reach: float | None
    approach: ApproachState
    follower: FollowerState


@dataclass(slots=True)
class PlanRequest:
    """All that planning reads of the Pilot, so that it needs no lock."""

    frame: DepthFrame
    # The estimates round the frame's capture, with that time; and the same a little earlier.
    poses: tuple[Any, ...]
    earlier_poses: tuple[Any, ...] | None
    trajectory: Trajectory  # the one in force
    time: float  # at which a plan would take over from it
    start: tuple[Triple, ...]  # the state then
    limits: Limits  # at the cruising speed, and under the ceiling
    guard: Guard | None
    surroundings: Surroundings
    asked_at: float = 0.0
    # In a camera's place: what gives a scan's views, and when that was captured.
    scan: tuple[Callable[[Pose], tuple[View, ...]], float] | None = None
    room: np.ndarray | None = None  # the middle of the room to vouch for, in the map's frame
    column: tuple[Triple, Triple] | None = None  # the ends of one to vouch for, in the world's
    site: Site | None = None  # to inspect
    aim: Triple | None = None  # Without one, the policy is not asked.
    memory: Any = None
    # Those of the settings alone, for an escape. Without them, the vehicle is not to be moved.
    own_limits: Limits | None = None
    evasion: EvasionState = AT_EASE
    leg: Leg | None = None
    author: Author = Author.POLICY  # of the trajectory in force
    yaw: float = 0.0
    wanted_yaw: float = 0.0
    has_settled: bool = True


@dataclass(slots=True)
class Decision:
    """What the arbiter chose, and what each behaviour would remember if that is acted on."""

    plan: Plan  # Without a trajectory, the vehicle is to brake.
    evasion: EvasionState
    approach: ApproachState | None = None
    follower: FollowerState | None = None
    course: float | None = None
    yaw: float | None = None  # None leaves it as it is
    refused_place: np.ndarray | None = None  # for the route to avoid


@dataclass(eq=False, slots=True)
class Findings:
    """What came of one frame. One with too few readings has a failure, and all the rest too."""

    failure: Status | None = None
    view: View | None = None
    outlook: tuple[float, ...] = ()
    plan: Plan | None = None  # the policy's own, if it was asked
    decision: Decision | None = None
    clock: bytes = b""  # when the kernel's stages ended, for benchmarks
    inspection: Inspection | None = None


_NOT_RUN = Findings()


@dataclass(eq=False, slots=True)
class Job:
    """Take it from the Pilot, `run` it, and give it back. Run one at a time."""

    frame: DepthFrame
    work: Callable[[Any], Findings]
    request: Any
    surroundings: Surroundings | None = None
    # Whether a route was still being searched for as it was taken. A replay needs to know.
    awaits_route: bool = False
    findings: Findings = _NOT_RUN

    def run(self) -> None:
        try:
            self.findings = self.work(self.request)
        except Exception as error:  # Whatever a backend raises must end in a stop, not a crash.
            reason = f"planning raised {type(error).__name__}: {one_line(error, 200)}"
            self.findings = Findings(Status(State.INFERENCE_ERROR, reason))

    def follow_up(self, submit: Submit | None = None) -> None:
        """Work that no plan waits for, to do after giving the job back, on the thread that runs
        jobs. Otherwise the next job begins with it. `submit` is given any search for a route.
        """
        if self.surroundings:
            self.surroundings.flush(submit)
