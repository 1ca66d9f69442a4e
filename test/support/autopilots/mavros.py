"""An autopilot as MAVROS shows it: east-north-up, despite the name of the frame."""

from dataclasses import replace

import numpy as np
from mavros_msgs.msg import PositionTarget, State
from nav_msgs.msg import Odometry

from policy_trt.flight.messages import Setpoint
from support.autopilots.autopilot import Autopilot
from support.autopilots.stand_in import BEST_EFFORT, LATCHED, halting_after, vector

_ACTIVE, _CRITICAL = 4, 5


class Mavros(Autopilot):
    """PX4 behind MAVROS, whose state follows MAVLink's heartbeat and so is up to a second late."""

    REPORT_S = 1.0
    _MODES = ("POSCTL", "OFFBOARD")

    def __init__(self, namespace, prefix="", **options):
        super().__init__(namespace, **options)
        self.streams_attitude = True
        self._state = self.node.create_publisher(State, f"{prefix}mavros/state", LATCHED)
        self._odometry = self.node.create_publisher(
            Odometry, f"{prefix}mavros/local_position/odom", BEST_EFFORT
        )
        self.listen(
            PositionTarget, f"{prefix}mavros/setpoint_raw/local", self._on_target, BEST_EFFORT
        )

    def publish_mode(self):
        # `guided` is also set in modes that take no setpoints, so it proves no handover.
        state = State(header=self.header(), connected=True, armed=self.armed, guided=True)
        state.mode = self._MODES[self.obeys]
        state.system_status = _CRITICAL if self.in_failsafe else _ACTIVE
        self._state.publish(state)

    def publish_odometry(self, estimate):
        if not self.streams_attitude:
            estimate = replace(estimate, rotation=np.eye(3))
        self._odometry.publish(self.ros_odometry(estimate))

    def _on_target(self, message):
        self.require(message.coordinate_frame == message.FRAME_LOCAL_NED, "the frame is local")
        self.require(message.type_mask == 0, "no field is masked, and none is a force")
        # Over MAVLink the setpoints are themselves the heartbeat.
        self.note_sign_of_life()
        motion = map(vector, (message.position, message.velocity, message.acceleration_or_force))
        self.accept(Setpoint(*motion, message.yaw, message.yaw_rate), message)


class ArduPilot(Mavros):
    """Guided needs no heartbeat and has no failsafe. It keeps the last velocity for 3 s."""

    _MODES = ("LOITER", "GUIDED")
    can_obey = True

    def kept_in_force(self, command, age):
        return halting_after(3.0, command, age)
