"""A stand-in for everything around the real node, which runs in its own process."""

import array
import itertools
from collections import defaultdict

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.srv import GetState
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image
from trajectory_msgs.msg import MultiDOFJointTrajectory

from policy_trt.ros import messages
from policy_trt.vehicle import inputs
from support.flying import START
from support.stage import Stage


class Bench(Stage):
    """Plays an ideal vehicle over open ground, and keeps all that the node says."""

    def __init__(self, namespace, in_step=False):
        super().__init__(namespace, in_step)
        self.heard = defaultdict(list)
        self.listen(MultiDOFJointTrajectory, "policy_trt/setpoint")
        self.listen(DiagnosticArray, "/diagnostics")
        self.depth = self.node.create_publisher(Image, "depth/image", 5)
        self.odometry = self.node.create_publisher(Odometry, "odom", 5)
        self.goals = self.node.create_publisher(PoseStamped, "goal_pose", 5)
        self.sends_depth = self.sends_odometry = True
        self._distances = itertools.count(900)

    def play(self):
        if self.sends_odometry:
            self.odometry.publish(self.pose())
        # Three steps in five make 30 frames a second.
        if self.sends_depth and self.steps % 5 in (0, 2, 4):
            self.depth.publish(self.image())

    def listen(self, kind, topic, profile=100):
        self.node.create_subscription(kind, topic, self.heard[topic].append, profile)
        return self.heard[topic]

    def image(self, **changes):
        data = array.array("B", np.full((90, 160), 20_000, np.uint16).tobytes())
        fields = {"height": 90, "width": 160, "step": 320, "encoding": "16UC1", "data": data}
        return Image(header=self.header(), **{**fields, **changes})

    def pose(self):
        message = Odometry(header=self.header("odom"))
        messages.set_xyz(message.pose.pose.position, START)
        if self.setpoints:
            point = self.setpoints[-1].points[0]
            messages.set_xyz(
                message.pose.pose.position, inputs.xyz(point.transforms[0].translation)
            )
            messages.set_xyz(message.twist.twist.linear, inputs.xyz(point.velocities[0].linear))
        return message

    @property
    def setpoints(self):
        return self.heard["policy_trt/setpoint"]

    @property
    def commands(self):
        return np.array([messages.setpoint_from(m.points[0]).as_vector() for m in self.setpoints])

    @property
    def speed(self):
        points = self.setpoints[-1].points if self.setpoints else []
        return np.linalg.norm(inputs.xyz(points[0].velocities[0].linear)) if points else 0

    def send_goal(self, goal=None):
        """By default a far one, and never the same twice."""
        message = PoseStamped()
        messages.set_xyz(message.pose.position, goal or (next(self._distances), 0, 2))
        self.goals.publish(message)

    def take_off(self, goal=None):
        self.until(self.goals.get_subscription_count)
        self.send_goal(goal)
        self.until(lambda: self.state == "flying" and self.speed > 1)

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, f"policy_trt/{service}")
        self.until(client.service_is_ready)
        self.until_the_node_knows_our_clients()
        future = client.call_async(kind.Request(**request))
        self.until(future.done)
        return future.result()

    def until_the_node_knows_our_clients(self):
        # Fast DDS drops the reply to a client that the server has yet to discover, and a transition
        # cannot be asked for twice. Clients are announced in order, so a newer one's reply will do.
        probe, replies = self.node.create_client(GetState, "policy_trt/get_state"), []
        asking = self.node.create_timer(
            0.1, lambda: replies.append(probe.call_async(GetState.Request()))
        )
        self.until(lambda: any(reply.done() for reply in replies))
        self.node.destroy_timer(asking)
