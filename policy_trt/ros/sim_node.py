"""The node that plays the vehicle and its camera, in real time."""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, String
from trajectory_msgs.msg import MultiDOFJointTrajectory

from policy_trt.documents import Document, Real, Whole
from policy_trt.errors import InputError
from policy_trt.flight import inputs
from policy_trt.flight.node_settings import NODE_NAME
from policy_trt.flight.settings import setting
from policy_trt.flight.signals import Setpoint
from policy_trt.flight.states import State
from policy_trt.planning.camera import Camera
from policy_trt.ros import messages, parameters, qos
from policy_trt.sim.environment import ForestEnv, Observation
from policy_trt.sim.vehicles import VehicleKind
from policy_trt.sim.world import Layout, World, generate_world, read_worlds

_RATE_HZ = 100.0
_SETPOINT_LIFE_S = 0.1
_FRAME_ID = "odom"


class SimSettings(Document):
    layout: Layout = setting("sparse", "The kind of seeded world.")
    seed: Whole = setting(0, "Of the world; with `worlds`, the index of the one to fly.", "", 0)
    worlds: str = setting("", "A JSON file of worlds, in place of a seeded one.")
    vehicle: VehicleKind = setting("ideal", "`realistic` adds lag, drag and stereo flaws.")
    send_goal: bool = setting(True, "Send the world's goal once the policy node is ready.")
    start_yaw_deg: Real = setting(0.0, "The heading at the start.", "°", -360, 360)
    image_width: Whole = setting(160, "Of the depth image, which is 90° across.", "px", 16, 1280)
    image_height: Whole = setting(90, "Of the depth image.", "px", 16, 720)
    twist_frame: Literal["body", "world"] = setting("body", "The frame of odometry's velocity.")

    def world(self) -> World:
        if not self.worlds:
            return generate_world(self.layout, np.random.default_rng([self.seed, 0]))
        stored = read_worlds(Path(self.worlds).expanduser())
        if self.seed >= len(stored):
            raise InputError(f"{self.worlds} holds {len(stored)} worlds. Lower `seed`.")
        return stored[self.seed]


class SimNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("sim", **options)
        parameters.declare_settings(self, SimSettings)
        self._settings = settings = parameters.read_settings(self, SimSettings)
        camera = Camera.from_fov(settings.image_width, settings.image_height, 90)
        start_yaw = math.radians(settings.start_yaw_deg)
        self._env = ForestEnv(
            settings.world(), settings.vehicle, _RATE_HZ, camera=camera, start_yaw=start_yaw
        )
        self._seen, _ = self._env.reset(seed=settings.seed)
        self._setpoint = Setpoint(self._env.world.start, np.zeros(3), np.zeros(3), start_yaw, 0.0)
        self._began = self._setpoint_time = self._now()
        self._depth_stamp = math.nan
        self._goal_is_due, self._crashed = False, False

        self._odometry = self.create_publisher(Odometry, "odom", qos.RELIABLE)
        self._depth = self.create_publisher(Image, "depth/image", qos.RELIABLE)
        self._info = self.create_publisher(CameraInfo, "depth/camera_info", qos.RELIABLE)
        self._goal = self.create_publisher(PoseStamped, "goal_pose", qos.RELIABLE)
        self.create_subscription(
            MultiDOFJointTrajectory, f"{NODE_NAME}/setpoint", self._on_setpoint, qos.NEWEST
        )
        self.create_subscription(String, f"{NODE_NAME}/state", self._on_state, qos.LATCHED)
        self.create_timer(1 / _RATE_HZ, self._step)
        self.create_timer(0.5, self._send_goal)

    def _now(self) -> float:
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def _on_setpoint(self, message: Any) -> None:
        self._setpoint = messages.setpoint_from(message.points[0])
        self._setpoint_time = inputs.seconds(message.header.stamp)

    def _on_state(self, message: String) -> None:
        self._goal_is_due = self._settings.send_goal and message.data.startswith(State.READY.value)

    def _send_goal(self) -> None:
        if self._goal_is_due:
            goal = PoseStamped(header=self._header(_FRAME_ID))
            messages.set_xyz(goal.pose.position, self._env.world.goal)
            self._goal.publish(goal)

    def _action(self, time: float) -> np.ndarray:
        """The last setpoint carried forward, or a hold once it is stale."""
        last, age = self._setpoint, time - self._setpoint_time
        position = last.position + last.velocity * min(age, _SETPOINT_LIFE_S)
        fresh = age < _SETPOINT_LIFE_S
        return Setpoint(
            position, last.velocity * fresh, last.acceleration * fresh, last.yaw, 0.0
        ).as_vector()

    def _step(self) -> None:
        now = self._now()
        # After a long stall, skip time; after a short one, catch up.
        self._began = max(self._began, now - self._seen["time"][0] - 0.5)
        while not self._crashed and self._began + self._seen["time"][0] + 1 / _RATE_HZ <= now:
            action = self._action(self._began + self._seen["time"][0] + 1 / _RATE_HZ)
            self._seen, _, self._crashed, _, _ = self._env.step(action)
            if self._crashed:
                self.get_logger().error("The vehicle has collided, and its sensors have stopped.")
        if not self._crashed:
            self._publish_odometry(self._seen)
            if self._seen["depth_stamp"][0] != self._depth_stamp:
                self._depth_stamp = self._seen["depth_stamp"][0]
                self._publish_depth(self._seen["depth"])

    def _header(self, frame_id: str, sim_time: float | None = None) -> Header:
        time = self._now() if sim_time is None else self._began + sim_time
        return Header(stamp=Time(nanoseconds=max(round(time * 1e9), 0)).to_msg(), frame_id=frame_id)

    def _publish_odometry(self, seen: Observation) -> None:
        message = Odometry(
            header=self._header(_FRAME_ID, seen["time"][0]), child_frame_id="base_link"
        )
        pose, velocity = message.pose.pose, seen["velocity"]
        messages.set_xyz(pose.position, seen["position"])
        q = pose.orientation
        q.x, q.y, q.z, q.w = seen["orientation_xyzw"].tolist()
        if self._settings.twist_frame == "body":
            velocity = velocity @ self._env.vehicle.pose.rotation
        messages.set_xyz(message.twist.twist.linear, velocity)
        self._odometry.publish(message)

    def _publish_depth(self, pixels: np.ndarray) -> None:
        header = self._header("camera_optical", self._depth_stamp)
        info, image = messages.camera_info(self._env.camera), messages.depth_image(pixels)
        info.header = image.header = header
        self._info.publish(info)
        self._depth.publish(image)
