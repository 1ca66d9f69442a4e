"""One closed-loop flight: the Pilot in the simulator, with or without a fault."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from policy_trt.flight.control.offboard import Instant, Terms, make_handover
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import (
    NEAR_THE_GROUND,
    DepthFrame,
    Odometry,
    Setpoint,
    State,
    Status,
)
from policy_trt.flight.planner.jobs import Job
from policy_trt.geometry.frames import norm
from policy_trt.navigation.selection import Author
from policy_trt.policy.model import Policy
from policy_trt.profiles import make_pilot
from policy_trt.settings import PilotSettings
from policy_trt.sim.blindness import Footage, Views, blind_metres
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.depth_camera import FAIR, RANGE_M
from policy_trt.sim.environment import ForestEnv, Observation
from policy_trt.sim.faults import FAULTS, Fault
from policy_trt.sim.operators import FRAME_ID, Operator
from policy_trt.sim.rig import Rig, deliver
from policy_trt.sim.sensors import UsersSensors
from policy_trt.sim.vehicles import Vehicle, VehicleKind
from policy_trt.sim.world import World
from policy_trt.workflows.fly.world_log import WorldLog

Outcome = Literal["arrived", "collided", "timed_out", "blocked", "stopped"]

# Time for turning and for detours, on top of three times what the straight way takes.
_SPARE_S = 60.0
_WATCH_BLOCKED_S = 2.0
_REPORT_PERIOD_S = 1.0  # of an autopilot's mode
# A vehicle is at rest once it has stayed under this speed for this long. In gusts it never is.
_RESTING_M_S, _RESTING_S, _LONGEST_WATCH_S = 0.05, 0.3, 5.0


@dataclass(frozen=True)
class Episode:
    outcome: Outcome
    time: float
    time_to_upstream_radius: float | None
    least_clearance: float
    blind_m: float | None  # None without a guard, which then promises nothing
    goal_distance: float
    final_speed: float
    path: np.ndarray  # [step, xyz], as flown
    commands: np.ndarray  # [step, 11]; NaN where nothing was sent
    non_finite_commands: int
    statuses: list[tuple[float, Status]]
    fault_time: float | None
    flown_m: dict[Author, float]

    def rms_jerk(self, period: float) -> float:
        """Of the commanded motion, in m/s^3."""
        jerk = np.diff(self.commands[:, 6:9], axis=0) / period
        squares = (jerk[np.isfinite(jerk[:, 0])] ** 2).sum(axis=1)
        return math.sqrt(squares.mean()) if len(squares) else 0.0


class Flight:
    """Carries signals between a Pilot's handover and the simulator, a control period at a time."""

    def __init__(self, pilot: Pilot, env: ForestEnv, seed: int, fault: Fault | None = None) -> None:
        self.pilot, self.env = pilot, env
        self.fault, self._sensors = fault or Fault(), UsersSensors(pilot.settings)
        self.observation, info = env.reset(seed=seed)
        # Upstream knows no autopilot, and in shadow mode there is nothing to hand over.
        hands_over = pilot.settings.profile == "default" and not pilot.settings.shadow
        self._mode = env.vehicle.mode if hands_over else None
        # The link has been up for a moment, or its first report would be taken for a stale one.
        linked = Instant(self._instant().now, -_REPORT_PERIOD_S / 2)
        self.handover = make_handover(pilot, _REPORT_PERIOD_S if self._mode else None, linked)
        self.handover.hear_odometry(linked, 0.0)
        self.handover.hear_terms(linked, Terms(env.vehicle.limits))
        self.clearance: float = info["clearance"]
        self.collided, self._began_standing = False, env.is_standing
        # The true positions, and the true pose of each frame with its index among them.
        self.path, self._shots = [env.vehicle.position], [(0, env.last_photographed_from)]
        self._depth_stamp = math.nan
        self._rig = Rig(pilot.settings, env.conditions, env.vehicle.has_stereo_camera, seed, True)
        self.lost_sensors: set[str] = set()
        self._running: Job | None = None
        self._last_command: Setpoint | None = None
        if self._mode:
            # Control is taken only with odometry.
            self._deliver(linked.now, self.observation)
        self._report_the_mode()

    @property
    def time(self) -> float:
        return float(self.observation["time"][0])

    def _instant(self) -> Instant:
        return Instant(self.fault.clock(self.time), self.time)

    def _report_the_mode(self) -> None:
        self._reported_at = self.time
        if self._mode:
            self.handover.hear_mode(self._instant(), self._mode)

    def step(self) -> Setpoint | None:
        fault, pilot = self.fault, self.pilot
        now, _ = at = self._instant()
        self._deliver(now, self.observation)
        if pilot.settings.sensors:
            self._deliver_the_others(now)
        self.handover.hear_odometry(at, norm(self.observation["velocity"]))
        if self.time >= self._reported_at + _REPORT_PERIOD_S:
            self._report_the_mode()
        goal = fault.goal()
        if goal is not None:
            pilot.set_goal(now, *goal)

        # A plan takes effect at the next control period, as if inference had taken that long.
        self._finish_job(now)
        if self._running is None:
            self._running = pilot.take_job(now)
            if self._running is not None:
                self._running.run()
        if pilot.settings.profile == "upstream":
            # Upstream plans inside its depth callback, and is given the benefit of no delay.
            self._finish_job(now)

        sent = self.handover.tick(at)
        command = sent and sent.flown
        if command is not None and command.frozen:
            # Upstream's controller takes this for a position to hold.
            command = Setpoint(command.position, np.zeros(3), np.zeros(3), command.yaw, 0.0)
        if command is not None and np.isfinite(command.as_vector()).all():
            self._last_command = fault.as_obeyed(command, self.env.vehicle.position)
        elif self._last_command is not None:
            # Left without setpoints, an autopilot holds the last position it was given.
            last = self._last_command
            self._last_command = Setpoint(last.position, np.zeros(3), np.zeros(3), last.yaw, 0.0)
        hover = Setpoint(self.env.world.start, np.zeros(3), np.zeros(3), self.env.vehicle.yaw, 0.0)
        action = (self._last_command or hover).as_vector()
        state = pilot.status.state
        self.env.may_touch_down = self.env.is_standing or state in NEAR_THE_GROUND
        self.observation, _, self.collided, _, info = self.env.step(action)
        self.clearance = info["clearance"]
        if self.env.last_photographed_from is not self._shots[-1][1]:
            self._shots.append((len(self.path), self.env.last_photographed_from))
        self.path.append(self.env.vehicle.position)
        return command

    def blind_metres(self) -> float:
        env, settings, conditions = self.env, self.pilot.settings, self.env.conditions
        ranges = conditions.min_range, conditions.max_range
        shape = Views(env.camera, *(ranges if env.vehicle.has_stereo_camera else (0, RANGE_M)))
        footages = [Footage.of(shape, self._shots)] * settings.use_camera + self._rig.footage()
        room, path = settings.field_of_view(env.camera).room, np.array(self.path)
        radius = settings.vehicle_radius
        return blind_metres(env.world, path, radius, room, footages, self._began_standing)

    def _finish_job(self, now: float) -> None:
        if self._running is not None and not self.fault.hangs:
            self.pilot.finish_job(now, self._running)
            self._running.follow_up()
            self._running = None

    def _deliver(self, now: float, seen: Observation) -> None:
        reported_at = now - (self.time - float(seen["odometry_stamp"][0]))
        odometry = self.fault.odometry(
            Odometry(
                reported_at, seen["position"], seen["orientation_xyzw"], seen["velocity"], FRAME_ID
            )
        )
        if odometry is not None:
            self.pilot.receive_odometry(now, self._sensors.odometry(odometry))
        stamp = float(seen["depth_stamp"][0])
        if stamp != self._depth_stamp and self.pilot.settings.use_camera:
            self._depth_stamp = stamp
            frame = self.fault.depth(
                DepthFrame(self.fault.clock(stamp), seen["depth"], self.env.camera)
            )
            if frame is not None:
                pixels = self._sensors.pixels(frame.pixels)
                self.pilot.receive_depth(now, DepthFrame(frame.stamp, pixels, frame.camera))

    def _deliver_the_others(self, now: float) -> None:
        readings = self._rig.step(self.env.scene, self.env.vehicle.pose, self.time)
        stamped = [(name, replace(r, stamp=now - self.time + r.stamp)) for name, r in readings]
        deliver(self.pilot, now, [each for each in stamped if each[0] not in self.lost_sensors])


