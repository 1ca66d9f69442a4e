"""What the camera and the odometry report during a benchmark, whatever the policy does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from policy_trt.flight.messages import DepthFrame, Odometry
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose, quaternion_from_rotation, rotation_from_euler
from policy_trt.settings import PilotSettings
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.world import World

CAMERA_RATE_HZ = 30.0
FOREST_FRAMES = 90
_DELAY_FRAMES = 0.5
FOREST_SIZE = (640, 480)
_AREA_PER_TREE_M2, _SIGHT_M = 9.0, 20.0
_HEIGHT_M = 2.0
_WEAVE_RAD = math.radians(15)


@dataclass(frozen=True)
class Scene:
    """Frames that repeat without a seam while the vehicle flies east, or hovers at a speed of 0."""

    frames: Sequence[np.ndarray]
    speed: float
    weave_rad: float = 0.0

    @property
    def goal(self) -> np.ndarray:
        return np.array([9000.0, 0.0, _HEIGHT_M])

    def body(self, step: float, lap: int) -> Pose:
        position = np.array([self.speed * step / CAMERA_RATE_HZ, 0.0, _HEIGHT_M])
        yaw = self.weave_rad * math.sin(math.tau * step / lap)
        return Pose(position, rotation_from_euler(yaw=yaw))

    def step_at(self, x: float, step: int) -> int:
        """The frame that was taken nearest to `x`, or in a hover the one whose turn it is."""
        return (round(x * CAMERA_RATE_HZ / self.speed) if self.speed else step) % len(self.frames)

    def signals(self, step: int) -> tuple[Odometry, DepthFrame]:
        """A frame, and the odometry of when it arrives. As in flight, that is the newer one."""
        arrival = step + _DELAY_FRAMES
        body, velocity = self.body(arrival, len(self.frames)), np.array([self.speed, 0.0, 0.0])
        orientation = quaternion_from_rotation(body.rotation)
        return (
            Odometry(arrival / CAMERA_RATE_HZ, body.position, orientation, velocity),
            DepthFrame(step / CAMERA_RATE_HZ, self.frames[step % len(self.frames)]),
        )


def forest(
    settings: PilotSettings,
    size: tuple[int, int] = FOREST_SIZE,
    lane_m: float = 0.4,
    weave_rad: float = _WEAVE_RAD,
) -> Scene:
    """Stereo frames, with holes, from a dense forest whose trunks stand `lane_m` off the way."""
    rng = np.random.default_rng(0)
    course = Scene([], 0.9 * settings.limits(settings.speed).speed, weave_rad)
    lap_m = course.speed * FOREST_FRAMES / CAMERA_RATE_HZ
    count = round(lap_m * 2 * _SIGHT_M / _AREA_PER_TREE_M2)
    trees = rng.uniform((0, -_SIGHT_M, 0.1), (lap_m, _SIGHT_M, 0.35), (count, 3))
    trees = trees[np.abs(trees[:, 1]) - trees[:, 2] > lane_m]
    laps = range(-1, math.ceil(_SIGHT_M / lap_m) + 2)
    trees = np.concatenate([trees + np.array([lap * lap_m, 0, 0]) for lap in laps])
    world = World(course.goal, course.goal, trees)

    camera = DepthCamera(Camera.from_fov(*size, settings.camera_fov_deg))
    poses = (course.body(step, FOREST_FRAMES) for step in range(FOREST_FRAMES))
    views = (camera.render(world, pose.compose(settings.body_from_camera())) for pose in poses)
    return replace(course, frames=[camera.as_stereo(view, rng) for view in views])
