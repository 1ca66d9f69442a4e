"""The Gymnasium environment. Importing this module needs the `sim` extra."""

from collections import deque
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from policy_trt.flight.signals import Setpoint
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose, norm, quaternion_from_rotation
from policy_trt.sim.depth_camera import DEFAULT_CAMERA, RANGE_M, DepthCamera
from policy_trt.sim.vehicles import VEHICLES, VehicleKind
from policy_trt.sim.world import Layout, World, generate_world

Observation = dict[str, np.ndarray]

COLLISION_DISTANCE_M = 0.2
_FAR_M, _FAST, _LONG_S = 1e5, 1e3, 1e7


class ForestEnv(gymnasium.Env[Observation, np.ndarray]):
    """A vehicle with a depth camera. One step is one control period.

    The action is a setpoint: position, velocity, acceleration, yaw and yaw rate, in SI units in
    the z-up world. The reward is the distance gained towards the goal. An episode ends on
    collision; when to call it arrived or timed out is left to whoever flies.
    """

    def __init__(
        self,
        world: World | Layout = "sparse",
        vehicle: VehicleKind = "ideal",
        control_rate: float = 50.0,
        camera_rate: float = 30.0,
        camera: Camera = DEFAULT_CAMERA,
        body_from_camera: Pose | None = None,
        start_yaw: float = 0.0,
        collision_distance: float = COLLISION_DISTANCE_M,
    ) -> None:
        self._world_or_layout = world
        self._vehicle_type = VEHICLES[vehicle]
        self._period, self._camera_period = 1 / control_rate, 1 / camera_rate
        self._depth_camera = DepthCamera(camera)
        self._body_from_camera = body_from_camera or Pose(np.zeros(3), np.eye(3))
        self._start_yaw, self._collision_distance = start_yaw, collision_distance
        self.camera = camera

        def box(limit: float, size: int) -> spaces.Box:
            return spaces.Box(-limit, limit, (size,), np.float64)

        image = (camera.height, camera.width)
        stereo = self._vehicle_type.has_stereo_camera
        limits = np.array([_FAR_M] * 3 + [_FAST] * 8)
        self.action_space = spaces.Box(-limits, limits, dtype=np.float64)
        self.observation_space: spaces.Space[Any] = spaces.Dict(
            depth=spaces.Box(0, 65535, image, np.uint16)
            if stereo
            else spaces.Box(0, RANGE_M, image, np.float32),
            depth_stamp=box(_LONG_S, 1),
            time=box(_LONG_S, 1),
            position=box(_FAR_M, 3),
            orientation_xyzw=box(1, 4),
            velocity=box(_FAST, 3),
            goal=box(_FAR_M, 3),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        chosen = self._world_or_layout
        self.world = chosen if isinstance(chosen, World) else generate_world(chosen, self.np_random)
        self.vehicle = self._vehicle_type(self.world.start, self._start_yaw)
        self._steps, self._frames_taken = 0, 1
        # It has hovered here for a while, so one frame has already come through.
        pose = self.vehicle.pose
        self._frames = deque([(-self.vehicle.camera_delay, self._photograph(pose))])
        return self._observe(pose)

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        before = norm(self.world.goal - self.vehicle.position)
        self.vehicle.follow(Setpoint.from_vector(np.array(action, float)), self._period)
        self._steps += 1
        time, pose = self._steps * self._period, self.vehicle.pose
        if time >= self._frames_taken * self._camera_period - 1e-9:
            self._frames_taken += 1
            self._frames.append((time, self._photograph(pose)))
        while (
            len(self._frames) > 1 and self._frames[1][0] + self.vehicle.camera_delay <= time + 1e-9
        ):
            self._frames.popleft()
        observation, info = self._observe(pose)
        reward = before - norm(self.world.goal - self.vehicle.position)
        return observation, reward, info["clearance"] < self._collision_distance, False, info

    def _photograph(self, body: Pose) -> np.ndarray:
        depth = self._depth_camera.render(self.world, body.compose(self._body_from_camera))
        if self.vehicle.has_stereo_camera:
            return self._depth_camera.as_stereo(depth, self.np_random)
        return depth

    def _observe(self, pose: Pose) -> tuple[Observation, dict[str, Any]]:
        stamp, depth = self._frames[0]
        observation = {
            "depth": depth.copy(),
            "depth_stamp": np.array([stamp]),
            "time": np.array([self._steps * self._period]),
            "position": pose.position.copy(),
            "orientation_xyzw": quaternion_from_rotation(pose.rotation),
            "velocity": self.vehicle.velocity.copy(),
            "goal": self.world.goal.copy(),
        }
        return observation, {"clearance": self.world.clearance(pose.position)}
