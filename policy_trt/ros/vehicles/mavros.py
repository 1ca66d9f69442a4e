"""PX4 or ArduPilot through MAVROS, which converts from east-north-up itself."""

from collections.abc import Callable
from typing import Any

from policy_trt.flight.control.offboard import Command, Mode
from policy_trt.flight.messages import Odometry
from policy_trt.ros import qos
from policy_trt.ros.inbox import Feed
from policy_trt.ros.messages import fill_header, set_xyz
from policy_trt.ros.sensors import odometry_feed
from policy_trt.ros.vehicles.link import Link, autopilot_topic, message_type
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.twist import TwistReader

_LOCAL_FRAME, _USE_EVERY_FIELD = 1, 0
_OUR_MODES = {"OFFBOARD": Mode.OFFBOARD, "GUIDED": Mode.GUIDED}
# MAV_STATE_CRITICAL is all that MAVLink shows of a failsafe: the selected mode is not sent.
_IN_FAILSAFE = 5
_REMEDY = "Run `sudo apt install ros-$ROS_DISTRO-mavros-msgs`."


class MavrosLink(Link):
    report_period = 1.0

    def __init__(self, node: Any, settings: NodeSettings) -> None:
        super().__init__(node, settings)
        self._state_type = message_type("mavros_msgs", "State", _REMEDY)
        target = message_type("mavros_msgs", "PositionTarget", _REMEDY)
        self._target = target(coordinate_frame=_LOCAL_FRAME, type_mask=_USE_EVERY_FIELD)
        topic = autopilot_topic(self._settings, "mavros/setpoint_raw/local")
        self._targets = self._publisher(target, topic, qos.RELIABLE)

    def odometry_feed(self, deliver: Callable[[Odometry], None]) -> Feed:
        topic, twist = (
            autopilot_topic(self._settings, "mavros/local_position/odom"),
            TwistReader("body"),
        )
        return odometry_feed(topic, twist, deliver)

    def mode_feeds(self, deliver: Callable[[Mode], None]) -> list[Feed]:
        def on_state(state: Any) -> None:
            # MAVROS also publishes when it loses the autopilot, and then knows no mode.
            if state.connected:
                other = Mode.SUSPENDED if state.system_status == _IN_FAILSAFE else Mode.OTHER
                deliver(_OUR_MODES.get(state.mode, other) if state.armed else Mode.OTHER)

        return [
            Feed(
                self._state_type,
                autopilot_topic(self._settings, "mavros/state"),
                on_state,
                qos.RELIABLE,
            )
        ]

    def send(self, time_ns: int, frame_id: str, command: Command) -> None:
        # Over MAVLink the setpoints are the heartbeat, so an offer is sent like any other.
        target, setpoint = self._target, command.setpoint
        fill_header(target.header, time_ns, frame_id)
        set_xyz(target.position, setpoint.position)
        set_xyz(target.velocity, setpoint.velocity)
        set_xyz(target.acceleration_or_force, setpoint.acceleration)
        target.yaw, target.yaw_rate = float(setpoint.yaw), float(setpoint.yaw_rate)
        self._targets.publish(target)
