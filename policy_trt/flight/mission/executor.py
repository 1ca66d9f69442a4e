"""Getting to a goal, through any waypoints: when to turn, when to give up, and when it is over."""

import math
from dataclasses import replace
from enum import Enum, auto

from policy_trt.flight.control.reference import Reference
from policy_trt.flight.messages import GIVING_WAY, Column, Request, State, Status
from policy_trt.flight.mission.progress_checker import (
    PROGRESS_M,
    ProgressChecker,
    blocked,
    too_high,
)
from policy_trt.flight.mission.terrain import Climb
from policy_trt.flight.mission.waypoints import NEGLIGIBLE_M
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.flight.planner.jobs import ApproachState, Decision, FollowerState, Leg, PlanRequest
from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import UNMOVED, Pose, Triple, bearing_between, wrap
from policy_trt.geometry.gaze import ASTRAY_RAD, FACING_RAD, has_turned
from policy_trt.geometry.route import BESIDE_M, LOOK_AHEAD_M
from policy_trt.kernel import kernel
from policy_trt.navigation.headroom import Headroom
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.router import HOPELESS_PERIOD_S, Router, Rules
from policy_trt.navigation.selection import Author, Plan
from policy_trt.settings import PilotSettings

# One frame with nothing clear starts the brake, but is not worth announcing.
_ANNOUNCE_BRAKING_S = 0.3
# A policy that has not shortened the route for this long, and the time for 2 m, is helped.
_DAWDLING_S = 2.0
# Under what may be a roof, the vehicle may climb this far above where it began or needs to go.
_HEADROOM_M = 0.35
_LAST_MOMENTS_S = 1.5
_COLUMN_STRETCH_M, _COLUMN_M_S = 2.5, 1.0


class Stage(Enum):
    FLYING = auto()  # on the policy's path, or the straight way in
    ASSISTED = auto()
    HELD_UP = auto()  # nothing is clear
    GIVING_WAY = auto()
    TURNING = auto()
    BLOCKED = auto()
    ARRIVED = auto()


_TURNING = Status(State.TURNING, "turning to face the way")
_BRAKING = Status(State.BRAKING, "no path ahead is clear")
_SEARCHING = Status(State.SEARCHING, "looking where the route leads")
_ARRIVED = Status(State.ARRIVED, "holding at the goal")
_ON_THE_WAY = Stage.FLYING, Status(State.FLYING, "on the way to the goal")
_FLOWN_BY = {
    Author.POLICY: _ON_THE_WAY,
    Author.GUARD: _ON_THE_WAY,
    Author.APPROACH: (
        Stage.FLYING,
        Status(State.FLYING, "on the straight way in, without the policy"),
    ),
    Author.ROUTE: (
        Stage.ASSISTED,
        Status(State.ASSISTED, "no path of the policy's leads on; flying the route"),
    ),
    Author.EVASION: (
        Stage.ASSISTED,
        Status(State.ASSISTED, "swerving, because there is no room to stop"),
    ),
}


