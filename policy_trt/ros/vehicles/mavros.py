"""PX4 or ArduPilot through MAVROS, which converts from east-north-up itself."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from rcl_interfaces.msg import ParameterType
from rcl_interfaces.srv import GetParameters, ListParameters

from policy_trt.flight.control.offboard import Command
from policy_trt.flight.messages import Errand, Odometry
from policy_trt.geometry.frames import Triple
from policy_trt.ros import qos
from policy_trt.ros.inbox import Feed
from policy_trt.ros.messages import fill_header, set_xyz
from policy_trt.ros.node_thread import start_steady_timer
from policy_trt.ros.sensors import odometry_feed
from policy_trt.ros.vehicles.link import Link, Receiver, autopilot_topic, message_type
from policy_trt.vehicle.firmware import base
from policy_trt.vehicle.firmware.ardupilot import ArduPilot
from policy_trt.vehicle.firmware.fence import FenceItem
from policy_trt.vehicle.firmware.px4 import Px4
from policy_trt.vehicle.mavlink.target import CRITICAL, LOCAL_FRAME, Target, command_for
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.status_text import StatusText
from policy_trt.vehicle.twist import TwistReader

_REMEDY = "Run `sudo apt install ros-$ROS_DISTRO-mavros-msgs`."
# Only the names of its modes tell which firmware it is. Those that MAVROS lacks come as numbers.
_OF_PX4 = re.compile(r"MANUAL|ALTCTL|POSCTL|OFFBOARD|STABILIZED|RATTITUDE|AUTO\..*|CMODE\(\d{5,}\)")
_OF_BOTH, _OUR_MODES = "ACRO", ("OFFBOARD", "GUIDED")
_REVIEW_S, _REVIEWS_PER_READING = 1.0, 5
_NO_ATTITUDE = "MAVROS has a position but no attitude; check that its plugin imu is loaded"


class MavrosLink(Link):
    report_period = 1.0

    def __init__(self, node: Any, settings: NodeSettings) -> None:
        super().__init__(node, settings)
        self._type = partial(message_type, "mavros_msgs", remedy=_REMEDY)
        self._target = self._type("PositionTarget")(coordinate_frame=LOCAL_FRAME)
        self._targets = self._publisher(
            type(self._target), self._topic("setpoint_raw/local"), qos.RELIABLE
        )
        self._firmware: base.Firmware | None = None
        self._texts = self._publisher(
            self._type("StatusText"), self._topic("statustext/send"), qos.RELIABLE
        )
        self._landed_state, self._lacks_attitude = 0, False
        self._home: tuple[float, float, float, Triple] | None = None
        self._fence: tuple[FenceItem, ...] | None = None
        self._reviews = self._count = self._poses = self._landed_states = 0

    def _topic(self, name: str) -> str:
        return autopilot_topic(self._settings, f"mavros/{name}")

    @property
    def firmware(self) -> base.Firmware | None:
        return self._firmware

    def connect(self, receiver: Receiver, closing: ExitStack) -> dict[str, Feed]:
        def client(kind: Any, name: str) -> _Service:
            return _Service(self._node, kind, self._topic(name), closing)

        def feed(kind: str, name: str, callback: Callable[[Any], None], profile: Any) -> Feed:
            return Feed(self._type(kind), self._topic(name), callback, profile)

        def on_odometry(odometry: Odometry) -> None:
            # Until MAVROS hears an attitude, it reports a level vehicle that faces exactly east.
            self._lacks_attitude = not odometry.orientation_xyzw[:3].any()
            if not self._lacks_attitude:
                self._poses += 1
                receiver.on_odometry(odometry)

        self._intervals = client(self._type("MessageInterval", kind="srv"), "set_message_interval")
        self._commands = client(self._type("CommandLong", kind="srv"), "cmd/command")
        self._names = client(ListParameters, "param/list_parameters")
        self._values = client(GetParameters, "param/get_parameters")
        start_steady_timer(self._node, _REVIEW_S, self._review, closing)
        odometry_topic = self._topic("local_position/odom")
        return {
            "mode": feed("State", "state", partial(self._on_state, receiver), qos.RELIABLE),
            "odometry": odometry_feed(odometry_topic, TwistReader("body"), on_odometry),
            "landed": feed("ExtendedState", "extended_state", self._on_landed, qos.RELIABLE),
            "home": feed("HomePosition", "home_position/home", self._on_home, qos.LATCHED),
            "fence": feed("WaypointList", "geofence/fences", self._on_fence, qos.LATCHED),
        }

    def why_silent(self) -> str:
        return _NO_ATTITUDE * self._lacks_attitude

    def _on_state(self, receiver: Receiver, state: Any) -> None:
        if not state.connected:
            # MAVROS has lost the autopilot, which may come back with other settings.
            self._firmware, self._landed_state = None, 0
            return
        kind = Px4 if _OF_PX4.fullmatch(state.mode) else ArduPilot
        if self._firmware is None or not (
            isinstance(self._firmware, kind) or state.mode == _OF_BOTH
        ):
            self._firmware = kind()
        firmware = self._firmware
        self._landed_state = self._landed_state if state.armed else base.ON_THE_GROUND
        firmware.fence, firmware.landed_state = self._fence, self._landed_state
        if self._home:
            firmware.hear_home(*self._home)
        firmware.is_in_failsafe = state.system_status == CRITICAL
        receiver.on_mode(firmware.hear_mode(state.armed, state.mode in _OUR_MODES))

    def _on_landed(self, message: Any) -> None:
        self._landed_state = message.landed_state
        self._landed_states += 1

    def _on_home(self, message: Any) -> None:
        position = message.position.x, message.position.y, message.position.z
        self._home = message.geo.latitude, message.geo.longitude, message.geo.altitude, position

    def _on_fence(self, message: Any) -> None:
        self._fence = tuple(
            FenceItem(item.command, item.param1, item.x_lat, item.y_long)
            for item in message.waypoints
        )

    def _review(self) -> None:
        """Ask for each stream that is slow or missing, and for the parameters."""
        firmware, self._reviews = self._firmware, self._reviews + 1
        if firmware is None:
            return
        wanted: dict[int, float] = {}
        if self._poses < base.ODOMETRY_HZ * _REVIEW_S / 2:
            wanted = dict.fromkeys((base.ATTITUDE, base.LOCAL_POSITION_NED), base.ODOMETRY_HZ)
        if not self._landed_states:
            wanted[base.EXTENDED_SYS_STATE] = base.LANDED_STATE_HZ
        self._poses = self._landed_states = 0
        self._intervals.ask([{"message_id": n, "message_rate": hz} for n, hz in wanted.items()])
        if not firmware.is_read or self._reviews % _REVIEWS_PER_READING == 0:
            self._names.ask([{}], partial(self._on_names, firmware))

    def _on_names(self, firmware: base.Firmware, response: Any) -> None:
        """MAVROS answers from its own copy, which it may still be filling."""
        known = response.result.names
        is_complete, self._count = len(known) == self._count, len(known)
        names = sorted(set(known) & set(firmware.PARAMETERS))

        def on_values(response: Any) -> None:
            firmware.parameters = firmware.parameters | {
                name: value.double_value + value.integer_value
                for name, value in zip(names, response.values, strict=False)
                if value.type != ParameterType.PARAMETER_NOT_SET
            }

        if names and is_complete:
            self._values.ask([{"names": names}], on_values)

    def send(self, time_ns: int, frame_id: str, command: Command) -> None:
        # Over MAVLink the setpoints are the heartbeat, so an offer is sent like any other.
        message, target = self._target, Target.of(command)
        fill_header(message.header, time_ns, frame_id)
        message.type_mask, message.yaw, message.yaw_rate = target.mask, target.yaw, target.yaw_rate
        set_xyz(message.position, target.position)
        set_xyz(message.velocity, target.velocity)
        set_xyz(message.acceleration_or_force, target.acceleration)
        self._targets.publish(message)

    def ask(self, errand: Errand) -> None:
        number, parameters = command_for(errand, isinstance(self._firmware, Px4))
        fields = {f"param{index}": value for index, value in enumerate(parameters, 1)}
        self._commands.ask([{"command": number, **fields}])

    def tell(self, text: StatusText) -> None:
        self._texts.publish(self._texts.msg_type(**text._asdict()))


class _Service:
    """Requests go in turn, because MAVROS refuses a command while its like is under way."""

    def __init__(self, node: Any, kind: Any, name: str, closing: ExitStack) -> None:
        self._kind, self._client = kind, node.create_client(kind, name)
        self._future: Any = None
        self._patience = 0
        closing.callback(node.destroy_client, self._client)

    def ask(
        self, requests: list[dict[str, Any]], on_answer: Callable[[Any], object] = lambda _: None
    ) -> None:
        if self._future is not None and not self._future.done():
            self._patience -= 1
            if self._patience > 0:
                return
            self._client.remove_pending_request(self._future)
        self._future = None
        if not (requests and self._client.service_is_ready()):
            return

        def go_on(future: Any) -> None:
            if future.result() is not None:
                on_answer(future.result())
                if requests[1:]:
                    self.ask(requests[1:], on_answer)

        self._future, self._patience = self._client.call_async(self._kind.Request(**requests[0])), 3
        self._future.add_done_callback(go_on)
