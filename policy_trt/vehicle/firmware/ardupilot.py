"""ArduPilot Copter, in Guided."""

import math
from collections.abc import Iterator

from policy_trt.flight.control.offboard import Mode, Terms
from policy_trt.flight.messages import State, Status
from policy_trt.navigation.limits import VehicleLimits
from policy_trt.vehicle.firmware.base import IN_AIR, Firmware, Flaw, Subject, refusal
from policy_trt.vehicle.firmware.fence import zone, zones_of

ADVISED_TIMEOUT_S, _LONGEST_TIMEOUT_S, _SHORTEST_TIMEOUT_S = 0.2, 0.3, 0.1
# Should the node die, the vehicle may gain this much speed before Guided begins to stop it.
_MOST_GAIN_M_S = 0.75
# How far the vehicle's velocity trails the one that it is told to have.
_RESPONSE_S = 0.15
_LEAST_MARGIN_M = 0.5
# The bits of FENCE_TYPE, and those of GUID_OPTIONS.
_CEILING, _CIRCLE, _DRAWN, _FLOOR = 1, 2, 4, 8
_IGNORES_YAW_STICK, _DRIFTS = 4, 16 + 32

_IN_FAILSAFE = (
    "ArduPilot reports a failsafe, which its message to the ground station names. "
    "Guided overrides that failsafe, so land unless it is safe to go on"
)


