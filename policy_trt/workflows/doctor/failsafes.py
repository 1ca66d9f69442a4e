"""What the autopilot would do if the node, the radio or the battery failed."""

from policy_trt.errors import sentence
from policy_trt.flight.messages import State
from policy_trt.vehicle.limits_in_force import describe_autopilot
from policy_trt.workflows.doctor.check import Check
from policy_trt.workflows.doctor.survey import Survey

_NAME = "autopilot's settings"
_SOUND = {
    "silence": "the vehicle would stop if the node died",
    "lost radio": "it would start no unchecked Return",
    "other failsafes": "none would start an unchecked Return",
    "sticks": "they do as the manual advises",
}


def failsafes(survey: Survey) -> list[Check]:
    firmware, period = survey.firmware, survey.settings.control_period
    if firmware is None:
        remedy = "Check them against docs/vehicles.md, or run this once with vehicle: mavlink."
        return [Check(_NAME, "note", "this link cannot read them", remedy)]
    terms = firmware.terms(period)
    remedy = (
        "Run again after MAVROS has read them, with its plugins param, home_position and geofence."
        if survey.settings.vehicle == "mavros"
        else "Check that what is sent reaches the autopilot, and that it has a position."
    )
    if terms.objection and terms.objection.state is State.WAITING:
        checks = [Check(_NAME, "unknown", terms.objection.reason, remedy)]
    elif not firmware.is_read:
        checks = [Check(_NAME, "note", f"{firmware.NAME}'s parameters were not read", remedy)]
    else:
        checks = [Check(_NAME, "ok", describe_autopilot(firmware.NAME, terms.limits))]
    flaws = list(firmware.flaws(period))
    for subject, sound in _SOUND.items() if firmware.is_read else ():
        checks += [
            Check(
                subject, "failed" if flaw.is_unsafe else "note", flaw.finding, sentence(flaw.remedy)
            )
            for flaw in flaws
            if flaw.subject == subject
        ] or [Check(subject, "ok", sound)]
    return checks
