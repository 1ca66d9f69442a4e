"""A world: the ground, and the things that stand on it or hang over it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from policy_trt.geometry.frames import rotation_from_euler
from policy_trt.sim.hills import Hills

_PERSON_RADIUS_M, _PERSON_HEIGHT_M = 0.25, 1.8
# The centre of a vehicle that stands on the ground is this high.
LEG_M = 0.1


def box(
    centre: ArrayLike,
    size: ArrayLike,
    yaw: float = 0,
    pitch: float = 0,
    blank: bool = False,
) -> np.ndarray:
    """A row of `World.boxes`. A blank one has no texture, and gives a stereo camera no reading."""
    axes = rotation_from_euler(0, pitch, yaw).T
    return np.concatenate([np.ravel(centre), np.ravel(size) / 2, axes.ravel(), [blank]])


@dataclass(frozen=True)
class World:
    """Trees and walls are endlessly tall. Each array has one row for each thing."""

    start: np.ndarray
    goal: np.ndarray
    trees: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # x, y, radius
    walls: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))  # x1, y1, x2, y2
    boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 16)))  # as Box in kernel.h
    capsules: np.ndarray = field(default_factory=lambda: np.empty((0, 7)))  # two ends, radius
    # From x, y to x, y; the speed; and how near the vehicle comes before the walk begins.
    people: np.ndarray = field(default_factory=lambda: np.empty((0, 6)))
    hills: Hills | None = None  # Without them the ground is at z = 0, and they never go below it.

    def ground_at(self, place: np.ndarray) -> float:
        return float(self.hills.height_at(place)) if self.hills else 0.0

    def clearance(self, position: np.ndarray) -> float:
        """The distance to the nearest surface or the ground. People count once they are placed."""
        above = float(position[2]) - self.ground_at(position)
        slant = math.hypot(1, self.hills.slope_at(position)) if self.hills and above < 1 else 1
        return min(above / slant, self.clearance_of_things(position))

    def clearance_of_things(self, position: np.ndarray) -> float:
        to_trees = np.hypot(*(self.trees[:, :2] - position[:2]).T) - self.trees[:, 2]
        nearest = to_trees.min(initial=np.inf)
        for rows, distances in (
            (self.walls, wall_distances),
            (self.boxes, box_distances),
            (self.capsules, capsule_distances),
        ):
            if len(rows):
                nearest = min(nearest, distances(rows, position).min())
        return float(nearest)

    def with_people_placed(self, walked_s: np.ndarray) -> "World":
        """Each person as a capsule, after walking for so many seconds."""
        if not len(self.people):
            return self
        origins, ways = self.people[:, :2], self.people[:, 2:4] - self.people[:, :2]
        shares = walked_s * self.people[:, 4] / np.maximum(np.hypot(*ways.T), 1e-9)
        places = origins + shares.clip(0, 1)[:, None] * ways
        radius, top = _PERSON_RADIUS_M, _PERSON_HEIGHT_M - _PERSON_RADIUS_M
        bodies = [(x, y, radius, x, y, top, radius) for x, y in places.tolist()]
        return replace(self, capsules=np.vstack([self.capsules, bodies]), people=self.people[:0])


# These take rows of shapes and one position, or one row and an array of positions.


def _segment_distances(ends: np.ndarray, point: np.ndarray) -> np.ndarray:
    first, second = ends[..., : point.shape[-1]], ends[..., point.shape[-1] :]
    along, offset = second - first, point - first
    share = (offset * along).sum(axis=-1) / np.maximum((along * along).sum(axis=-1), 1e-12)
    distances: np.ndarray = np.linalg.norm(offset - share.clip(0, 1)[..., None] * along, axis=-1)
    return distances


def wall_distances(walls: np.ndarray, position: np.ndarray) -> np.ndarray:
    return _segment_distances(walls, position[:2])


def capsule_distances(capsules: np.ndarray, position: np.ndarray) -> np.ndarray:
    distances: np.ndarray = _segment_distances(capsules[..., :-1], position) - capsules[..., -1]
    return distances


def box_distances(boxes: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Negative inside, as for the other shapes."""
    axes = boxes[..., 6:15].reshape(*boxes.shape[:-1], 3, 3)
    local = np.einsum("...ij,...j->...i", axes, position - boxes[..., :3])
    beyond = np.abs(local) - boxes[..., 3:6]
    distances: np.ndarray = np.linalg.norm(np.maximum(beyond, 0), axis=-1)
    return distances + np.minimum(beyond.max(axis=-1), 0)
