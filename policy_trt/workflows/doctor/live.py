"""Go or no-go on what a survey heard."""

import math
from functools import cache

import numpy as np

from policy_trt.errors import sentence
from policy_trt.flight.control.offboard import REPORTS_TO_COMMAND, REPORTS_TO_OFFER
from policy_trt.flight.monitors.attitude import AttitudeMonitor
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.flight.monitors.odometry_frames import UprightMonitor
from policy_trt.flight.monitors.timing import SLOW_CLOCK_REMEDY, Pace, Refusal, StampReader
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.depth_image import wrong_unit
from policy_trt.geometry.frames import norm
from policy_trt.navigation.perception import DepthReader
from policy_trt.policy.spec import PolicySpec
from policy_trt.settings import NO_LEVEL_WAY, PilotSettings
from policy_trt.vehicle.twist import DOUBTFUL_SHARE, USELESS_SHARE
from policy_trt.workflows.doctor.check import Check, Outcome
from policy_trt.workflows.doctor.failsafes import failsafes
from policy_trt.workflows.doctor.frames import mounting_in_tf, odometry_agreement
from policy_trt.workflows.doctor.lidars import lidar_check
from policy_trt.workflows.doctor.mounting import mounting_checks
from policy_trt.workflows.doctor.survey import Stream, Survey

_ADVISED_DEPTH_HZ, _ADVISED_ODOMETRY_HZ = 14.0, 28.0  # 15 and 30, less jitter
_ADVISED_SCANS_HZ = 9.0
_LEAST_DELIVERED = 0.8
_MOST_REFUSED = 0.05
_LEAST_COVERAGE, _ADVISED_COVERAGE = 0.5, 0.75
_CARRIED_M = 1.0
_NOISY = "The estimate is noisy, so expect tracking error. Check its sensors and their vibration."


def judge(survey: Survey, spec: PolicySpec) -> list[Check]:
    """A silent input fails once, and the checks that need it are left out."""
    settings, depth, odometry = survey.settings, survey.depth, survey.odometry
    checks = [_rate(survey, depth, settings.depth_timeout, _ADVISED_DEPTH_HZ)] * settings.use_camera
    if depth.times:
        checks += [_stamps(survey, depth), *_view(survey, spec), *mounting_in_tf(survey)]
    for name, stream in survey.others.items():
        is_flown_by = not settings.use_camera and name == settings.first_lidar
        timeout = settings.depth_timeout if is_flown_by else settings.sensors[name].timeout
        checks.append(_rate(survey, stream, timeout, _ADVISED_SCANS_HZ))
        checks += [_stamps(survey, stream)] if stream.times else []
        if scans := survey.scans.get(name):
            checks.append(lidar_check(name, settings.sensors[name], list(scans)))
    checks.append(_rate(survey, odometry, settings.odometry_timeout, _ADVISED_ODOMETRY_HZ))
    if odometry.times:
        checks += [
            _stamps(survey, odometry),
            _twist(survey),
            *_attitude(survey),
            *odometry_agreement(survey),
        ]
    if survey.mode is not None:
        checks.append(_mode_reports(survey, survey.mode))
        checks += failsafes(survey) if survey.mode.times else []
    if depth.times and odometry.times:
        checks += mounting_checks(survey, spec)
    return checks


def _rate(survey: Survey, stream: Stream, timeout: float, advised_hz: float) -> Check:
    name, usable, refused = f"{stream.name} rate", len(stream.times), len(stream.refusals)
    if refused > _MOST_REFUSED * usable:
        finding = f"{refused} of {refused + usable} messages are unusable"
        return Check(name, "failed", finding, sentence(stream.refusals[-1]))
    if not usable:
        return Check(name, "failed", "nothing heard", sentence(stream.why_silent))
    rate = usable / (survey.ended - survey.began)
    gap = np.diff([survey.began, *stream.times, survey.ended]).max()
    finding = f"{rate:.1f} Hz, longest gap {gap * 1000:.0f} ms"
    remedy = "Raise its source's rate, or lighten the computer's load."
    # CameraInfo is sent with each frame, and is too small to be lost.
    sent = len(survey.camera_info.times)
    losing = stream is survey.depth and usable < _LEAST_DELIVERED * sent
    if losing:
        finding += f", {usable} frames to {sent} CameraInfo"
        remedy = "Give the driver and this command the DDS profile in docs/sensors.md."
    if gap > timeout:
        finding += f"; the node brakes after {timeout * 1000:.0f} ms"
        return Check(name, "failed", finding, remedy)
    if losing or rate < advised_hz:
        return Check(name, "note", finding, remedy)
    return Check(name, "ok", finding)


