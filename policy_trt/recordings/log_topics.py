"""What a flight log says of each call, in standard messages that any viewer knows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from policy_trt.flight.monitors.odometry_frames import OdometryFrames
from policy_trt.geometry.frames import (
    OPTICAL_AXES,
    is_rotation,
    quaternion_from_rotation,
)
from policy_trt.navigation.sight import Sight, judged_candidates
from policy_trt.recordings import calls
from policy_trt.recordings.calls import Call
from policy_trt.recordings.ros_messages import BODY_FRAME, CAMERA_FRAME, Messages
from policy_trt.settings import PilotSettings

_PATH_POINTS = 8
_MAP_PERIOD_S = 1.0

Topics = Iterator[tuple[str, Any]]


class LogTopics:
    """Replay reads the image and the call that follows it. The rest is for viewers."""

    def __init__(self, store: Any, vehicle_name: str, settings: PilotSettings) -> None:
        mounting, self._frames = settings.body_from_camera(), OdometryFrames(settings)
        self._make, self._vehicle_name = Messages(store), vehicle_name
        mounted = [(CAMERA_FRAME, mounting, OPTICAL_AXES)] + [
            (name, each.mounting, OPTICAL_AXES if each.kind == "depth" else np.eye(3))
            for name, each in settings.sensors.items()
        ]
        self._mountings = [
            (BODY_FRAME, name, pose.position, quaternion_from_rotation(pose.rotation @ axes))
            for name, pose, axes in mounted
        ]
        self._frame_id, self._mapped_at = "odom", -math.inf

    def messages_of(self, call: Call) -> Topics:
        make, now = self._make, call.now
        yield from self._inputs(call)
        if call.setpoint:
            yield "/policy_trt/setpoint", make.setpoint(now, self._frame_id, call.setpoint)
        if call.choice and call.choice.path:
            points = call.choice.path.points(_PATH_POINTS)
            yield "/policy_trt/path", make.path(now, self._frame_id, points)
        if call.sight:
            yield from self._drawings(call, call.sight)
        if call.new_status:
            yield "/policy_trt/state", make.text(str(call.new_status))
        yield calls.CALLS_TOPIC, make.text(calls.encode(call))

    def _inputs(self, call: Call) -> Topics:
        make, now = self._make, call.now
        if call.method == "receive_depth":
            frame, sensor = call.arguments[0], "".join(call.arguments[1:])
            if frame.pixels.size:
                topic = calls.SENSORS_TOPIC + sensor if sensor else calls.DEPTH_TOPIC
                yield topic, make.image(frame, sensor or CAMERA_FRAME)
            if frame.camera and not sensor:
                yield "/depth/camera_info", make.camera_info(frame.stamp, frame.camera)
        elif call.method == "receive_scan":
            sensor, scan = call.arguments
            if scan.points.shape[1]:
                rows = (
                    scan.points
                    if scan.times is None
                    else np.column_stack([scan.points, scan.times])
                )
                frame_id = self._frame_id if scan.is_placed else sensor
                yield calls.SENSORS_TOPIC + sensor, make.cloud(scan.stamp, frame_id, rows)
        elif call.method == "receive_odometry":
            odometry = self._frames.converted(call.arguments[0])
            self._frame_id = odometry.frame_id or "odom"
            yield "/odom", make.odometry(odometry, self._frame_id)
            if is_rotation(odometry.orientation_xyzw):
                # The mounting is repeated, so that a viewer can begin anywhere in the log.
                body = (self._frame_id, BODY_FRAME, odometry.position, odometry.orientation_xyzw)
                yield "/tf", make.transforms(odometry.stamp, [body, *self._mountings])
        elif call.method == "set_frame":
            yield "/tf", make.transforms(now, [(self._frame_id, *call.arguments)])
        elif call.method == "set_goal":
            position, frame_id = call.arguments
            yield "/goal_pose", make.place(now, frame_id or self._frame_id, position)
        elif call.method in ("set_waypoints", "start_mission"):
            points, frame_id, _ = call.arguments
            yield "/waypoints", make.path(now, frame_id or self._frame_id, points)

    def _drawings(self, call: Call, sight: Sight) -> Topics:
        make, now, frame_id = self._make, call.now, self._frame_id
        lines = judged_candidates(call.plan, _PATH_POINTS) if call.plan else []
        markers = [make.judged_lines(now, frame_id, lines)]
        if self._vehicle_name:
            markers.append(make.name_tag(now, self._vehicle_name))
        yield "/policy_trt/candidates", make.markers(markers)
        yield "/policy_trt/route", make.path(now, frame_id, sight.route)
        if not 0 <= now - self._mapped_at < _MAP_PERIOD_S:
            self._mapped_at = now
            yield "/policy_trt/obstacles", make.cloud(now, frame_id, sight.obstacles)
