"""The requests that someone makes of the Pilot during a simulated flight."""

from dataclasses import dataclass

import numpy as np

from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import FlightPlan, State
from policy_trt.geometry.frames import norm

FRAME_ID = "odom"
_SLOW_STEPS_S = {"take_off": 5, "waypoint": 2, "land": 20, "return": 10}


@dataclass
class Operator:
    """Sends the goal once, at the start. The others here do something more on the way."""

    def __post_init__(self) -> None:
        # Until then, the state of the Pilot does not end the flight.
        self.has_finished = False
        self._has_begun = False

    def destination(self, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
        return goal

    def way(self, start: np.ndarray, goal: np.ndarray, speed: float) -> float:
        """How far that speed would lead in the time that the flight should take."""
        return norm(goal - start)

    def act(self, pilot: Pilot, now: float, position: np.ndarray, goal: np.ndarray) -> None:
        """Called before each control period. `position` is the one that odometry reports."""
        if not self._has_begun:
            self._has_begun = True
            pilot.set_goal(now, goal, FRAME_ID)
        if not self.has_finished:
            self.has_finished = self._intervene(pilot, now, position, goal)

    def _intervene(self, pilot: Pilot, now: float, position: np.ndarray, goal: np.ndarray) -> bool:
        """Returns whether that was the last request."""
        return True


@dataclass
class _Interrupter(Operator):
    """Takes the vehicle off its goal from `begins` for so many `seconds`, then sends it again."""

    begins: float
    seconds: float

    def _intervene(self, pilot: Pilot, now: float, position: np.ndarray, goal: np.ndarray) -> bool:
        if now >= self.begins + self.seconds:
            pilot.start_mission(now, goal, FRAME_ID)
            return True
        if now >= self.begins:
            self._interrupt(pilot, now, position)
        return False

    def _interrupt(self, pilot: Pilot, now: float, position: np.ndarray) -> None:
        raise NotImplementedError


@dataclass
class Stopper(_Interrupter):
    def _interrupt(self, pilot: Pilot, now: float, position: np.ndarray) -> None:
        pilot.stop(now)


@dataclass
class Joystick(_Interrupter):
    """Moves a goal from the vehicle's place plus `offset`, at `velocity`, whatever is there."""

    offset: np.ndarray
    velocity: np.ndarray
    origin: np.ndarray | None = None

    def _interrupt(self, pilot: Pilot, now: float, position: np.ndarray) -> None:
        if self.origin is None:
            self.origin = position + self.offset
        goal = self.origin + (now - self.begins) * self.velocity
        goal[2] = np.clip(goal[2], pilot.settings.min_height, pilot.settings.max_height)
        pilot.set_goal(now, goal, FRAME_ID)


@dataclass
class Recaller(Operator):
    """Calls the vehicle home at `begins`, or sooner if it has arrived."""

    begins: float

    def destination(self, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
        return start

    def _intervene(self, pilot: Pilot, now: float, position: np.ndarray, goal: np.ndarray) -> bool:
        if is_due := now >= self.begins or pilot.status.state is State.ARRIVED:
            pilot.return_home(now)
        return is_due


@dataclass
class PlanFlier(Operator):
    """Has a whole plan flown, in place of the goal."""

    plan: FlightPlan

    def act(self, pilot: Pilot, now: float, position: np.ndarray, goal: np.ndarray) -> None:
        if not self.has_finished:
            pilot.fly_plan(now, self.plan)
            self.has_finished = True

    def way(self, start: np.ndarray, goal: np.ndarray, speed: float) -> float:
        metres, place, planned = 0.0, start[:2], speed
        for step in self.plan.steps:
            there = place if step.x is None else np.array([step.x, step.y])
            there = start[:2] if step.kind == "return" else there
            seconds = step.value if step.kind == "wait" else _SLOW_STEPS_S.get(step.kind, 0)
            metres, place = metres + speed * (norm(there - place) / planned + seconds), there
            if step.kind == "speed":
                planned = min(step.value or speed, speed)
        return metres
