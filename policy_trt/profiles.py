"""The Pilot that the settings ask for: the default one, or one that commands as upstream would."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from policy_trt.errors import InputError
from policy_trt.flight.interface import MIN_SPEED_M_S, Pilot
from policy_trt.flight.messages import (
    READY,
    STOPPED,
    DepthFrame,
    FlightPlan,
    Odometry,
    Scan,
    Setpoint,
    State,
    Status,
    Task,
)
from policy_trt.flight.mission.waypoints import (
    height_cautions,
    why_frame_is_unknown,
    why_goals_are_unusable,
)
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.flight.monitors.odometry_frames import OdometryFrames
from policy_trt.flight.pilot import SafePilot
from policy_trt.flight.planner.jobs import Findings, Job
from policy_trt.flight.planner.local_planner import NOT_FINITE
from policy_trt.geometry.depth_image import check_image, rescaled
from policy_trt.geometry.frames import Pose, heading, norm, rotation_from_quaternion
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.limits import VehicleLimits
from policy_trt.navigation.selection import Plan
from policy_trt.policy.model import Policy
from policy_trt.policy.proposal import Proposal, Situation
from policy_trt.policy.yopo.minco import yopo_proposer
from policy_trt.policy.yopo.spec import require_yopo
from policy_trt.policy.yopo.upstream import upstream_depth_u8, upstream_yaw
from policy_trt.settings import PilotSettings, checked_speed

_SAME_PITCH_DEG = 5.0
_NO_AUTOPILOT = "The upstream profile has no handover. Use the default one with an autopilot."
_ONE_CAMERA = "The upstream profile reads one camera, and no other sensor. Use the default."
_NO_MISSIONS = Status(
    State.GOAL_REJECTED, "the upstream profile flies to single goals only; set profile to default"
)
_FLYING = Status(State.FLYING, "as upstream would: no guard, limits or failsafes")
_REFUSED = Status(State.BRAKING, "the network calls no path clear; upstream repeats its command")


class UpstreamPilot(Pilot):
    """Commands what upstream's node would, for parity and comparison.

    It departs from upstream only to wait for a goal, obey a stop, and send nothing non-finite.
    """

    def __init__(self, policy: Policy, settings: PilotSettings) -> None:
        self.settings = settings
        self._policy, self._spec = policy, require_yopo(policy.spec, "The upstream profile")
        self._proposer = yopo_proposer(self._spec, as_upstream=True)
        self.reference = np.zeros((3, 3))
        self.yaw = 0.0
        self.follows_odometry = True
        self.last_waypoint: np.ndarray | None = None
        self._speed = settings.speed
        self._status = Status(State.WAITING, "no odometry yet")
        self._goal_cautions: list[str] = []
        self._odometry: Odometry | None = None
        self._body_from_camera = settings.body_from_camera()
        self._frames = OdometryFrames(settings)
        self._frame: DepthFrame | None = None
        self._goal: np.ndarray | None = None
        self._trajectory: Trajectory | None = None
        self._stopping = self._refused = False
        self._commands_since_job = 0
        self._plan_clock = 0.0
        self._last_command: Setpoint | None = None

    @property
    def status(self) -> Status:
        return self._status.noting(self._goal_cautions if self._goal is not None else [])

    @property
    def goal(self) -> np.ndarray | None:
        return self._goal

    @property
    def is_moving(self) -> bool:
        return self._last_command is not None and bool(self._last_command.velocity.any())

    def receive_odometry(self, now: float, odometry: Odometry) -> None:
        if why_unusable(odometry):
            return
        self._odometry = odometry = self._frames.converted(odometry)
        if self._status.state is State.WAITING:
            self._status = READY if self._goal is None else _FLYING
        radius = self._spec.upstream.arrival_radius_m
        if self._goal is not None and norm(self._goal - odometry.position) < radius:
            self._goal = self._trajectory = None
            self._status = Status(State.ARRIVED, f"within {radius:g} m; upstream plans no stop")
            self.follows_odometry = True
        if self.follows_odometry or self.settings.shadow:
            self.reference = np.array([odometry.position, odometry.velocity_world, np.zeros(3)])
            self.yaw = heading(rotation_from_quaternion(odometry.orientation_xyzw))

    def receive_depth(self, now: float, frame: DepthFrame, sensor: str = "") -> None:
        if sensor:
            raise InputError(_ONE_CAMERA)
        try:
            check_image(frame.pixels)
        except InputError:
            return
        self._frame = frame

    def receive_scan(self, now: float, sensor: str, scan: Scan) -> None:
        raise InputError(_ONE_CAMERA)

    def receive_bad_depth(self, now: float, reason: str, sensor: str = "") -> None:
        if self._trajectory is None and self._goal is None:
            self._status = Status(State.DEPTH_MALFORMED, reason)

    def set_goal(self, now: float, position: np.ndarray, frame_id: str = "") -> None:
        goal = np.array(position, float)
        if self.settings.flat_goals:
            self._goal_cautions = height_cautions(goal, self.reference[0, 2])
            goal[2] = self.reference[0, 2]
        own_frame_id = self._odometry.frame_id if self._odometry else ""
        reason = why_goals_are_unusable(goal[None]) or why_frame_is_unknown(frame_id, own_frame_id)
        if reason:
            self.stop(now)
            self._status = Status(State.GOAL_REJECTED, reason)
            return
        self._goal = goal
        if self._odometry is not None:
            self._status = _FLYING

    def set_waypoints(
        self, now: float, positions: ArrayLike, frame_id: str = "", final_yaw: float | None = None
    ) -> None:
        self.stop(now)
        self._status = _NO_MISSIONS

    def start_mission(
        self, now: float, positions: ArrayLike, frame_id: str = "", final_yaw: float | None = None
    ) -> Task:
        return Task(_NO_MISSIONS)

    def return_home(self, now: float) -> Task:
        return Task(_NO_MISSIONS)

    def take_off(self, now: float, height: float) -> Task:
        return Task(_NO_MISSIONS)

    def land(self, now: float) -> Task:
        return Task(_NO_MISSIONS)

    def fly_plan(self, now: float, plan: FlightPlan) -> Task:
        return Task(_NO_MISSIONS)

    def set_bounds(self, now: float, bounds: Mapping[str, float]) -> None:
        raise InputError("The upstream profile keeps to no height band or fence. Use the default.")

    def set_frame(
        self, now: float, frame_id: str, position: np.ndarray, orientation_xyzw: np.ndarray
    ) -> None:
        """Upstream knows odometry's frame alone."""

    def set_speed(self, now: float, speed: float) -> None:
        self._speed = checked_speed(speed)
        if speed < MIN_SPEED_M_S:
            self._brake()

    def stop(self, now: float) -> None:
        self._goal = None
        self._status = STOPPED
        self._brake()

    def set_control(self, now: float, granted: bool) -> None:
        raise InputError(_NO_AUTOPILOT)

    def set_vehicle_limits(self, now: float, limits: VehicleLimits) -> None:
        """This profile keeps no limit."""

    def distrust_odometry(self, now: float, reason: str) -> None:
        raise InputError(_NO_AUTOPILOT)

    def standby_setpoint(self) -> Setpoint | None:
        return None

    def _brake(self) -> None:
        if self._last_command is not None and not self._stopping:
            position, velocity, _ = self.reference
            limits = self.settings.limits(self._speed)
            self._trajectory = limits.straight_stop(position, velocity, 0.0)
            self._stopping, self._plan_clock = True, 0.0

    def take_job(self, now: float) -> Job | None:
        frame, odometry, self._frame = self._frame, self._odometry, None
        if frame is None or odometry is None or self._goal is None or self._speed < MIN_SPEED_M_S:
            return None
        start = self.reference
        if self.settings.plan_from == "odometry":
            start = np.array([odometry.position, odometry.velocity_world, start[2]])
        self._commands_since_job = 0
        body = Pose(odometry.position, rotation_from_quaternion(odometry.orientation_xyzw))
        camera = body.compose(self._body_from_camera)
        # Upstream takes the goal's offset from the reference, wherever the plan starts.
        goal = start[0] + (self._goal - self.reference[0])
        situation = Situation.level(start, goal, self._speed)
        situation.world_from_camera = camera.rotation
        return Job(frame, partial(self.examine, frame), situation)

    def examine(self, frame: DepthFrame, situation: Situation) -> Findings:
        pixels = rescaled(frame.pixels, self.settings.depth_scale)
        depth = upstream_depth_u8(pixels, self._spec).astype(np.float32) / np.float32(255)
        outputs = self._policy.infer(depth[None, None], self._proposer.state(situation))
        if not np.isfinite(outputs).all():
            return Findings(NOT_FINITE)
        return Findings(plan=Plan(None, None, self._proposer.proposal(outputs, situation)))

    def finish_job(self, now: float, job: Job) -> Plan | None:
        if self._goal is None or self._speed < MIN_SPEED_M_S:
            return None
        proposal = job.findings.plan.proposal if job.findings.plan else None
        self._status = job.findings.failure or _FLYING
        if proposal is None:
            return None
        plan, self._refused = self._chosen(proposal), not proposal.accepted
        if self._refused:
            self._status = _REFUSED
        self._trajectory, self._stopping = plan.trajectory, False
        # Commands sent during inference have already moved the reference along.
        self._plan_clock = self._commands_since_job * self.settings.control_period
        return plan

    def _chosen(self, proposal: Proposal) -> Plan:
        """The best path, or the one among the best few that most nearly continues the last."""
        waypoints, last = proposal.start[0] + proposal.knots[:, 0, 0], self.last_waypoint
        candidate, *others = proposal.order[: max(proposal.accepted, 1)]
        if last is not None and (rivals := others[: self._spec.upstream.continuity - 1]):
            candidate = min(candidate, *rivals, key=lambda index: norm(waypoints[index] - last))
        self.last_waypoint = waypoints[candidate]
        return Plan(Trajectory(proposal.path(candidate), 0.0), candidate, proposal)

    def setpoint(self, now: float) -> Setpoint | None:
        trajectory, period, habits = (
            self._trajectory,
            self.settings.control_period,
            self._spec.upstream,
        )
        if self.settings.shadow:
            return None
        if trajectory is None:
            return self._last_command if habits.repeats_command_on_arrival else None
        if self._plan_clock > trajectory.path.duration and not self._stopping:
            return None
        if self._refused and not self._stopping and (repeated := self._repeated_command()):
            return repeated
        # Upstream counts ticks, not time, so its last command may lie past the plan's end.
        self._plan_clock += period
        self._commands_since_job += 1
        if self._stopping or self._goal is None:
            state, yaw, yaw_rate = trajectory.state(self._plan_clock), self.yaw, 0.0
        else:
            latest = math.inf if habits.runs_past_plan_end else trajectory.path.duration
            state = trajectory.path.states(np.array([min(self._plan_clock, latest)]))[0]
            yaw, yaw_rate = upstream_yaw(state[1], self._goal - state[0], self.yaw, period, habits)
        if not (np.isfinite(state).all() and math.isfinite(yaw)):
            return None
        self.reference, self.yaw, self.follows_odometry = state, yaw, False
        self._last_command = Setpoint(state[0], state[1], state[2], yaw, yaw_rate)
        return self._last_command

    def _repeated_command(self) -> Setpoint | None:
        """Upstream's brake: the last command with its velocity still in it, turning to the goal."""
        if self._last_command is None or self._goal is None or self._odometry is None:
            return None
        offset, period = self._goal - self._odometry.position, self.settings.control_period
        self.yaw, yaw_rate = upstream_yaw(offset, offset, self.yaw, period, self._spec.upstream)
        self._last_command = replace(self._last_command, yaw=self.yaw, yaw_rate=yaw_rate)
        return replace(self._last_command, frozen=True)


def make_pilot(policy: Policy, settings: PilotSettings) -> Pilot:
    return (UpstreamPilot if settings.profile == "upstream" else SafePilot)(policy, settings)


def flight_warnings(policy: Policy, settings: PilotSettings, speed: float) -> list[str]:
    """What a user who flies this policy with these settings, at `speed`, should know."""
    warnings = []
    flown = speed if settings.profile == "upstream" else settings.limits(speed).speed
    if flown < speed:
        warnings.append(
            f"Speed is capped at {flown:.1f} m/s, to stop within depth_trusted_range "
            f"({settings.depth_trusted_range:g} m) at max_acceleration and max_jerk."
        )
    if flown > (trained := policy.spec.training.speed):
        warnings.append(f"{flown:.1f} m/s is above the training speed, {trained:g} m/s.")
    pitch = policy.spec.training.camera_pitch_deg
    if pitch is not None and abs(settings.camera_pitch_deg - pitch) > _SAME_PITCH_DEG:
        warnings.append(
            f"camera_pitch_deg is {settings.camera_pitch_deg:g}, and the policy was trained with "
            f"{pitch:g}. It may climb or sink; mount the camera as it was trained."
        )
    return warnings
