"""The default Pilot: flies a mission while its inputs are sound, and stops when they are not."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from policy_trt.errors import InputError
from policy_trt.flight.cockpit import Cockpit
from policy_trt.flight.control.reference import Reference
from policy_trt.flight.control.response_estimator import ResponseEstimator
from policy_trt.flight.control.speed_governor import SLOWED, SpeedGovernor
from policy_trt.flight.interface import MIN_SPEED_M_S, Pilot
from policy_trt.flight.messages import (
    READY,
    STANDBY,
    STOPPED,
    DepthFrame,
    Odometry,
    Request,
    Setpoint,
    State,
    Status,
    Task,
    as_points,
)
from policy_trt.flight.mission.executor import Mission
from policy_trt.flight.mission.manager import MissionManager
from policy_trt.flight.mission.waypoints import Trail
from policy_trt.flight.monitors.continuity import Discontinuity
from policy_trt.flight.monitors.depth import DepthMonitor
from policy_trt.flight.monitors.odometry import OdometryMonitor, StateEstimate
from policy_trt.flight.monitors.timing import FlightClock
from policy_trt.flight.planner.evasion import GIVING_WAY, Evasion
from policy_trt.flight.planner.jobs import Findings, Job
from policy_trt.geometry.frames import Pose, is_rotation, norm, rotation_from_quaternion, shortened
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.geometry.triples import plus
from policy_trt.navigation.headroom import Headroom
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.selection import Plan
from policy_trt.navigation.sight import Sight
from policy_trt.policy.model import Policy
from policy_trt.policy.proposal import RATE_SPAN_S, Situation
from policy_trt.settings import NO_LEVEL_WAY, PilotSettings

_NO_HOME = Status(State.GOAL_REJECTED, "the node has not flown the vehicle yet, so it has no home")
_TAKEN_OVER = Status(State.STANDBY, "the autopilot took control")


class SafePilot(Pilot):
    """Decides when to fly, wait or stop. Its parts watch the inputs, and a Mission finds the way.

    Whatever goes wrong, setpoints come from the reference, which always ends in a checked stop.
    """

    def __init__(self, policy: Policy, settings: PilotSettings) -> None:
        super().__init__(policy, settings)
        self._clock = FlightClock(settings.control_period, settings.clock_timeout)
        self._odometry = OdometryMonitor(settings)
        self._training = policy.spec.training
        self._depth = DepthMonitor(settings, self._training.rate_hz)
        self._surroundings = Surroundings()
        self._guard = settings.guard_over(self._surroundings) if settings.guard else None
        self._reference = Reference(settings)
        self._evasion = Evasion(settings, self._reference)
        self._estimator = ResponseEstimator(settings.control_rate)
        self._governor = SpeedGovernor(self._estimator, settings.max_tracking_error)
        self._headroom = Headroom(settings.depth_trusted_range, settings.open_air_height)
        self._cockpit = Cockpit(
            settings,
            self._reference,
            self._surroundings,
            self._headroom,
            self._estimator,
            self.worker,
            self._evasion,
            self._training.reach_m,
        )
        self._frames: dict[str, Pose] = {}
        self._missions, self._trail = MissionManager(self._cockpit, self._frames), Trail()
        self._status = Status(State.WAITING, "no odometry yet")
        self._commanding = self._has_commanded = False
        self._has_control = True
        # Whether the room at handover is yet to be written into the map.
        self._awaits_room, self._announced_room = True, settings.field_of_view().room
        self._speed, self._vehicle_jerk = settings.speed, math.inf

    @property
    def status(self) -> Status:
        cautions, room = self._odometry.cautions, self.worker.field_of_view.room
        if self._mission:
            is_slowed = self._reference.cruise < 0.9 * self._reference.limits.speed
            cautions += self._missions.cautions + [SLOWED] * is_slowed
        else:
            cautions += self._evasion.cautions
        if self._guard and room > self._announced_room and not self._has_commanded:
            cautions.append(f"this camera needs {room:.2f} m of room round the vehicle at handover")
        return self._status.noting(cautions)

    @property
    def goal(self) -> np.ndarray | None:
        return self._mission.goal if self._mission else None

    @property
    def is_moving(self) -> bool:
        return self._commanding and not self._reference.has_come_to_rest()

    @property
    def _mission(self) -> Mission | None:
        return self._missions.mission

    @property
    def _is_paused(self) -> bool:
        return self._reference.limits.speed < MIN_SPEED_M_S

    def measurements(self) -> dict[str, float]:
        time = self._clock.time
        return {
            "depth_received": self._depth.watch.received,
            "depth_refused": self._depth.watch.refused,
            "depth_skipped": self._depth.skipped,
            "depth_age_s": time - self._depth.watch.last_usable,
            "odometry_received": self._odometry.watch.received,
            "odometry_refused": self._odometry.watch.refused,
            "odometry_age_s": time - self._odometry.watch.last_usable,
            "odometry_clock_pace": self._odometry.pace.share,
            "tracking_error_m": math.hypot(*self._estimator.offset),
            "lag_s": self._estimator.lag,
            "gusts_m": max(self._estimator.gusts),
            "speed_limit_m_s": self._reference.limits.speed,
            "cruise_speed_m_s": self._reference.cruise,
            "movers": len(self._surroundings.tracker.movers(time)),
            **{f"{chore}_ms": spent for chore, spent in self._surroundings.spent_ms.items()},
            **{f"{author.value}_flown_m": m for author, m in self._reference.flown_m.items()},
        }

    def receive_odometry(self, now: float, odometry: Odometry) -> None:
        time = self._advance(now)
        path = self._reference.trajectory if self._commanding else None
        found = self._odometry.add(time, now, odometry, path)
        if found is not None:
            self._on_break(found)

    def distrust_odometry(self, now: float, reason: str) -> None:
        found = Discontinuity(Status(State.FRAME_MISMATCH, reason))
        self._on_break(self._odometry.distrust(self._advance(now), found))
        # Even a brake would be sent in the wrong frame.
        self._commanding = False

    def _on_break(self, found: Discontinuity) -> None:
        if found.shift is not None:
            # The controller sees the same jump. Unshifted, the stop would be a lunge.
            self._reference.shift(found.shift)
            self._surroundings.shift(found.shift)
            self._depth.shift(found.shift)
            if self._mission and self._odometry.latest:
                self._mission.shift(found.shift, self._odometry.latest)
        if found.fault is not None:
            if found.shift is not None:
                self._trail.shift(found.shift)
            self._surroundings.forget()
            self._awaits_room = True
            self._depth.drop_frames()
            if self._has_commanded or self._mission:
                self._end(found.fault)

    def receive_depth(self, now: float, frame: DepthFrame) -> None:
        self._depth.receive(self._advance(now), now, frame)

    def receive_bad_depth(self, now: float, reason: str) -> None:
        self._depth.receive_malformed(self._advance(now), reason)

    def set_goal(self, now: float, position: np.ndarray, frame_id: str = "") -> None:
        self._ask(now, Request(as_points(position), frame_id))

    def set_waypoints(
        self, now: float, positions: ArrayLike, frame_id: str = "", final_yaw: float | None = None
    ) -> None:
        self._ask(now, Request(as_points(positions), frame_id, final_yaw))

    def start_mission(
        self, now: float, positions: ArrayLike, frame_id: str = "", final_yaw: float | None = None
    ) -> Task:
        self._ask(now, Request(as_points(positions), frame_id, final_yaw, task := Task()))
        return task

    def return_home(self, now: float) -> Task:
        way = self._trail.way_back()
        if not len(way):
            self._advance(now)
            return Task(_NO_HOME if self._has_control else STANDBY)
        self._depth.blank_views.retrace()
        self._ask(now, Request(way, task=(task := Task()), is_way_home=True))
        return task

    def _ask(self, now: float, request: Request) -> None:
        time = self._advance(now)
        if self._has_control:
            self._missions.receive(time, request)
            self._adopt_goal()
        elif request.task:
            request.task.outcome = STANDBY

    def set_frame(
        self, now: float, frame_id: str, position: np.ndarray, orientation_xyzw: np.ndarray
    ) -> None:
        if not (norm(position) < math.inf and is_rotation(orientation_xyzw)):
            raise InputError(f"The pose of frame {frame_id!r} is not finite, or is no rotation.")
        self._advance(now)
        name = frame_id.lstrip("/")
        self._frames[name] = Pose(
            position.astype(float), rotation_from_quaternion(orientation_xyzw)
        )
        if rejection := self._missions.follow_frame(name):
            self._end(rejection)

    def sight(self) -> Sight:
        route = self._mission.guide.route if self._mission else None
        return Sight.of(self._surroundings, route.corners if route else None)

    def occupied_voxels(self) -> np.ndarray:
        self._surroundings.flush()
        return Sight.of(self._surroundings, None).obstacles

    def moving_obstacles(self, now: float) -> np.ndarray:
        self._surroundings.flush()
        into_world = self._surroundings.world_from_map
        movers = self._surroundings.tracker.movers(self._advance(now))
        turned = movers[:, :6].reshape(-1, 2, 3) @ into_world.rotation.T
        return np.hstack([turned[:, 0] + into_world.position, turned[:, 1]])

    def set_speed(self, now: float, speed: float) -> None:
        self._speed = speed
        self._apply_limits(self._advance(now))

    def set_vehicle_jerk(self, now: float, jerk: float) -> None:
        self._vehicle_jerk = jerk
        self._apply_limits(self._advance(now))

    def _apply_limits(self, time: float) -> None:
        before = self._reference.limits.speed
        self._reference.limits = self.settings.limits(self._speed, self._vehicle_jerk)
        if self._reference.limits.speed < before:
            self._reference.brake(time)
        if self._mission:
            self._mission.restart_patience(time)
        self._depth.disown_job()

    def stop(self, now: float) -> None:
        self._advance(now)
        self._end(STOPPED)

    def set_control(self, now: float, granted: bool) -> None:
        time, estimate = self._advance(now), self._odometry.latest
        self._missions.answer(_TAKEN_OVER)
        self._missions, self._trail = MissionManager(self._cockpit, self._frames), Trail()
        self._odometry.is_of_an_autopilot = True
        self._estimator.forget()
        self._evasion.restart()
        self._awaits_room = True
        self._has_control = self._has_commanded = granted
        self._commanding = False
        if granted and estimate and not self._odometry.problem(time) and not self.settings.shadow:
            self._reference.follow(time, estimate)
            self._commanding = True

    def standby_setpoint(self) -> Setpoint | None:
        if self._status is not STANDBY or self.settings.shadow:
            return None
        return self._reference.setpoint(self._clock.time)

    def path_ahead(self, time: float) -> Trajectory:
        path = self._reference.trajectory
        return replace(path, start_time=path.start_time + time - self._clock.time)

    def take_job(self, now: float) -> Job | None:
        time, estimate = self._advance(now), self._odometry.latest
        if estimate is None:
            return None
        wanted = self._odometry.problem(time) is None
        return self._depth.start_job(time, partial(self._work_for, time, estimate), wanted)

    def _work_for(
        self, time: float, estimate: StateEstimate, frame: DepthFrame, captured_at: float
    ) -> Callable[[], Findings]:
        mission, camera, situation = self._mission, self._odometry.camera_at(captured_at), None
        if mission and mission.wants_plans and not self._is_paused:
            earlier = (
                self._odometry.camera_at(captured_at - RATE_SPAN_S)
                if self.worker.uses_rates
                else camera
            )
            situation = Situation(
                self._start_state(time, estimate),
                mission.aim,
                self._reference.cruise,
                camera.rotation,
                earlier.rotation,
                self.worker.airframe,
                mission.memory,
                self._reference.limits.acceleration,
                self._reference.limits.jerk,
            )
        return partial(self._examine, frame, camera, situation)

    def _examine(self, frame: DepthFrame, camera: Pose, situation: Situation | None) -> Findings:
        # A driver that does no follow-up has left the last frame out of the map.
        self._surroundings.flush()
        return self.worker.examine(frame, camera, situation)

    def finish_job(self, now: float, job: Job) -> Plan | None:
        time, estimate = self._advance(now), self._odometry.latest
        if job is not self._depth.job:
            return None
        findings = self._depth.finish_job(
            time, job, self._mission.status.state if self._mission else None
        )
        if findings.failure:
            self._on_failed_job(time, findings.failure)
        if findings.view is None or estimate is None:
            return None
        job.follow_up = self._surroundings.flush
        if self._guard:
            self._take_in(time, estimate, findings, job.captured_at)
        mission = self._mission
        if self._governor.must_brake or self._is_paused or not (mission or self._keeps_watch):
            return None
        start = self._start_state(time, estimate)
        response = self._estimator.response(estimate.position_at(time) - start[0])
        guard = self._guard and self._guard.at(time, response)
        if mission:
            return mission.consider(time, start, findings.proposal, guard)
        return self._evasion.keep_watch(time, start, guard)

    def _take_in(
        self, time: float, estimate: StateEstimate, findings: Findings, captured_at: float
    ) -> None:
        sight, path = self.worker.field_of_view, self._reference.trajectory
        self._surroundings.update(findings.view, captured_at, path)
        if findings.camera and findings.outlook:
            self._headroom.add(time, findings.camera.position.item(2), findings.outlook, sight)
        if self.settings.shadow and self._mission:
            # A vehicle that is carried is planned for as if it were handed over there and then.
            self._take_room(estimate.position)
        elif self._awaits_room and (self._keeps_watch or (self._commanding and self._mission)):
            # A vehicle that is handed over in motion needs the room where it comes to rest.
            self._take_room(path.stop)
            self._awaits_room = False

    def _take_room(self, centre: np.ndarray) -> None:
        self._surroundings.vouch(centre, self.worker.field_of_view.room)
        self._headroom.allow(centre.item(2) + self.settings.goal_tolerance)

    @property
    def _keeps_watch(self) -> bool:
        """Whether it holds a position that it may leave, should something come at it."""
        return self._commanding and not self._status.state.is_fault

    def _on_failed_job(self, time: float, failure: Status) -> None:
        if failure.state is State.DEPTH_INVALID:
            if self._mission:
                # A camera that has just gone blank may have been covered by an obstacle.
                self._reference.brake(time)
        elif self._mission or failure.state is not State.INFERENCE_LATE:
            self._end(failure)

    def setpoint(self, now: float) -> Setpoint | None:
        time = self._advance(now, tick=True)
        odometry_problem = self._odometry.problem(time)
        estimate = None if odometry_problem else self._odometry.latest
        if estimate is not None and not self._commanding:
            self._reference.follow(time, estimate)
            self._odometry.continuity.forget_resets()
            self._awaits_room = True
        self._adopt_goal()
        self._check_flight(time, estimate, odometry_problem)

        problem = odometry_problem or self._depth.problem(time)
        if self._mission and estimate is not None and problem is None:
            self._status = self._fly(time, estimate, self._mission)
        else:
            self._status = self._wait(time, problem)

        if odometry_problem and self._reference.is_at_rest(time):
            # Holding a position needs odometry. Silence hands over to the autopilot's failsafe.
            self._commanding = False
        if not self._commanding:
            return None
        setpoint, bias = self._reference.setpoint(time), self._odometry.velocity_bias.correction
        self._trail.add(setpoint.position)
        return setpoint if bias is None else replace(setpoint, velocity=setpoint.velocity + bias)

    def _advance(self, now: float, tick: bool = False) -> float:
        fault = self._clock.advance(now, tick)
        if fault and self._commanding:
            self._end(fault)
        return self._clock.time

    def _end(self, why: Status) -> None:
        """Drop the goal and stop."""
        self._reference.stop(self._clock.time)
        self._evasion.restart()
        if self._has_control:
            self._status = self._missions.end(why)

    def _adopt_goal(self) -> None:
        time, estimate, before = self._clock.time, self._odometry.latest, self._mission
        if self._missions.offer is None or estimate is None:
            return
        here = self._reference.trajectory.state(time)[0] if self._commanding else estimate.position
        if rejection := self._missions.adopt_offer(here, self._odometry.frame_id):
            self._end(rejection)
        elif self._mission is not before:
            self._depth.disown_job()
            if before is None:
                self._odometry.continuity.forget_resets()

    def _check_flight(
        self, time: float, estimate: StateEstimate | None, odometry_problem: Status | None
    ) -> None:
        """The faults that end a mission at once."""
        late = self._depth.lateness(time)
        if late and self._mission:
            self._end(late)
        if not self._commanding:
            return
        if estimate is None:
            # A goal sent while odometry settles after a fault may wait for it.
            if odometry_problem and self._odometry.watch.problem(time):
                self._end(odometry_problem)
            return
        self._odometry.attitude.tell_yaw(self._reference.yaw)
        self._check_tracking(time, estimate)

    def _check_tracking(self, time: float, estimate: StateEstimate) -> None:
        reference, place = self._reference, estimate.position_at(time)
        state = reference.trajectory.state(time)
        position, velocity, _ = state.tolist()
        offset = plus(place.tolist(), -1, position)
        self._estimator.add(time, offset, velocity)
        if self.settings.slow_when_lagging:
            self._governor.update(time, velocity, reference.limits.speed)
            reference.speed_cap = self._governor.cap
            if self._governor.must_brake:
                reference.brake(time)
        if (error := math.hypot(*offset)) <= self.settings.max_tracking_error:
            return
        if reference.is_at_rest(time):
            # A far setpoint would make a held vehicle lunge when it is let go.
            reference.trajectory = reference.limits.glide(state[0], place, time)
        # What was learnt of a vehicle that was dragged or held says nothing of its next flight.
        self._estimator.forget()
        self._awaits_room = True
        if self._mission or not self._missions.ended_in_fault:
            self._end(
                Status(State.TRACKING_ERROR, f"the vehicle is {error:.1f} m from its setpoint")
            )

    def _fly(self, time: float, estimate: StateEstimate, mission: Mission) -> Status:
        may_go = self.worker.field_of_view.holds_a_level_way or self.settings.shadow
        if self._guard and not may_go:
            self._end(Status(State.GOAL_REJECTED, NO_LEVEL_WAY))
            return self._status
        self._missions.resume()
        if not self.settings.shadow:
            self._commanding = self._has_commanded = True
        if self._is_paused:
            mission.interrupt(time)
            return Status(State.PAUSED, "speed is zero; raise it to go on")
        mission.update(time, estimate)
        self._missions.report_progress(estimate.position)
        if self._missions.is_over:
            self._end(mission.status)
        return mission.status

    def _wait(self, time: float, problem: Status | None) -> Status:
        if problem and self._missions.interrupt(time) and self._has_commanded:
            self._end(problem)
        if self._evasion.is_giving_way(time):
            return GIVING_WAY
        return self._missions.ending or problem or (READY if self._has_control else STANDBY)

    def _start_state(self, time: float, estimate: StateEstimate) -> np.ndarray:
        reference = self._reference
        if self.settings.plan_from != "odometry" and not self.settings.shadow:
            return reference.trajectory.state(time)
        start = reference.trajectory.state(time) if self._commanding else np.zeros((3, 3))
        start[0] = estimate.position_at(time)
        start[1] = shortened(estimate.velocity, 0.98 * reference.limits.speed)
        return start
