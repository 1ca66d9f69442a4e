"""From the ground to a hover, up a column that the user vouches for."""

from policy_trt.flight.messages import (
    Column,
    Errand,
    Footing,
    Request,
    State,
    Status,
    Task,
    as_points,
)
from policy_trt.flight.mission.procedures import AbandonedError, Cockpit, Steps
from policy_trt.flight.mission.waypoints import NEGLIGIBLE_M

# The setpoint waits this far up until the vehicle has risen by the second, since motors take
# seconds to start. An autopilot that takes off by itself is asked for the third.
_LIFT_M, _LIFTED_M, _AUTOPILOTS_LIFT_M = 0.4, 0.2, 1.0
_LIFT_M_S, _PATIENCE_S = 0.6, 12.0

TAKING_OFF = Status(State.TAKING_OFF, "rising straight up")
_NO_LIFT = Status(State.TRACKING_ERROR, "the vehicle did not leave the ground; is it armed?")
NOT_ARMED = Status(State.STANDBY, "to take off, arm the vehicle and select Offboard or Guided")


def why_not_take_off(cockpit: Cockpit, height: float) -> Status | None:
    envelope, start = cockpit.envelope, cockpit.vehicle.position
    settings, limits = envelope.settings, envelope.for_goals(envelope.follows_the_ground)
    top = height if envelope.follows_the_ground else start[2] + height
    if not (cockpit.has_control or cockpit.ground.footing is Footing.AWAITS_ITS_TAKE_OFF):
        return NOT_ARMED
    if height < cockpit.sight.room or not limits.lowest[2] <= top <= limits.highest[2]:
        reason = (
            f"a take-off of {height:g} m should be at least {cockpit.sight.room:g} m, and end in "
            f"the height band, which is from {settings.min_height:g} to {settings.max_height:g} m"
        )
        return Status(State.GOAL_REJECTED, reason, ("min_height", "max_height"))
    return None


def take_off(cockpit: Cockpit, height: float) -> Steps[Status]:
    if refusal := why_not_take_off(cockpit, height):
        return refusal
    x, y, z = cockpit.ground.took_off_at = cockpit.vehicle.position
    cockpit.status, cockpit.is_committed = TAKING_OFF, True
    if cockpit.ground.footing is Footing.AWAITS_ITS_TAKE_OFF:
        cockpit.errand, cockpit.is_delegated = Errand(min(height, _AUTOPILOTS_LIFT_M)), True
        has_lifted = yield from cockpit.until(lambda: cockpit.has_control, _PATIENCE_S)
    else:
        cockpit.is_touching = True
        cockpit.reference.creep_to(z + _LIFT_M, _LIFT_M_S, cockpit.time)
        has_lifted = yield from cockpit.until(
            lambda: cockpit.vehicle.position[2] > z + _LIFTED_M, _PATIENCE_S
        )
    if not has_lifted:
        raise AbandonedError(_NO_LIFT)
    cockpit.is_delegated = cockpit.is_touching = False
    cockpit.ground.note_lift_off()
    top = min(z + height, cockpit.envelope.of_the_vehicle.max_height - NEGLIGIBLE_M)
    yield from cockpit.fly(Request(as_points((x, y, top)), task=Task(), column=Column.VOUCHED))
    cockpit.status, cockpit.is_committed = None, False
    return Status(State.ARRIVED, f"hovering {height:g} m above where it took off")
