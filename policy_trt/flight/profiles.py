"""Choosing the Pilot that the settings ask for."""

from policy_trt.flight.pilot import Pilot
from policy_trt.flight.safe_pilot import SafePilot
from policy_trt.flight.settings import PilotSettings
from policy_trt.flight.upstream_pilot import UpstreamPilot
from policy_trt.policy.model import Policy


def make_pilot(policy: Policy, settings: PilotSettings) -> Pilot:
    return (UpstreamPilot if settings.profile == "upstream" else SafePilot)(policy, settings)


def speed_warnings(policy: Policy, settings: PilotSettings, speed: float) -> list[str]:
    """What a user who asks for `speed` should know."""
    warnings = []
    flown = speed if settings.profile == "upstream" else settings.limits(speed).speed
    if flown < speed:
        warnings.append(
            f"Speed is capped at {flown:.1f} m/s, to stop within depth_trusted_range "
            f"({settings.depth_trusted_range:g} m) at max_acceleration and max_jerk."
        )
    if flown > (trained := policy.spec.training.speed):
        warnings.append(f"{flown:.1f} m/s is above the training speed, {trained:g} m/s.")
    return warnings
