"""A simulated flight's log: the node's own, with the true world beside it."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from policy_trt.flight.interface import Pilot
from policy_trt.geometry.frames import (
    quaternion_from_rotation,
    rotation_from_euler,
    rotation_from_quaternion,
)
from policy_trt.recordings import ros_messages as make
from policy_trt.recordings.calls import Call
from policy_trt.recordings.flight_log import RecordingPilot, opening_of
from policy_trt.recordings.log_file import LogFile
from policy_trt.recordings.log_topics import LogTopics
from policy_trt.recordings.ros_messages import Marker
from policy_trt.sim.environment import ForestEnv
from policy_trt.sim.operators import FRAME_ID
from policy_trt.sim.world import World
from policy_trt.storage import scratch_in

_MOTION_PERIOD_S, _DIAGNOSTICS_PERIOD_S = 0.1, 1.0
# Trees and walls have no top, and are drawn to this far above the flight.
_OVERHEAD_M = 2.0
_GREEN, _GREY, _BROWN, _RED = (
    (0.2, 0.5, 0.2, 1),
    (0.6, 0.6, 0.6, 1),
    (0.5, 0.35, 0.2, 1),
    (1, 0, 0, 1),
)


@contextmanager
def logging_to(path: Path, policy_checksum: str, world: World) -> Iterator["WorldLog"]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_in(path.parent) as scratch:
        log = WorldLog(scratch / path.name, policy_checksum, world)
        yield log
        log.close()
        log.path.replace(path)


class WorldLog:
    """It writes at once, so nothing is lost however fast the simulation runs."""

    lost_calls = lost_frames = 0
    is_recording = True

    def __init__(self, path: Path, policy_checksum: str, world: World) -> None:
        self.path, self._checksum, self._world = path, policy_checksum, world
        self._moved_at = self._reported_at = -math.inf

    def wrap(self, pilot: Pilot) -> Pilot:
        arrays = {name: rows for name, rows in vars(self._world).items() if name != "hills"}
        world = json.dumps(arrays, default=np.ndarray.tolist)
        opening = opening_of(pilot.settings, {}, self._checksum) | {"world": world}
        self._file, self._topics = LogFile(self.path, opening), LogTopics("", pilot.settings)
        self._pilot = RecordingPilot(pilot, self)
        return self._pilot

    def watch(self, now: float, env: ForestEnv) -> None:
        show, world = self._pilot.show, self._world
        if self._moved_at == -math.inf:
            shapes = list(_shapes(world))
            show(now, "/world", make.markers(now, FRAME_ID, shapes))
            dots = np.vstack([world.start, *map(_outline, shapes)])
            show(now, "/world/points", make.cloud(now, FRAME_ID, dots))
        if not 0 <= now - self._moved_at < _MOTION_PERIOD_S:
            self._moved_at, size = now, (2 * self._pilot.settings.vehicle_radius,) * 3
            moving = [Marker("vehicle", make.SPHERE, size, env.vehicle.position, colour=_RED)]
            moving += (_rod("people", row) for row in env.scene.capsules[len(world.capsules) :])
            show(now, "/world/moving", make.markers(now, FRAME_ID, moving))
        if not 0 <= now - self._reported_at < _DIAGNOSTICS_PERIOD_S:
            self._reported_at, figures = now, self._pilot.measurements()
            values = {name: f"{value:.3f}" for name, value in figures.items()}
            show(now, "/diagnostics", make.diagnostics(now, "fly", self._pilot.status, values))

    def offer(self, call: Call) -> bool:
        self._file.write(make.nanoseconds(call.now), self._topics.messages_of(call))
        return True

    def close(self) -> None:
        self._file.finish({"ending": "closed"})


def _shapes(world: World) -> Iterator[Marker]:
    top = _OVERHEAD_M + max(
        world.start[2], world.goal[2], world.hills.heights.max() if world.hills else 0
    )
    for x, y, radius in world.trees.tolist():
        size = 2 * radius, 2 * radius, top
        yield Marker("trees", make.CYLINDER, size, (x, y, top / 2), colour=_GREEN)
    for x, y, to_x, to_y in world.walls.tolist():
        turn = quaternion_from_rotation(rotation_from_euler(yaw=math.atan2(to_y - y, to_x - x)))
        size, middle = (math.hypot(to_x - x, to_y - y), 0.02, top), ((x + to_x) / 2, (y + to_y) / 2)
        yield Marker("walls", make.CUBE, size, (*middle, top / 2), turn, _GREY)
    for row in world.boxes:
        turn = quaternion_from_rotation(row[6:15].reshape(3, 3).T)
        yield Marker("boxes", make.CUBE, 2 * row[3:6], row[:3], turn, _GREY)
    yield from (_rod("capsules", row) for row in world.capsules)
    if world.hills:
        low, high = np.sort([world.start[:2], world.goal[:2]], axis=0) + np.array([[-20], [20]])
        places = np.mgrid[low[0] : high[0], low[1] : high[1]].reshape(2, -1).T
        points = np.column_stack([places, world.hills.height_at(places)])
        yield Marker("ground", make.POINTS, (0.2, 0.2, 0), colour=_BROWN, points=points)


def _outline(shape: Marker) -> np.ndarray:
    """Points round its sides, for viewers that draw no markers."""
    if shape.kind == make.POINTS:
        return shape.points
    ring = np.exp(1j * np.linspace(0, math.tau, 64 if shape.kind == make.CUBE else 8, False)) / 2
    if shape.kind == make.CUBE:
        ring /= 2 * np.maximum(abs(ring.real), abs(ring.imag))
    unit = [(at.real, at.imag, z) for z in np.linspace(-0.5, 0.5, 12) for at in ring]
    turned = np.multiply(unit, shape.size) @ rotation_from_quaternion(np.array(shape.xyzw, float)).T
    return np.add(turned, shape.position)


def _rod(namespace: str, capsule: np.ndarray) -> Marker:
    (x, y, z), width = capsule[3:6] - capsule[:3], 2 * capsule[6]
    turn = rotation_from_euler(0, math.atan2(math.hypot(x, y), z), math.atan2(y, x))
    size, middle = (width, width, math.hypot(x, y, z) + width), (capsule[:3] + capsule[3:6]) / 2
    return Marker(namespace, make.CYLINDER, size, middle, quaternion_from_rotation(turn), _BROWN)
