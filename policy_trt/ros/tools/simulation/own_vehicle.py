"""The simulator's own vehicle, as ROS topics."""

import math
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from trajectory_msgs.msg import MultiDOFJointTrajectory

from policy_trt.flight import messages as signals
from policy_trt.flight.messages import NEAR_THE_GROUND, Setpoint, State
from policy_trt.geometry.frames import rotation_from_quaternion
from policy_trt.ros import messages, qos
from policy_trt.ros.tools.simulation.other_sensors import OtherSensors
from policy_trt.ros.tools.simulation.settings import FRAME_ID, PublishDepth, SimSettings
from policy_trt.ros.tools.simulation.stepped_clock import SteppedClock
from policy_trt.sim.environment import ForestEnv, Observation
from policy_trt.sim.sensors import UsersSensors
from policy_trt.sim.vehicles import VEHICLES
from policy_trt.sim.world import World
from policy_trt.vehicle import inputs
from policy_trt.vehicle.node_settings import NODE_NAME, NodeSettings

_STEP_S = 0.01
_SETPOINT_LIFE_S, _LONGEST_CATCH_UP_S = 0.1, 0.5
# Enough to let a plan take its real time, and too little to matter to any watchdog.
_LEAD_STEPS = 5


class OwnVehicle:
    """Flies `~/setpoint` in real time. On its own clock it slows down when the node does."""

    def __init__(
        self,
        node: Any,
        settings: SimSettings,
        flown: NodeSettings,
        world: World,
        publish_depth: PublishDepth,
    ) -> None:
        self._node, self._publish_depth, self._sensors = node, publish_depth, UsersSensors(flown)
        self._twist_frame = settings.twist_frame or flown.twist_frame
        start_yaw = math.radians(settings.start_yaw_deg - flown.camera_yaw_deg)
        conditions = settings.conditions(flown)
        self._env = ForestEnv(
            world,
            settings.vehicle,
            1 / _STEP_S,
            camera=conditions.camera(flown.camera_fov_deg),
            body_from_camera=flown.body_from_camera(),
            start_yaw=start_yaw,
            collision_distance=flown.vehicle_radius,
            conditions=conditions,
        )
        is_stereo = VEHICLES[settings.vehicle].has_stereo_camera
        self._others = OtherSensors(node, flown, conditions, is_stereo, settings.seed)
        self._seen, _ = self._env.reset(seed=settings.seed)
        self._clock = SteppedClock(node, _STEP_S, _LEAD_STEPS) if settings.publish_clock else None
        self._setpoint = Setpoint(world.start, np.zeros(3), np.zeros(3), start_yaw, 0.0)
        self._began = self._setpoint_time = self._now()
        self._depth_stamp, self._crashed, self.state = math.nan, False, State.WAITING
        self._odometry = node.create_publisher(Odometry, "odom", qos.RELIABLE)
        node.create_subscription(
            MultiDOFJointTrajectory, f"{NODE_NAME}/setpoint", self._on_setpoint, qos.NEWEST
        )
        node.create_timer(_STEP_S, self._on_timer)

    def _now(self) -> float:
        clock = self._clock
        return float(clock.now_ns if clock else self._node.get_clock().now().nanoseconds) * 1e-9

    def _on_setpoint(self, message: Any) -> None:
        self._setpoint = messages.setpoint_from(message.points[0])
        self._setpoint_time = inputs.seconds(message.header.stamp)

    def _on_timer(self) -> None:
        if self._clock is None:
            self._fly_until(self._now())
        elif not self._clock.is_held_back():
            self._clock.advance()
            self._fly_until(self._now() + _STEP_S / 2)
            self._clock.publish()

    def _fly_until(self, now: float) -> None:
        # After a long stall, skip time; after a short one, catch up.
        self._began = max(self._began, now - self._seen["time"][0] - _LONGEST_CATCH_UP_S)
        while not self._crashed and (end := self._began + self._seen["time"][0] + _STEP_S) <= now:
            self._env.may_touch_down = self._env.is_standing or self.state in NEAR_THE_GROUND
            self._seen, _, self._crashed, _, _ = self._env.step(self._action(end))
            if self._crashed:
                self._node.get_logger().error(
                    "The vehicle has collided, and its sensors have stopped."
                )
        if not self._crashed:
            self._publish_odometry(self._seen)
            time_ns = self._stamp_ns(self._seen["time"][0])
            self._others.publish(self._env.scene, self._env.vehicle.pose, time_ns)
            if self._seen["depth_stamp"][0] != self._depth_stamp:
                self._depth_stamp = self._seen["depth_stamp"][0]
                self._publish_depth(self._seen["depth"], self._stamp_ns(self._depth_stamp))

    def _action(self, time: float) -> np.ndarray:
        """The last setpoint carried forward, or a hold once it is stale."""
        last, age = self._setpoint, time - self._setpoint_time
        position = last.position + last.velocity * min(age, _SETPOINT_LIFE_S)
        fresh = age < _SETPOINT_LIFE_S
        return Setpoint(
            position, last.velocity * fresh, last.acceleration * fresh, last.yaw, 0.0
        ).as_vector()

    def _stamp_ns(self, flown_s: float) -> int:
        return max(round((self._began + flown_s) * 1e9), 0)

    def _publish_odometry(self, seen: Observation) -> None:
        header = messages.header(self._stamp_ns(seen["time"][0]), FRAME_ID)
        message = Odometry(header=header, child_frame_id="base_link")
        motion = seen["position"], seen["orientation_xyzw"], seen["velocity"]
        reported = self._sensors.odometry(signals.Odometry(seen["time"][0], *motion))
        messages.set_pose(message.pose.pose, reported)
        velocity = reported.velocity_world
        if self._twist_frame == "body":
            velocity = velocity @ rotation_from_quaternion(reported.orientation_xyzw)
        messages.set_xyz(message.twist.twist.linear, velocity)
        self._odometry.publish(message)
