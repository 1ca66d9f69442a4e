"""The life of a request: offered, checked, flown as a mission, interrupted and ended."""

import math
from collections.abc import Callable
from enum import Enum, auto
from functools import partial

import numpy as np

from policy_trt.flight.control.envelope import Envelope
from policy_trt.flight.messages import (
    ABOVE_GROUND,
    AT_THIS_HEIGHT,
    REPLACED,
    Request,
    State,
    Status,
)
from policy_trt.flight.mission.executor import Mission, Stage
from policy_trt.flight.mission.waypoints import (
    NEGLIGIBLE_M,
    Itinerary,
    height_cautions,
    is_geographic,
    why_frame_is_unknown,
    why_goals_are_unusable,
)
from policy_trt.geometry.frames import Pose, Triple, norm
from policy_trt.navigation.limits import Limits

_WAITS = "it holds until a way opens or a new goal comes"

SAME_GOAL_M = 0.5
# `ros2 topic pub` repeats once a second unless it is told not to.
_PAUSE_S = 1.5
# A goal moves once it has taken so many steps in a row, none of them faster than this.
_STEPS_OF_A_MOVING_GOAL, _FASTEST_GOAL_M_S = 2, 10.0
_NOTE = f". The goal keeps coming, and counts again only after a pause of {_PAUSE_S:g} s"


class Novelty(Enum):
    NEW = auto()
    MOVED = auto()
    REPEATED = auto()


class GoalRequests:
    """Taken as new, each message would starve the planning, and undo a stop or a fault."""

    def __init__(self) -> None:
        self._last: Request | None = None
        self._last_time, self._steps = -math.inf, 0

    def judge(self, time: float, request: Request, on_the_way: bool) -> Novelty:
        if request.task is not None:
            # A publisher that goes on meanwhile is still the same one.
            return Novelty.NEW
        last, elapsed = self._last, time - self._last_time
        self._last, self._last_time = request, time
        if last is None or last.frame_id != request.frame_id or not len(request.points):
            self._steps = 0
            return Novelty.NEW
        is_same = np.array_equal(last.points, request.points)
        step = norm(request.points[-1] - last.points[-1]) if len(last.points) else math.inf
        goes_on = elapsed < _PAUSE_S and step <= SAME_GOAL_M + _FASTEST_GOAL_M_S * elapsed
        self._steps = self._steps + 1 if goes_on else 0
        if is_same and last.final_yaw == request.final_yaw and (on_the_way or goes_on):
            return Novelty.REPEATED
        return Novelty.MOVED if self._steps >= _STEPS_OF_A_MOVING_GOAL else Novelty.NEW


def noting_the_repeats(ending: Status) -> Status:
    """So that a user can see why the vehicle stays where it is."""
    return Status(ending.state, ending.reason.removesuffix(_NOTE) + _NOTE, ending.bears_on)


