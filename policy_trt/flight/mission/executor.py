"""Getting to a goal, through any waypoints: who flies, frame by frame."""

import math
from dataclasses import replace

import numpy as np

from policy_trt.flight.cockpit import Cockpit
from policy_trt.flight.control.reference import ASTRAY_RAD, FACING_RAD
from policy_trt.flight.messages import State, Status
from policy_trt.flight.mission.progress_checker import (
    PROGRESS_M,
    ProgressChecker,
    blocked,
    too_high,
)
from policy_trt.flight.monitors.odometry import StateEstimate
from policy_trt.flight.planner.approach import Approach
from policy_trt.flight.planner.evasion import GIVING_WAY
from policy_trt.flight.planner.route_follower import Assistant
from policy_trt.geometry.frames import Pose, bearing, norm, wrap
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import HORIZON_M, Guard, Verdict
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.route import BESIDE_M, LOOK_AHEAD_M
from policy_trt.navigation.router import HOPELESS_PERIOD_S, Router, Rules
from policy_trt.navigation.selection import Author, Plan, Selector
from policy_trt.policy.proposal import Proposal

# One frame with nothing clear starts the brake, but is not worth announcing.
_ANNOUNCE_BRAKING_S = 0.3
# A policy that has not shortened the route for this long, and the time for 2 m, is helped.
_DAWDLING_S = 2.0
# Under what may be a roof, the vehicle may climb this far above where it began or needs to go.
_HEADROOM_M = 0.35

_TURNING = Status(State.TURNING, "turning to face the way")
_BRAKING = Status(State.BRAKING, "no path ahead is clear")
_SEARCHING = Status(State.SEARCHING, "looking where the route leads")
_ARRIVED = Status(State.ARRIVED, "holding at the goal")
_FLOWN_BY = {
    Author.POLICY: Status(State.FLYING, "on the way to the goal"),
    Author.GUARD: Status(State.FLYING, "on the way to the goal"),
    Author.APPROACH: Status(State.FLYING, "on the straight way in, without the policy"),
    Author.ROUTE: Status(State.ASSISTED, "no path of the policy's leads on; flying the route"),
    Author.EVASION: Status(State.ASSISTED, "swerving, because there is no room to stop"),
}


