"""PX4 as its uXRCE-DDS bridge shows it: north-east-down, with a forward-right-down body."""

import math

import numpy as np
from px4_msgs.msg import (
    OffboardControlMode,
    TrajectorySetpoint,
    VehicleCommand,
    VehicleControlMode,
    VehicleLandDetected,
    VehicleLocalPosition,
    VehicleOdometry,
    VehicleStatus,
)
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from policy_trt.flight.messages import Setpoint
from support.autopilots.airframe import FLU_FROM_FRD, NED_FROM_ENU, quaternion_wxyz
from support.autopilots.autopilot import ON_GROUND, Autopilot
from support.autopilots.stand_in import BEST_EFFORT
from support.plans import HOME
from support.stage import STEP_S

_EAST, _NORTH, _UP = np.eye(3)
_WRITER = QoSProfile(
    depth=1, reliability=ReliabilityPolicy.BEST_EFFORT, durability=DurabilityPolicy.TRANSIENT_LOCAL
)


class Px4(Autopilot):
    def __init__(
        self,
        namespace,
        prefix="",
        reports_control_mode=True,
        body_velocity=False,
        status_version=1,
        setpoint_topic="trajectory_setpoint",
        **options,
    ):
        """Firmware of another release than px4_msgs may name these two topics otherwise."""
        super().__init__(namespace, **options)
        self.stamp_offset, self.clock_pace = 0.0, 1.0
        self._reports_control_mode, self._body_velocity = reports_control_mode, body_velocity
        # The next reset wraps the counter around.
        self._reset_counter = 255

        def writer(kind, name):
            return self.node.create_publisher(kind, f"{prefix}fmu/out/{name}", _WRITER)

        def reader(kind, name, callback):
            self.listen(kind, f"{prefix}fmu/in/{name}", callback, BEST_EFFORT)

        self._odometry = writer(VehicleOdometry, "vehicle_odometry")
        self._status = writer(VehicleStatus, f"vehicle_status_v{status_version}")
        self._control_mode = writer(VehicleControlMode, "vehicle_control_mode")
        self._landed = writer(VehicleLandDetected, "vehicle_land_detected")
        self._local = writer(VehicleLocalPosition, "vehicle_local_position")
        reader(VehicleCommand, "vehicle_command", lambda m: self.take_command(m.command, ()))
        reader(OffboardControlMode, "offboard_control_mode", self._on_heartbeat)
        reader(TrajectorySetpoint, setpoint_topic, self._on_setpoint)

    def reset_estimator(self, frame):
        super().reset_estimator(frame)
        self._reset_counter = (self._reset_counter + 1) % 256

    def play(self):
        self.stamp_offset += (self.clock_pace - 1) * STEP_S
        super().play()

    def on_mode_change(self):
        self.report()

    def publish_mode(self):
        status = VehicleStatus(timestamp=self._microseconds())
        status.arming_state = (
            status.ARMING_STATE_ARMED if self.armed else status.ARMING_STATE_DISARMED
        )
        modes = (status.NAVIGATION_STATE_POSCTL, status.NAVIGATION_STATE_OFFBOARD)
        status.nav_state, status.nav_state_user_intention = (
            modes[self.obeys],
            modes[self.is_selected],
        )
        self._status.publish(status)
        origin = {"ref_lat": HOME[0], "ref_lon": HOME[1], "xy_global": True, "z_global": True}
        self._local.publish(VehicleLocalPosition(z=-self.vehicle.position[2], **origin))
        self._landed.publish(VehicleLandDetected(landed=self.landed_state == ON_GROUND))
        if self._reports_control_mode:
            flags = {"flag_armed": self.armed, "flag_control_offboard_enabled": self.obeys}
            self._control_mode.publish(VehicleControlMode(timestamp=status.timestamp, **flags))

    def publish_odometry(self, estimate):
        now = self._microseconds()
        ned_from_frd = NED_FROM_ENU @ estimate.rotation @ FLU_FROM_FRD
        velocity, frame = NED_FROM_ENU @ estimate.velocity, VehicleOdometry.VELOCITY_FRAME_NED
        if self._body_velocity:
            velocity, frame = ned_from_frd.T @ velocity, VehicleOdometry.VELOCITY_FRAME_BODY_FRD
        self._odometry.publish(
            VehicleOdometry(
                timestamp=now,
                timestamp_sample=now,
                pose_frame=VehicleOdometry.POSE_FRAME_NED,
                position=(NED_FROM_ENU @ estimate.position).tolist(),
                q=quaternion_wxyz(ned_from_frd),
                velocity_frame=frame,
                velocity=velocity.tolist(),
                reset_counter=self._reset_counter,
            )
        )

    def _microseconds(self):
        return self.now_ns // 1000 + round(self.stamp_offset * 1e6)

    def _check_stamp(self, message):
        # Wide enough for any stall, and far too narrow for a wrong unit or epoch.
        is_present = abs(message.timestamp - self._microseconds()) < 60e6
        self.require(message.timestamp == 0 or is_present, "a timestamp is 0, or now in µs")

    def _on_heartbeat(self, message):
        self._check_stamp(message)
        self.require(message.position, "the heartbeat asks for position control")
        # PX4 goes by a heartbeat's stamp and not by its arrival, unless the stamp is 0.
        age_us = message.timestamp and max(self._microseconds() - message.timestamp, 0)
        self.note_sign_of_life(age_us * 1e-6)

    def _on_setpoint(self, message):
        self._check_stamp(message)
        if np.isnan([*message.position, *message.acceleration, message.yaw]).all():
            self.halt(np.array(message.velocity))
            return
        self.require(abs(message.yaw) <= np.float32(math.pi), "yaw is within ±pi")
        position, velocity, acceleration, nose, spin = (
            NED_FROM_ENU.T @ ned
            for ned in (
                message.position,
                message.velocity,
                message.acceleration,
                [math.cos(message.yaw), math.sin(message.yaw), 0],
                [0, 0, message.yawspeed],
            )
        )
        yaw = math.atan2(nose @ _NORTH, nose @ _EAST)
        self.accept(Setpoint(position, velocity, acceleration, yaw, spin @ _UP), message)