class MissionManager:
    """What has been asked of the Pilot since it last got control, and what came of it.

    `frames` says where each named frame lies in odometry's.
    """

    def __init__(self, envelope: Envelope, reach: float, frames: dict[str, Pose]) -> None:
        self.mission: Mission | None = None
        # Why the last mission ended. It is reported until the next goal.
        self.ending: Status | None = None
        # A request waits here until there is odometry to check it against.
        self.offer: Request | None = None
        self._settings, self._reach, self._frames = envelope.settings, reach, frames
        self._envelope = envelope
        self._limits_for: Callable[[], Limits] = partial(envelope.for_goals, False)
        self._requests, self._novelty = GoalRequests(), Novelty.NEW
        self._itinerary: Itinerary | None = None
        self._cautions: list[str] = []
        self._is_halted = False
        self._interrupted_since: float | None = None

    @property
    def ended_in_fault(self) -> bool:
        return self.ending is not None and self.ending.state.is_fault

    @property
    def cautions(self) -> list[str]:
        return [*self._cautions, _WAITS] if self._is_blocked else self._cautions

    @property
    def _is_blocked(self) -> bool:
        return self.mission is not None and self.mission.stage is Stage.BLOCKED

    def receive(self, time: float, request: Request) -> None:
        novelty = self._requests.judge(time, request, bool(self.mission) and not self._is_blocked)
        if novelty is Novelty.NEW:
            self._is_halted, self._interrupted_since = False, None
        elif novelty is Novelty.REPEATED or self._is_halted:
            if self.ending and self.ending.state is not State.ARRIVED:
                self.ending = noting_the_repeats(self.ending)
            return
        # A task's mission is never taken in stride, and its caller must hear that it is over.
        if self.answer(REPLACED) or request.task:
            self._itinerary = None
        self.offer, self._novelty, self.ending = request, novelty, None

    def adopt_offer(self, here: Triple, odometry_frame_id: str) -> Status | None:
        """Make the request on offer the mission's, or return why it is rejected."""
        request, envelope = self.offer, self._envelope
        if request is None:
            return None
        name = request.frame_id.lstrip("/")
        frame = None if is_geographic(name) else self._frames.get(name)
        reason = why_goals_are_unusable(request.points, request.final_yaw)
        if not reason and frame is None:
            reason = why_frame_is_unknown(request.frame_id, odometry_frame_id)
        if reason:
            return Status(State.GOAL_REJECTED, reason)
        keeps_z = request.keeps_its_z or request.is_way_home or name == ABOVE_GROUND
        is_flat = name == AT_THIS_HEIGHT or (self._settings.flat_goals and not keeps_z)
        is_above_ground = name == ABOVE_GROUND or (is_flat and envelope.follows_the_ground)
        self._limits_for = partial(envelope.for_goals, is_above_ground)
        limits, height = self._limits_for(), None
        if request.column:
            self._limits_for = lambda: envelope.limits.between(-math.inf, math.inf)
            limits = self._limits_for()
        elif is_flat:
            above = envelope.ground.height if is_above_ground and envelope.ground else 0
            height = limits.inside(np.subtract(here, (0, 0, above)), NEGLIGIBLE_M).item(2)
        itinerary = Itinerary(request, frame, height)
        if reason := itinerary.why_out_of_bounds(limits):
            return Status(State.GOAL_REJECTED, reason)

        goals, mission = itinerary.goals(limits), self.mission
        if (
            mission
            and mission.is_above_ground == is_above_ground
            and self._is_in_stride(mission, goals)
        ):
            mission.move_goals(goals, itinerary.final_yaw)
        else:
            self.mission = Mission(
                goals,
                self._settings,
                self._reach,
                request,
                itinerary.final_yaw,
                here if is_above_ground else None,
            )
        self._itinerary, self.offer = itinerary, None
        is_told = height is None or name == AT_THIS_HEIGHT or is_above_ground
        self._cautions = [] if is_told else height_cautions(request.points, height or 0)
        self.report_progress(here)
        return None

    def _is_in_stride(self, mission: Mission, goals: list[Triple]) -> bool:
        """Starting afresh at each step of a goal that moves would starve the planning."""
        if self._itinerary is None:
            return False
        if self._novelty is Novelty.MOVED:
            return True
        is_close = len(goals) == 1 and math.dist(goals[0], mission.asked) <= SAME_GOAL_M
        return is_close and not mission.later and not self._is_blocked

    def follow_frame(self, frame_id: str) -> Status | None:
        """The frame has been corrected. Returns why the mission cannot go on, if it cannot."""
        itinerary, mission = self._itinerary, self.mission
        if not (itinerary and mission and itinerary.request.frame_id.lstrip("/") == frame_id):
            return None
        if not itinerary.follow(self._frames[frame_id]):
            return None
        corners, limits = 1 + len(mission.later), self._limits_for()
        if reason := itinerary.why_out_of_bounds(limits, corners):
            return Status(State.GOAL_REJECTED, f"its frame has moved, and {reason}")
        mission.move_goals(itinerary.goals(limits, corners), itinerary.final_yaw)
        return None

    def check_the_limits(self) -> Status | None:
        """The limits have changed. Returns why the mission cannot go on, if it cannot."""
        if not (self._itinerary and self.mission):
            return None
        reason = self._itinerary.why_out_of_bounds(self._limits_for(), 1 + len(self.mission.later))
        return Status(State.GOAL_REJECTED, f"the limits have changed: {reason}") if reason else None

    def report_progress(self, here: Triple) -> bool:
        """The mission has its inputs. Tells whoever waits, and returns whether it is over."""
        itinerary, mission, self._interrupted_since = self._itinerary, self.mission, None
        task = itinerary.request.task if itinerary else None
        if itinerary and mission and task:
            task.waypoints_left, beyond = itinerary.left(1 + len(mission.later))
            route = mission.router.route
            task.distance_left = beyond + (route.length if route else math.dist(mission.goal, here))
        stage = mission and mission.stage
        return stage is Stage.ARRIVED or (stage is Stage.BLOCKED and task is not None)

    def answer(self, outcome: Status) -> bool:
        """Tell whoever waits for a task that it is over. Returns whether anyone did."""
        requests = (self.offer, self._itinerary.request if self._itinerary else None)
        tasks = [each.task for each in requests if each and each.task and not each.task.outcome]
        for task in tasks:
            if outcome.state is State.ARRIVED:
                task.waypoints_left, task.distance_left = 0, 0.0
            task.outcome = outcome
        return bool(tasks)

    def interrupt(self, time: float) -> bool:
        """Hold the mission back for want of an input. Returns whether that has lasted too long."""
        if self.mission is None:
            return False
        self.mission.interrupt(time)
        if self._interrupted_since is None:
            self._interrupted_since = time
        return time - self._interrupted_since > self._settings.resume_time

    def end(self, why: Status) -> Status:
        """Drop the goal. Returns what to report: the first fault is the one that stays on show."""
        self.answer(why)
        self.mission = self.offer = self._itinerary = self._interrupted_since = None
        self._is_halted |= why.state not in (State.ARRIVED, State.GOAL_REJECTED)
        if self.ending is None or not self.ended_in_fault:
            self.ending = why
        return self.ending
