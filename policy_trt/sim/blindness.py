"""How far a flight went with part of the body in space that its sensors had never seen.

This is the check on the guard's rule. It works from the true shapes and the true poses of the
camera, and shares no code with the guard, so that a mistake in one cannot hide in the other.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose
from policy_trt.sim.world import World, box_distances, capsule_distances, wall_distances

_STEP_M, _POINTS_ON_THE_BODY, _STEPS_AT_ONCE = 0.05, 64, 60
_SOLE_M = 0.02


class Views(NamedTuple):
    camera: Camera
    min_range: float
    max_range: float

    def holds(self, depth: np.ndarray, left: np.ndarray, up: np.ndarray) -> np.ndarray:
        camera = self.camera
        column = (camera.cx + 0.5) * depth - camera.fx * left
        row = (camera.cy + 0.5) * depth - camera.fy * up
        inside: np.ndarray = (depth >= self.min_range) & (depth <= self.max_range)
        inside &= (column >= 0) & (column <= camera.width * depth)
        return inside & (row >= 0) & (row <= camera.height * depth)


class Sweeps(NamedTuple):
    lowest_deg: float
    highest_deg: float
    min_range: float
    max_range: float

    def holds(self, ahead: np.ndarray, left: np.ndarray, up: np.ndarray) -> np.ndarray:
        level = np.hypot(ahead, left)
        elevation, away = np.degrees(np.arctan2(up, level)), np.hypot(level, up)
        inside: np.ndarray = (elevation >= self.lowest_deg) & (elevation <= self.highest_deg)
        return inside & (away >= self.min_range) & (away <= self.max_range)


@dataclass(frozen=True)
class Footage:
    """One sensor's frames of a flight. Each has the index, in the path, of where it was taken."""

    shape: Views | Sweeps
    taken_at: np.ndarray  # [frame]
    positions: np.ndarray  # [frame, xyz]
    rotations: np.ndarray  # [frame, 3, 3]

    @classmethod
    def of(cls, shape: Views | Sweeps, shots: list[tuple[int, Pose]]) -> "Footage":
        columns = zip(*((step, pose.position, pose.rotation) for step, pose in shots), strict=True)
        return cls(shape, *map(np.array, columns))

    def holds(self, frames: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Whether each point is inside the view and the range of the frame beside it."""
        offsets = points - self.positions[frames]
        return self.shape.holds(*np.einsum("nij,ni->jn", self.rotations[frames], offsets))


def blind_metres(
    world: World,
    path: np.ndarray,
    radius: float,
    room: float,
    footages: list[Footage],
    takes_off: bool = False,
) -> float:
    """Space counts as known if it is within `room` of the start or of a take-off's column, if the
    body has been there, or if an earlier frame had a free line of sight to it.
    """
    flown = np.concatenate([[0], np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()])
    steps = np.unique(flown.searchsorted(np.arange(0, flown[-1], _STEP_M)))
    blind, ground = (
        np.zeros(len(steps), bool),
        world.hills.height_at if world.hills else lambda _: 0,
    )
    for first in range(1, len(steps), _STEPS_AT_ONCE):
        part = np.arange(first, min(first + _STEPS_AT_ONCE, len(steps)))
        step, points = _leading_points(path[steps[part - 1]], path[steps[part]], radius)
        is_outside = np.linalg.norm((points - world.start)[:, : 3 - takes_off], axis=1) > room
        # Legs are shorter than the radius, so a body that lands reaches into the ground.
        is_outside &= points[:, 2] > ground(points) + _SOLE_M
        step, points = part[step[is_outside]], points[is_outside]
        for footage in footages:
            unseen = ~_were_seen(world, footage, flown, steps[step], points)
            step, points = step[unseen], points[unseen]
        for index, point in zip(step, points, strict=True):
            earlier = path[: steps[index - 1] + 1]
            blind[index] |= np.linalg.norm(earlier - point, axis=1).min() > radius
    return float(np.diff(flown[steps], prepend=0)[blind].sum())


def _leading_points(
    before: np.ndarray, after: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """The points on the half of the body that leads in each step, and the index of that step."""
    index = np.arange(_POINTS_ON_THE_BODY)
    up, turn = 1 - (2 * index + 1) / len(index), index * math.pi * (3 - math.sqrt(5))
    level = np.sqrt(1 - up**2)
    normals = np.column_stack([level * np.cos(turn), level * np.sin(turn), up])
    normals = np.vstack([normals, np.eye(3), -np.eye(3)])
    step, normal = np.nonzero((after - before) @ normals.T >= 0)
    return step, after[step] + radius * normals[normal]


def _were_seen(
    world: World, footage: Footage, flown: np.ndarray, reached_at: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Nearly every point was seen from a metre or two back, so those frames are tried first."""
    seen = np.zeros(len(points), bool)

    def look(which: np.ndarray, frames: np.ndarray) -> None:
        in_view = (footage.taken_at[frames] < reached_at[which]) & footage.holds(
            frames, points[which]
        )
        which, eyes = which[in_view], footage.positions[frames[in_view]]
        if len(which):
            seen[which[~_are_hidden(world, eyes, points[which])]] = True

    frames_flown = flown[footage.taken_at]
    for back in (1.0, 2.0, 0.6, 3.5):
        which = np.flatnonzero(~seen)
        frames = frames_flown.searchsorted(flown[reached_at[which]] - back)
        look(which, frames.clip(max=len(frames_flown) - 1))
    for stride in (32, 8, 2, 1):
        frames = np.arange(0, len(frames_flown), stride)
        unseen = np.flatnonzero(~seen)
        for first in range(0, len(unseen), _STEPS_AT_ONCE):
            which = unseen[first : first + _STEPS_AT_ONCE]
            look(which.repeat(len(frames)), np.tile(frames, len(which)))
    return seen


def _are_hidden(world: World, eyes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether anything that stands still lies between each eye and its point."""
    ends = np.vstack([eyes, points])
    middle = ends.mean(axis=0)
    reach = np.linalg.norm(ends - middle, axis=1).max()
    hidden: np.ndarray = points[:, 2] < 0
    if world.hills:
        between = eyes + np.linspace(0, 1, 12)[:, None, None] * (points - eyes)
        hidden |= (between[..., 2] < world.hills.height_at(between)).any(axis=0)
    trees = world.trees[np.hypot(*(world.trees[:, :2] - middle[:2]).T) < reach + world.trees[:, 2]]
    ways = (points - eyes)[:, :2]
    lengths = np.hypot(*ways.T)[:, None] + 1e-12
    east, north = (ways / lengths).T[..., None]
    to_x, to_y = trees[:, 0] - eyes[:, :1], trees[:, 1] - eyes[:, 1:2]
    along = (to_x * east + to_y * north).clip(0, lengths)
    hidden |= (np.hypot(to_x - along * east, to_y - along * north) < trees[:, 2]).any(axis=1)
    for wall in world.walls[wall_distances(world.walls, middle) < reach]:
        hidden |= _gaps(eyes[:, :2], points[:, :2], wall[:2], wall[2:]) < 1e-6
    for capsule in world.capsules[capsule_distances(world.capsules, middle) < reach]:
        hidden |= _gaps(eyes, points, capsule[:3], capsule[3:6]) < capsule[6]
    for box in world.boxes[box_distances(world.boxes, middle) < reach]:
        axes, half = box[6:15].reshape(3, 3), box[3:6]
        origin, way = (eyes - box[:3]) @ axes.T, (points - eyes) @ axes.T + 1e-12
        one, other = (-half - origin) / way, (half - origin) / way
        enters, leaves = np.minimum(one, other).max(axis=1), np.maximum(one, other).min(axis=1)
        hidden |= enters.clip(min=0) < leaves.clip(max=1)
    return hidden


def _gaps(starts: np.ndarray, ends: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The least distance from each segment to the one from `first` to `last`."""
    ways, other, apart = ends - starts, last - first, starts - first
    own_squared, other_squared = (ways * ways).sum(axis=1) + 1e-12, other @ other + 1e-12
    shared, own_lead, other_lead = ways @ other, (ways * apart).sum(axis=1), apart @ other
    crossing = np.maximum(own_squared * other_squared - shared**2, 1e-18)
    share = ((shared * other_lead - own_lead * other_squared) / crossing).clip(0, 1)
    other_share = ((shared * share + other_lead) / other_squared).clip(0, 1)
    share = ((shared * other_share - own_lead) / own_squared).clip(0, 1)
    gaps: np.ndarray = np.linalg.norm(
        apart + share[:, None] * ways - other_share[:, None] * other, axis=1
    )
    return gaps