def _flown_m(pilot: Pilot, path: np.ndarray) -> dict[Author, float]:
    """A Pilot that keeps no such account flies nothing but the policy's paths."""
    figures, whole = pilot.measurements(), np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    unless_told = dict.fromkeys(Author, 0.0) | {Author.POLICY: float(whole)}
    return {author: figures.get(f"{author.value}_flown_m", m) for author, m in unless_told.items()}


def fly_episode(
    policy: Policy,
    settings: PilotSettings,
    world: World,
    vehicle: VehicleKind | type[Vehicle] = "ideal",
    fault_name: str | None = None,
    seed: int = 0,
    conditions: Conditions = FAIR,
    operator: Operator | None = None,
    recording: WorldLog | None = None,
) -> Episode:
    conditions = conditions.matching(settings)
    env = ForestEnv(
        world,
        vehicle,
        settings.control_rate,
        conditions.camera_rate,
        conditions.camera(settings.camera_fov_deg),
        body_from_camera=settings.body_from_camera(),
        start_yaw=-math.radians(settings.camera_yaw_deg),
        collision_distance=settings.vehicle_radius,
        conditions=conditions,
    )
    fault = FAULTS[fault_name]() if fault_name else None
    pilot = make_pilot(fault.sabotaged(policy) if fault else policy, settings)
    pilot = recording.wrap(pilot) if recording else pilot
    flight = Flight(pilot, env, seed, fault)
    operator = operator or Operator()
    destination = operator.destination(world.start, world.goal)

    whole_distance = operator.way(world.start, world.goal, settings.speed)
    reach = 0.0  # how far the speed that was planned for would have led since the last request
    fault_after = np.random.default_rng(seed).uniform(0.2, 0.6) * whole_distance
    commands, non_finite = [], 0
    statuses: list[tuple[float, Status]] = []
    least_clearance, reached_radius = flight.clearance, None
    upstream_radius = policy.spec.training.arrival_radius_m
    outcome: Outcome | None = None
    ended_at = moved_at = 0.0
    while True:
        operator.act(pilot, flight.time, flight.observation["position"], world.goal)
        time, command, status = flight.time, flight.step(), pilot.status
        distance, speed = norm(destination - env.vehicle.position), norm(env.vehicle.velocity)
        planned_speed = pilot.measurements().get("cruise_speed_m_s", settings.speed)
        reach += planned_speed * settings.control_period * operator.has_finished
        if recording:
            recording.watch(flight.fault.clock(time), env)
        commands.append(command.as_vector() if command else np.full(11, np.nan))
        non_finite += command is not None and not np.isfinite(commands[-1]).all()
        least_clearance = min(least_clearance, flight.clearance)
        moved_at = time if speed > _RESTING_M_S else moved_at
        if not statuses or statuses[-1][1].state is not status.state:
            statuses.append((time, status))
        if reached_radius is None and distance < upstream_radius:
            reached_radius = flight.time
        if fault and fault.began is None:
            covered = whole_distance - distance
            if covered > fault_after and (
                speed > 0.9 * planned_speed or covered > 0.8 * whole_distance
            ):
                fault.began = flight.time

        if flight.collided or (outcome is None and operator.has_finished):
            is_overdue = reach > 3 * whole_distance + _SPARE_S * planned_speed
            outcome = _outcome(flight, time - statuses[-1][0], is_overdue)
            if outcome is not None:
                ended_at, flown_m = flight.time, _flown_m(pilot, np.array(flight.path))
        if outcome is None:
            continue
        # The vehicle may yet overshoot, and someone may walk into the place where it holds.
        is_at_rest = time > min(moved_at + _RESTING_S, ended_at + _LONGEST_WATCH_S)
        is_watched = outcome == "arrived" and env.is_anyone_walking and time < ended_at + _SPARE_S
        if flight.collided or (is_at_rest and not is_watched):
            break
    return Episode(
        outcome,
        ended_at,
        reached_radius,
        least_clearance,
        flight.blind_metres() if settings.is_guarded else None,
        distance,
        speed,
        np.array(flight.path[1:]),
        np.array(commands),
        non_finite,
        statuses,
        fault.began if fault else None,
        flown_m,
    )


def _outcome(flight: Flight, in_state_for: float, is_overdue: bool) -> Outcome | None:
    pilot, fault = flight.pilot, flight.fault
    state = pilot.status.state
    if flight.collided:
        return "collided"
    if state in (State.ARRIVED, State.LANDED):
        return "arrived"
    if fault.began is not None and not fault.passes:
        return "stopped" if flight.time > fault.began + fault.watch_s else None
    if state is State.BLOCKED and (is_overdue or in_state_for > _WATCH_BLOCKED_S):
        return "blocked"
    if state.is_fault and not pilot.is_busy and not pilot.is_moving:
        return "stopped"
    return "timed_out" if is_overdue else None