def _mode_reports(survey: Survey, stream: Stream) -> Check:
    name = "mode reports"
    if not stream.times:
        finding = "nothing heard, so the node could not tell who has control"
        return Check(name, "failed", finding, sentence(stream.why_silent))
    gap = np.diff(sorted([survey.began, *stream.times, survey.ended])).max()
    finding = f"{len(stream.times)} heard, longest gap {gap * 1000:.0f} ms"
    remedy = "Check the link to the autopilot, and its load."
    if gap > (longest := REPORTS_TO_COMMAND * survey.mode_period):
        finding += f"; the node brakes after {longest * 1000:.0f} ms"
        return Check(name, "failed", finding, remedy)
    if gap > (longest := REPORTS_TO_OFFER * survey.mode_period):
        finding += f"; a handover may be refused after {longest * 1000:.0f} ms"
        return Check(name, "note", finding, remedy)
    return Check(name, "ok", finding)


def _stamps(survey: Survey, stream: Stream) -> Check:
    """By the rules that the node reads them with."""
    name, settings = f"{stream.name} stamps", survey.settings
    reader, pace, readings = StampReader(settings.max_stamp_offset), Pace(), []
    for stamp, age in zip(stream.stamps, stream.ages, strict=True):
        readings.append(reader.read(stamp + age, stamp, stream.prompt))
        pace.add(stamp + age, stamp)
    age = float(np.median(stream.ages))
    size = f"{abs(age) * 1000:.0f} ms" if abs(age) < 10 else f"{abs(age):.0f} s"
    finding = f"{size} in the {'past' if age >= 0 else 'future'} on arrival"
    remedy = "Synchronise the clocks, or set use_stamps to false. In Gazebo add --use-sim-time."
    if pace.is_slow:
        finding += f"; their clock runs at {pace.share:.0%} of this one's speed"
        remedy = f"If this is a slow simulation, {SLOW_CLOCK_REMEDY}; here, add --use-sim-time."

    outside, repeats = map(readings.count, (Refusal.MISSTAMPED, Refusal.REPEATED))
    if not settings.use_stamps:
        finding += "; unused, as use_stamps is false"
    elif outside > _MOST_REFUSED * len(readings):
        finding += f"; {outside / len(readings):.0%} are beyond max_stamp_offset"
        return Check(name, "failed", finding, remedy)
    elif repeats > _MOST_REFUSED * len(readings):
        finding = f"{repeats} of {len(readings)} repeat or go backwards"
        remedy = "Check that one source alone publishes, or set use_stamps to false."
        return Check(name, "failed", finding, remedy)
    return Check(name, "note", finding, remedy) if pace.is_slow else Check(name, "ok", finding)


def _twist(survey: Survey) -> Check:
    name, frame, errors = "twist frame", survey.twist_frame, survey.twist.relative_errors()
    if frame == "none":
        return Check(name, "ok", "none: velocity is taken from the positions")
    if errors is None:
        remedy = "Run again, and carry it at walking pace for at least three metres."
        return Check(name, "unknown", "the vehicle moved too little", remedy)
    better, is_noisy = survey.twist.better_frame(), errors[frame] >= DOUBTFUL_SHARE
    if survey.from_autopilot:
        finding = f"the autopilot's velocity is {errors[frame]:.0%} off its motion"
        if errors[frame] >= USELESS_SHARE:
            return Check(name, "failed", finding, "Check the autopilot's estimator and its inputs.")
        if is_noisy:
            return Check(name, "note", f"the frame is right, but {finding}", _NOISY)
        return Check(name, "ok", finding)
    finding = f"off the motion by {errors['body']:.0%} as body and {errors['world']:.0%} as world"
    if better:
        verdict = "neither frame fits" if better == "none" else f"{frame} is wrong"
        return Check(name, "failed", f"{verdict}: {finding}", f"Set twist_frame to {better}.")
    if errors["world" if frame == "body" else "body"] < max(DOUBTFUL_SHARE, 2 * errors[frame]):
        remedy = "Run again, and walk with the nose turned 90 degrees from where odometry started."
        finding = f"this motion cannot tell the frames apart: {finding}"
        return Check(name, "unknown", finding, remedy)
    if is_noisy:
        return Check(name, "note", f"{frame} is right, but noisy: {finding}", _NOISY)
    return Check(name, "ok", f"{frame} is right: {finding}")


