"""One closed-loop flight: the Pilot in the simulator, with or without a fault."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from policy_trt.flight.jobs import Job
from policy_trt.flight.pilot import Pilot
from policy_trt.flight.profiles import make_pilot
from policy_trt.flight.settings import PilotSettings
from policy_trt.flight.signals import DepthFrame, Odometry, Setpoint
from policy_trt.flight.states import State, Status
from policy_trt.geometry.frames import norm
from policy_trt.navigation.selection import Author
from policy_trt.policy.model import Policy
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.depth_camera import FAIR
from policy_trt.sim.environment import ForestEnv, Observation
from policy_trt.sim.faults import FAULTS, Fault
from policy_trt.sim.vehicles import VehicleKind
from policy_trt.sim.world import World

Outcome = Literal["arrived", "collided", "timed_out", "blocked", "stopped"]

FRAME_ID = "odom"
# Time for turning and for detours, on top of three times what the straight way takes.
_SPARE_S = 60.0
_WATCH_BLOCKED_S = 2.0


@dataclass(frozen=True)
class Episode:
    outcome: Outcome
    time: float
    time_to_upstream_radius: float | None
    least_clearance: float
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
    """Carries signals between a Pilot and the simulator, one control period at a time."""

    def __init__(self, pilot: Pilot, env: ForestEnv, seed: int, fault: Fault | None = None) -> None:
        self.pilot, self.env = pilot, env
        self.fault = fault or Fault()
        self.observation, info = env.reset(seed=seed)
        if math.isfinite(env.vehicle.jerk_limit):
            pilot.set_vehicle_jerk(self.fault.clock(self.time), env.vehicle.jerk_limit)
        self.clearance: float = info["clearance"]
        self.collided = False
        self._depth_stamp = math.nan
        self._running: Job | None = None
        self._last_command: Setpoint | None = None

    @property
    def time(self) -> float:
        return float(self.observation["time"][0])

    def step(self) -> Setpoint | None:
        fault, pilot = self.fault, self.pilot
        now = fault.clock(self.time)
        self._deliver(now, self.observation)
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

        command = pilot.setpoint(now)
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
        self.observation, _, self.collided, _, info = self.env.step(action)
        self.clearance = info["clearance"]
        return command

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
            self.pilot.receive_odometry(now, odometry)
        stamp = float(seen["depth_stamp"][0])
        if stamp != self._depth_stamp:
            self._depth_stamp = stamp
            frame = self.fault.depth(
                DepthFrame(self.fault.clock(stamp), seen["depth"], self.env.camera)
            )
            if frame is not None:
                self.pilot.receive_depth(now, frame)


def _flown_m(pilot: Pilot, path: np.ndarray) -> dict[Author, float]:
    """A Pilot that keeps no such account flies nothing but the policy's paths."""
    figures, whole = pilot.measurements(), np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    unless_told = dict.fromkeys(Author, 0.0) | {Author.POLICY: float(whole)}
    return {author: figures.get(f"{author.value}_flown_m", m) for author, m in unless_told.items()}


def fly_episode(
    policy: Policy,
    settings: PilotSettings,
    world: World,
    vehicle: VehicleKind = "ideal",
    fault_name: str | None = None,
    seed: int = 0,
    conditions: Conditions = FAIR,
) -> Episode:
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
    flight = Flight(pilot, env, seed, fault)
    pilot.set_goal(0.0, world.goal, FRAME_ID)

    whole_distance = norm(world.goal - world.start)
    reach = 0.0  # how far the speed that was planned for would have led
    fault_after = np.random.default_rng(seed).uniform(0.2, 0.6) * whole_distance
    path, commands, non_finite = [], [], 0
    statuses: list[tuple[float, Status]] = []
    least_clearance, reached_radius = flight.clearance, None
    upstream_radius = policy.spec.training.arrival_radius_m
    outcome: Outcome | None = None
    arrived_at: float | None = None
    while outcome is None:
        time, command = flight.time, flight.step()
        position, status = env.vehicle.position, pilot.status
        distance, speed = norm(world.goal - position), norm(env.vehicle.velocity)
        planned_speed = pilot.measurements().get("cruise_speed_m_s", settings.speed)
        reach += planned_speed * settings.control_period
        path.append(position)
        commands.append(command.as_vector() if command else np.full(11, np.nan))
        non_finite += command is not None and not np.isfinite(commands[-1]).all()
        least_clearance = min(least_clearance, flight.clearance)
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

        if arrived_at is None and status.state is State.ARRIVED:
            arrived_at, flown_m = flight.time, _flown_m(pilot, np.array(path))

        if flight.collided:
            outcome = "collided"
        elif arrived_at is not None:
            # Someone may yet walk into the place where it holds.
            is_over = not env.is_anyone_walking or time > arrived_at + _SPARE_S
            outcome = "arrived" if is_over else None
        elif fault and fault.began is not None and not fault.passes:
            outcome = "stopped" if time > fault.began + fault.watch_s else None
        elif status.state is State.BLOCKED and time > statuses[-1][0] + _WATCH_BLOCKED_S:
            outcome = "blocked"
        elif status.state.is_fault and pilot.goal is None and not pilot.is_moving:
            outcome = "stopped"
        elif reach > 3 * whole_distance + _SPARE_S * planned_speed:
            outcome = "blocked" if status.state is State.BLOCKED else "timed_out"
    return Episode(
        outcome,
        arrived_at or flight.time,
        reached_radius,
        least_clearance,
        distance,
        speed,
        np.array(path),
        np.array(commands),
        non_finite,
        statuses,
        fault.began if fault else None,
        flown_m if arrived_at else _flown_m(pilot, np.array(path)),
    )
