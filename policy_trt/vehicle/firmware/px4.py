"""PX4, in Offboard."""

import math
from collections.abc import Iterator

from policy_trt.flight.control.offboard import Mode, Terms
from policy_trt.navigation.limits import UNLIMITED, VehicleLimits
from policy_trt.vehicle.firmware.base import Firmware, Flaw, Subject, refusal
from policy_trt.vehicle.firmware.fence import zone, zones_of

# The handover counts on a failsafe that begins between these times after the last heartbeat.
_SOONEST_LOSS_S, _LATEST_LOSS_S = 0.75, 1.5
_MARGIN_M = 1.0
_IN_OFFBOARD = 2  # the bit of COM_RC_OVERRIDE


class Px4(Firmware):
    NAME, EARTH_RADIUS_M = "PX4", 6371000.0
    PARAMETERS = (
        *("GF_MAX_HOR_DIST", "GF_MAX_VER_DIST", "GF_ACTION", "NAV_RCL_ACT", "COM_RCL_EXCEPT"),
        *("NAV_DLL_ACT", "COM_LOW_BAT_ACT", "COM_RC_OVERRIDE", "MAN_OVERRIDE_SPD"),
        *("COM_OBL_RC_ACT", "COM_OF_LOSS_T"),
    )

    @property
    def has_a_fence(self) -> bool:
        # The lower actions are none, and a warning.
        return self.parameters.get("GF_ACTION", 0) >= 2

    def _mode(self, is_armed: bool, is_in_our_mode: bool) -> Mode:
        """Where PX4 does not say which mode is selected, any failsafe may be hiding Offboard."""
        if is_armed and is_in_our_mode:
            return Mode.OFFBOARD
        return Mode.SUSPENDED if is_armed and self.is_in_failsafe else Mode.OTHER

    def terms(self, control_period: float) -> Terms:
        """PX4's defaults are safe, so nothing waits for its parameters."""
        return Terms(
            self._limits(), refusal(next(self._of_the_timeout(), None)), footing=self._footing
        )

    def _limits(self) -> VehicleLimits:
        get, home = self.parameters.get, self.home
        if not self.has_a_fence or home is None:
            return UNLIMITED
        zones = zones_of(self.fence or (), home, _MARGIN_M)
        if radius := get("GF_MAX_HOR_DIST"):
            zones.append(zone([home.position[:2]], radius, True, _MARGIN_M))
        ceiling = home.position[2] + (get("GF_MAX_VER_DIST") or math.inf) - _MARGIN_M
        return VehicleLimits(max_height=ceiling, zones=tuple(zones))

    def _of_the_timeout(self) -> Iterator[Flaw]:
        timeout = self.parameters.get("COM_OF_LOSS_T", 1)
        if timeout > _LATEST_LOSS_S:
            finding = f"PX4 would fly the last setpoint for {timeout:g} s if the node died"
            yield Flaw("silence", finding, "set COM_OF_LOSS_T to 1")

    def flaws(self, control_period: float) -> Iterator[Flaw]:
        get = self.parameters.get
        yield from self._of_the_timeout()
        if get("COM_OF_LOSS_T", 1) < _SOONEST_LOSS_S:
            finding = "PX4's failsafe could begin in a gap that the node does not notice"
            yield Flaw("silence", finding, "set COM_OF_LOSS_T to 1")
        instead = "0 (Position), 5 (Hold) or 4 (Land)"
        yield from self._returns("silence", "the node's death", "COM_OBL_RC_ACT", (3,), instead)
        if get("COM_OBL_RC_ACT") in (6, 7):
            finding = "PX4 would stop the motors if the node died"
            yield Flaw("silence", finding, f"set COM_OBL_RC_ACT to {instead}")
        instead = "1 (Hold) or 3 (Land)"
        other: Subject = "other failsafes"
        if int(get("COM_RCL_EXCEPT", 0)) & 4:
            finding = "without its radio the vehicle would fly on, and nobody could take over"
            yield Flaw("lost radio", finding, "clear bit 2 of COM_RCL_EXCEPT", is_unsafe=False)
        yield from self._returns("lost radio", "a lost radio", "NAV_RCL_ACT", (2,), instead)
        yield from self._returns(other, "a lost ground station", "NAV_DLL_ACT", (2,), instead)
        yield from self._returns(other, "a low battery", "COM_LOW_BAT_ACT", (1, 3), "2 (Land)")
        yield from self._returns(other, "the fence", "GF_ACTION", (3,), "2 (Hold)")

        finding = "the sticks do nothing in Offboard, so only the mode switch takes control back"
        if not (bits := int(get("COM_RC_OVERRIDE", _IN_OFFBOARD))) & _IN_OFFBOARD:
            yield Flaw("sticks", finding, f"set COM_RC_OVERRIDE to {bits | _IN_OFFBOARD}", False)
        if get("MAN_OVERRIDE_SPD", 0) < 0:
            yield Flaw("sticks", finding, "set MAN_OVERRIDE_SPD to 1", is_unsafe=False)
