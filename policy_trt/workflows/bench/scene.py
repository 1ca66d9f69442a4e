"""What the camera is shown during a benchmark."""

import io
import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.flight.messages import Odometry
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.depth_image import check_image
from policy_trt.geometry.frames import Pose
from policy_trt.settings import PilotSettings
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.world import World
from policy_trt.storage import read_bytes

CAMERA_RATE_HZ = 30.0
FOREST_FRAMES = 90
FOREST_SIZE = (640, 480)
_AREA_PER_TREE_M2, _SIGHT_M, _LANE_M = 9.0, 20.0, 1.5
_START = np.array([0.0, 0.0, 2.0])
_MAX_SEQUENCE_BYTES = 1 << 30
_SEQUENCE = (
    "Save `depth` [N, rows, columns], `stamp` [N], the camera's `position` [N, 3] and "
    "`xyzw` [N, 4], and `intrinsics` (fx, fy, cx, cy) with numpy.savez."
)


@dataclass(frozen=True)
class Scene:
    """A `world` to fly through, or else recorded frames, with the camera's `poses` if it moved.

    A world's frames repeat without a seam along a straight lane, if that is flown at `speed`.
    """

    frames: Sequence[np.ndarray]
    speed: float = 0.0
    world: World | None = None
    poses: Sequence[Odometry] = ()
    camera: Camera | None = None

    start = _START
    goal = np.array([9000.0, *_START[1:]])

    def step_at(self, x: float, step: int) -> int:
        """The frame that was taken nearest to `x`, or in a hover the one whose turn it is."""
        return (round(x * CAMERA_RATE_HZ / self.speed) if self.speed else step) % len(self.frames)

    def photograph(self, pose: Pose, rng: np.random.Generator) -> np.ndarray:
        """With a stereo camera's noise and holes."""
        assert self.world and self.camera
        camera = DepthCamera(self.camera)
        return camera.as_stereo(camera.render(self.world, pose), rng)


def forest(settings: PilotSettings, size: tuple[int, int] = FOREST_SIZE) -> Scene:
    """A dense forest, with a lane through it so that any policy finds a way."""
    rng, speed = np.random.default_rng(0), 0.9 * settings.limits(settings.speed).speed
    lap_m = speed * FOREST_FRAMES / CAMERA_RATE_HZ
    count = round(lap_m * 2 * _SIGHT_M / _AREA_PER_TREE_M2)
    trees = rng.uniform((0, -_SIGHT_M, 0.1), (lap_m, _SIGHT_M, 0.35), (count, 3))
    trees = trees[np.abs(trees[:, 1]) - trees[:, 2] > _LANE_M]
    laps = range(-1, math.ceil(_SIGHT_M / lap_m) + 3)
    trees = np.concatenate([trees + np.array([lap * lap_m, 0, 0]) for lap in laps])
    camera = Camera.from_fov(*size, settings.camera_fov_deg)
    scene = Scene([], speed, World(Scene.start, Scene.goal, trees), camera=camera)
    places = np.linspace(_START, _START + np.array([lap_m, 0, 0]), FOREST_FRAMES, endpoint=False)
    poses = (Pose(place, np.eye(3)).compose(settings.body_from_camera()) for place in places)
    return replace(scene, frames=[scene.photograph(pose, rng) for pose in poses])


def thicket(like: Scene, settings: PilotSettings) -> Scene:
    """Poles across the whole view, so that every path is tried and none is clear."""
    rng, (height, width) = np.random.default_rng(0), like.frames[0].shape
    bearings = np.linspace(-math.pi / 2, math.pi / 2, 21)
    ranges = rng.uniform(1.3, 1.6, len(bearings))
    poles = np.column_stack([ranges * np.cos(bearings), ranges * np.sin(bearings), ranges / 25])
    camera = like.camera or Camera.from_fov(width, height, settings.camera_fov_deg)
    drawn = Scene([], world=World(Scene.start, Scene.goal, poles), camera=camera)
    frames = [drawn.photograph(Pose(_START, np.eye(3)), rng) for _ in range(FOREST_FRAMES // 3)]
    return Scene(frames, camera=camera)


def read_sequence(path: Path) -> Scene:
    data = read_bytes(path, _MAX_SEQUENCE_BYTES)
    try:
        with np.load(io.BytesIO(data)) as arrays:
            frames, stamps, intrinsics = (
                list(arrays["depth"]),
                arrays["stamp"],
                arrays["intrinsics"],
            )
            places, attitudes = (arrays[name].astype(float) for name in ("position", "xyzw"))
        camera = Camera(*frames[0].shape[::-1], *intrinsics.tolist())
        rows = zip(
            stamps.tolist(),
            places,
            attitudes,
            np.gradient(places, stamps, axis=0),
            frames,
            strict=True,
        )
        poses = [
            Odometry(stamp, at.reshape(3), xyzw.reshape(4), velocity)
            for stamp, at, xyzw, velocity, _ in rows
        ]
    except (LookupError, ValueError, TypeError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is no sequence ({one_line(error, 100)}). {_SEQUENCE}") from error
    check_image(frames[0])
    return Scene(frames, poses=poses, camera=camera)
