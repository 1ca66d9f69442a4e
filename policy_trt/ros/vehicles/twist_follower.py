"""Follows the policy node's setpoints with a Twist, for Gazebo's multicopter velocity controller.

It is a process of its own because that controller keeps its last Twist for ever.
"""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.node import Node
from std_msgs.msg import String
from trajectory_msgs.msg import MultiDOFJointTrajectory

from policy_trt.documents import Document, Real, setting
from policy_trt.flight.messages import Setpoint, State
from policy_trt.geometry.frames import heading, rotation_from_quaternion, shortened, wrap
from policy_trt.ros import messages, parameters, qos
from policy_trt.vehicle import inputs
from policy_trt.vehicle.node_settings import NODE_NAME
from policy_trt.vehicle.twist import TwistReader

_SETPOINT_LIFE_S, _MOST_CORRECTION_M_S = 0.2, 1.5
# With no velocity the rotors would carry the whole weight, and the vehicle would skate.
_PRESSING_M_S = 1.0


class FollowerSettings(Document):
    lag: Real = setting(0.25, "The time constant of the velocity controller.", "s", 0.05, 2)


class TwistFollower(Node):
    def __init__(self) -> None:
        super().__init__("twist_follower")
        parameters.declare_settings(self, FollowerSettings)
        self._lag = parameters.read_settings(self, FollowerSettings).lag
        self._setpoint: Setpoint | None = None
        self._stamp, self._has_landed, self._reader = -math.inf, False, TwistReader("body")
        self._twists = self.create_publisher(Twist, "cmd_vel", qos.RELIABLE)
        self.create_subscription(
            MultiDOFJointTrajectory, f"{NODE_NAME}/setpoint", self._on_setpoint, qos.NEWEST
        )
        self.create_subscription(String, f"{NODE_NAME}/state", self._on_state, qos.LATCHED)
        self.create_subscription(Odometry, "odom", self._on_odometry, qos.NEWEST)

    def _on_setpoint(self, message: Any) -> None:
        self._setpoint = messages.setpoint_from(message.points[0])
        self._stamp = inputs.seconds(message.header.stamp)

    def _on_state(self, message: Any) -> None:
        self._has_landed = State.announced_in(message.data) is State.LANDED

    def _on_odometry(self, message: Any) -> None:
        if (setpoint := self._setpoint) is None:
            return
        vehicle, twist = inputs.odometry_from(message, self._reader), Twist()
        rotation = rotation_from_quaternion(vehicle.orientation_xyzw)
        age, velocity = vehicle.stamp - self._stamp, np.zeros(3)
        if self._has_landed:
            velocity[2] = -_PRESSING_M_S
        elif abs(age) < _SETPOINT_LIFE_S:
            # A gain of a third of the controller's own is nearly critically damped.
            gain = 1 / (3 * self._lag)
            error = setpoint.position + age * setpoint.velocity - vehicle.position
            velocity = setpoint.velocity + (self._lag + age) * setpoint.acceleration
            velocity += shortened(gain * error, _MOST_CORRECTION_M_S)
            twist.angular.z = setpoint.yaw_rate + gain * wrap(setpoint.yaw - heading(rotation))
        messages.set_xyz(twist.linear, velocity @ rotation)
        self._twists.publish(twist)
