"""The simulator's own layouts, with their boxes and capsules, as batches to train in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from policy_trt.sim.layouts import Layout, generate_world
from policy_trt.sim.world import World, box
from trainer.worlds import ABSENT_M, Worlds, image_rays, nearest_rows

_WORLDS = 512
# Each solid costs a pass over every pixel, so only the nearest of a wood's branches are drawn.
_CAPSULES_DRAWN = 32


def _box_distances(boxes: Tensor, points: Tensor) -> Tensor:
    """[world, point, box]."""
    axes = boxes[..., 6:15].unflatten(2, (3, 3))
    local = torch.einsum("wbij,wpbj->wpbi", axes, points[:, :, None] - boxes[:, None, :, :3])
    beyond = local.abs() - boxes[:, None, :, 3:6]
    return (beyond.relu().square().sum(3) + 1e-8).sqrt() + beyond.amax(3).clamp(max=0)


def _capsule_distances(capsules: Tensor, points: Tensor) -> Tensor:
    """[world, point, capsule]."""
    first, along = capsules[:, None, :, :3], (capsules[..., 3:6] - capsules[..., :3])[:, None]
    offset = points[:, :, None] - first
    share = ((offset * along).sum(3) / (along.square().sum(3) + 1e-12)).clamp(0, 1)
    squared = (offset - share[..., None] * along).square().sum(3)
    return (squared + 1e-8).sqrt() - capsules[:, None, :, 6]


def _depth_of_box(row: Tensor, camera: Tensor, rays: Tensor) -> Tensor:
    """[world, ray], with infinity for a miss."""
    axes, half = row[:, 6:15].unflatten(1, (3, 3)), row[:, None, 3:6]
    origin, ways = (camera - row[:, None, :3]) @ axes.mT, rays @ axes.mT
    lower, upper = (-half - origin) / ways, (half - origin) / ways
    enters, leaves = lower.minimum(upper).amax(2), lower.maximum(upper).amin(2)
    return torch.where((enters > 0) & (enters < leaves), enters, math.inf)


def _depth_of_capsule(row: Tensor, camera: Tensor, rays: Tensor, focal: Tensor) -> Tensor:
    """That of the ball in the capsule which each ray passes nearest to."""
    first, along = row[:, None, :3] - camera, (row[:, 3:6] - row[:, :3])[:, None]
    lengths, shared = rays.square().sum(2), (rays * along).sum(2)
    share = (shared * (rays * first).sum(2) - lengths * (along * first).sum(2)) / (
        lengths * along.square().sum(2) - shared.square() + 1e-12
    )
    ball = first + share.clamp(0, 1)[..., None] * along
    depth = (rays * ball).sum(2) / lengths
    miss = (ball - depth[..., None] * rays).square().sum(2)
    radius = row[:, 6:]
    # As the simulator's stereo camera shows it, a wire is at least a pixel wide.
    is_hit = (depth > 0) & (miss < radius.maximum(depth / (2 * focal[:, None])).square())
    return torch.where(is_hit, depth - ((radius.square() - miss).relu() / lengths).sqrt(), math.inf)


@dataclass(frozen=True)
class SolidWorlds(Worlds):
    """These do not repeat. The rows of boxes and capsules are those of the simulator's World."""

    boxes: Tensor
    capsules: Tensor

    @classmethod
    def of(cls, worlds: Sequence[World]) -> "SolidWorlds":
        def table(name: str, absent: Sequence[float] | np.ndarray) -> Tensor:
            tables = [getattr(world, name) for world in worlds]
            most = max(1, *map(len, tables))
            padded = [np.vstack([rows, np.tile(absent, (most - len(rows), 1))]) for rows in tables]
            return torch.tensor(np.array(padded), dtype=torch.float32)

        starts, ends = table("walls", (ABSENT_M, 0, ABSENT_M, 1)).chunk(2, dim=2)
        return cls(
            table("trees", (ABSENT_M, 0, 0.1)),
            torch.cat([starts + ends, ends - starts], dim=2) / 2,
            table("boxes", box((ABSENT_M, 0, 0), (1, 1, 1))),
            table("capsules", (ABSENT_M, 0, 0, ABSENT_M, 0, 1, 0.1)),
        )

    def seen_from(self, position: Tensor) -> "SolidWorlds":
        def moved(table: Tensor, *x_columns: int) -> Tensor:
            for x in x_columns:
                table = table - functional.pad(position[:, None, :2], (x, table.shape[2] - x - 2))
            return table

        return SolidWorlds(
            moved(self.trees, 0),
            moved(self.walls, 0),
            moved(self.boxes, 0),
            moved(self.capsules, 0, 3),
        )

    def around(self, point: Tensor, trees: int, walls: int) -> "SolidWorlds":
        """With as many capsules as trees, and every box."""
        upright = super().around(point, trees, walls)
        to_capsules = (self.capsules[..., :2] + self.capsules[..., 3:5]) / 2 - point[:, None]
        capsules = nearest_rows(self.capsules, to_capsules.norm(dim=2), trees)
        return SolidWorlds(upright.trees, upright.walls, self.boxes, capsules)

    def clearance(self, points: Tensor, ground_lenience: float = 1) -> Tensor:
        return (
            super()
            .clearance(points, ground_lenience)
            .minimum(_box_distances(self.boxes, points).amin(2))
            .minimum(_capsule_distances(self.capsules, points).amin(2))
        )

    def render(self, height: Tensor, rotation: Tensor, focal: Tensor) -> Tensor:
        upright = super().render(height, rotation, focal)
        camera, depth = functional.pad(height[:, None, None], (2, 0)), upright.flatten(1)
        rays = torch.stack([image_rays(axis, focal) for axis in rotation.unbind(1)], dim=2)
        to_capsules = _capsule_distances(self.capsules, camera + 2.5 * rotation[:, None, :, 0])
        for row in nearest_rows(self.capsules, to_capsules[:, 0], _CAPSULES_DRAWN).unbind(1):
            depth = depth.minimum(_depth_of_capsule(row, camera, rays, focal).clamp(min=0.01))
        for row in self.boxes.unbind(1):
            own = _depth_of_box(row, camera, rays)
            depth = torch.where(own < depth.abs(), own * (1 - 2 * row[:, 15:]), depth)
        return depth.view_as(upright)


class Courses:
    """Seeded worlds of some layouts. People stand where they would set out from."""

    def __init__(self, layouts: Sequence[Layout], seed: int) -> None:
        rng = np.random.default_rng(seed)
        worlds = [generate_world(layouts[i % len(layouts)], rng) for i in range(_WORLDS)]
        worlds = [world.with_people_placed(np.zeros(len(world.people))) for world in worlds]
        self._worlds = SolidWorlds.of(worlds)
        ends = np.array([(world.start, world.goal) for world in worlds])
        self._ends = torch.tensor(ends, dtype=torch.float32)

    def draw(self, count: int) -> tuple[SolidWorlds, Tensor, Tensor]:
        """Worlds seen from somewhere on their way, the heights there, and the goals' offsets."""
        chosen = torch.randint(_WORLDS, (count,))
        start, goal = self._ends[chosen].unbind(1)
        astray = torch.cat([torch.randn(count, 2), 0.2 * torch.randn(count, 1)], dim=1)
        place = start + 0.8 * torch.rand(count, 1) * (goal - start) + astray
        worlds = SolidWorlds(*(table[chosen] for table in vars(self._worlds).values()))
        return worlds.seen_from(place), place[:, 2], goal - place
