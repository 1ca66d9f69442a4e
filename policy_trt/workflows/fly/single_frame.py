"""One frame to one trajectory, as the Pilot would plan it with no history."""

import logging
from dataclasses import replace

import numpy as np

from policy_trt.errors import CheckError, InputError
from policy_trt.flight.interface import MIN_SPEED_M_S
from policy_trt.flight.messages import DepthFrame, Odometry
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.flight.planner.jobs import Findings, PlanRequest
from policy_trt.flight.planner.local_planner import LocalPlanner
from policy_trt.geometry.depth_image import rescaled, wrong_unit
from policy_trt.geometry.frames import norm, quaternion_from_rotation
from policy_trt.geometry.path import Path, at_rest
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.selection import Author, Plan, Selector
from policy_trt.policy.model import Policy
from policy_trt.policy.proposal import Situation
from policy_trt.profiles import UpstreamPilot
from policy_trt.settings import PilotSettings

log = logging.getLogger(__name__)

# In flight, earlier frames would have shown this much of the space that is out of view.
_LOOKED_ROUND_M = 2.5


def plan_frame(
    policy: Policy,
    settings: PilotSettings,
    frame: DepthFrame,
    world_from_body: np.ndarray,
    start: np.ndarray,
    goal: np.ndarray,
) -> Plan:
    if settings.speed < MIN_SPEED_M_S:
        raise InputError(f"There is no plan at a speed of {settings.speed:g}. Raise --speed.")
    if reason := wrong_unit(rescaled(frame.pixels, settings.depth_scale)):
        raise InputError(f"No plan: {reason} in --params.")
    if settings.profile == "upstream":
        situation = Situation.level(start, goal, settings.speed)
        situation.world_from_camera = world_from_body @ settings.body_from_camera().rotation
        proposal = _plan_of(UpstreamPilot(policy, settings).examine(frame, situation)).proposal
        return Plan(Trajectory(proposal.path(proposal.order[0])), proposal.order[0], proposal)

    planner, limits, around = (
        LocalPlanner(policy, settings),
        settings.limits(settings.speed),
        Surroundings(),
    )
    limits = replace(limits, cruise=limits.speed)
    if norm(start[1]) > 0.95 * limits.speed:
        log.warning("The start is at or over the speed limit. In flight, it would brake first.")
        limits = replace(limits, speed=1.1 * norm(start[1]))
    odometry = Odometry(0, start[0], quaternion_from_rotation(world_from_body), start[1])
    vehicle, state = StateEstimate.of(odometry, 0), tuple(map(tuple, start.tolist()))
    guard, hold = (
        settings.guard_over(around) if settings.guard else None,
        Trajectory.hold(start[0], 0),
    )
    request = PlanRequest(frame, (vehicle, vehicle, 0), None, hold, 0, state, limits, guard, around)
    request.room = start[0]
    around.vouch(start[0], _LOOKED_ROUND_M, except_in=planner.plan(request).view)
    request.aim = tuple(goal.tolist())
    plan = _plan_of(planner.plan(request))
    is_near = norm(goal - start[0]) <= settings.arrival_distance(limits.speed)
    if is_near and (arrival := Selector(limits, guard).arrival(start, goal, 0.0, keep_duration=0)):
        return Plan(arrival, None, plan.proposal, Author.APPROACH)
    return plan


def _plan_of(findings: Findings) -> Plan:
    if findings.plan is None:
        raise CheckError(f"No plan: {findings.failure}.")
    return findings.plan


def straight_stop(settings: PilotSettings, start: np.ndarray) -> Path:
    """The stop that stands in for a plan when nothing is clear, as a quintic."""
    # Deceleration peaks at one and a half times its mean.
    duration = 1.5 * settings.limits(settings.speed).brake_time(norm(start[1]))
    return Path.through([start, at_rest(start[0] + start[1] * duration / 2)], [duration])
