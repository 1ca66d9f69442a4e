"""An autopilot as MAVROS 2.12 shows it: east-north-up, despite the name of the frame."""

from dataclasses import replace

import numpy as np
from geographic_msgs.msg import GeoPoint
from geometry_msgs.msg import Point
from mavros_msgs.msg import (
    ExtendedState,
    HomePosition,
    PositionTarget,
    State,
    StatusText,
    Waypoint,
    WaypointList,
)
from mavros_msgs.srv import CommandLong, MessageInterval
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import Parameter

from policy_trt.flight.messages import Setpoint
from support.autopilots.autopilot import Autopilot
from support.autopilots.guided import Guided
from support.autopilots.stand_in import BEST_EFFORT, LATCHED, vector
from support.plans import on_the_globe

_ACTIVE, _CRITICAL = 4, 5
_ATTITUDE, _POSITION, _EXTENDED_STATE = 30, 32, 245


class _BehindMavros(Autopilot):
    """MAVROS's state follows MAVLink's heartbeat, and so is up to a second late."""

    REPORT_S = 1.0

    def __init__(self, namespace, prefix="", **options):
        super().__init__(namespace, **options)
        self.streams_attitude, self._prefix = True, f"{prefix}mavros/"
        self._state = self._publisher(State, "state")
        self._extended_state = self._publisher(ExtendedState, "extended_state")
        self._odometry = self._publisher(Odometry, "local_position/odom", BEST_EFFORT)
        self._home = self._publisher(HomePosition, "home_position/home")
        self._fence = self._publisher(WaypointList, "geofence/fences")
        latitude, longitude = on_the_globe(*self.HOME[:2])
        place = Point(**dict(zip("xyz", self.HOME.tolist(), strict=True)))
        self._home.publish(
            HomePosition(geo=GeoPoint(latitude=latitude, longitude=longitude), position=place)
        )
        self.draw_fence([])
        self.listen(
            PositionTarget, f"{self._prefix}setpoint_raw/local", self._on_target, BEST_EFFORT
        )
        self.node.create_subscription(
            StatusText, f"{self._prefix}statustext/send", lambda m: self.texts.append(m.text), 10
        )
        for kind, name, answer in (
            (CommandLong, "cmd/command", self._command_long),
            (MessageInterval, "set_message_interval", self._set_interval),
            (ListParameters, "param/list_parameters", self._list),
            (GetParameters, "param/get_parameters", self._get),
        ):
            self.node.create_service(kind, self._prefix + name, answer)

    def _publisher(self, kind, name, profile=LATCHED):
        return self.node.create_publisher(kind, self._prefix + name, profile)

    def draw_fence(self, items):
        super().draw_fence(items)
        waypoints = [
            Waypoint(command=command, param1=float(size), x_lat=latitude, y_long=longitude)
            for command, size, latitude, longitude in self.fence
        ]
        self._fence.publish(WaypointList(waypoints=waypoints))

    def _set_interval(self, request, response):
        self.streams.add(request.message_id)
        return response

    def _command_long(self, request, response):
        self.take_command(request.command, [getattr(request, f"param{n}") for n in range(1, 8)])
        return response

    def _list(self, request, response):
        response.result.names = list(self.parameters)
        return response

    def _get(self, request, response):
        values = (Parameter(name, value=self.parameters.get(name)) for name in request.names)
        response.values = [value.get_parameter_value() for value in values]
        return response

    def publish_mode(self):
        # `guided` is also set in modes that take no setpoints, so it proves no handover.
        state = State(header=self.header(), connected=True, armed=self.armed, guided=True)
        state.mode = self._MODES[self.obeys]
        state.system_status = _CRITICAL if self.in_failsafe else _ACTIVE
        self._state.publish(state)

    def publish_odometry(self, estimate):
        if _EXTENDED_STATE in self.streams and self.steps % 10 == 0:
            self._extended_state.publish(ExtendedState(landed_state=self.landed_state))
        if not (self.streams_attitude and _ATTITUDE in self.streams):
            estimate = replace(estimate, rotation=np.eye(3))
        if _POSITION in self.streams:
            self._odometry.publish(self.ros_odometry(estimate))

    def _on_target(self, message):
        self.require(message.coordinate_frame == message.FRAME_LOCAL_NED, "the frame is local")
        motion = map(vector, (message.position, message.velocity, message.acceleration_or_force))
        self.take_target(
            message.type_mask, Setpoint(*motion, message.yaw, message.yaw_rate), message
        )


class Px4BehindMavros(_BehindMavros):
    _MODES = ("POSCTL", "OFFBOARD")

    def __init__(self, namespace, **options):
        super().__init__(namespace, **options)
        self.streams = {_ATTITUDE, _POSITION}


class ArduPilotBehindMavros(_BehindMavros, Guided):
    _MODES = ("LOITER", "GUIDED")

    def on_mode_change(self):
        """ArduPilot sends a heartbeat at once, and MAVROS a state for each heartbeat."""
        self.report()