class Mission:
    """It knows of obstacles, and nothing of faults. It reads the reference, and never writes it.

    Logic reads `stage`, and `status` is for people. `version` changes whenever a decision that was
    made before would no longer suit.
    """

    def __init__(
        self,
        goals: list[Triple],
        settings: PilotSettings,
        reach: float,
        request: Request,
        final_yaw: float | None = None,
        above_ground_from: Triple | None = None,
    ) -> None:
        """With `above_ground_from`, which is the vehicle's place, each z is above the ground."""
        self.is_way_home, self.column = request.is_way_home, request.column
        self.is_above_ground = above_ground_from is not None
        self.goal = above_ground_from or goals[0]
        # What the policy remembers of this flight. It is told nothing while the vehicle turns or
        # waits, so it then starts afresh.
        self.memory: object = None
        self.later, self._final_yaw = list(goals), final_yaw
        self._settings, self._reach, self._is_assisted = settings, reach, settings.is_assisted
        (self.stage, self.status), self.version, self._needs_first_look = (
            _ON_THE_WAY,
            0,
            not self.column,
        )
        self._held_since = self._updated_at = self._way_agreed_at = self._ceiling = math.inf
        self._is_closed_in, self._approach = False, ApproachState()
        self._climb: Climb | None = None
        self._held_at = -math.inf
        self._refused: tuple[Plan, Pose] | None = None
        self._next_leg(None)

    def _next_leg(self, here: Triple | None) -> None:
        settings = self._settings
        self.asked, *self.later = self.later
        self.goal = self._placed(self.asked)
        tolerance = settings.waypoint_tolerance if self.later else settings.goal_tolerance
        rules = Rules(0.7 * tolerance, settings.max_detour, self._reach, not settings.shadow)
        self.router, self._progress = Router(self.goal, rules), ProgressChecker(self._is_assisted)
        self._approach, self._follower = ApproachState(exit=self._approach.corner), FollowerState()
        self._first_height: float | None = None
        # Where the route is to step in, which the next frame is told.
        self._needs_help_at, self.version = here, self.version + 1

    def move_goals(self, goals: list[Triple], final_yaw: float | None) -> None:
        """Fly on to these in place of the present ones, without starting afresh."""
        (self.asked, *self.later), self._final_yaw = goals, final_yaw
        self._move_goal(self._placed(self.asked))

    def _placed(self, asked: Triple) -> Triple:
        """A goal above the ground keeps the last z, until `follow_the_ground` gives it its own."""
        return (*asked[:2], self.goal[2]) if self.is_above_ground else asked

    def _move_goal(self, goal: Triple) -> None:
        self._progress.allow_for(math.dist(goal, self.goal))
        self.goal = goal
        self.router.move_goal(goal)
        self._abandon_the_approach()

    def follow_the_ground(
        self, here: Triple, around: Surroundings, limits: Limits, sight: FieldOfView
    ) -> None:
        """The goal takes the height that is asked for over the ground a few metres on."""
        aim = self.router.aim(self._follower.stepped_in_at is not None)
        self._climb = climb = Climb.to(self.asked[2], here, aim, around, limits, sight)
        is_arriving = self._approach.arrival_time > -math.inf
        least = self._settings.goal_tolerance if is_arriving else NEGLIGIBLE_M
        if climb and abs(climb.z - self.goal[2]) > least:
            self._move_goal((*self.goal[:2], climb.z))

    def shift(self, shift: Pose, here: Triple) -> None:
        """Move what came from the camera with the odometry's frame. The goal keeps its numbers."""
        self.router.shift(shift)
        self._progress.allow_for(math.dist(shift.place(here), here))
        # The way to rest that is being flown has moved off the goal.
        self._abandon_the_approach()

    def _abandon_the_approach(self) -> None:
        self._approach = self._approach._replace(arrival_time=-math.inf)

    def interrupt(self, time: float) -> None:
        self.restart_patience(time)
        self._needs_first_look, self.memory, self.version = True, None, self.version + 1

    def restart_patience(self, time: float) -> None:
        """Time lost to something other than obstacles must not end in `blocked`."""
        self._progress.restart(time)
        self._updated_at = time

    def brief(
        self, request: PlanRequest, headroom: Headroom, cruise: float, searching: bool
    ) -> None:
        """Fill in what the request needs of the mission."""
        here, router, self._ceiling = request.start[0], self.router, headroom.ceiling
        router.refresh(request.time, here, searching)
        if self._needs_help_at:
            self._follower = self._follower._replace(stepped_in_at=self._needs_help_at)
        self._needs_help_at, ceiling = None, self._ceiling
        if self._first_height is None:
            self._first_height = here[2]
        if request.time < headroom.roofed_until and not self.is_above_ground:
            ceiling = min(ceiling, max(self._first_height, self.goal[2]) + _HEADROOM_M)
        request.limits, must_reach = request.limits.narrowed(cruise, ceiling), None
        if self.stage is Stage.BLOCKED:
            must_reach = -math.inf if self._is_closed_in else self._progress.nearest - 2
        is_turning = self._needs_first_look or self.stage is Stage.TURNING
        if self.column:
            self._brief_the_column(request)
            return
        aim, then = router.aim(self._follower.stepped_in_at is not None), None
        if self.later:
            then = self._placed(self.later[0])
        route = router.route
        if climb := self._climb:
            aim = climb.tilted(here, aim, self._reach)
            # Where that way has stuck, the route knows better.
            is_stuck = request.time - self._held_at < _DAWDLING_S
            route = climb.draped(here, route) if route and not is_stuck else route
        # A policy may divide by its goal's distance, and at the goal it has nothing to plan.
        is_asked = not is_turning and math.dist(aim, here) > NEGLIGIBLE_M
        request.aim, request.memory = aim if is_asked else None, self.memory
        request.leg = Leg(
            self.goal,
            then,
            aim,
            route,
            router.climb_waypoint,
            is_turning,
            must_reach,
            self._approach,
            self._follower,
        )

    def _brief_the_column(self, request: PlanRequest) -> None:
        """It is flown as the straight way in to a goal, a few metres at a time."""
        here, limits, (x, y, z) = request.start[0], request.limits, self.goal
        top = min(here[2] + _COLUMN_STRETCH_M, max(self._ceiling, here[2]))
        end = min(max(z, here[2] - _COLUMN_STRETCH_M), top)
        goal = self.goal if end == z else (x, y, end)
        request.limits = replace(
            limits.between(-math.inf, math.inf), cruise=min(limits.cruise, _COLUMN_M_S)
        )
        request.column = (here, goal) if self.column is Column.VOUCHED else None
        request.leg = Leg(
            goal, None, goal, None, None, False, -math.inf, self._approach, self._follower
        )

    def note(self, time: float, request: PlanRequest, decision: Decision, is_at_rest: bool) -> None:
        """The Pilot has committed a decision."""
        plan, into_map = decision.plan, request.guard.map_from_world if request.guard else UNMOVED
        assert request.leg and decision.approach and decision.follower
        self._approach, self._follower = decision.approach, decision.follower
        if request.leg.goal is not self.goal:
            self._abandon_the_approach()
        if decision.refused_place is not None:
            self.router.refuse(into_map.place(decision.refused_place))
        if plan.candidate is None and plan.rulings:
            self._refused = plan, into_map
        if plan.trajectory is None:
            self._hold_back(time, is_at_rest, request.leg.is_turning)
        else:
            if (
                self.stage is Stage.BLOCKED
                and plan.candidate is not None
                and not self._settings.shadow
            ):
                self._progress.try_again(time)
            self._enter(*_FLOWN_BY[plan.author])
        is_own = plan.trajectory is None or plan.author in (Author.ROUTE, Author.EVASION)
        if is_own and time < decision.evasion.gives_way_until:
            self._enter(Stage.GIVING_WAY, GIVING_WAY)

    def _hold_back(self, time: float, is_at_rest: bool, is_turning: bool) -> None:
        self._held_since = min(self._held_since, time)
        if self.stage in (Stage.TURNING, Stage.BLOCKED):
            return
        if self._settings.shadow:
            if not is_turning:
                self._enter(Stage.BLOCKED, self._blocked())
        elif time - self._held_since > _ANNOUNCE_BRAKING_S:
            self.stage, self._held_at = Stage.HELD_UP, time if is_at_rest else self._held_at
            self.status = _SEARCHING if self._is_assisted and is_at_rest else _BRAKING

    def _enter(self, stage: Stage, status: Status) -> None:
        if stage is Stage.TURNING or stage is Stage.BLOCKED:
            self._abandon_the_approach()
            self.version += stage is not self.stage
        if stage is Stage.TURNING:
            self.memory = None
        self.stage, self.status, self._held_since = stage, status, math.inf

    def update(
        self,
        time: float,
        vehicle: StateEstimate,
        reference: Reference,
        cruise: float,
        estimator: kernel.ResponseEstimator,
    ) -> float | None:
        """Returns a yaw if the vehicle is to stop and face that way."""
        settings, path = self._settings, reference.trajectory
        distance, is_at_rest = math.dist(self.goal, vehicle.position), time >= path.rest_time
        held_off_by = (
            math.dist(self.goal, kernel.state_at(path, time)[0]) if is_at_rest else math.inf
        )
        if self.later and (distance <= settings.waypoint_tolerance or held_off_by < BESIDE_M):
            self._next_leg(vehicle.position)
            return None
        is_there, arrival = distance <= settings.goal_tolerance, self._approach.arrival_time
        # After standing on the goal for so long, the setpoint will draw the vehicle no nearer.
        has_waited = arrival > -math.inf and time > max(path.rest_time, arrival) + kernel.STEADY_S
        has_ended = has_waited and held_off_by <= settings.goal_tolerance
        if not self.later and (has_ended or (is_there and (is_at_rest or settings.shadow))):
            # A vehicle that is still creeping in is given the time to get there.
            is_still = estimator.has_settled(not is_there)
            return self._finish(reference.yaw, 0 if is_there else distance) if is_still else None
        if settings.shadow:
            self._needs_first_look = False
            return None
        self._track_progress(time, vehicle.position, distance, reference, cruise)
        if self.is_way_home and self.later:
            # The waypoints of a way home only show the way, so one out of reach is left out.
            is_stalled = (
                time - self._progress.shortened_at > _DAWDLING_S and distance < LOOK_AHEAD_M
            )
            if is_stalled or self.stage is Stage.BLOCKED:
                self._next_leg(None)
                self._is_closed_in = False
                self._enter(Stage.HELD_UP, _BRAKING)
        return self._steer(time, vehicle, reference)

    def _finish(self, yaw: float, shortfall: float) -> float | None:
        if self._final_yaw is not None and not self._settings.shadow:
            facing = wrap(self._final_yaw + math.radians(self._settings.camera_yaw_deg))
            if abs(wrap(facing - yaw)) > math.radians(1):
                self.stage = Stage.TURNING
                self.status = Status(State.TURNING, "turning to the goal's heading")
                return facing
        notes = [f"the vehicle stays {shortfall:.1f} m from its setpoint"] if shortfall else []
        self._enter(Stage.ARRIVED, _ARRIVED.noting(notes))
        return None

    def _track_progress(
        self, time: float, here: Triple, distance: float, reference: Reference, cruise: float
    ) -> None:
        progress, route, stage = self._progress, self.router.route, self.stage
        progress.note(time, here, distance, route.length if route else distance)
        if stage is Stage.GIVING_WAY or (
            stage is Stage.TURNING and not has_turned(reference.yaw, reference.wanted_yaw)
        ):
            # However low the yaw rate limit, a turn is not a lack of progress.
            progress.excuse(max(time - self._updated_at, 0))
        self._updated_at = time

        has_no_way = self.router.no_way is not None
        if has_no_way == self._is_closed_in:
            self._way_agreed_at = time
        elif time - self._way_agreed_at > 1.1 * HOPELESS_PERIOD_S:
            # Noise can open or close a gap in the map for a moment, but not for two searches.
            self._is_closed_in = has_no_way
            progress.restart(time)
            self._enter(
                *((Stage.BLOCKED, self._blocked()) if has_no_way else (Stage.HELD_UP, _BRAKING))
            )
        if stage is Stage.BLOCKED:
            return
        is_at_the_ceiling = here[2] > self._ceiling - 2 * _HEADROOM_M and self._is_too_high()
        can_go_no_higher = (
            is_at_the_ceiling and math.dist(self.goal[:2], here[:2]) < self._reach / 2
        )
        patience = self._settings.blocked_timeout + self._reach / cruise
        if can_go_no_higher or time - progress.made_at > patience:
            self._enter(Stage.BLOCKED, self._blocked())
        elif time - progress.shortened_at > _DAWDLING_S + 4 * PROGRESS_M / cruise:
            self._needs_help_at = here

    def _is_too_high(self) -> bool:
        return self.goal[2] > self._ceiling + self._settings.goal_tolerance

    def _blocked(self) -> Status:
        if self._is_too_high() and not self._settings.shadow:
            return too_high(self._ceiling)
        refusal = self._refused and self._refused[0].commonest_refusal(self._refused[1])
        return blocked(self.router.no_way, refusal, has_tried=not self._settings.shadow)

    def _steer(self, time: float, vehicle: StateEstimate, reference: Reference) -> float | None:
        if self.column:
            self._needs_first_look = False
            return None
        is_watched = self.stage is Stage.FLYING and not self._is_assisted
        if not (
            self._needs_first_look or is_watched or self.stage in (Stage.TURNING, Stage.BLOCKED)
        ):
            return None
        here, aim = vehicle.position, self.router.aim(self._follower.stepped_in_at is not None)
        # A vehicle that runs past a setpoint on the goal comes back without turning round.
        is_ending = -math.inf < self._approach.arrival_time < time + _LAST_MOMENTS_S
        is_beside = is_ending or math.dist(aim[:2], here[:2]) <= BESIDE_M
        off_course = 0.0 if is_beside else wrap(bearing_between(here, aim) - vehicle.yaw)
        if self._needs_first_look:
            self._needs_first_look, self.version = False, self.version + 1
            # From rest it turns first, and so sees what stands beside its way.
            must_turn = abs(off_course) > 3 * FACING_RAD or time >= reference.trajectory.rest_time
            if must_turn and self.stage is not Stage.BLOCKED:
                self._enter(Stage.TURNING, _TURNING)
        elif is_watched:
            # The network turns wide, and would circle a goal that is close beside it.
            is_near = math.dist(aim, here) < self._settings.near_distance(reference.limits.speed)
            if abs(off_course) > (ASTRAY_RAD if is_near else math.pi - ASTRAY_RAD):
                self._enter(Stage.TURNING, _TURNING)
        if self.stage not in (Stage.TURNING, Stage.BLOCKED):
            return None
        if self.stage is Stage.TURNING and abs(off_course) < FACING_RAD:
            self._enter(*_ON_THE_WAY)
        return wrap(vehicle.yaw + off_course) if off_course else reference.yaw
