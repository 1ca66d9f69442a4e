"""Getting to one goal: turn, fly, look for a way round, arrive."""

import math
from dataclasses import replace

import numpy as np

from policy_trt.flight.course import BESIDE_M, level_offset_ahead, switchback
from policy_trt.flight.reference import Reference
from policy_trt.flight.settings import PilotSettings
from policy_trt.flight.states import State, Status
from policy_trt.flight.watchdogs.odometry_track import Fix
from policy_trt.geometry.frames import Pose, bearing, heading, norm, wrap
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.guard import HORIZON_M, Guard
from policy_trt.navigation.selection import Demand, Plan, Selector
from policy_trt.policy.proposal import Proposal

_IN_VIEW_RAD = math.radians(40)
_FACING_RAD = math.radians(15)
_PASSING_RAD = math.radians(65)
_BEHIND_RAD = math.radians(115)
_SWEEP_RAD = math.radians(85)
_PROGRESS_M = 0.5
_SAME_GOAL_M = 0.5
_LAST_MOMENTS_S, _SETTLING_S = 1.5, 2.0
# A way out must be longer than the stop that led to the search.
_WAY_OUT_M = 3.0
# One frame with nothing clear starts the brake, but is not worth announcing.
_ANNOUNCE_BRAKING_S = 0.3

_REASONS = {
    State.TURNING: "turning to face the goal",
    State.FLYING: "on the way to the goal",
    State.BRAKING: "no path ahead is clear",
    State.SEARCHING: "looking around for a clear path",
    State.BLOCKED: "no way to the goal was found; holding until one opens or a new goal comes",
    State.ARRIVED: "holding at the goal",
}


