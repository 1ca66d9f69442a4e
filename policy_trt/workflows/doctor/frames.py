"""Whether the frames that a vehicle's nodes report agree with each other."""

import math

import numpy as np

from policy_trt.errors import InputError, sentence
from policy_trt.geometry.frames import norm
from policy_trt.vehicle.limits_in_force import describe_mounting
from policy_trt.vehicle.tf_tree import mounted_by_tf
from policy_trt.workflows.doctor.check import Check
from policy_trt.workflows.doctor.survey import Survey

_SAME_PLACE_M, _SAME_ANGLE_DEG = 0.03, 2.0


def mounting_in_tf(survey: Survey) -> list[Check]:
    """With `camera_from_tf`, the survey is judged by TF's mounting from here on."""
    name, typed = "camera in TF", survey.settings
    try:
        found = mounted_by_tf(typed, survey.tf, survey.image_frame)
    except InputError as error:
        if not typed.camera_from_tf:
            return []
        return [Check(name, "failed", "camera_from_tf finds no mounting", sentence(str(error)))]
    ours, theirs = typed.body_from_camera(), found.body_from_camera()
    apart = norm(ours.position - theirs.position)
    cosine = (np.trace(ours.rotation.T @ theirs.rotation) - 1) / 2
    turn_deg = math.degrees(math.acos(min(max(cosine, -1), 1)))
    finding = (
        f"{describe_mounting(found)} That is {apart:.2f} m and {turn_deg:.1f} degrees from the "
        "parameters"
    )
    is_typed = norm(ours.position) > 0 or not np.array_equal(ours.rotation, np.eye(3))
    agrees = apart <= _SAME_PLACE_M and turn_deg <= _SAME_ANGLE_DEG
    if typed.camera_from_tf:
        survey.settings = found
    if agrees or (typed.camera_from_tf and not is_typed):
        return [Check(name, "ok", finding)]
    flown = "TF's" if typed.camera_from_tf else "the parameters, unless camera_from_tf is set"
    return [Check(name, "note", finding, f"Correct whichever is wrong. The node flies by {flown}.")]


def odometry_agreement(survey: Survey) -> list[Check]:
    """Of `odom` with the autopilot's. It matters if one is planned on or fed to the other."""
    name, settings = "odometry agreement", survey.settings
    matters = settings.has_autopilot and (survey.is_relayed or not survey.from_autopilot)
    if not survey.offsets:
        finding = "`odom` and the autopilot's odometry were never heard together"
        remedy = "Start both, and name the first with --external-odom-topic."
        return [Check(name, "failed", finding, remedy)] if matters else []
    metres, degrees = np.percentile(survey.offsets, 95, axis=0)
    finding = f"`odom` is up to {metres:.2f} m and {degrees:.1f} degrees from the autopilot's"
    if metres <= settings.max_frame_offset and degrees <= settings.max_frame_yaw_deg:
        return [Check(name, "ok", finding)]
    remedy = (
        "The autopilot does not follow it. Check EKF2_EV_CTRL and the rest in docs/vehicles.md."
        if survey.is_relayed
        else "Feed it to the autopilot's estimator, for PX4 with px4_relay."
    )
    return [Check(name, "failed" if matters else "note", finding, remedy)]
