"""What all stand-ins share: a simulated vehicle, its camera, and a ground station."""

import array
from dataclasses import dataclass

import numpy as np
from geometry_msgs.msg import Point, PoseStamped, Quaternion, Vector3
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from policy_trt.flight.messages import Setpoint
from support.autopilots.airframe import Airframe, EstimatorFrame, quaternion_wxyz
from support.stage import STEP_S, Stage

BEST_EFFORT = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_STEPS_PER_FRAME = 3
# A command that is older than this no longer guards the vehicle.
_FRESH_S = 0.1


def halting_after(timeout, command, age):
    """The command carried forward at its velocity, and at rest from `timeout` on."""
    position, moves = (
        command.position + command.velocity * min(age - STEP_S, timeout),
        age < timeout,
    )
    return Setpoint(
        position, command.velocity * moves, command.acceleration * moves, command.yaw, 0.0
    )


def vector(field):
    return np.array([field.x, field.y, field.z])


def _xyz(kind, values):
    return kind(**dict(zip("xyz", map(float, values), strict=True)))


@dataclass(frozen=True)
class Received:
    """A command in the true frame, and where the vehicle was when it came."""

    command: Setpoint
    vehicle_position: np.ndarray
    message: object


class StandIn(Stage):
    """Obeys the node's last command, or else the sticks, which ask for a velocity."""

    def __init__(self, namespace, airframe="realistic", in_step=True):
        super().__init__(namespace, in_step)
        self.airframe = Airframe(airframe)
        self.vehicle = self.airframe.vehicle
        self.frame = EstimatorFrame()
        self.link_is_up = self.sends_odometry = self.sends_depth = True
        self.second_source, self.node_parameters = None, {}
        self.stick = np.zeros(3)
        self.received, self.breaches = [], set()
        self.messages_heard, self.coasted_m = 0, 0.0
        self._heard_at = self._commanded_at = 0.0
        self._command = None
        self._held, self._manual_velocity = self.vehicle.position, self.stick

        self._depth = self.node.create_publisher(Image, "depth/image", 5)
        self._goals = self.node.create_publisher(PoseStamped, "goal_pose", LATCHED)
        self._second_odometry = self.node.create_publisher(Odometry, "odom", 20)

    # For each protocol.

    obeys = True

    def publish_odometry(self, estimate):
        raise NotImplementedError

    def supervise(self):
        """Called once a step."""

    def kept_in_force(self, command, age):
        """What is flown when the last command is `age` seconds old."""
        return command

    def listen(self, kind, topic, callback, profile):
        def hear(message):
            if self.link_is_up:
                self.count_message()
                callback(message)

        self.node.create_subscription(kind, topic, hear, profile)

    def count_message(self):
        self.messages_heard, self._heard_at = self.messages_heard + 1, self.time

    def require(self, holds, rule):
        if not holds:
            self.breaches.add(rule)

    def accept(self, command, message):
        self.require(np.isfinite(command.as_vector()).all(), "every value is finite")
        self.received.append(Received(self.frame.in_truth(command), self.vehicle.position, message))
        self._command, self._commanded_at = command, self.time

    def forget_command(self):
        self._command = None

    def ros_odometry(self, estimate):
        message = Odometry(header=self.header("map"), child_frame_id="base_link")
        w, x, y, z = quaternion_wxyz(estimate.rotation)
        message.pose.pose.position = _xyz(Point, estimate.position)
        message.pose.pose.orientation = Quaternion(w=w, x=x, y=y, z=z)
        message.twist.twist.linear = _xyz(Vector3, estimate.rotation.T @ estimate.velocity)
        return message

    # For the tests.

    @property
    def speed(self):
        return np.linalg.norm(self.vehicle.velocity)

    def until_silence(self):
        self.until(lambda: self.time - self._heard_at > 1)

    def leave_goal(self, true_position):
        message = PoseStamped(header=self.header("map"))
        message.pose.position = _xyz(Point, self.frame.place(true_position))
        self._goals.publish(message)

    def send_goal(self, true_position):
        self.until(self._goals.get_subscription_count)
        self.leave_goal(true_position)

    def reset_estimator(self, frame):
        """An autopilot moves the command in force along with its estimate."""
        if self._command:
            self._command = frame.in_estimate(self.frame.in_truth(self._command))
        self.frame = frame

    def play(self):
        target = self._target()
        self.airframe.follow(target, STEP_S)
        is_fresh = self._command and self.time - self._commanded_at < _FRESH_S
        if self.obeys and not is_fresh and target.velocity.any():
            self.coasted_m += self.speed * STEP_S
        self.supervise()
        if self.sends_odometry and self.link_is_up:
            self.publish_odometry(self.frame.estimate(self.vehicle))
        if self.second_source:
            estimate = self.second_source.estimate(self.vehicle)
            self._second_odometry.publish(self.ros_odometry(estimate))
        if self.sends_depth and self.steps % _STEPS_PER_FRAME == 0:
            self._publish_depth(self.airframe.depth_in_metres())

    def _target(self):
        if self.obeys and self._command:
            self._held, self._manual_velocity = self.vehicle.position, np.zeros(3)
            return self.kept_in_force(
                self.frame.in_truth(self._command), self.time - self._commanded_at
            )
        if not self.obeys:
            self._manual_velocity = self.stick
        self._held = self._held + self._manual_velocity * STEP_S
        return Setpoint(self._held, self._manual_velocity, np.zeros(3), self.vehicle.yaw, 0.0)

    def _publish_depth(self, pixels):
        height, width = pixels.shape
        image = Image(header=self.header("camera"), height=height, width=width, encoding="32FC1")
        image.step, image.data = 4 * width, array.array("B", pixels.tobytes())
        self._depth.publish(image)
