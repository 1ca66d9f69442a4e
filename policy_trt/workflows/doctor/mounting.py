"""The camera's angles and its stamps' delay, as measured during the walk."""

import bisect
import math
from collections.abc import Mapping

import numpy as np

from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.flight.monitors.mounting import Bracket, MountingMonitor, advice_on
from policy_trt.geometry.frames import Pose, roll_and_pitch, rotation_from_quaternion, wrap
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import DepthReader, upright
from policy_trt.policy.spec import PolicySpec
from policy_trt.workflows.doctor.check import Check
from policy_trt.workflows.doctor.floor import floor_normal
from policy_trt.workflows.doctor.survey import Survey

_MOST_SCATTER_DEG, _FLOORS_NEEDED, _FLOORS_SOUGHT = 3.0, 5, 30
_PAIRED_WITHIN_S = 0.1
_FOR_THE_REST = "Run again, and walk and turn among walls or trees. The node measures it too."


def mounting_checks(survey: Survey, spec: PolicySpec) -> list[Check]:
    """Motion tells on a slope too. The floor serves a vehicle that was hardly moved."""
    by_motion, floors = _by_motion(survey, spec), _by_the_floor(survey)
    checks = []
    for axis, column in (("pitch", 1), ("roll", 0)):
        if (name := f"camera_{axis}_deg") in by_motion:
            checks.append(_measured(survey, f"camera {axis}", name, by_motion[name]))
        elif len(floors) >= _FLOORS_NEEDED:
            checks.append(_of_the_floor(survey, axis, floors[:, column]))
        elif axis == "pitch":
            remedy = (
                "Run again about 1 m above open, level floor, with the mounting set to within "
                "40 degrees (camera_roll_deg is 180 for a camera upside down)."
            )
            finding = f"the floor was found in {len(floors)} frames"
            checks.append(Check("camera pitch", "unknown", finding, remedy))
    for title, name in (("camera yaw", "camera_yaw_deg"), ("depth delay", "depth_stamp_delay")):
        checks.append(
            _measured(survey, title, name, by_motion[name])
            if name in by_motion
            else Check(title, "note", "this walk did not show it", _FOR_THE_REST)
        )
    return checks


def _measured(survey: Survey, title: str, name: str, value: float, by: str = "motion") -> Check:
    size = f"{value:.3f} s" if name == "depth_stamp_delay" else f"{value:.1f} degrees"
    finding = f"{size} by {by}, set to {getattr(survey.settings, name):g}"
    remedy = advice_on({name: value}, survey.settings).get(name, "")
    return Check(title, "failed" if remedy else "ok", finding, remedy)


def _by_motion(survey: Survey, spec: PolicySpec) -> Mapping[str, float]:
    settings, monitor = survey.settings, MountingMonitor(survey.settings)
    estimates = sorted(StateEstimate.of(odometry, time) for time, odometry in survey.poses)
    times, mounting = [each.time for each in estimates], upright(settings.body_from_camera())
    shape = survey.frames[-1][1].pixels.shape
    reader = DepthReader(spec, survey.camera_of(survey.frames[-1][1]), settings.depth_rules())

    def around(time: float) -> Bracket:
        index = bisect.bisect(times, time)
        return estimates[max(index - 1, 0)], estimates[min(index, len(times) - 1)], time

    for time, frame in survey.frames:
        poses = around(time)
        if abs(poses[1].time - time) < _PAIRED_WITHIN_S and frame.pixels.shape == shape:
            rows = kernel.camera_at(poses, mounting, np.empty((4, 3)))
            view = reader.view(frame.pixels, Pose(rows[0], rows[1:]))
            if work := monitor.watch(view, poses, around):
                work(None)
    return monitor.assessment.measured


def _by_the_floor(survey: Survey) -> np.ndarray:
    """[frame, roll and pitch] in radians, for each frame that shows the floor."""
    mounting = survey.settings.body_from_camera().rotation
    yaw = math.radians(survey.settings.camera_yaw_deg)
    times = np.array([time for time, _ in survey.poses])
    found = []
    for time, frame in survey.frames[:: math.ceil(len(survey.frames) / _FLOORS_SOUGHT)]:
        nearest = int(np.argmin(np.abs(times - time)))
        if abs(times[nearest] - time) > _PAIRED_WITHIN_S:
            continue
        up_body = rotation_from_quaternion(survey.poses[nearest][1].orientation_xyzw)[2]
        up_camera = floor_normal(frame.pixels, survey.camera_of(frame), up_body @ mounting)
        if up_camera is not None:
            found.append(roll_and_pitch(up_camera, up_body, yaw))
    return np.array(found)


def _of_the_floor(survey: Survey, axis: str, angles: np.ndarray) -> Check:
    title, name = f"camera {axis}", f"camera_{axis}_deg"
    typed = math.radians(getattr(survey.settings, name))
    # Differences, so that a roll near 180 degrees does not straddle the wrap.
    errors = np.array([wrap(angle - typed) for angle in angles])
    error = float(np.median(errors))
    value, by = math.degrees(wrap(typed + error)), f"the floor in {len(errors)} frames"
    check = _measured(survey, title, name, round(value, 1) + 0.0, by)
    if (scatter := math.degrees(np.median(np.abs(errors - error)))) <= _MOST_SCATTER_DEG:
        return check
    remedy = "Run again over level floor, turning gently. Check the mount and camera_yaw_deg."
    return Check(title, "unknown", f"{check.finding}, but scattered by {scatter:.1f}", remedy)
