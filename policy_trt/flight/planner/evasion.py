"""Getting out of the way, for when stopping would not be enough."""

import math
from dataclasses import replace

import numpy as np

from policy_trt.flight.control.reference import Reference
from policy_trt.flight.messages import State, Status
from policy_trt.flight.planner.manoeuvres import is_no_worse, retreat, swerve
from policy_trt.geometry.frames import norm
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.guard import Guard, Verdict
from policy_trt.navigation.selection import Author, Plan
from policy_trt.policy.proposal import Proposal
from policy_trt.settings import PilotSettings

GIVING_WAY = Status(State.GIVING_WAY, "keeping clear of something that moves; the policy waits")
_MOVED_ASIDE = "it has since moved aside for something that came at it"
# Slower than this, the vehicle stops at once, and a swerve gains nothing.
_SWERVES_FROM_M_S = 1.0
_LINGERS_S = 0.5


class Evasion:
    """Looks at the stop that would be flown now, and offers something better if that is hit."""

    def __init__(self, settings: PilotSettings, reference: Reference) -> None:
        self._settings, self._reference = settings, reference
        self.restart()

    def restart(self) -> None:
        self._threatened_at, self._is_retreating = -math.inf, False
        self.cautions: list[str] = []

    def is_giving_way(self, time: float) -> bool:
        return time - self._threatened_at < _LINGERS_S

    def escape(self, time: float, start: np.ndarray, guard: Guard | None) -> Trajectory | None:
        limits, is_fast = self._reference.limits, norm(start[1]) > _SWERVES_FROM_M_S
        if guard is None or not (guard.movers or is_fast) or self._settings.shadow:
            return None
        stop = limits.braked(self._reference.trajectory, time)
        # Once it has begun to give way, it goes on until there is room to spare.
        needed = guard.preferred_clearance if self.is_giving_way(time) else guard.radius
        if guard.miss_distance(stop, time, braked=True) < needed and self._settings.give_way:
            # A swerve keeps the speed up, which suits a cruise and not a step aside.
            self._is_retreating &= self.is_giving_way(time)
            self._threatened_at = time
            swerved = (
                swerve(limits, guard, start, time) if is_fast and not self._is_retreating else None
            )
            if swerved and is_no_worse(guard, swerved, stop, time):
                return swerved
            self._is_retreating |= not is_fast
            return retreat(limits, guard, start, stop, time)
        if not is_fast or self._settings.assist == "none":
            return None
        # A thin or misplaced obstacle can turn up on the very path that the vehicle brakes on.
        verdict = replace(guard, movers=b"").judge(stop, lookahead=0).verdict
        return swerve(limits, guard, start, time) if verdict is Verdict.TOO_NEAR else None

    def watch_the_mover(self, time: float, start: np.ndarray, guard: Guard | None) -> None:
        """Turn the camera to the nearest. A fast vehicle must look where it flies instead."""
        if guard and guard.movers and norm(start[1]) < 2 * _SWERVES_FROM_M_S:
            around = guard.surroundings
            places = map(around.world_from_map.place, around.tracker.movers(time)[:, :3])
            nearest = min(places, key=lambda at: norm((at - start[0])[:2]), default=start[0])
            self._reference.look_at(nearest, time)

    def keep_watch(self, time: float, start: np.ndarray, guard: Guard | None) -> Plan | None:
        """While there is no goal."""
        trajectory = self.escape(time, start, guard)
        if trajectory is None:
            self._reference.brake(time)
        else:
            self._reference.fly(trajectory, Author.EVASION, start[0])
        if self.is_giving_way(time):
            self.watch_the_mover(time, start, guard)
            self.cautions = [_MOVED_ASIDE] if trajectory else self.cautions
        if trajectory is None:
            return None
        return Plan(trajectory, None, Proposal.empty(start), Author.EVASION)
