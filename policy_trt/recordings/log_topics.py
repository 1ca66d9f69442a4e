"""What a flight log says of each call, in standard messages that any viewer knows."""

import math
from collections.abc import Iterator

import numpy as np

from policy_trt.flight.messages import Odometry, Scan
from policy_trt.flight.monitors.odometry_frames import OdometryFrames
from policy_trt.geometry.frames import OPTICAL_AXES, is_rotation, quaternion_from_rotation
from policy_trt.navigation.sight import Sight, judged_candidates
from policy_trt.recordings import calls
from policy_trt.recordings import ros_messages as make
from policy_trt.recordings.calls import Call
from policy_trt.recordings.ros_messages import BODY_FRAME, CAMERA_FRAME, Marker, Message
from policy_trt.settings import PilotSettings

_PATH_POINTS = 8
_MAP_PERIOD_S = 1.0

Topics = Iterator[tuple[str, Message]]


class LogTopics:
    """Replay reads each reading and the call that follows it. The rest is for viewers."""

    def __init__(self, vehicle_name: str, settings: PilotSettings) -> None:
        self._frames, self._vehicle_name = OdometryFrames(settings), vehicle_name
        mounted = [(CAMERA_FRAME, settings.body_from_camera(), OPTICAL_AXES)] + [
            (name, each.mounting, OPTICAL_AXES if each.kind == "depth" else np.eye(3))
            for name, each in settings.sensors.items()
        ]
        self._mountings = [
            (BODY_FRAME, name, (*at.position,), (*quaternion_from_rotation(at.rotation @ axes),))
            for name, at, axes in mounted
        ]
        self._frame_id, self._mapped_at = "odom", -math.inf

    def messages_of(self, call: Call) -> Topics:
        now, frame_id = call.now, self._frame_id
        if call.method == calls.SHOW:
            yield call.arguments
            return
        if call.arguments:
            yield from self._inputs(call)
        if call.setpoint:
            yield "/policy_trt/setpoint", make.setpoint(now, frame_id, call.setpoint)
        if call.choice and call.choice.path:
            points = call.choice.path.points(_PATH_POINTS)
            yield "/policy_trt/path", make.path(now, frame_id, points)
        if call.sight:
            yield from self._drawings(call, call.sight)
        if call.new_status:
            yield "/policy_trt/state", make.text(str(call.new_status))
        yield calls.CALLS_TOPIC, make.text(calls.encode(call))

    def _inputs(self, call: Call) -> Topics:
        now = call.now
        if call.method == "receive_odometry":
            yield from self._pose(self._frames.converted(call.arguments[0]))
        elif call.method == "receive_depth":
            frame, sensor = call.arguments
            if frame.pixels.size:
                topic = calls.SENSORS_TOPIC + sensor if sensor else calls.DEPTH_TOPIC
                yield topic, make.image(frame, sensor or CAMERA_FRAME)
            if frame.camera and not sensor:
                yield "/depth/camera_info", make.camera_info(frame.stamp, frame.camera)
        elif call.method == "receive_scan":
            yield from self._scan(*call.arguments)
        elif call.method == "set_frame":
            child, position, xyzw = call.arguments
            yield "/tf", make.transforms(now, [(self._frame_id, child, position, xyzw)])
        elif call.method == "set_goal":
            position, frame_id = call.arguments
            if position.shape == (3,):
                yield "/goal_pose", make.place(now, frame_id or self._frame_id, position)
        elif call.method in ("set_waypoints", "start_mission"):
            points, frame_id, _ = call.arguments
            yield "/waypoints", make.path(now, frame_id or self._frame_id, points)

    def _pose(self, odometry: Odometry) -> Topics:
        self._frame_id = frame_id = odometry.frame_id or "odom"
        yield "/odom", make.odometry(odometry, frame_id)
        if is_rotation(odometry.orientation_xyzw):
            # The mounting is repeated, so that a viewer can begin anywhere in the log.
            pose = odometry.position.tolist(), odometry.orientation_xyzw.tolist()
            links = [(frame_id, BODY_FRAME, *pose), *self._mountings]
            yield "/tf", make.transforms(odometry.stamp, links)

    def _scan(self, sensor: str, scan: Scan) -> Topics:
        if scan.points.shape[1]:
            rows = scan.points if scan.times is None else np.column_stack([scan.points, scan.times])
            frame_id = self._frame_id if scan.is_placed else sensor
            yield calls.SENSORS_TOPIC + sensor, make.cloud(scan.stamp, frame_id, rows)

    def _drawings(self, call: Call, sight: Sight) -> Topics:
        now, frame_id = call.now, self._frame_id
        shapes = [
            make.judged_lines(judged_candidates(call.plan, _PATH_POINTS) if call.plan else [])
        ]
        if name := self._vehicle_name:
            tag = Marker("vehicle", make.TEXT, (0, 0, 0.3), (0, 0, 0.4), text=name)
            shapes.append(tag._replace(frame_id=BODY_FRAME))
        yield "/policy_trt/candidates", make.markers(now, frame_id, shapes)
        yield "/policy_trt/route", make.path(now, frame_id, sight.route)
        if call.choice and call.choice.path:
            # Rerun draws clouds, but neither paths nor markers.
            dots = call.choice.path.points(8 * _PATH_POINTS)
            yield "/policy_trt/path_points", make.cloud(now, frame_id, dots)
        if not 0 <= now - self._mapped_at < _MAP_PERIOD_S:
            self._mapped_at = now
            yield "/policy_trt/obstacles", make.cloud(now, frame_id, sight.obstacles)
