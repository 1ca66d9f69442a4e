"""The simulator's camera, carried by a simulated PX4."""

import math
import time
from typing import Any

import numpy as np
from rosgraph_msgs.msg import Clock

from policy_trt.errors import InputError
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.geometry.frames import Pose, rotation_from_quaternion
from policy_trt.ros import messages, qos
from policy_trt.ros.tools.simulation.settings import PublishDepth, SimSettings
from policy_trt.ros.vehicles.px4 import px4_topic
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.environment import COLLISION_DISTANCE_M
from policy_trt.sim.vehicles import VEHICLES
from policy_trt.sim.world import World
from policy_trt.vehicle import inputs

# Odometry comes every 10 ms or so, which makes this about 30 frames a second.
_LEAST_FRAME_GAP_S = 0.028
# PX4's own time counts from its boot, and its synchronised time from 1970.
_LONGEST_UPTIME_S = 1e8


class Px4Camera:
    """A camera at the pose that PX4 estimates, which is the only pose it publishes.

    It sends PX4 nothing. Frames and /clock follow PX4's odometry, and so keep any pace it has.
    """

    def __init__(
        self, node: Any, settings: SimSettings, world: World, publish_depth: PublishDepth
    ) -> None:
        self._node, self._world, self._publish_depth = node, world, publish_depth
        self._camera = DepthCamera(settings.camera())
        self._is_stereo = VEHICLES[settings.vehicle].has_stereo_camera
        self._rng = np.random.default_rng(settings.seed)
        self._clock = settings.publish_clock and node.create_publisher(
            Clock, "/clock", qos.RELIABLE
        )
        self._frame_time, self._is_touching = -math.inf, False
        kind, topic = px4_topic("VehicleOdometry", "out/vehicle_odometry")
        node.create_subscription(kind, topic, self._on_odometry, qos.NEWEST)

    def _on_odometry(self, message: Any) -> None:
        odometry = inputs.odometry_from_px4(message)
        now_ns = round(odometry.stamp * 1e9) if self._clock else time.time_ns()
        if self._clock:
            if odometry.stamp > _LONGEST_UPTIME_S:
                raise InputError(
                    "PX4 shifts its stamps to the system's clock, so they do not tell the "
                    "simulation's time. Type `param set UXRCE_DDS_SYNCT 0` in PX4's shell and "
                    "restart it, or launch with use_sim_time:=false."
                )
            self._clock.publish(Clock(clock=messages.stamp(now_ns)))
        is_due = not 0 <= now_ns * 1e-9 - self._frame_time < _LEAST_FRAME_GAP_S
        if is_due and not why_unusable(odometry):
            self._frame_time = now_ns * 1e-9
            rotation = rotation_from_quaternion(odometry.orientation_xyzw)
            depth = self._camera.render(self._world, Pose(odometry.position, rotation))
            self._publish_depth(
                self._camera.as_stereo(depth, self._rng) if self._is_stereo else depth, now_ns
            )
            self._check_clearance(odometry.position)

    def _check_clearance(self, position: np.ndarray) -> None:
        # PX4 has a ground of its own, but flies through our trees unharmed.
        aloft = np.array([*position[:2], math.inf])
        is_touching = self._world.clearance(aloft) < COLLISION_DISTANCE_M
        if is_touching and not self._is_touching:
            self._node.get_logger().error("The vehicle has hit an obstacle.")
        self._is_touching = is_touching
