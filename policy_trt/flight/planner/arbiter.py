"""Which behaviour flies after a frame, and where the camera then looks."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from policy_trt.flight.planner import approach, evasion, route_follower
from policy_trt.flight.planner.jobs import Decision, Leg, PlanRequest
from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import Vector, bearing_between
from policy_trt.geometry.gaze import course_of, gaze
from policy_trt.geometry.route import BESIDE_M
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import HORIZON_M, Verdict
from policy_trt.navigation.selection import Author, Plan, Selector
from policy_trt.policy.proposal import Proposal
from policy_trt.settings import PilotSettings


class Arbiter:
    """It takes the first of these that is clear: the straight way to a near goal, the policy's
    path, an escape if the stop would be hit, and the route. With none, the vehicle brakes.

    A behaviour returns a path and what it would remember, and changes nothing. So a decision that
    the Pilot does not commit leaves no trace.
    """

    def __init__(self, settings: PilotSettings, reach: float) -> None:
        self._settings, self._reach = settings, reach
        self._is_assisted, self._arrival_distance = (
            settings.is_assisted,
            lru_cache(1)(settings.arrival_distance),
        )

    def choose(self, request: PlanRequest, policys: Plan | None, sight: FieldOfView) -> Decision:
        leg, look = request.leg, None
        plan = policys or Plan(None, None, Proposal.empty(np.array(request.start)))
        decision = Decision(plan, request.evasion)
        if leg is not None:
            decision.approach, decision.follower, look = leg.approach, leg.follower, leg.aim
            if not leg.is_turning:
                self._take_the_usual_way(request, leg, decision)
        if decision.plan.trajectory is None:
            self._take_the_last_resort(request, decision, sight)

        plan, here = decision.plan, request.start[0]
        if plan.trajectory and (plan.candidate is None or decision.course is None):
            decision.course = course_of(plan.trajectory)
        if plan.trajectory and decision.course is not None:
            if (
                plan.author is Author.APPROACH
                and leg
                and decision.approach
                and decision.approach.corner
            ):
                look = leg.next_goal or look
            decision.yaw = gaze(decision.course, here, look)
        if plan.trajectory is None or plan.author in (Author.ROUTE, Author.EVASION):
            place = self._place_to_watch(request, decision)
            if place is not None and math.dist(place[:2], here[:2]) > BESIDE_M / 2:
                decision.yaw = bearing_between(here, place)
        return decision

    def _take_the_usual_way(self, request: PlanRequest, leg: Leg, decision: Decision) -> None:
        """The straight way in, or the policy's path."""
        plan, settings = decision.plan, self._settings
        near = self._arrival_distance(request.limits.speed)
        is_near = math.dist(leg.goal, request.start[0]) <= near and leg.climb_waypoint is None
        if is_near or leg.approach.exit or leg.approach.arrival_time > -math.inf:
            way_in, decision.approach = approach.way_in(request, leg, is_near, settings)
            if way_in:
                decision.plan = Plan(way_in, None, plan.proposal, Author.APPROACH)
                return
        if leg.climb_waypoint:
            selector, start = Selector(request.limits, request.guard), np.array(request.start)
            may_fly = bool(plan.rulings) and not self._is_assisted
            ramp = selector.arrival(start, leg.climb_waypoint, request.time, 0) if may_fly else None
            if ramp or not may_fly:
                decision.plan = Plan(ramp, None, plan.proposal, Author.ROUTE)
                return
        if plan.trajectory is None:
            return
        decision.course, leads_on = course_of(plan.trajectory), True
        if leg.must_reach is not None and not settings.shadow:
            leads_on = self._opens_a_way(request, leg.goal, plan.trajectory, leg.must_reach)
        elif self._is_assisted:
            leads_on, decision.follower = route_follower.approves(
                request, leg, plan.trajectory, decision.course, self._reach
            )
        if not leads_on:
            decision.plan = replace(plan, trajectory=None, candidate=None)

    def _opens_a_way(
        self, request: PlanRequest, goal: Vector, trajectory: Trajectory, must_reach: float
    ) -> bool:
        """Whether the path is clear for long, and beats all earlier tries."""
        far, guard = min(HORIZON_M, self._settings.depth_trusted_range - 0.5), request.guard
        reached = trajectory.path.origin + kernel.offset_ahead(trajectory, far)
        is_nearer = math.dist(goal, reached) <= must_reach
        return is_nearer and (not guard or guard.judge(trajectory, far).verdict is Verdict.CLEAR)

    def _take_the_last_resort(
        self, request: PlanRequest, decision: Decision, sight: FieldOfView
    ) -> None:
        leg, guard = request.leg, request.guard
        if decision.approach and decision.approach.arrival_time > -math.inf:
            decision.approach = decision.approach._replace(arrival_time=-math.inf)
        if guard is None:
            return
        escape, decision.evasion = evasion.escape(request, guard, self._settings)
        if escape:
            decision.plan = replace(decision.plan, trajectory=escape, author=Author.EVASION)
            return
        is_free = request.time >= decision.evasion.gives_way_until
        may_go_on = leg and is_free and not leg.is_turning and leg.must_reach is None
        if leg and decision.follower and may_go_on and self._is_assisted:
            way_on, decision.follower, decision.refused_place = route_follower.way_on(
                request, leg.route, decision.follower, guard, sight, self._settings
            )
            decision.plan = replace(decision.plan, trajectory=way_on, author=Author.ROUTE)

    def _place_to_watch(self, request: PlanRequest, decision: Decision) -> np.ndarray | None:
        """Something that moves, or else where the route enters the unknown."""
        leg, follower, guard = request.leg, decision.follower, request.guard
        waits = follower and follower.waits_for_a_mover and guard and guard.movers
        if guard and (waits or request.time < decision.evasion.gives_way_until):
            return evasion.mover_to_watch(request, guard)
        is_held = leg and (leg.is_turning or leg.must_reach is not None)
        return follower.look_at if follower and (decision.plan.trajectory or not is_held) else None
