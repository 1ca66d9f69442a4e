"""The simulator's camera, carried by a simulated PX4 or ArduPilot."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry as OdometryMessage
from rosgraph_msgs.msg import Clock

from policy_trt.errors import InputError
from policy_trt.flight.messages import Odometry
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.geometry.frames import Pose, rotation_from_quaternion
from policy_trt.ros import messages, qos
from policy_trt.ros.node_thread import NodeThread
from policy_trt.ros.tools.simulation.other_sensors import OtherSensors
from policy_trt.ros.tools.simulation.settings import PublishDepth, SimSettings
from policy_trt.ros.vehicles.px4 import px4_topic
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.environment import COLLISION_DISTANCE_M
from policy_trt.sim.vehicles import VEHICLES
from policy_trt.sim.world import World
from policy_trt.vehicle import inputs
from policy_trt.vehicle.mavlink.odometry import ODOMETRY_STREAMS, OdometryReader
from policy_trt.vehicle.mavlink.peer import SIMULATED_CAMERA, Peer
from policy_trt.vehicle.mavlink.port import Port
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.twist import TwistReader

# Odometry comes every 10 or 20 ms, which makes this 25 to 33 frames a second.
_LEAST_FRAME_GAP_S = 0.028
# PX4's own time counts from its boot, and its synchronised time from 1970.
_LONGEST_UPTIME_S = 1e8


class CarriedCamera:
    """A camera at the pose that the autopilot estimates, which is the only pose it publishes.

    It commands nothing. Frames and /clock follow that odometry, and so keep any pace it has.
    """

    def __init__(
        self,
        node: Any,
        settings: SimSettings,
        flown: NodeSettings,
        world: World,
        publish_depth: PublishDepth,
    ) -> None:
        self._node, self._world, self._publish_depth = node, world, publish_depth
        conditions, self._mounting = settings.conditions(flown), flown.body_from_camera()
        self._camera = DepthCamera(conditions.camera(flown.camera_fov_deg), conditions)
        self._delay_ns = round(flown.depth_stamp_delay * 1e9)
        self._is_stereo = VEHICLES[settings.vehicle].has_stereo_camera
        self._rng = np.random.default_rng(settings.seed)
        self._others = OtherSensors(node, flown, conditions, self._is_stereo, settings.seed)
        self._clock = settings.publish_clock and node.create_publisher(
            Clock, "/clock", qos.RELIABLE
        )
        self._frame_time, self._is_touching = -math.inf, False
        self.thread: NodeThread | None = None
        self._has_own_stamps = bool(self._clock) or settings.autopilot != "px4"
        if settings.autopilot == "mavlink":
            self._follow_mavlink(settings.camera_url)
            return
        if settings.autopilot == "px4":
            kind, topic = px4_topic("VehicleOdometry", "out/vehicle_odometry")
            read: Callable[[Any], Odometry] = inputs.odometry_from_px4
        else:
            kind, topic = OdometryMessage, "mavros/local_position/odom"
            read = partial(inputs.odometry_from, twist=TwistReader("body"))
        node.create_subscription(kind, topic, lambda m: self._on_odometry(read(m)), qos.NEWEST)

    def _follow_mavlink(self, url: str) -> None:
        peer = Peer(Port(url, SIMULATED_CAMERA), 0, None if self._clock else time.time)
        reader = OdometryReader(peer, "")

        def step() -> None:
            peer.streams = ODOMETRY_STREAMS.get(peer.autopilot, {})
            for odometry in list(filter(None, map(reader.read, peer.receive())))[-1:]:
                self._on_odometry(odometry)

        self.thread = NodeThread(self._node, "mavlink", step)
        self.thread.start()

    def _on_odometry(self, odometry: Odometry) -> None:
        now_ns = round(odometry.stamp * 1e9) if self._has_own_stamps else time.time_ns()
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
            pose = Pose(odometry.position, rotation).compose(self._mounting)
            depth = self._camera.render(self._world, pose)
            pixels = self._camera.as_stereo(depth, self._rng) if self._is_stereo else depth
            self._publish_depth(pixels, now_ns + self._delay_ns)
            self._others.publish(self._world, Pose(odometry.position, rotation), now_ns)
            self._check_clearance(odometry.position)

    def _check_clearance(self, position: np.ndarray) -> None:
        # The autopilot has a ground of its own, but flies through our trees unharmed.
        aloft = np.array([*position[:2], math.inf])
        is_touching = self._world.clearance(aloft) < COLLISION_DISTANCE_M
        if is_touching and not self._is_touching:
            self._node.get_logger().error("The vehicle has hit an obstacle.")
        self._is_touching = is_touching
