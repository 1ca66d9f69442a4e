"""The node that plays a world and a camera, on a vehicle of its own or on a simulated autopilot."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String

from policy_trt.flight.messages import State
from policy_trt.ros import messages, parameters, qos
from policy_trt.ros.tools.simulation.carried_camera import CarriedCamera
from policy_trt.ros.tools.simulation.own_vehicle import OwnVehicle
from policy_trt.ros.tools.simulation.settings import FRAME_ID, SimSettings
from policy_trt.sim.sensors import UsersSensors
from policy_trt.vehicle.node_settings import NODE_NAME


class SimNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("sim", **options)
        parameters.declare_settings(self, SimSettings)
        settings = parameters.read_settings(self, SimSettings)
        flown = settings.of_the_node(self.get_namespace())
        self._world, self._goal_is_due = settings.world(flown.mission), False
        self._sends_goal = settings.send_goal and not flown.mission
        self._sensors = UsersSensors(flown)
        self._camera_info = messages.camera_info(
            settings.conditions(flown).camera(flown.camera_fov_deg)
        )
        self._depth = self.create_publisher(Image, "depth/image", qos.RELIABLE)
        self._info = self.create_publisher(CameraInfo, "depth/camera_info", qos.RELIABLE)
        self._goal = self.create_publisher(PoseStamped, "goal_pose", qos.RELIABLE)
        self.create_subscription(String, f"{NODE_NAME}/state", self._on_state, qos.LATCHED)
        self.create_timer(0.5, self._send_goal)
        player = OwnVehicle if settings.autopilot == "none" else CarriedCamera
        self._player = player(self, settings, flown, self._world, self._publish_depth)

    def destroy_node(self) -> None:
        if isinstance(self._player, CarriedCamera) and self._player.thread:
            self._player.thread.stop()
        super().destroy_node()

    def _on_state(self, message: String) -> None:
        state = State.announced_in(message.data)
        self._goal_is_due = self._sends_goal and state is State.READY
        if isinstance(self._player, OwnVehicle):
            self._player.state = state

    def _send_goal(self) -> None:
        if self._goal_is_due:
            goal = PoseStamped(header=messages.header(self.get_clock().now().nanoseconds, FRAME_ID))
            messages.set_xyz(goal.pose.position, self._world.goal)
            self._goal.publish(goal)

    def _publish_depth(self, pixels: np.ndarray, time_ns: int) -> None:
        image = messages.depth_image(self._sensors.pixels(pixels))
        self._camera_info.header = image.header = messages.header(time_ns, "camera_optical")
        self._info.publish(self._camera_info)
        self._depth.publish(image)