class Mission:
    """Steers the reference to its goals. It knows of obstacles, and nothing of faults.

    Each frame takes the first of these that is clear: the straight way to a near goal, the
    policy's path, an escape if the stop would be hit, and the route. With none, it brakes.
    """

    def __init__(
        self,
        goals: list[np.ndarray],
        cockpit: Cockpit,
        final_yaw: float | None = None,
        is_way_home: bool = False,
    ) -> None:
        # What the policy remembers of this flight. It is told nothing while the vehicle turns or
        # waits, so it then starts afresh.
        self.memory: object = None
        self.later, self.final_yaw, self._is_way_home = list(goals), final_yaw, is_way_home
        self._cockpit, self._settings, self._reference = (
            cockpit,
            cockpit.settings,
            cockpit.reference,
        )
        self._uses_route = self._settings.assist == "route"
        self._is_assisted = self._uses_route and self._settings.guard and not self._settings.shadow
        self._approach = Approach(cockpit)
        self._status, self._needs_first_look = _FLOWN_BY[Author.POLICY], True
        self._blind_since: float | None = None
        self._updated_at = self._way_agreed_at = math.inf
        self._is_closed_in = False
        self._refused: tuple[Plan, Guard | None] | None = None
        self._next_leg()

    def _next_leg(self) -> None:
        settings, cockpit = self._settings, self._cockpit
        self.goal, *self.later = self.later
        tolerance = settings.waypoint_tolerance if self.later else settings.goal_tolerance
        rules = Rules(
            0.7 * tolerance,
            settings.max_detour,
            cockpit.reach_m,
            lays_ramps=not settings.shadow,
        )
        self.guide = Router(self.goal, cockpit.surroundings, rules)
        self._assistant = Assistant(self.guide, cockpit)
        self._progress = ProgressChecker(explores=self._is_assisted)
        self._approach.pass_waypoint()
        self._first_height: float | None = None

    @property
    def status(self) -> Status:
        return self._status

    @property
    def is_over(self) -> bool:
        return self._status.state is State.ARRIVED

    @property
    def wants_plans(self) -> bool:
        return not self._needs_first_look and self._status.state is not State.TURNING

    @property
    def aim(self) -> np.ndarray:
        """Where the policy is told to go."""
        return self.guide.aim

    @property
    def _ceiling(self) -> float:
        return self._cockpit.headroom.ceiling

    def move_goals(self, goals: list[np.ndarray], final_yaw: float | None) -> None:
        """Fly on to these in place of the present ones, without starting afresh."""
        self._progress.allow_for(norm(goals[0] - self.goal))
        (self.goal, *self.later), self.final_yaw = goals, final_yaw
        self.guide.move_goal(self.goal)
        self._approach.abandon()

    def shift(self, shift: Pose, vehicle: StateEstimate) -> None:
        """Move what came from the camera with the odometry's frame. The goal keeps its numbers."""
        self.guide.shift(shift)
        self._progress.allow_for(norm(shift.place(vehicle.position) - vehicle.position))
        # The way to rest that is being flown has moved off the goal.
        self._approach.abandon()

    def interrupt(self, time: float) -> None:
        self._reference.stop(time)
        self.restart_patience(time)
        self._needs_first_look, self.memory = True, None

    def restart_patience(self, time: float) -> None:
        """Time lost to something other than obstacles must not end in `blocked`."""
        self._progress.restart(time)
        self._updated_at = time

    def update(self, time: float, vehicle: StateEstimate) -> None:
        reference, settings = self._reference, self._settings
        distance = norm(self.goal - vehicle.position)
        if self.later:
            setpoint = reference.trajectory.state(time)[0]
            is_held_off = reference.is_at_rest(time) and norm(self.goal - setpoint) < BESIDE_M
            if distance <= settings.waypoint_tolerance or is_held_off:
                self._next_leg()
                self._assistant.step_in(vehicle.position)
                return
        else:
            is_there = distance <= settings.goal_tolerance
            is_still = settings.shadow or reference.is_at_rest(time)
            has_ended = (is_there and is_still) or self._approach.has_settled(time, self.goal)
            # A vehicle that is still creeping in is given the time to get there.
            if has_ended and self._cockpit.estimator.has_settled(strictly=not is_there):
                self._finish(0 if is_there else distance)
            if has_ended:
                return
        if settings.shadow:
            self._needs_first_look = False
        else:
            self._track_progress(time, vehicle, distance)
            if self._should_skip_the_waypoint(time, distance):
                self._next_leg()
                self._is_closed_in = False
                self._enter(_BRAKING)
            self._steer(time, vehicle)

    def _should_skip_the_waypoint(self, time: float, distance: float) -> bool:
        """Those of a way home only show the way, so one that cannot be reached is left out."""
        if not (self._is_way_home and self.later):
            return False
        is_stalled = time - self._progress.shortened_at > _DAWDLING_S and distance < LOOK_AHEAD_M
        return is_stalled or self._status.state is State.BLOCKED

    def _finish(self, shortfall: float) -> None:
        if self.final_yaw is not None and not self._settings.shadow:
            facing = wrap(self.final_yaw + math.radians(self._settings.camera_yaw_deg))
            self._reference.wanted_yaw = facing
            if abs(wrap(facing - self._reference.yaw)) > math.radians(1):
                self._status = Status(State.TURNING, "turning to the goal's heading")
                return
        notes = [f"the vehicle stays {shortfall:.1f} m from its setpoint"] if shortfall else []
        self._status = _ARRIVED.noting(notes)

    def _track_progress(self, time: float, vehicle: StateEstimate, distance: float) -> None:
        progress, route, reference = self._progress, self.guide.route, self._reference
        progress.note(time, vehicle.position, distance, route.length if route else distance)
        state = self._status.state
        if state is State.GIVING_WAY or (state is State.TURNING and not reference.has_turned()):
            # However low the yaw rate limit, a turn is not a lack of progress.
            progress.excuse(max(time - self._updated_at, 0))
        self._updated_at = time

        has_no_way = self.guide.no_way is not None
        if has_no_way == self._is_closed_in:
            self._way_agreed_at = time
        elif time - self._way_agreed_at > 1.1 * HOPELESS_PERIOD_S:
            # Noise can open or close a gap in the map for a moment, but not for two searches.
            self._is_closed_in = has_no_way
            progress.restart(time)
            self._enter(self._blocked() if has_no_way else _BRAKING)
        if state is State.BLOCKED:
            return
        patience = self._settings.blocked_timeout + self._cockpit.reach_m / reference.cruise
        if self._is_as_high_as_it_can_go(vehicle) or time - progress.made_at > patience:
            self._enter(self._blocked())
        elif time - progress.shortened_at > _DAWDLING_S + 4 * PROGRESS_M / reference.cruise:
            self._assistant.step_in(vehicle.position)

    @property
    def _is_too_high(self) -> bool:
        return self.goal.item(2) > self._ceiling + self._settings.goal_tolerance

    def _is_as_high_as_it_can_go(self, vehicle: StateEstimate) -> bool:
        is_at_the_ceiling = vehicle.position.item(2) > self._ceiling - 2 * _HEADROOM_M
        is_under_the_goal = norm((self.goal - vehicle.position)[:2]) < self._cockpit.reach_m / 2
        return self._is_too_high and is_at_the_ceiling and is_under_the_goal

    def _blocked(self) -> Status:
        if self._is_too_high and not self._settings.shadow:
            return too_high(self._ceiling)
        refusal = self._refused and self._refused[0].commonest_refusal(self._refused[1])
        return blocked(self.guide.no_way, refusal, has_tried=not self._settings.shadow)

    def _steer(self, time: float, vehicle: StateEstimate) -> None:
        reference, offset = self._reference, self.aim - vehicle.position
        # A vehicle that runs past a setpoint on the goal comes back without turning round.
        is_beside = norm(offset[:2]) <= BESIDE_M or self._approach.is_ending(time)
        off_course = 0.0 if is_beside else wrap(bearing(offset) - vehicle.yaw)
        state = self._status.state
        if self._needs_first_look:
            self._needs_first_look = False
            # From rest it turns first, and so sees what stands beside its way.
            must_turn = abs(off_course) > 3 * FACING_RAD or reference.is_at_rest(time)
            if must_turn and state is not State.BLOCKED:
                self._enter(_TURNING)
        elif state is State.FLYING and not self._is_assisted:
            # The network turns wide, and would circle a goal that is close beside it.
            is_near = norm(offset) < self._settings.near_distance(reference.limits.speed)
            if abs(off_course) > (ASTRAY_RAD if is_near else math.pi - ASTRAY_RAD):
                self._enter(_TURNING)

        if self._status.state in (State.TURNING, State.BLOCKED):
            reference.brake(time)
            reference.wanted_yaw = wrap(vehicle.yaw + off_course) if off_course else reference.yaw
            if self._status.state is State.TURNING and abs(off_course) < FACING_RAD:
                self._enter(_FLOWN_BY[Author.POLICY])

    def _enter(self, status: Status) -> None:
        self._status, self._blind_since = status, None
        if status.state is State.TURNING:
            self.memory = None
        if status.state in (State.TURNING, State.BLOCKED):
            self._approach.abandon()

    def consider(
        self, time: float, start: np.ndarray, proposal: Proposal | None, guard: Guard | None
    ) -> Plan | None:
        """Fly the best clear path from `start`, or brake if there is none."""
        reference, evasion = self._reference, self._cockpit.evasion
        if self._first_height is None:
            self._first_height = start.item(0, 2)
        ceiling = self._ceiling
        if self._cockpit.headroom.may_be_roofed(time):
            ceiling = min(ceiling, max(self._first_height, self.goal.item(2)) + _HEADROOM_M)
        limits = reference.cruising_limits.under(ceiling)
        if self._uses_route:
            margins = guard or self._settings.guard_over(self._cockpit.surroundings)
            sight = self._cockpit.worker.field_of_view
            self.guide.refresh(time, start[0], reference.yaw, limits, margins, sight)
        self.memory = proposal.memory if proposal else self.memory
        proposal = proposal or Proposal.empty(start)
        if self._cockpit.estimator.is_finding_its_place and reference.is_at_rest(time):
            return None
        if self.wants_plans:
            plan = self._wanted(Selector(limits, guard), time, start, proposal)
        else:
            plan = Plan(None, None, proposal)
        if plan.trajectory is None:
            self._approach.abandon()
            plan = self._last_resort(plan, time, start, limits, guard)

        if plan.trajectory is None:
            self._hold_back(time)
        else:
            yaw_rate = proposal.yaw_rate if plan.candidate is not None else None
            is_cornering = plan.author is Author.APPROACH and self._approach.is_before_a_corner
            look = self.later[0] if is_cornering and self.later else self.aim
            reference.fly(plan.trajectory, plan.author, look, yaw_rate)
            self._enter(_FLOWN_BY[plan.author])
        if plan.trajectory is None or plan.author in (Author.ROUTE, Author.EVASION):
            if evasion.is_giving_way(time):
                evasion.watch_the_mover(time, start, guard)
                self._enter(GIVING_WAY)
            elif self._assistant.waits_for_a_mover and guard and guard.movers:
                evasion.watch_the_mover(time, start, guard)
            elif self._status.state not in (State.TURNING, State.BLOCKED):
                self._assistant.look_ahead(time)
        return plan if proposal.order or plan.trajectory else None

    def _wanted(
        self, selector: Selector, time: float, start: np.ndarray, proposal: Proposal
    ) -> Plan:
        """The straight way in, or the policy's path."""
        landing, approach = self.guide.landing, self._approach
        near = self._settings.arrival_distance(selector.limits.speed)
        trajectory = approach.out_of_the_corner(selector, time, start)
        is_near = math.dist(self.goal.tolist(), start[0].tolist()) <= near
        if trajectory is None and is_near and landing is None:
            if self.later:
                trajectory = approach.through(selector, time, start, self.goal, self.later[0])
            else:
                trajectory = approach.to_rest(selector, time, start, self.goal)
        if trajectory is not None:
            return Plan(trajectory, None, proposal, Author.APPROACH)
        approach.abandon()
        if not proposal.order or (landing is not None and self._is_assisted):
            return Plan(None, None, proposal)
        if landing is not None and (trajectory := selector.arrival(start, landing, time, 0)):
            return Plan(trajectory, None, proposal, Author.ROUTE)

        plan = selector.best_clear(proposal, start, time)
        if plan.trajectory is None:
            self._refused = plan, selector.guard
        elif not self._leads_on(plan.trajectory, selector.guard):
            return replace(plan, trajectory=None, candidate=None)
        return plan

    def _leads_on(self, trajectory: Trajectory, guard: Guard | None) -> bool:
        if self._status.state is not State.BLOCKED or self._settings.shadow:
            return not self._is_assisted or self._assistant.approves(trajectory)
        # A way has opened if the path is clear for long, and beats all earlier tries.
        far = min(HORIZON_M, self._settings.depth_trusted_range - 0.5)
        reached = trajectory.path.origin + kernel.offset_ahead(trajectory, far)
        if self._is_closed_in or norm(self.goal - reached) > self._progress.nearest - 2:
            return False
        if guard and guard.judge(trajectory, far).verdict is not Verdict.CLEAR:
            return False
        self._progress.try_again(trajectory.start_time)
        return True

    def _last_resort(
        self, plan: Plan, time: float, start: np.ndarray, limits: Limits, guard: Guard | None
    ) -> Plan:
        evasion = self._cockpit.evasion
        if escape := evasion.escape(time, start, guard):
            return replace(plan, trajectory=escape, author=Author.EVASION)
        may_go_on = self.wants_plans and self._status.state is not State.BLOCKED
        if guard and self._is_assisted and may_go_on and not evasion.is_giving_way(time):
            way_on = self._assistant.way_on(time, start, limits, guard)
            return replace(plan, trajectory=way_on, author=Author.ROUTE)
        return plan

    def _hold_back(self, time: float) -> None:
        self._reference.brake(time)
        if self._settings.shadow:
            if self.wants_plans and self._status.state is not State.BLOCKED:
                self._status = self._blocked()
        elif self._blind_since is None:
            self._blind_since = time
        elif time - self._blind_since > _ANNOUNCE_BRAKING_S and self._status.state not in (
            State.TURNING,
            State.BLOCKED,
        ):
            is_looking = self._is_assisted and self._reference.is_at_rest(time)
            self._status = _SEARCHING if is_looking else _BRAKING
