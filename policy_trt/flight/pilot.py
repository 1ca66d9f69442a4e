"""The default Pilot: flies a mission while its inputs are sound, and stops when they are not."""

import math
from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto

import numpy as np
from numpy.typing import ArrayLike

from policy_trt.errors import InputError
from policy_trt.flight.control.envelope import Envelope
from policy_trt.flight.control.reference import Reference
from policy_trt.flight.control.speed_governor import SLOWED, SpeedGovernor
from policy_trt.flight.interface import MIN_SPEED_M_S, Pilot
from policy_trt.flight.messages import (
    GIVING_WAY,
    LANDED,
    READY,
    REPLACED,
    STANDBY,
    STOPPED,
    TAKE_OFF_FIRST,
    DepthFrame,
    Errand,
    FlightPlan,
    Footing,
    Odometry,
    Request,
    Scan,
    Setpoint,
    State,
    Status,
    Task,
    as_points,
)
from policy_trt.flight.mission.executor import Mission, Stage
from policy_trt.flight.mission.flight_plan import fly_plan
from policy_trt.flight.mission.landing import land
from policy_trt.flight.mission.manager import MissionManager
from policy_trt.flight.mission.procedures import Cockpit, Procedure, Steps
from policy_trt.flight.mission.take_off import NOT_ARMED, TAKING_OFF, take_off
from policy_trt.flight.mission.waypoints import Trail
from policy_trt.flight.monitors.continuity import Discontinuity, StateEstimate
from policy_trt.flight.monitors.depth import DepthMonitor
from policy_trt.flight.monitors.ground import GroundMonitor
from policy_trt.flight.monitors.mounting import (
    DOUBTFUL_M_S,
    UNTRIED_M_S2,
    Assessment,
    MountingMonitor,
)
from policy_trt.flight.monitors.odometry import OdometryMonitor
from policy_trt.flight.monitors.odometry_frames import why_z_seems_down
from policy_trt.flight.monitors.other_sensors import OtherSensors
from policy_trt.flight.monitors.timing import FlightClock
from policy_trt.flight.planner.fusion import Fusion
from policy_trt.flight.planner.jobs import AT_EASE, Decision, Findings, Job, PlanRequest
from policy_trt.flight.planner.local_planner import LocalPlanner
from policy_trt.geometry.frames import (
    Pose,
    Triple,
    is_rotation,
    norm,
    rotation_from_quaternion,
    shortened,
)
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import EXACT, Response
from policy_trt.navigation.headroom import Headroom
from policy_trt.navigation.limits import VehicleLimits
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.perception import View
from policy_trt.navigation.selection import Plan
from policy_trt.navigation.sight import Sight
from policy_trt.policy.model import Policy
from policy_trt.settings import NO_LEVEL_WAY, PilotSettings, checked_speed


class Phase(Enum):
    IDLE = auto()  # It has control, but has landed, or was never given a goal or the vehicle.
    STANDBY = auto()  # The autopilot has control.
    SILENT = auto()  # It has control, but no odometry to hold a position by.
    HOLDING = auto()  # It sends the stop of its last plan, and then that place.
    FLYING = auto()  # It sends the setpoints of a mission.


class Event(Enum):
    GRANTED = auto()
    RELEASED = auto()
    TOOK_OVER = auto()
    SET_OFF = auto()
    ENDED = auto()
    LOST_ODOMETRY = auto()
    LANDED = auto()


# Each event leads from these phases to that one, and does nothing in any other.
TRANSITIONS = {
    Event.GRANTED: (tuple(Phase), Phase.SILENT),
    Event.RELEASED: (tuple(Phase), Phase.STANDBY),
    Event.TOOK_OVER: ((Phase.SILENT,), Phase.HOLDING),
    Event.SET_OFF: ((Phase.IDLE, Phase.SILENT, Phase.HOLDING), Phase.FLYING),
    Event.ENDED: ((Phase.FLYING,), Phase.HOLDING),
    Event.LANDED: ((Phase.HOLDING, Phase.FLYING), Phase.IDLE),
    Event.LOST_ODOMETRY: ((Phase.HOLDING, Phase.FLYING), Phase.SILENT),
}
_COMMANDING, _NEVER_COMMANDED = (Phase.FLYING, Phase.HOLDING), (Phase.IDLE, Phase.STANDBY)

