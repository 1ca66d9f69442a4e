"""The life of a goal: offered, checked, flown as a mission, interrupted and ended."""

import numpy as np

from policy_trt.flight.cockpit import Cockpit
from policy_trt.flight.goal_requests import GoalRequests, noting_the_repeats
from policy_trt.flight.goals import (
    flatten,
    just_inside,
    why_goal_is_out_of_bounds,
    why_goal_is_unusable,
)
from policy_trt.flight.mission import Mission
from policy_trt.flight.states import State, Status


class Assignment:
    """What has been asked of the Pilot since it last got control, and what came of it."""

    def __init__(self, cockpit: Cockpit) -> None:
        self.mission: Mission | None = None
        # Why the last mission ended. It is reported until the next goal.
        self.ending: Status | None = None
        # A goal and its frame wait here until there is odometry to check them against.
        self.offer: tuple[np.ndarray, str] | None = None
        self.cautions: list[str] = []  # about the last goal
        self._cockpit, self._settings, self._reference = (
            cockpit,
            cockpit.settings,
            cockpit.reference,
        )
        self._requests = GoalRequests()
        self._noted_ending: Status | None = None
        self._interrupted_since: float | None = None

    @property
    def ended_in_fault(self) -> bool:
        return self.ending is not None and self.ending.state.is_fault

    def receive(self, time: float, position: np.ndarray, frame_id: str) -> None:
        if self._requests.is_new(time, position, frame_id, self.mission is not None):
            self.ending = self._interrupted_since = None
            self.offer = (np.array(position, float), frame_id)
        elif self.ending and self.ending is not self._noted_ending:
            self.ending = self._noted_ending = noting_the_repeats(self.ending)

    def adopt_offer(self, here: np.ndarray, odometry_frame_id: str) -> Status | None:
        """Make the goal on offer the mission's, or return why it is rejected."""
        if self.offer is None:
            return None
        (goal, frame_id), self.offer, limits = self.offer, None, self._reference.limits
        if self._settings.flat_goals:
            self.cautions = flatten(goal, just_inside(here, limits)[2])
        reason = why_goal_is_unusable(goal, frame_id, odometry_frame_id)
        if reason := reason or why_goal_is_out_of_bounds(goal, limits):
            return Status(State.GOAL_REJECTED, reason)
        goal = just_inside(goal, limits)
        # A goal that creeps along must not starve the planning.
        if self.mission is None or not self.mission.move_goal(goal):
            self.mission = Mission([goal], self._cockpit)
        return None

    def interrupt(self, time: float) -> bool:
        """Hold the mission back for want of an input. Returns whether that has lasted too long."""
        if self.mission is None:
            return False
        self.mission.interrupt(time)
        if self._interrupted_since is None:
            self._interrupted_since = time
        return time - self._interrupted_since > self._settings.resume_time

    def resume(self) -> None:
        self._interrupted_since = None

    def end(self, why: Status) -> Status:
        """Drop the goal. Returns what to report: the first fault is the one that stays on show."""
        self.mission = self.offer = self._interrupted_since = None
        if self.ending is None or not self.ended_in_fault:
            self.ending = why
        return self.ending
