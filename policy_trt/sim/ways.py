"""Whether a world has a way to its goal, from its true shapes and not from any camera."""

import math
from collections.abc import Iterator

import numpy as np

from policy_trt.extras import require
from policy_trt.navigation.limits import Limits
from policy_trt.sim.world import World, box_distances, capsule_distances

_CELL_M, _LAYER_M, _MOST_CELLS = 0.1, 0.25, 500
# How far round the start and the goal a way is looked for, and how far above the higher.
_AROUND_M, _ABOVE_M = 25.0, 2.0


def has_a_way(world: World, limits: Limits, room: float) -> bool:
    """Inside the fence and height band, and at least `room` from everything that stands still."""
    if world.hills:
        # Only what stands on them can be in the way, so the hills are pressed flat.
        start, goal = (
            np.subtract(at, (0, 0, world.ground_at(at))) for at in (world.start, world.goal)
        )
        world = World(start, goal, world.trees, world.walls)
    cv2, ends = require("cv2", "Judging a world"), np.array([world.start, world.goal])
    low = np.maximum(ends.min(axis=0) - _AROUND_M, np.minimum(limits.lowest, world.start))
    high = np.minimum(ends.max(axis=0) + _AROUND_M, np.maximum(limits.highest, world.start))
    low[2], high[2] = max(low[2], min(room, *ends[:, 2])), min(high[2], ends[:, 2].max() + _ABOVE_M)
    cell = max(_CELL_M, math.sqrt(np.prod((high - low)[:2])) / _MOST_CELLS)
    steps = np.array([cell, cell, max(_LAYER_M, (high[2] - low[2]) / 40)])
    axes = [np.arange(a, b + 1e-9, step) for a, b, step in zip(low, high, steps, strict=True)]
    is_open = np.ones([len(axis) for axis in axes], bool)
    for window, is_near in _barred(world, axes, max(room, cell)):
        is_open[window] &= ~is_near

    # Each layer's regions get numbers of their own, and those that touch above or below are joined.
    regions, count = np.zeros(is_open.shape, np.int64), 0
    for layer in range(is_open.shape[2]):
        found, labels = cv2.connectedComponents(is_open[..., layer].astype(np.uint8))
        regions[..., layer], count = np.where(labels > 0, labels + count, 0), count + found
    touches = is_open[..., :-1] & is_open[..., 1:]
    pairs = np.unique(regions[..., :-1][touches] * count + regions[..., 1:][touches])
    links = np.column_stack(divmod(pairs, count))

    def regions_at(place: np.ndarray) -> np.ndarray:
        near = regions[_window(axes, place - steps - room / 2, place + steps + room / 2)]
        return np.unique(near[near > 0])

    reached, before = regions_at(world.start), -1
    while len(reached) > before:
        before = len(reached)
        reached = np.union1d(reached, links[np.isin(links, reached).any(axis=1)])
    return bool(np.isin(regions_at(world.goal), reached).any())


def _window(axes: list[np.ndarray], low: np.ndarray, high: np.ndarray) -> tuple[slice, ...]:
    return tuple(
        slice(*axis.searchsorted(ends)) for axis, *ends in zip(axes, low, high, strict=True)
    )


def _barred(
    world: World, axes: list[np.ndarray], room: float
) -> Iterator[tuple[tuple[slice, ...], np.ndarray]]:
    """For each thing: the cells round it, and which of those are within `room` of it."""

    def points_in(window: tuple[slice, ...]) -> np.ndarray:
        within = [axis[part] for axis, part in zip(axes, window, strict=False)]
        return np.stack(np.meshgrid(*within, indexing="ij"), axis=-1)

    # From above, a tree or a wall is a capsule in the plane, and bars every layer alike.
    trees = np.column_stack([world.trees[:, :2], world.trees])
    walls = np.column_stack([world.walls, np.zeros(len(world.walls))])
    for row in (*trees, *walls, *world.capsules):
        ends = row[:-1].reshape(2, -1)
        reach, size = row[-1] + room, ends.shape[1]
        window = _window(axes[:size], ends.min(axis=0) - reach, ends.max(axis=0) + reach)
        is_near = capsule_distances(row, points_in(window)) < room
        yield window, is_near if size == 3 else is_near[..., None]
    for row in world.boxes:
        reach = np.abs(row[6:15].reshape(3, 3)).T @ row[3:6] + room
        window = _window(axes, row[:3] - reach, row[:3] + reach)
        yield window, box_distances(row, points_in(window)) < room
