"""Showing a user which limits hold, and refusing limits that would not."""

import math

from policy_trt.errors import InputError
from policy_trt.navigation.limits import VehicleLimits
from policy_trt.settings import AXES, BOUNDS, PilotSettings


def describe_limits(settings: PilotSettings) -> str:
    if settings.profile == "upstream":
        return (
            f"Limits: none, in the upstream profile; speed {settings.speed:g} m/s is only a scale."
        )
    radius = (
        f"radius {settings.vehicle_radius:g} m with {settings.clearance_margin:g} m of margin, "
        f"{settings.field_of_view().room:.2f} m of room at handover"
    )
    return (
        f"Limits: speed {settings.limits(settings.speed).speed:.3g} m/s, "
        f"height {settings.min_height:g} to {settings.max_height:g} m"
        f"{' above the ground' * (settings.height_reference == 'ground')}, "
        f"fence x {settings.fence_min_x:g} to {settings.fence_max_x:g} m "
        f"and y {settings.fence_min_y:g} to {settings.fence_max_y:g} m, "
        f"{radius if settings.guard else 'no radius, since the guard is off'}."
    )


def describe_autopilot(name: str, limits: VehicleLimits) -> str:
    figures = {
        "jerk {:g} m/s³": limits.jerk,
        "yaw rate {:.0f} degrees a second": math.degrees(limits.yaw_rate),
        "speeding up at {:.1f} m/s²": limits.speeding_up,
        "height from {:.0f} m": limits.min_height,
        "height up to {:.0f} m": limits.max_height,
        "fence zones {}": len(limits.zones) or math.inf,
    }
    in_force = [text.format(value) for text, value in figures.items() if math.isfinite(value)]
    return f"Limits from {name}: {', '.join(in_force) or 'none'}."


def describe_mounting(settings: PilotSettings, sensor: str = "camera") -> str:
    x, y, z, roll, pitch, yaw = (getattr(settings, f"{sensor}_{axis}") for axis in AXES)
    return (
        f"{sensor.capitalize()}: at x {x:.3g}, y {y:.3g} and z {z:.3g} m, "
        f"with roll {roll:.1f}, pitch {pitch:.1f} and yaw {yaw:.1f} degrees."
    )


def refuse_idle_limits(settings: PilotSettings) -> None:
    """For settings that will command a vehicle. A simulation may compare profiles on one file."""
    defaults = PilotSettings()
    typed = [name for name in BOUNDS if getattr(settings, name) != getattr(defaults, name)]
    if typed and settings.profile == "upstream" and not settings.shadow:
        raise InputError(
            f"`{typed[0]}` is set, but the upstream profile keeps to no height band or fence. "
            "Set profile to default, or remove those limits."
        )