_NO_HOME = Status(State.GOAL_REJECTED, "the node has not flown the vehicle yet, so it has no home")
_TAKEN_OVER = Status(State.STANDBY, "the autopilot took control")
_ALOFT = Status(State.GOAL_REJECTED, "the vehicle has taken off already")
_IN_SHADOW = Status(State.GOAL_REJECTED, "nothing is flown in shadow mode")
_BEGINNING = Status(State.TURNING, "between two steps of a task")
_PAUSED = Status(State.PAUSED, "speed is zero; raise it to go on")
_UNDRAWN = np.zeros((0, 0), np.float32)
_MOVED_ASIDE = "it has since moved aside for something that came at it"


class SafePilot(Pilot):
    """Decides when to fly, wait or stop, and alone writes the reference.

    Monitors watch the inputs, a Mission keeps the goal, and the local planner decides each frame.
    Whatever goes wrong, setpoints come from the reference, which always ends in a checked stop.
    """

    def __init__(self, policy: Policy, settings: PilotSettings) -> None:
        self.settings, self.phase, self._reach = settings, Phase.IDLE, policy.spec.training.reach_m
        self._clock = FlightClock(
            settings.control_period, settings.clock_timeout, self._on_bad_clock
        )
        self._odometry = OdometryMonitor(settings)
        self._depth = DepthMonitor(settings, policy.spec.training.rate_hz)
        self._others, self._fusion = OtherSensors(settings), Fusion(policy.spec, settings)
        # The assessment is copied between jobs, so that a replay acts on it at the same moment.
        self._mounting, self._set_up = MountingMonitor(settings), Assessment()
        self._planner, self._surroundings = LocalPlanner(policy, settings), Surroundings()
        self._reference, self._evasion = Reference(settings), AT_EASE
        self._estimator = kernel.ResponseEstimator(settings.control_rate)
        self._governor = SpeedGovernor(self._estimator, settings.max_tracking_error)
        self._headroom = Headroom(settings.depth_trusted_range, settings.open_air_height)
        self._frames: dict[str, Pose] = {}
        self._envelope, self._trail = Envelope(settings), Trail()
        self._ground = GroundMonitor(settings)
        self._missions = MissionManager(self._envelope, self._reach, self._frames)
        self._procedure: Procedure | None = None
        self._cockpit = Cockpit(
            self._reference,
            self._envelope,
            self._ground,
            lambda request: self._missions.receive(self._clock.time, request),
            self._renew_limits,
            settings.field_of_view(),
        )
        self._status = Status(State.WAITING, "no odometry yet")
        # The mission and its version that the job under way was briefed by. None once outdated.
        self._briefing: tuple[Mission | None, int] | None = None
        # Whether the room at handover is yet to be written into the map.
        self._awaits_room, self._announced_room = True, settings.field_of_view().room

    def _on(self, event: Event) -> None:
        before, after = TRANSITIONS[event]
        self.phase = after if self.phase in before else self.phase

    # What it tells.

    @property
    def status(self) -> Status:
        cautions, room = self._odometry.cautions, self._planner.field_of_view.room
        if self.settings.sensors:
            cautions += self._others.cautions(self._clock.time)
        if self._missions.mission:
            cautions += self._missions.cautions
            if self._governor.cap < 0.9 * self._reference.limits.speed:
                cautions.append(SLOWED)
        elif self._evasion.has_moved_aside:
            cautions.append(_MOVED_ASIDE)
        if room > self._announced_room and self.settings.guard and self.phase in _NEVER_COMMANDED:
            cautions.append(f"this camera needs {room:.2f} m of room round the vehicle at handover")
        status = self._status
        if self._procedure and status.state in (State.ARRIVED, State.GOAL_REJECTED):
            status = _BEGINNING
        if self._cockpit.status and not status.state.is_fault and status is not GIVING_WAY:
            status = self._cockpit.status
        return status.noting(cautions) if cautions else status

    @property
    def goal(self) -> np.ndarray | None:
        return np.array(self._missions.mission.goal) if self._missions.mission else None

    @property
    def is_moving(self) -> bool:
        reference = self._reference
        return self.phase in _COMMANDING and reference.time < reference.trajectory.rest_time

    @property
    def is_on_the_ground(self) -> bool:
        return self._ground.is_on_the_ground

    @property
    def is_busy(self) -> bool:
        return self._procedure is not None or self._missions.mission is not None

    def take_errand(self) -> Errand | None:
        errand, self._cockpit.errand = self._cockpit.errand, None
        return errand

    @property
    def view_coverage(self) -> float | None:
        return self._planner.reader.coverage if self._planner.reader else None

    def measurements(self) -> dict[str, float]:
        time, speed, below = self._clock.time, self._reference.limits.speed, self._ground.below
        return {
            **self._depth.watch.measurements(time),
            "depth_skipped": self._depth.skipped,
            **self._odometry.watch.measurements(time),
            **self._others.measurements(time),
            "odometry_clock_pace": self._odometry.pace.share,
            "tracking_error_m": math.hypot(*self._estimator.offset),
            "lag_s": self._estimator.lag,
            "gusts_m": max(self._estimator.gusts),
            "speed_limit_m_s": speed,
            "cruise_speed_m_s": min(speed, self._governor.cap),
            "movers": len(self._surroundings.tracker.movers(time)),
            "mounting_margin_m": self._set_up.margin,
            **{f"measured_{name}": value for name, value in self._set_up.measured.items()},
            **({"ground_z_m": below.height} if below and self._envelope.follows_the_ground else {}),
            **self._surroundings.spent_ms,
            **{f"{author.value}_flown_m": m for author, m in self._reference.flown_m.items()},
        }

    def sight(self) -> Sight:
        route = self._missions.mission and self._missions.mission.router.route
        return Sight.of(self._surroundings, np.array(route.corners) if route else None)

    def occupied_voxels(self) -> np.ndarray:
        self._surroundings.flush()
        return Sight.of(self._surroundings, None).obstacles

    def moving_obstacles(self, now: float) -> np.ndarray:
        self._surroundings.flush()
        return self._surroundings.movers_in_the_world(self._clock.advance(now))

    def standby_setpoint(self) -> Setpoint | None:
        is_ready = self._status in (STANDBY, LANDED) and not self.settings.shadow
        return self._reference.setpoint(self._clock.time) if is_ready else None

    def path_ahead(self) -> tuple[Trajectory, float]:
        return self._reference.trajectory, self._clock.time

    def vehicle_position(self) -> Triple | None:
        time, vehicle = self._reference.time, self._odometry.latest
        is_sound = vehicle is not None and self._odometry.problem(time) is None
        return kernel.position_at(vehicle, time) if vehicle and is_sound else None

    # Its inputs.

    def receive_odometry(self, now: float, odometry: Odometry) -> None:
        time = self._clock.advance(now)
        path = self._reference.trajectory if self.phase in _COMMANDING else None
        if found := self._odometry.add(time, now, odometry, path):
            self._on_discontinuity(found)

    def distrust_odometry(self, now: float, reason: str) -> None:
        found = Discontinuity(Status(State.FRAME_MISMATCH, reason))
        self._on_discontinuity(self._odometry.distrust(self._clock.advance(now), found))
        # Even a brake would be sent in the wrong frame.
        self._on(Event.LOST_ODOMETRY)

    def _on_discontinuity(self, found: Discontinuity) -> None:
        mission, vehicle, self._briefing = self._missions.mission, self._odometry.latest, None
        self._mounting.forget_places()
        if found.shift is not None:
            # The controller sees the same jump. Unshifted, the stop would be a lunge.
            self._reference.shift(found.shift)
            self._surroundings.shift(found.shift)
            if mission and vehicle:
                mission.shift(found.shift, vehicle.position)
        if found.fault is not None:
            if found.shift is not None:
                self._trail.shift(found.shift)
            # A jump may be the estimate's error or its correction, so that place is lost.
            self._ground.took_off_at = None
            self._surroundings, self._awaits_room = Surroundings(), True
            self._depth.drop_frames()
            self._others.drop_readings()
            if self.is_busy or self.phase not in _NEVER_COMMANDED:
                self._end(found.fault)

    def _on_bad_clock(self, fault: Status) -> None:
        if self.phase in _COMMANDING:
            self._end(fault)

    def receive_depth(self, now: float, frame: DepthFrame, sensor: str = "") -> None:
        time = self._clock.advance(now)
        if sensor:
            self._others.receive(time, now, sensor, frame)
        elif self.settings.use_camera:
            self._others.hear_the_camera()
            self._depth.receive(time, now, frame)

    def receive_scan(self, now: float, sensor: str, scan: Scan) -> None:
        time = self._clock.advance(now)
        reading = self._others.receive(time, now, sensor, scan)
        if reading and sensor == self._others.stand_in:
            self._depth.offer(time, DepthFrame(scan.stamp, _UNDRAWN), reading.captured_at)

    def receive_bad_depth(self, now: float, reason: str, sensor: str = "") -> None:
        time = self._clock.advance(now)
        if sensor:
            self._others.refuse(time, sensor, reason)
        elif self.settings.use_camera:
            self._others.hear_the_camera()
            self._depth.receive_malformed(time, reason)

    # What it is asked.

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
            self._clock.advance(now)
            return Task(STANDBY if self.phase is Phase.STANDBY else _NO_HOME)
        self._depth.blank_views.retrace()
        self._ask(now, Request(way, task=(task := Task()), is_way_home=True))
        return task

    def take_off(self, now: float, height: float) -> Task:
        if not 0 < height < 1e4:
            raise InputError(
                f"The height of a take-off is {height:g}. Give metres above the start."
            )
        self._clock.advance(now)
        if self._cockpit.is_committed or not self._ground.may_take_off:
            return Task(_ALOFT)
        return self._begin(take_off(self._cockpit, height))

    def land(self, now: float) -> Task:
        self._clock.advance(now)
        return self._begin(land(self._cockpit))

    def fly_plan(self, now: float, plan: FlightPlan) -> Task:
        self._clock.advance(now)
        return self._begin(fly_plan(self._cockpit, plan))

    def _begin(self, steps: Steps[Status]) -> Task:
        """It takes its first step at the next setpoint that has sound inputs."""
        if self.settings.shadow:
            return Task(_IN_SHADOW)
        if self.phase is Phase.STANDBY and self._ground.footing is not Footing.AWAITS_ITS_TAKE_OFF:
            return Task(NOT_ARMED if self.is_on_the_ground else STANDBY)
        if self._set_up.fault and self.is_on_the_ground:
            return Task(self._set_up.fault)
        self._end(REPLACED)
        self._missions.ending, self._status = None, _BEGINNING
        self._procedure = Procedure(self._cockpit, steps)
        return self._procedure.task

    def _ask(self, now: float, request: Request) -> None:
        self._clock.advance(now)
        self._take(request)

    def _take(self, request: Request) -> None:
        procedure = self._procedure
        if procedure and (self._cockpit.is_committed or self.is_on_the_ground):
            procedure.keep_for_afterwards(request)
        elif self.phase is not Phase.STANDBY:
            self._missions.receive(self._clock.time, request)
            if self._missions.offer is request:
                self._finish_procedure(REPLACED)
            self._adopt_goal(self._clock.time)
        elif request.task:
            request.task.outcome = TAKE_OFF_FIRST if self.is_on_the_ground else STANDBY

    def _adopt_goal(self, time: float) -> None:
        vehicle, offer, had_none = (
            self._odometry.latest,
            self._missions.offer,
            not self._missions.mission,
        )
        if offer is None or vehicle is None:
            return
        is_to_land = self._procedure and self._cockpit.status
        refusal = None if offer.is_way_home or is_to_land else self._set_up.fault
        if not offer.column and self.is_on_the_ground:
            refusal = TAKE_OFF_FIRST
        # A flat goal keeps the height above the ground, which the first frames have yet to show.
        if not refusal and self._envelope.follows_the_ground and self._surroundings.frames < 3:
            return
        here = vehicle.position
        if self.phase in _COMMANDING:
            here = kernel.state_at(self._reference.trajectory, time)[0]
        if rejection := refusal or self._missions.adopt_offer(here, self._odometry.frame_id):
            self._end(rejection)
        elif had_none:
            self._odometry.continuity.forget_resets()

    def set_frame(
        self, now: float, frame_id: str, position: np.ndarray, orientation_xyzw: np.ndarray
    ) -> None:
        if not (norm(position) < math.inf and is_rotation(orientation_xyzw)):
            raise InputError(f"The pose of frame {frame_id!r} is not finite, or is no rotation.")
        self._clock.advance(now)
        name, rotation = frame_id.lstrip("/"), rotation_from_quaternion(orientation_xyzw)
        self._frames[name] = Pose(position.astype(float), rotation)
        if rejection := self._missions.follow_frame(name):
            self._end(rejection)

    def set_speed(self, now: float, speed: float) -> None:
        self._envelope.speed = checked_speed(speed)
        self._clock.advance(now)
        self._renew_limits()

    def set_bounds(self, now: float, bounds: Mapping[str, float]) -> None:
        self._envelope.set_bounds(bounds)
        self.settings = self._envelope.settings
        # The path in force was fitted to the old bounds.
        self._reference.brake(self._clock.advance(now))
        self._renew_limits()

    def set_vehicle_limits(self, now: float, limits: VehicleLimits) -> None:
        self._envelope.of_the_vehicle = limits
        self._clock.advance(now)
        self._renew_limits()

    def set_footing(self, now: float, footing: Footing) -> None:
        self._clock.advance(now)
        self._ground.footing = footing

    def _renew_limits(self) -> None:
        before, time, self._briefing = self._reference.limits.speed, self._clock.time, None
        self._envelope.renew()
        self._reference.limits = self._envelope.limits
        if self._reference.limits.speed < before:
            self._reference.brake(time)
        if self._missions.mission:
            self._missions.mission.restart_patience(time)
        if rejection := self._missions.check_the_limits():
            self._end(rejection)

    def stop(self, now: float) -> None:
        self._clock.advance(now)
        self._end(STOPPED)

    def set_control(self, now: float, granted: bool) -> None:
        time, vehicle = self._clock.advance(now), self._odometry.latest
        self._missions.answer(_TAKEN_OVER)
        self._missions, self._trail = (
            MissionManager(self._envelope, self._reach, self._frames),
            Trail(),
        )
        self._cockpit.has_control = granted
        if not self._cockpit.is_delegated:
            self._finish_procedure(_TAKEN_OVER)
            self._ground.stands_at = None if granted else self._ground.stands_at
        self._odometry.is_of_an_autopilot = self._awaits_room = True
        self._estimator.forget()
        self._evasion, self._briefing = AT_EASE, None
        self._on(Event.GRANTED if granted else Event.RELEASED)
        if granted and vehicle and not self._odometry.problem(time) and not self.settings.shadow:
            self._reference.follow(time, vehicle)
            self._on(Event.TOOK_OVER)

    def _end(self, why: Status) -> None:
        """Drop the goal and stop."""
        self._reference.stop(self._clock.time)
        self._evasion, self._briefing = AT_EASE, None
        self._on(Event.ENDED)
        if self.phase is not Phase.STANDBY:
            self._status = self._missions.end(why)
        # A procedure decides for itself what follows from the end of one of its missions.
        if why.state not in (State.ARRIVED, State.BLOCKED, State.GOAL_REJECTED):
            self._finish_procedure(why)

    def _finish_procedure(self, outcome: Status) -> None:
        procedure, self._procedure = self._procedure, None
        if procedure is None:
            return
        if self._cockpit.is_touching and (vehicle := self._odometry.latest):
            # The setpoint may lie under the ground, or above a vehicle that would then lift off.
            self._reference.follow(self._clock.time, vehicle)
        request = procedure.finish(outcome)
        if request and outcome.state in (State.ARRIVED, State.LANDED):
            self._take(request)
        elif request and request.task:
            request.task.outcome = outcome

    def _advance_procedure(self, procedure: Procedure, time: float, vehicle: StateEstimate) -> None:
        cockpit = self._cockpit
        cockpit.time, cockpit.vehicle, cockpit.sight = time, vehicle, self._planner.field_of_view
        cockpit.stray = Response(
            *self._estimator.response(time, self._reference.trajectory, vehicle)
        ).stray
        was_lifting = cockpit.is_touching or cockpit.is_delegated
        outcome = procedure.advance()
        if cockpit.is_touching:
            self._on(Event.SET_OFF)
            self._estimator.forget()
        if cockpit.status is TAKING_OFF or was_lifting:
            # The way home ends in the hover, and not on the ground.
            self._trail = Trail()
        if outcome is None:
            return
        self._end(outcome)
        self._missions.ending = None if outcome is LANDED else outcome
        self._finish_procedure(outcome)
        if outcome is LANDED and not self._ground.footing:
            self._on(Event.LANDED)

    # Frames.

    def take_job(self, now: float) -> Job | None:
        time, vehicle, depth = self._clock.advance(now), self._odometry.latest, self._depth
        if vehicle is None or (frame := depth.take_frame(time)) is None:
            return None
        around, mission = self._surroundings, self._missions.mission
        is_searching, is_placed = around.is_searching, self._odometry.problem(time) is None
        request = self._request(time, vehicle, frame)
        # Without a goal it may still leave the place that it holds, should something come at it.
        keeps_watch = (
            mission is None
            and self.phase in _COMMANDING
            and not self._status.state.is_fault
            and not (self._cockpit.is_committed or self._ground.is_on_the_ground)
        )
        request.site = self._cockpit.site
        if frame.pixels is _UNDRAWN:
            if (reading := self._others.take(self.settings.first_lidar)) is None:
                return None
            request.scan = self._fusion.viewer(reading, self._odometry.around), reading.captured_at
            # A scan that cannot be placed is kept out of the map.
            request.surroundings = around if is_placed else Surroundings()
        self._briefing = (mission, mission.version if mission else 0) if is_placed else None
        if is_placed and (mission or keeps_watch):
            self._brief(request, mission, is_searching)
        # A frame that cannot be placed still shows that the camera works.
        depth.job = Job(
            frame, self._planner.plan, request, around if is_placed else None, is_searching
        )
        return depth.job

    def _request(self, time: float, vehicle: StateEstimate, frame: DepthFrame) -> PlanRequest:
        settings, path, around = self.settings, self._reference.trajectory, self._surroundings
        captured_at, takeover = self._depth.captured_at, time + self._depth.latency
        poses, earlier = self._odometry.around(captured_at), None
        if self._planner.uses_rates:
            earlier = self._odometry.around(captured_at - kernel.RATE_SPAN_S)
        start = kernel.state_at(path, takeover)
        response = self._estimator.response(time, path, vehicle)
        if settings.shadow or settings.plan_from == "odometry":
            velocity = shortened(np.array(vehicle.velocity), 0.98 * self._reference.limits.speed)
            push = start[2] if self.phase in _COMMANDING else EXACT.offset
            start = kernel.position_at(vehicle, takeover), tuple(velocity.tolist()), push
            response = Response(*response)._replace(offset=EXACT.offset)
        margin = self._set_up.margin
        guard = settings.guard_over(around, response, margin) if settings.guard else None
        limits = self._reference.limits
        return PlanRequest(
            frame, poses, earlier, path, takeover, start, limits, guard, around, time
        )

    def _brief(self, request: PlanRequest, mission: Mission | None, is_searching: bool) -> None:
        reference, estimator, limits = self._reference, self._estimator, self._reference.limits
        if self.settings.shadow:
            # A vehicle that is carried is planned for as if it were handed over there and then.
            self._take_room(request, request.start[0])
        elif self._awaits_room and self.phase in _COMMANDING:
            # A vehicle that is handed over in motion needs the room where it comes to rest.
            self._take_room(request, tuple(request.trajectory.stop.tolist()))
        if limits.speed < MIN_SPEED_M_S:
            return
        cruise = min(limits.speed, self._governor.cap)
        if self._set_up.is_in_doubt:
            cruise = min(cruise, DOUBTFUL_M_S)
        if self._set_up.is_untried and request.guard and not (request.scan or self.settings.shadow):
            request.limits = replace(limits, speeding_up=min(limits.speeding_up, UNTRIED_M_S2))
        if limits.zones:
            cruise = min(cruise, limits.speed_near_zones(reference.trajectory.stop))
        if mission:
            mission.brief(request, self._headroom, cruise, is_searching)
        else:
            request.limits = limits.narrowed(cruise, math.inf)
        if request.time < request.trajectory.rest_time or not (
            mission and estimator.is_finding_its_place()
        ):
            request.own_limits, request.evasion, request.author = (
                limits,
                self._evasion,
                reference.author,
            )
            request.yaw, request.wanted_yaw = reference.yaw, reference.wanted_yaw
            request.has_settled = estimator.has_settled(False)

    def _take_room(self, request: PlanRequest, centre: Triple) -> None:
        if request.guard:
            request.room, self._awaits_room = request.guard.map_from_world.place(centre), False
            self._headroom.allow(centre[2] + self.settings.goal_tolerance)

    def finish_job(self, now: float, job: Job) -> Plan | None:
        time, mission, findings = self._clock.advance(now), self._missions.mission, job.findings
        if job is not self._depth.job:
            return None
        is_under_way = mission.stage in (Stage.FLYING, Stage.ASSISTED) if mission else None
        if failure := self._depth.finish_job(time, findings, is_under_way):
            self._awaits_room |= job.request.room is not None
            self._on_failed_job(time, failure)
            return None
        around, request, sight = self._surroundings, job.request, self._planner.field_of_view
        if findings.view is None or job.surroundings is not around:
            return None
        if request.guard:
            self._update_the_map(time, request, findings.view)
            self._headroom.add(time, findings.outlook, sight)
        self._check_set_up(request, findings)
        if findings.inspection and request.site is self._cockpit.site:
            self._cockpit.inspections += (findings.inspection,)
        if self._envelope.follows_the_ground or self._procedure or not self._ground.has_flown:
            self._envelope.ground = self._ground.look(around, request.poses[1].position)
            self._reference.limits = self._envelope.limits
        if mission and mission.is_above_ground:
            mission.follow_the_ground(request.start[0], around, self._reference.limits, sight)
        if (
            self._briefing != (mission, mission.version if mission else 0)
            or self._governor.must_brake
        ):
            return None
        if mission and request.leg:
            if findings.plan:
                mission.memory = findings.plan.proposal.memory
            is_due = time >= mission.router.next_search and not job.awaits_route
            if is_due and self.settings.assist == "route" and not mission.column:
                guard = request.guard or self.settings.guard_over(around)
                mission.router.ask(
                    time, around, request.start[0], request.yaw, request.limits, guard, sight
                )
        if findings.decision is None or not self._commit(time, request, findings.decision):
            return None
        plan = findings.decision.plan
        return plan if plan.trajectory or findings.plan else None

    def _update_the_map(self, time: float, request: PlanRequest, view: View) -> None:
        around, path, names = self._surroundings, self._reference.trajectory, self.settings.sensors
        if names:
            sources = ["", *names]
            for name in self._others.newly_lost(time):
                around.forget(sources.index(name), time)
            for reading in self._others.take_all():
                viewer = self._fusion.viewer(reading, self._odometry.around)
                around.update_from(sources.index(reading.name), viewer, reading.captured_at, path)
        if request.scan:
            around.note(view)
        else:
            around.update(view, self._depth.captured_at, path)

    def _check_set_up(self, request: PlanRequest, findings: Findings) -> None:
        before, settings, monitor = self._set_up, self.settings, self._mounting
        self._set_up, (*_, ground_drop, _, height) = monitor.assessment, findings.outlook
        if (
            settings.check_mounting
            and not request.scan
            and (work := monitor.watch(findings.view, request.poses, self._odometry.around))
        ):
            self._surroundings.deferred_updates.append(work)
        if height < 0 and self.phase is Phase.IDLE and not self._set_up.fault:
            self._set_up = Assessment(fault=why_z_seems_down(height, ground_drop, settings))
        fault, missions = self._set_up.fault, self._missions
        if self._set_up.is_in_doubt and not before.is_in_doubt and missions.mission:
            self._reference.brake(self._clock.time)
            self._briefing = None
        if fault and not before.fault and missions.mission and not missions.mission.is_way_home:
            self._end(fault)
        elif fault and missions.ending and missions.ending.state is fault.state:
            missions.ending = fault

    def _commit(self, time: float, request: PlanRequest, decision: Decision) -> bool:
        """A path is flown only if it branches off the trajectory in force. A brake always is."""
        reference, plan, settings = self._reference, decision.plan, self.settings
        if plan.trajectory is None:
            reference.brake(time)
        elif settings.shadow or (
            request.trajectory is reference.trajectory
            and (
                settings.plan_from == "odometry"
                or reference.can_hand_over_to(plan.trajectory, time)
            )
        ):
            reference.fly(plan, decision.course)
        else:
            return False
        self._evasion = decision.evasion
        if decision.yaw is not None:
            reference.wanted_yaw = decision.yaw
        if mission := self._missions.mission:
            mission.note(time, request, decision, time >= reference.trajectory.rest_time)
        return True

    def _on_failed_job(self, time: float, failure: Status) -> None:
        if failure.state is State.DEPTH_INVALID:
            if self._missions.mission:
                # A camera that has just gone blank may have been covered by an obstacle.
                self._reference.brake(time)
        elif self._missions.mission or failure.state is not State.INFERENCE_LATE:
            self._end(failure)

    # Setpoints.

    def setpoint(self, now: float) -> Setpoint | None:
        time, odometry, reference = self._clock.advance(now, True), self._odometry, self._reference
        odometry_problem = odometry.problem(time)
        vehicle = None if odometry_problem else odometry.latest
        if vehicle and self.phase not in _COMMANDING:
            reference.follow(time, vehicle)
            odometry.continuity.forget_resets()
            self._awaits_room = True
        if vehicle and (self._ground.stands_at or not self._ground.has_flown):
            speed = math.hypot(*vehicle.velocity)
            has_moved = self._trail.has_left_its_start
            self._ground.follow(vehicle.position, speed, has_moved, self.phase is Phase.FLYING)
            if self.is_on_the_ground and self._missions.mission and not self._cockpit.is_committed:
                self._end(TAKE_OFF_FIRST)
        self._adopt_goal(time)
        if (late := self._depth.lateness(time)) and self._missions.mission:
            self._end(late)
        if vehicle and self.phase in _COMMANDING and not self._cockpit.is_touching:
            self._check_tracking(time, vehicle)
        # A goal sent while odometry settles after a fault may wait for it.
        elif odometry_problem and self.phase in _COMMANDING and odometry.watch.problem(time):
            self._end(odometry_problem)

        problem = odometry_problem or late or self._depth.problem(time)
        if self._procedure and vehicle and (problem is None or self._cockpit.is_committed):
            self._advance_procedure(self._procedure, time, vehicle)
        elif self._procedure and self._procedure.has_waited(time, self.settings.resume_time):
            self._end(problem or STOPPED)
        if vehicle and problem is None and (mission := self._missions.mission):
            self._fly(time, vehicle, mission)
        else:
            self._wait(time, problem)
        if odometry_problem and time >= reference.trajectory.rest_time:
            # Holding a position needs odometry. Silence hands over to the autopilot's failsafe.
            self._on(Event.LOST_ODOMETRY)
        if self.phase not in _COMMANDING:
            return None
        setpoint = reference.setpoint(time, odometry.velocity_bias.correction)
        self._trail.add(reference.position)
        return setpoint

    def _check_tracking(self, time: float, vehicle: StateEstimate) -> None:
        reference, missions = self._reference, self._missions
        self._odometry.attitude.tell_yaw(reference.yaw)
        velocity = self._estimator.add(time, reference.trajectory, vehicle)
        if self.settings.slow_when_lagging:
            self._governor.update(time, velocity, reference.limits.speed)
            if self._governor.must_brake:
                reference.brake(time)
        if (error := math.hypot(*self._estimator.offset)) <= self.settings.max_tracking_error:
            return
        if time >= reference.trajectory.rest_time:
            # A far setpoint would make a held vehicle lunge when it is let go.
            reference.glide_to(kernel.position_at(vehicle, time), time)
        # What was learnt of a vehicle that was dragged or held says nothing of its next flight.
        self._estimator.forget()
        self._awaits_room = True
        if missions.mission or not missions.ended_in_fault:
            reason = f"the vehicle is {error:.1f} m from its setpoint"
            self._end(Status(State.TRACKING_ERROR, reason))

    def _fly(self, time: float, vehicle: StateEstimate, mission: Mission) -> None:
        reference, settings = self._reference, self.settings
        if not (
            self._planner.field_of_view.holds_a_level_way or settings.shadow or not settings.guard
        ):
            self._end(Status(State.GOAL_REJECTED, NO_LEVEL_WAY))
            return
        if self.phase is not Phase.FLYING and not settings.shadow:
            self._on(Event.SET_OFF)
        cruise = min(reference.limits.speed, self._governor.cap)
        if is_paused := reference.limits.speed < MIN_SPEED_M_S:
            reference.stop(time)
            mission.interrupt(time)
        elif (yaw := mission.update(time, vehicle, reference, cruise, self._estimator)) is not None:
            reference.brake(time)
            reference.wanted_yaw = yaw
        self._status = _PAUSED if is_paused else mission.status
        if self._missions.report_progress(vehicle.position) and not is_paused:
            self._end(mission.status)

    def _wait(self, time: float, problem: Status | None) -> None:
        if problem and self._missions.mission:
            self._reference.stop(time)
            if self._missions.interrupt(time) and self.phase not in _NEVER_COMMANDED:
                self._end(problem)
        idle = STANDBY if self.phase is Phase.STANDBY else READY
        if self._ground.stands_at or self._procedure:
            idle = _BEGINNING if self._procedure else LANDED
        is_giving_way = time < self._evasion.gives_way_until
        problem = problem or self._set_up.fault
        self._status = GIVING_WAY if is_giving_way else self._missions.ending or problem or idle
