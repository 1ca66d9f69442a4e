"""Choosing the Pilot that the settings ask for."""

from policy_trt.flight.pilot import Pilot
from policy_trt.flight.safe_pilot import SafePilot
from policy_trt.flight.settings import PilotSettings
from policy_trt.flight.upstream_pilot import UpstreamPilot
from policy_trt.policy.model import Policy

_SAME_PITCH_DEG = 5.0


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