class Mission:
    """Steers the reference to one goal. It knows of obstacles, and nothing of faults."""

    def __init__(
        self, goal: np.ndarray, reference: Reference, settings: PilotSettings, reach_m: float
    ) -> None:
        self.goal = goal
        # What the policy remembers of this flight. It is told nothing while the vehicle turns or
        # waits, so it then starts afresh.
        self.memory: object = None
        self._reference, self._settings, self._reach_m = reference, settings, reach_m
        self._state = State.FLYING
        self._needs_first_look = True
        self._blind_since: float | None = None
        self._arrival_time = -math.inf
        self._sweep: list[float] = []
        self._sweep_side = 0.0
        self._way_out: tuple[np.ndarray, np.ndarray] | None = None
        self._ramp_end: np.ndarray | None = None
        self._least_distance = self._least_rise = math.inf
        self._updated_at = self._shortfall = 0.0
        self._progress_time = math.inf

    @property
    def status(self) -> Status:
        status = Status(self._state, _REASONS[self._state])
        if not self._shortfall:
            return status
        return status.noting([f"the vehicle stays {self._shortfall:.1f} m from its setpoint"])

    @property
    def is_over(self) -> bool:
        return self._state is State.ARRIVED

    @property
    def wants_plans(self) -> bool:
        return not self._needs_first_look and self._state is not State.TURNING

    @property
    def aim(self) -> np.ndarray:
        """Where the network is told to go: the goal, or on along a way out that was found."""
        if self._way_out is None:
            return self._target
        origin, direction = self._way_out
        ahead: np.ndarray = origin + 2 * self._reach_m * direction
        ahead[2] = self.goal[2]
        return ahead

    def move_goal(self, goal: np.ndarray) -> bool:
        """Take a goal close to the present one in stride. Returns whether it was that close."""
        shift = norm(goal - self.goal)
        if shift > _SAME_GOAL_M:
            return False
        self.goal, self._arrival_time = goal, -math.inf
        self._least_distance += shift
        return True

    def shift(self, shift: Pose, vehicle: Fix) -> None:
        """Move what came from the camera with the odometry's frame. The goal keeps its numbers."""
        if self._way_out:
            self._way_out = (shift.place(self._way_out[0]), shift.rotation @ self._way_out[1])
        self._sweep = [wrap(yaw + heading(shift.rotation)) for yaw in self._sweep]
        self._least_distance += norm(shift.place(vehicle.position) - vehicle.position)
        # The way to rest that is being flown has moved off the goal.
        self._arrival_time = -math.inf

    def interrupt(self, time: float) -> None:
        self._reference.stop(time)
        self.restart_patience(time)
        self._needs_first_look, self.memory = True, None

    def restart_patience(self, time: float) -> None:
        """Time lost to something other than obstacles must not end in `blocked`."""
        self._progress_time = self._updated_at = time

    def update(self, time: float, vehicle: Fix) -> None:
        reference, shadow = self._reference, self._settings.shadow
        distance = norm(self.goal - vehicle.position)
        is_there = distance <= self._settings.goal_tolerance
        if (is_there and (shadow or reference.is_at_rest(time))) or self._has_settled(time):
            self._state, self._shortfall = State.ARRIVED, 0 if is_there else distance
        elif shadow:
            self._needs_first_look = False
        else:
            self._track_progress(time, vehicle, distance)
            self._steer(time, vehicle)

    def _has_settled(self, time: float) -> bool:
        """Whether the setpoint has stood on the goal for so long that the vehicle is no nearer."""
        path = self._reference.trajectory
        return (
            time > max(path.rest_time, self._arrival_time) + _SETTLING_S
            and self._arrival_time > -math.inf
            and norm(path.state(time)[0] - self.goal) <= self._settings.goal_tolerance
        )

    @property
    def _target(self) -> np.ndarray:
        return self.goal if self._ramp_end is None else self._ramp_end

    def _track_progress(self, time: float, vehicle: Fix, distance: float) -> None:
        if distance < self._least_distance - _PROGRESS_M:
            self._least_distance, self._progress_time = distance, time
        if self._way_out and norm(vehicle.position - self._way_out[0]) > _WAY_OUT_M:
            self._way_out = None
        if self._ramp_end is not None and norm(self._ramp_end - vehicle.position) < BESIDE_M:
            self._ramp_end, self._needs_first_look = None, True
            self._arrival_time = -math.inf
            rise = abs(self.goal[2] - vehicle.position[2])
            if rise < self._least_rise - _PROGRESS_M / 2:
                self._least_rise, self._progress_time = rise, time
        if self._state is State.TURNING and not self._reference.has_turned():
            # However low the yaw rate limit, a turn is not a lack of progress.
            self._progress_time += time - self._updated_at
        self._updated_at = time
        patience = self._settings.blocked_timeout + self._reach_m / self._reference.cruise
        if self._state is not State.BLOCKED and time - self._progress_time > patience:
            self._enter(State.BLOCKED)

    def _steer(self, time: float, vehicle: Fix) -> None:
        reference, offset = self._reference, self._target - vehicle.position
        # A vehicle that runs past a setpoint on the target comes back without turning round.
        is_beside = norm(offset[:2]) <= BESIDE_M or self._is_ending(time)
        off_course = 0.0 if is_beside else wrap(bearing(offset) - vehicle.yaw)
        target_bearing = wrap(vehicle.yaw + off_course)

        if self._needs_first_look:
            self._needs_first_look = False
            if self._state is not State.BLOCKED:
                self._enter(State.TURNING)
                # From rest it turns first, and so sees what stands beside its way.
                if abs(off_course) <= _IN_VIEW_RAD and not reference.is_at_rest(time):
                    self._set_off(vehicle)
        elif self._state is State.FLYING and abs(off_course) > self._most_off_course(norm(offset)):
            self._enter(State.TURNING)

        if self._state in (State.TURNING, State.BLOCKED):
            reference.brake(time)
            reference.wanted_yaw = target_bearing if off_course else reference.yaw
            if self._state is State.TURNING and abs(off_course) < _FACING_RAD:
                self._set_off(vehicle)
        elif self._state is State.SEARCHING:
            self._look_around()
        elif self._blind_since is not None and time - self._blind_since > _ANNOUNCE_BRAKING_S:
            self._state = State.BRAKING
            if reference.is_at_rest(time):
                self._start_search(target_bearing, off_course)

    def _is_ending(self, time: float) -> bool:
        return -math.inf < self._arrival_time < time + _LAST_MOMENTS_S

    def _set_off(self, vehicle: Fix) -> None:
        self._enter(State.FLYING)
        self._ramp_end = switchback(
            vehicle.position, vehicle.yaw, self.goal, self._reference.limits
        )

    def _most_off_course(self, distance: float) -> float:
        # The network turns wide, and would circle a goal that is close beside it.
        near = distance < self._settings.near_distance(self._reference.limits.speed)
        if self._way_out:
            return math.pi
        return _PASSING_RAD if near and not self._sweep_side else _BEHIND_RAD

    def _enter(self, state: State) -> None:
        self._state, self._blind_since = state, None
        if state is State.TURNING:
            self.memory = None
        if state is not State.FLYING:
            self._way_out = self._ramp_end = None
            self._arrival_time = -math.inf

    def _start_search(self, goal_bearing: float, off_course: float) -> None:
        # Keeping to one side follows a wall to its end instead of pacing in front of it.
        self._sweep_side = self._sweep_side or -math.copysign(_SWEEP_RAD, off_course)
        turns = (self._sweep_side, 0, -self._sweep_side)
        self._sweep = [wrap(goal_bearing + turn) for turn in turns]
        self._enter(State.SEARCHING)

    def _look_around(self) -> None:
        self._reference.wanted_yaw = self._sweep[0]
        if self._reference.has_turned():
            self._sweep.pop(0)
            if not self._sweep:
                self._enter(State.BLOCKED)

    def consider(
        self, time: float, start: np.ndarray, proposal: Proposal, guard: Guard | None
    ) -> Plan:
        """Fly the best clear path from `start`, or brake if there is none."""
        selector, self.memory = Selector(self._reference.limits, guard), proposal.memory
        plan = self._arrival(selector, time, start, proposal)
        if plan is None:
            self._arrival_time = -math.inf
            plan = self._onward(selector, time, start, proposal)

        if plan.trajectory is None:
            self._reference.brake(time)
            if self._settings.shadow:
                self._state = State.BLOCKED
            elif self._blind_since is None:
                self._blind_since = time
        else:
            if self._state in (State.SEARCHING, State.BLOCKED) and not self._settings.shadow:
                self._take_way_out(time, plan.trajectory)
            self._enter(State.FLYING)
            yaw_rate = None if plan.candidate is None else proposal.yaw_rate
            self._reference.fly(plan.trajectory, self.aim, yaw_rate)
        return plan

    def _arrival(
        self, selector: Selector, time: float, start: np.ndarray, proposal: Proposal
    ) -> Plan | None:
        distance = math.dist(self._target.tolist(), start[0].tolist())
        remaining = self._arrival_time - time
        current = self._reference.trajectory
        if not self._settings.shadow and remaining > -math.inf and current.brake_after == math.inf:
            # The rest of the way to the goal takes less than the time to react, so it is kept.
            return Plan(current, None, proposal)
        near = distance <= self._settings.arrival_distance(selector.limits.speed)
        if not near and self._ramp_end is None:
            return None
        limits, cruise = selector.limits, self._reference.cruise
        if cruise < limits.speed:
            # A vehicle that lags also overshoots, and the more so the faster it comes in.
            speed = min(max(cruise / 2, 1.05 * norm(start[1])), limits.speed)
            selector = replace(selector, limits=replace(limits, speed=speed))
        trajectory = selector.arrival(start, self._target, time, remaining)
        if trajectory is None:
            return None
        self._arrival_time = time + trajectory.path.duration
        return Plan(trajectory, None, proposal)

    def _onward(
        self, selector: Selector, time: float, start: np.ndarray, proposal: Proposal
    ) -> Plan:
        if self._state is State.SEARCHING:
            return selector.best_clear(proposal, start, time, Demand(_WAY_OUT_M))
        if self._state is State.BLOCKED and not self._settings.shadow:
            lookahead = min(HORIZON_M, self._settings.depth_trusted_range - 0.5)
            beats_earlier_tries = Demand(
                lookahead, self.goal, self._least_distance - 4 * _PROGRESS_M
            )
            return selector.best_clear(proposal, start, time, beats_earlier_tries)
        return selector.best_clear(proposal, start, time)

    def _take_way_out(self, time: float, trajectory: Trajectory) -> None:
        """Keep to it for a while: aimed at the goal, the network would turn straight back."""
        ahead = np.array([*level_offset_ahead(trajectory), 0.0])
        self._way_out = (trajectory.path.origin, ahead / max(norm(ahead), 1e-9))
        if self._state is State.BLOCKED:
            # Should this try fail, the next must promise more.
            self._least_distance -= 2 * _PROGRESS_M
            self._progress_time = time