class ArduPilot(Firmware):
    """Release 4.7 renamed several parameters and changed their units, so both names are read."""

    NAME, EARTH_RADIUS_M = "ArduPilot", 6378100.0
    PARAMETERS = (
        *("PSC_JERK_XY", "PSC_NE_JERK", "PSC_JERK_NE", "PSC_JERK_Z", "PSC_D_JERK", "PSC_JERK_D"),
        *("ATC_SLEW_YAW", "ATC_RATE_WPY_MAX", "ATC_RATE_Y_MAX", "WPNAV_ACCEL", "WP_ACC"),
        *("FENCE_TYPE", "FENCE_RADIUS", "FENCE_ALT_MAX", "FENCE_ALT_MIN", "FENCE_MARGIN"),
        *("FENCE_ACTION", "FENCE_AUTOENABLE", "FENCE_ENABLE"),
        *("FS_THR_ENABLE", "FS_GCS_ENABLE", "FS_OPTIONS", "BATT_FS_LOW_ACT", "BATT_FS_CRT_ACT"),
        *("GUID_OPTIONS", "GUID_TIMEOUT"),
    )

    @property
    def has_a_fence(self) -> bool:
        return bool(self._fence_types)

    @property
    def _fence_types(self) -> int:
        get = self.parameters.get
        return int(get("FENCE_TYPE", 7)) if get("FENCE_ENABLE") or get("FENCE_AUTOENABLE") else 0

    @property
    def _jerk(self) -> float:
        return self._first_of(0, PSC_JERK_XY=1, PSC_NE_JERK=1, PSC_JERK_NE=1) or 5.0

    def _mode(self, is_armed: bool, is_in_our_mode: bool) -> Mode:
        if not (is_armed and is_in_our_mode):
            return Mode.NOT_GUIDED
        return Mode.GUIDED if self.landed_state == IN_AIR else Mode.GROUNDED

    def terms(self, control_period: float) -> Terms:
        objection = self._why_wait() or refusal(next(self._of_guided(control_period), None))
        # Guided corrects a velocity at the rate of jerk over acceleration. Correcting the position
        # at half that rate is what it would do itself, and more would swing.
        acceleration = self._first_of(0, WPNAV_ACCEL=0.01, WP_ACC=1) or 2.5
        gain = min(self._jerk / acceleration / 2, 1.0)
        return Terms(
            self.limits(), objection, _IN_FAILSAFE * self.is_in_failsafe, gain, self._footing
        )

    def _why_wait(self) -> Status | None:
        if not self.is_read:
            awaited = "parameter GUID_TIMEOUT"
        elif self.has_a_fence and self.home is None:
            awaited = "home position, which its fence is measured from,"
        elif self._fence_types & _DRAWN and self.fence is None:
            awaited = "fence"
        else:
            return None
        return Status(State.WAITING, f"ArduPilot's {awaited} has not been read yet")

    def limits(self) -> VehicleLimits:
        get = self.parameters.get
        jerk = min(self._jerk, self._first_of(0, PSC_JERK_Z=1, PSC_D_JERK=1, PSC_JERK_D=1) or 5.0)
        slew = self._first_of(0, ATC_SLEW_YAW=0.01, ATC_RATE_WPY_MAX=1) or 60.0
        yaw_rate = math.radians(min(slew, get("ATC_RATE_Y_MAX") or math.inf))
        # In silence the last acceleration stays until the timeout, then fades at the jerk limit.
        held_s = min(get("GUID_TIMEOUT", ADVISED_TIMEOUT_S), _LONGEST_TIMEOUT_S) + _RESPONSE_S
        speeding_up = jerk * (math.sqrt(held_s**2 + 2 * _MOST_GAIN_M_S / jerk) - held_s)
        types, home = self._fence_types, self.home
        if not types or home is None:
            return VehicleLimits(jerk, yaw_rate, speeding_up)

        margin, zones = max(get("FENCE_MARGIN", 2), _LEAST_MARGIN_M), []
        if types & _CIRCLE:
            zones.append(zone([home.position[:2]], get("FENCE_RADIUS", 300), True, margin))
        if types & _DRAWN:
            zones += zones_of(self.fence or (), home, margin)
        floor = get("FENCE_ALT_MIN", -10) + margin if types & _FLOOR else -math.inf
        ceiling = get("FENCE_ALT_MAX", 100) - margin if types & _CEILING else math.inf
        heights = home.position[2] + floor, home.position[2] + ceiling
        return VehicleLimits(jerk, yaw_rate, speeding_up, *heights, tuple(zones))

    def _of_guided(self, control_period: float) -> Iterator[Flaw]:
        timeout = round(max(self.parameters.get("GUID_TIMEOUT", 0), _SHORTEST_TIMEOUT_S), 3)
        if timeout > _LONGEST_TIMEOUT_S:
            yield Flaw(
                "silence",
                f"with GUID_TIMEOUT at {timeout:g} s the vehicle would run away if the node died",
                f"set GUID_TIMEOUT to {ADVISED_TIMEOUT_S:g}",
            )
        elif self.is_read and timeout < 2 * control_period:
            yield Flaw(
                "silence",
                f"with GUID_TIMEOUT at {timeout:g} s one late setpoint would stop the vehicle",
                f"set GUID_TIMEOUT to {ADVISED_TIMEOUT_S:g}, or raise control_rate",
            )
        if (options := int(self.parameters.get("GUID_OPTIONS", 0))) & _DRIFTS:
            yield Flaw(
                "silence",
                f"with GUID_OPTIONS at {options} Guided lets the vehicle drift",
                f"set GUID_OPTIONS to {options & ~_DRIFTS}",
            )

    def flaws(self, control_period: float) -> Iterator[Flaw]:
        get = self.parameters.get
        yield from self._of_guided(control_period)
        # SmartRTL retraces the way that was flown, and counts here only if it falls back on Return.
        returning, instead = (1, 2, 4, 6), "5 (SmartRTL or Land) or 3 (Land)"
        if get("FS_THR_ENABLE") == 0 or int(get("FS_OPTIONS", 0)) & 4:
            yield Flaw(
                "lost radio",
                "without its radio the vehicle would fly on, and nobody could take over",
                f"set FS_THR_ENABLE to {instead}, and clear bit 2 of FS_OPTIONS",
                is_unsafe=False,
            )
        else:
            yield from self._returns(
                "lost radio", "a lost radio", "FS_THR_ENABLE", returning, instead
            )
        other: Subject = "other failsafes"
        yield from self._returns(
            other, "a lost ground station", "FS_GCS_ENABLE", (1, 2, 3, 6), "4 (SmartRTL or Land)"
        )
        for name in ("BATT_FS_LOW_ACT", "BATT_FS_CRT_ACT"):
            yield from self._returns(other, "a low battery", name, (2, 3, 6), "1 (Land)")
        if self.has_a_fence:
            yield from self._returns(other, "the fence", "FENCE_ACTION", (1, 3), "4 (Brake)")
        if not (options := int(get("GUID_OPTIONS", _IGNORES_YAW_STICK))) & _IGNORES_YAW_STICK:
            yield Flaw(
                "sticks",
                "in Guided the yaw stick turns the camera off its way, and the others do nothing",
                f"set GUID_OPTIONS to {options | _IGNORES_YAW_STICK}, and take over by a switch",
                is_unsafe=False,
            )