def _attitude(survey: Survey) -> list[Check]:
    """Nothing, if the attitude changes as it should."""
    name, watch, first = "odometry attitude", AttitudeMonitor(), survey.poses[0][1]
    remedy, upright = "Check that odometry's source measures it.", UprightMonitor(survey.settings)
    for time, odometry in survey.poses:
        watch.add(time, estimate := StateEstimate.of(odometry, time))
        if askew := upright.add(time, estimate, odometry.frame_id):
            finding, _, remedy = askew.reason.partition("; ")
            return [Check(name, "failed", finding, sentence(remedy))]
        if watch.is_frozen:
            return [Check(name, "failed", "it stays the same while the motion changes", remedy)]
    if any((each.orientation_xyzw != first.orientation_xyzw).any() for _, each in survey.poses):
        return []
    if any(norm(each.position - first.position) > _CARRIED_M for _, each in survey.poses):
        return [Check(name, "note", "it never changed, as only a simulated one may", remedy)]
    return []


def _view(survey: Survey, spec: PolicySpec) -> list[Check]:
    rules = survey.settings.depth_rules()
    shares, reader_for = [], cache(lambda camera: DepthReader(spec, camera, rules))
    for _, frame in survey.frames:
        reader = reader_for(survey.camera_of(frame))
        shares.append(reader.read(frame.pixels).valid_fraction)
    readings = _readings(survey, float(np.median(shares)))
    return [_coverage(survey, spec, reader), readings, *_room(survey.settings, reader.camera)]


def _room(settings: PilotSettings, camera: Camera) -> list[Check]:
    name, sight = "room at handover", settings.field_of_view(camera)
    if not settings.guard:
        return []
    if not sight.holds_a_level_way:
        finding, _, remedy = NO_LEVEL_WAY.partition("; ")
        return [Check(name, "failed", finding, f"{remedy.capitalize()}.")]
    return [Check(name, "ok", f"keep {sight.room:.2f} m clear all round the vehicle's centre")]


def _coverage(survey: Survey, spec: PolicySpec, reader: DepthReader) -> Check:
    camera, trained = reader.camera, spec.training
    wide = 2 * math.degrees(math.atan(camera.width / 2 / camera.fx))
    tall = 2 * math.degrees(math.atan(camera.height / 2 / camera.fy))
    finding = (
        f"{wide:.0f}x{tall:.0f} degrees covers {reader.coverage:.0%} of the policy's "
        f"{trained.horizontal_fov_deg:.0f}x{trained.vertical_fov_deg:.0f}"
    )
    status: Outcome = "ok"
    remedies = []
    if reader.coverage < _ADVISED_COVERAGE:
        status = "failed" if reader.coverage < _LEAST_COVERAGE else "note"
        remedies.append("Use the camera's widest mode, with depth not aligned to colour.")
    if survey.frames[-1][1].camera is None:
        status = "note" if status == "ok" else status
        finding += ", if camera_fov_deg is right"
        why = survey.camera_info.why_silent or "it is not calibrated; calibrate the camera"
        remedies.append(f"No CameraInfo: {why}.")
    return Check("camera coverage", status, finding, " ".join(remedies))


def _readings(survey: Survey, share: float) -> Check:
    if reason := wrong_unit(survey.frames[-1][1].pixels):
        return Check("depth readings", "failed", reason, "Nothing flies on it until then.")
    finding = f"{share:.0%} of a typical frame has a reading"
    if share < survey.settings.min_valid_fraction:
        remedy = "Uncover the camera, and point it at a lit scene within its range."
        return Check("depth readings", "failed", finding, remedy)
    return Check("depth readings", "ok", finding)
