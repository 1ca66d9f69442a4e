"""The Gymnasium environment. Importing this module needs the `sim` extra."""

import math
from collections import deque
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from policy_trt.flight.messages import Setpoint
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import (
    Pose,
    euler_from_rotation,
    norm,
    quaternion_from_rotation,
    rotation_from_euler,
)
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.depth_camera import DEFAULT_CAMERA, FAIR, RANGE_M, DepthCamera
from policy_trt.sim.estimator import Estimator
from policy_trt.sim.layouts import Layout, generate_world
from policy_trt.sim.vehicles import VEHICLES, Vehicle, VehicleKind
from policy_trt.sim.world import LEG_M, World

Observation = dict[str, np.ndarray]

COLLISION_DISTANCE_M = 0.2
_FAR_M, _FAST, _LONG_S = 1e5, 1e3, 1e7
_GUST_S = 1.0
_HARDEST_TOUCHDOWN_M_S, _STEEPEST_STAND = 0.8, math.tan(math.radians(12))


class ForestEnv(gymnasium.Env[Observation, np.ndarray]):
    """A vehicle with a depth camera. One step is one control period.

    The action is a setpoint: position, velocity, acceleration, yaw and yaw rate, in SI units in
    the z-up world. The reward is the distance gained towards the goal. An episode ends on
    collision; when to call it arrived or timed out is left to whoever flies.

    Observations and actions are in odometry's frame, which `conditions` can make drift from the
    world's. The camera's size and rate are those given here, not those of `conditions`.
    """

    def __init__(
        self,
        world: World | Layout = "sparse",
        vehicle: VehicleKind | type[Vehicle] = "ideal",
        control_rate: float = 50.0,
        camera_rate: float = 30.0,
        camera: Camera = DEFAULT_CAMERA,
        body_from_camera: Pose | None = None,
        start_yaw: float = 0.0,
        collision_distance: float = COLLISION_DISTANCE_M,
        conditions: Conditions = FAIR,
    ) -> None:
        self.conditions = conditions
        self._world_or_layout = world
        self._vehicle_type = VEHICLES[vehicle] if isinstance(vehicle, str) else vehicle
        self._period, self._camera_period = 1 / control_rate, 1 / camera_rate
        self._depth_camera = DepthCamera(camera, conditions)
        mounting = body_from_camera or Pose(np.zeros(3), np.eye(3))
        errors = np.radians(
            [conditions.roll_error_deg, conditions.pitch_error_deg, conditions.yaw_error_deg]
        )
        self._body_from_camera = Pose(
            mounting.position,
            rotation_from_euler(*(errors + euler_from_rotation(mounting.rotation))),
        )
        self._start_yaw, self._collision_distance = start_yaw, collision_distance
        self.camera = camera
        # Whoever flies sets this for a take-off or a landing. At other times the ground is hit.
        self.may_touch_down = False
        self._stood_at: np.ndarray | None = None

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
            odometry_stamp=box(_LONG_S, 1),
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
        self.may_touch_down = self.is_standing
        self.vehicle.trim(np.array([0, self.conditions.wind, 0]))
        # A stream of its own leaves the camera's noise the same in any weather.
        self._weather = np.random.default_rng(None if seed is None else [seed, 1])
        self._estimator = Estimator(self.world.start, self.conditions, self._weather)
        self._gust, self._walked_s = np.zeros(3), np.zeros(len(self.world.people))
        self.scene = self.world.with_people_placed(self._walked_s)
        self._steps, self._frames_taken = 0, 1
        # It has hovered here for a while, so one frame and one report have already come through.
        pose = self.vehicle.pose
        self._camera_delay = max(self.vehicle.camera_delay + self.conditions.stamp_error, 0)
        self._frames = deque([(-self._camera_delay, self._photograph(pose))])
        self._reports = deque([(-self.conditions.odometry_delay, pose, self.vehicle.velocity)])
        return self._observe()

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        before = norm(self.world.goal - self.vehicle.position)
        self._blow()
        setpoint = self._estimator.in_true_frame(Setpoint.from_vector(np.array(action, float)))
        self.vehicle.follow(setpoint, self._period)
        has_crashed = self._meet_the_ground()
        self._steps += 1
        time, pose = self._steps * self._period, self.vehicle.pose
        self._walk(pose.position)
        self._estimator.follow(pose.position)
        self._reports.append((time, *self._estimator.estimated(pose, self.vehicle.velocity)))
        if time >= self._frames_taken * self._camera_period - 1e-9:
            self._frames_taken += 1
            self._frames.append((time, self._photograph(pose)))
        _keep_newest_by(time - self._camera_delay, self._frames)
        _keep_newest_by(time - self.conditions.odometry_delay, self._reports)
        observation, info = self._observe()
        reward = before - norm(self.world.goal - self.vehicle.position)
        return (
            observation,
            reward,
            has_crashed or info["clearance"] < self._collision_distance,
            False,
            info,
        )

    @property
    def is_standing(self) -> bool:
        place = self.vehicle.position
        return bool(place[2] <= self.world.ground_at(place) + LEG_M + 1e-9)

    def _meet_the_ground(self) -> bool:
        """Returns whether that broke the vehicle."""
        vehicle, hills = self.vehicle, self.world.hills
        if not (self.may_touch_down and self.is_standing):
            self._stood_at = None
            return False
        is_hard = self._stood_at is None and norm(vehicle.velocity) > _HARDEST_TOUCHDOWN_M_S
        if self._stood_at is None:
            self._stood_at = np.array(
                [*vehicle.position[:2], self.world.ground_at(vehicle.position) + LEG_M]
            )
        vehicle.stand_at(self._stood_at)
        return is_hard or bool(hills and hills.slope_at(vehicle.position) > _STEEPEST_STAND)

    @property
    def is_anyone_walking(self) -> bool:
        people = self.world.people
        to_walk_s = np.hypot(*(people[:, 2:4] - people[:, :2]).T) / people[:, 4]
        return bool(((self._walked_s > 0) & (self._walked_s < to_walk_s)).any())

    def _blow(self) -> None:
        kept = math.exp(-self._period / _GUST_S)
        fresh = self._weather.standard_normal(2) * self.conditions.gusts * math.sqrt(1 - kept**2)
        self._gust[:2] = kept * self._gust[:2] + fresh
        self.vehicle.wind = self._gust + np.array([0, self.conditions.wind, 0])

    def _walk(self, vehicle: np.ndarray) -> None:
        if len(people := self.world.people):
            is_near = np.hypot(*(people[:, :2] - vehicle[:2]).T) < people[:, 5]
            self._walked_s += self._period * (is_near | (self._walked_s > 0))
        self.scene = self.world.with_people_placed(self._walked_s)

    def _photograph(self, body: Pose) -> np.ndarray:
        camera, pose = self._depth_camera, body.compose(self._body_from_camera)
        self.last_photographed_from = pose
        if self.vehicle.has_stereo_camera:
            return camera.photograph(self.scene, pose, self._frames_taken, self.np_random)
        return camera.render(self.scene, pose)

    def _observe(self) -> tuple[Observation, dict[str, Any]]:
        (taken_at, depth), (reported_at, pose, velocity) = self._frames[0], self._reports[0]
        observation = {
            "depth": depth.copy(),
            "depth_stamp": np.array([taken_at + self.conditions.stamp_error]),
            "time": np.array([self._steps * self._period]),
            "odometry_stamp": np.array([reported_at]),
            "position": pose.position.copy(),
            "orientation_xyzw": quaternion_from_rotation(pose.rotation),
            "velocity": velocity.copy(),
            "goal": self.world.goal.copy(),
        }
        clearance = self.scene.clearance_of_things if self.may_touch_down else self.scene.clearance
        return observation, {"clearance": min(clearance(self.vehicle.position), RANGE_M)}


def _keep_newest_by(time: float, queue: deque[Any]) -> None:
    """Leaves in front the last entry that is not after `time`. Each begins with its own time."""
    while len(queue) > 1 and queue[1][0] <= time + 1e-9:
        queue.popleft()
