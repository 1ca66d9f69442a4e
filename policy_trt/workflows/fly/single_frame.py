"""One frame to one trajectory, as the Pilot would plan it with no history."""

import logging
from dataclasses import replace

import numpy as np

from policy_trt.errors import CheckError, InputError
from policy_trt.flight.interface import MIN_SPEED_M_S
from policy_trt.flight.messages import DepthFrame
from policy_trt.flight.planner.jobs import FrameWorker
from policy_trt.geometry.depth_image import rescaled, wrong_unit
from policy_trt.geometry.frames import Pose, norm
from policy_trt.geometry.path import Path, at_rest
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.selection import Author, Plan, Selector, first_choice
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
    worker, limits = FrameWorker(policy, settings), settings.limits(settings.speed)
    camera = Pose(start[0], world_from_body).compose(settings.body_from_camera())
    situation = Situation(
        start, goal, limits.speed, camera.rotation, camera.rotation, worker.airframe
    )
    situation.max_acceleration, situation.max_jerk = limits.acceleration, limits.jerk
    if settings.profile == "upstream":
        situation.speed = settings.speed
        findings = UpstreamPilot(policy, settings).examine(frame, camera, situation)
    else:
        findings = worker.examine(frame, camera, situation)
    if findings.proposal is None:
        raise CheckError(f"No plan: {findings.failure}.")
    if findings.view is None:
        return first_choice(findings.proposal, 0.0)

    if norm(start[1]) > 0.95 * limits.speed:
        log.warning("The start is at or over the speed limit. In flight, it would brake first.")
        limits = replace(limits, speed=1.1 * norm(start[1]))
    limits, surroundings = replace(limits, cruise=limits.speed), Surroundings()
    surroundings.update(findings.view)
    surroundings.vouch(start[0], worker.field_of_view.room)
    surroundings.vouch(start[0], _LOOKED_ROUND_M, unless_in_view=True)
    selector = Selector(limits, settings.guard_over(surroundings) if settings.guard else None)
    if norm(goal - start[0]) <= settings.arrival_distance(limits.speed):
        arrival = selector.arrival(start, goal, 0.0, keep_duration=0)
        if arrival is not None:
            return Plan(arrival, None, findings.proposal, Author.APPROACH)
    return selector.best_clear(findings.proposal, start, 0.0)


def straight_stop(settings: PilotSettings, start: np.ndarray) -> Path:
    """The stop that stands in for a plan when nothing is clear, as a quintic."""
    # Deceleration peaks at one and a half times its mean.
    duration = 1.5 * settings.limits(settings.speed).brake_time(norm(start[1]))
    return Path.through([start, at_rest(start[0] + start[1] * duration / 2)], [duration])
