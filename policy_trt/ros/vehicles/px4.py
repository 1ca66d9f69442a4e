"""PX4 over uXRCE-DDS. Its world is north-east-down."""

import math
from contextlib import ExitStack
from typing import Any

from rclpy.serialization import deserialize_message
from rclpy.utilities import get_rmw_implementation_identifier

from policy_trt.flight.control.offboard import Command, Mode, Purpose, Terms
from policy_trt.flight.messages import Errand, Footing
from policy_trt.geometry.frames import wrap
from policy_trt.ros import qos
from policy_trt.ros.inbox import Feed
from policy_trt.ros.vehicles.link import Link, Receiver, autopilot_topic, message_type
from policy_trt.vehicle import inputs
from policy_trt.vehicle.firmware.px4 import Px4
from policy_trt.vehicle.geodesy import Home
from policy_trt.vehicle.mavlink.target import command_for
from policy_trt.vehicle.node_settings import NodeSettings

VISION = ("VehicleOdometry", "in/vehicle_visual_odometry")
_OFFBOARD, _ARMED = 14, 2
_REMEDY = "Build the px4_msgs branch that matches your firmware, and source its workspace."


def _uses_zenoh() -> bool:
    return "zenoh" in get_rmw_implementation_identifier()


def px4_topic(type_name: str, name: str) -> tuple[Any, str]:
    """The message type, and its topic with the version that the installed px4_msgs gives it."""
    kind = message_type("px4_msgs", type_name, _REMEDY)
    version = getattr(kind, "MESSAGE_VERSION", 0)
    if version and not _uses_zenoh():
        name += f"_v{version}"
    return kind, f"fmu/{name}"


class Px4Link(Link):
    report_period = 0.5

    def __init__(self, node: Any, settings: NodeSettings) -> None:
        super().__init__(node, settings)
        self._last_status: Mode | None = None
        self._was_offboard = False
        self._clocks_may_differ = (
            not settings.use_stamps or node.get_parameter("use_sim_time").value
        )
        self._odometry = self._topic("VehicleOdometry", "out/vehicle_odometry")
        self._status = self._topic("VehicleStatus", "out/vehicle_status")
        self._control_mode = self._topic("VehicleControlMode", "out/vehicle_control_mode")
        setpoint = self._topic("TrajectorySetpoint", "in/trajectory_setpoint")
        heartbeat = self._topic("OffboardControlMode", "in/offboard_control_mode")
        self._setpoint, self._heartbeat = setpoint[0](), heartbeat[0](position=True)
        self._setpoints = self._publisher(*setpoint, qos.NEWEST)
        self._heartbeats = self._publisher(*heartbeat, qos.NEWEST)
        self._commands = self._publisher(
            *self._topic("VehicleCommand", "in/vehicle_command"), qos.NEWEST
        )
        self._landed = self._topic("VehicleLandDetected", "out/vehicle_land_detected")
        self._local = self._topic("VehicleLocalPosition", "out/vehicle_local_position")
        self._footing: Footing | None = None
        self._system, self._home_z = 1, 0.0
        self._local_position = b""

    @property
    def home(self) -> Home | None:
        """PX4 publishes its origin but not its home, whose height is where it last stood."""
        local = self._local_position and deserialize_message(self._local_position, self._local[0])
        if not (local and local.xy_global and local.z_global):
            return None
        z = -local.z if self._footing is Footing.ON_THE_GROUND else self._home_z
        return Home(local.ref_lat, local.ref_lon, (0, 0, z), local.ref_alt + z, Px4.EARTH_RADIUS_M)

    def terms(self) -> Terms:
        return Terms(footing=self._footing)

    def _topic(self, type_name: str, name: str) -> tuple[Any, str]:
        kind, topic = px4_topic(type_name, name)
        return kind, autopilot_topic(self._settings, topic)

    def connect(self, receiver: Receiver, closing: ExitStack) -> dict[str, Feed]:
        deliver = receiver.on_mode

        def on_odometry(message: Any) -> None:
            receiver.on_odometry(inputs.odometry_from_px4(message, self._settings.px4_frame))

        def on_landed(message: Any) -> None:
            if home := self.home:
                self._home_z = home.position[2]
            self._footing = Footing.ON_THE_GROUND if message.landed else Footing.AIRBORNE

        def on_local_position(data: bytes) -> None:
            self._local_position = data

        def on_status(status: Any) -> None:
            self._system = status.system_id
            self._last_status = _mode_from(status) if self._is_listening() else Mode.UNREACHABLE
            deliver(self._last_status)

        def on_control_mode(flags: Any) -> None:
            # The status may be held to 5 Hz, so these flags can be the first to tell of a takeover.
            # They do not tell it from a failsafe.
            has_left = self._was_offboard and not flags.flag_control_offboard_enabled
            self._was_offboard = flags.flag_control_offboard_enabled
            if has_left and self._last_status is Mode.OFFBOARD:
                deliver(Mode.SUSPENDED)

        return {
            "mode": Feed(*self._status, on_status, qos.EVERY),
            # The position comes at 50 Hz or more, and is read only as often as this.
            "landed": Feed(
                *self._landed,
                on_landed,
                qos.EVERY,
                companion=Feed(*self._local, on_local_position, qos.NEWEST, is_raw=True),
            ),
            "quick mode": Feed(*self._control_mode, on_control_mode, qos.EVERY),
            "odometry": Feed(*self._odometry, on_odometry, qos.EVERY),
        }

    def _is_listening(self) -> bool:
        # Under Zenoh, PX4's subscriptions need not show in the ROS graph.
        return _uses_zenoh() or self._setpoints.get_subscription_count() > 0

    def send(self, time_ns: int, frame_id: str, command: Command) -> None:
        microseconds = time_ns // 1000
        if self._clocks_may_differ:
            # PX4 takes an old stamp for a lost signal, and 0 for its own present time.
            microseconds = 0
        # Outside Offboard, a setpoint would fight PX4's own flight tasks.
        if command.purpose is not Purpose.OFFER:
            # PX4 leaves alone whatever is NaN, as a halt's position and yaw are.
            message, setpoint = self._setpoint, command.setpoint
            message.timestamp = microseconds
            message.position = inputs.swap_enu_and_ned(setpoint.position).tolist()
            message.velocity = inputs.swap_enu_and_ned(setpoint.velocity).tolist()
            message.acceleration = inputs.swap_enu_and_ned(setpoint.acceleration).tolist()
            message.yaw = float(wrap(math.pi / 2 - setpoint.yaw))
            message.yawspeed = float(-setpoint.yaw_rate)
            self._setpoints.publish(message)
        # PX4 notices a missing heartbeat but not a missing setpoint, so the heartbeat goes last.
        self._heartbeat.timestamp = microseconds and round(command.contact_time * 1e6)
        self._heartbeats.publish(self._heartbeat)

    def ask(self, errand: Errand) -> None:
        number, parameters = command_for(errand, is_px4=True)
        fields = {f"param{index}": value for index, value in enumerate(parameters, 1)}
        address = {"target_system": self._system, "target_component": 1, "from_external": True}
        self._commands.publish(self._commands.msg_type(command=number, **address, **fields))


def _mode_from(status: Any) -> Mode:
    if status.arming_state != _ARMED:
        return Mode.OTHER
    if status.nav_state == _OFFBOARD:
        return Mode.OFFBOARD
    # A failsafe changes the mode in force but not the one selected, to which PX4 later returns.
    return Mode.SUSPENDED if status.nav_state_user_intention == _OFFBOARD else Mode.OTHER
