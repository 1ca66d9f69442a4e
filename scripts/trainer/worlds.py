"""Batches of the simulator's worlds, each seen from a vehicle at x = y = 0.

They are drawn here and not by the simulator's camera, which makes one image at a time in NumPy.
A step of training needs hundreds, made on the GPU inside one CUDA graph, and distances that have
gradients. test/train/test_mirrors.py holds the two to the same pictures.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from policy_trt.sim.depth_camera import DEFAULT_CAMERA, RANGE_M

# A world is one square, repeated for ever, with up to a tree per 6 m^2.
_SIDE_M, _TREES, _WALLS = 44.0, 320, 24
ABSENT_M = 1e3
_BEARINGS, _WIDEST_BEARING_RAD = 512, math.radians(66)


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high)


def direction(bearing: Tensor) -> Tensor:
    return torch.stack([bearing.cos(), bearing.sin()], dim=-1)


def _rows(table: Tensor, indices: Tensor) -> Tensor:
    return table.gather(1, indices[..., None].expand(-1, -1, table.shape[2]))


def nearest_rows(table: Tensor, distances: Tensor, most: int) -> Tensor:
    nearest = distances.topk(min(most, table.shape[1]), largest=False, sorted=False)
    return _rows(table, nearest.indices)


def image_rays(axis: Tensor, focal: Tensor) -> Tensor:
    """[world, pixel]: how far each ray gets along `axis` of the camera's frame, for each metre."""
    camera = DEFAULT_CAMERA
    left = (camera.cx - torch.arange(camera.width)) / focal[:, None, None]
    up = (camera.cy - torch.arange(camera.height))[:, None] / focal[:, None, None]
    x, y, z = axis[:, :, None, None].unbind(1)
    return (x + y * left + z * up).flatten(1)


def _wall_distances(walls: Tensor, points: Tensor) -> Tensor:
    """[world, point, wall]."""
    x, y, half_x, half_y = walls[:, None].unbind(-1)
    x, y = points[..., :1] - x, points[..., 1:2] - y
    share = ((x * half_x + y * half_y) / (half_x**2 + half_y**2)).clamp(-1, 1)
    return ((x - share * half_x) ** 2 + (y - share * half_y) ** 2 + 1e-8).sqrt()


@dataclass(frozen=True)
class Worlds:
    trees: Tensor  # [world, tree, (x, y, radius)]
    walls: Tensor  # [world, wall, (x, y of the middle, then from there to one end)]

    @classmethod
    def random(cls, count: int) -> "Worlds":
        def places(most: int, share: Tensor) -> Tensor:
            absent = torch.rand(count, most, 1) >= share
            return uniform(-_SIDE_M / 2, _SIDE_M / 2, count, most, 2) + ABSENT_M * absent

        walled = torch.rand(count, 1, 1) < 0.3
        wooded = uniform(-0.05, 1, count, 1, 1) * torch.where(walled, 0.4, 1.0)
        radii = 0.07 + torch.rand(count, _TREES, 1) * uniform(0.15, 0.55, count, 1, 1)
        half_lengths = uniform(math.log(0.4), math.log(6), count, _WALLS, 1).exp()
        halves = half_lengths * direction(uniform(0, math.pi, count, _WALLS))
        return cls(
            torch.cat([places(_TREES, wooded), radii], dim=2),
            torch.cat([places(_WALLS, walled * uniform(0.3, 1, count, 1, 1)), halves], dim=2),
        )

    def seen_from(self, position: Tensor) -> "Worlds":
        def moved(table: Tensor) -> Tensor:
            places = table[..., :2]
            wrapped = (places - position[:, None, :2] + _SIDE_M / 2) % _SIDE_M - _SIDE_M / 2
            places = torch.where(places > _SIDE_M, places, wrapped)
            return torch.cat([places, table[..., 2:]], dim=2)

        return Worlds(moved(self.trees), moved(self.walls))

    def around(self, point: Tensor, trees: int, walls: int) -> "Worlds":
        """Only so many of the trees and walls that are nearest to each world's `point`."""
        to_trees = (self.trees[..., :2] - point[:, None]).norm(dim=2)
        to_walls = _wall_distances(self.walls, point[:, None])[:, 0]
        return Worlds(
            nearest_rows(self.trees, to_trees, trees), nearest_rows(self.walls, to_walls, walls)
        )

    def clearance(self, points: Tensor, ground_lenience: float = 1) -> Tensor:
        """From each of [world, point, xyz] to the nearest trunk, wall or the ground."""
        level = points[..., :2]
        with torch.no_grad():
            to_trees = torch.cdist(level, self.trees[..., :2]).sub_(self.trees[:, None, :, 2])
            tree = _rows(self.trees, to_trees.argmin(dim=2))
        to_tree = (level - tree[..., :2]).norm(dim=2) - tree[..., 2]
        to_ground = ground_lenience * points[..., 2]
        return to_tree.minimum(_wall_distances(self.walls, points).amin(2)).minimum(to_ground)

    def render(self, height: Tensor, rotation: Tensor, focal: Tensor) -> Tensor:
        """As `DepthCamera.render`, for cameras of the default size with these focal lengths.

        The depth of a blank surface is negative.
        """
        facing = torch.atan2(rotation[:, 1, 0], rotation[:, 0, 0])
        ahead, aside = (
            image_rays((direction(facing + turn)[:, :, None] * rotation[:, :2]).sum(1), focal)
            for turn in (0, math.pi / 2)
        )
        step = 2 * _WIDEST_BEARING_RAD / _BEARINGS
        bearings = facing[:, None] + (torch.arange(_BEARINGS) - (_BEARINGS - 1) / 2) * step
        in_sight = self.around(12 * direction(facing), 144, self.walls.shape[1])
        distances = in_sight._level_distances(direction(bearings))
        steps = (torch.atan2(aside, ahead) / step + _BEARINGS / 2).clamp(0, _BEARINGS - 1).long()

        fall = image_rays(-rotation[:, 2], focal).clamp(min=1e-6)
        to_ground = height[:, None].clamp(min=1e-3) / fall
        depth = (distances.gather(1, steps) / torch.hypot(ahead, aside)).minimum(to_ground)
        return depth.clamp(0.01, RANGE_M).view(-1, DEFAULT_CAMERA.height, DEFAULT_CAMERA.width)

    def _level_distances(self, rays: Tensor) -> Tensor:
        centres, radii = self.trees[..., :2], self.trees[..., 2]
        along = rays @ centres.mT
        outside = (centres.square().sum(2) - radii.square())[:, None]
        # A ray that misses takes the root of a negative number, and NaN is not above zero.
        to_trees = along - torch.addcmul(-outside, along, along).sqrt_()
        to_trees = torch.where(to_trees > 0, to_trees, math.inf)

        x, y, half_x, half_y = self.walls[:, None].unbind(-1)
        ray_x, ray_y = rays[..., :1], rays[..., 1:]
        crossing = ray_x * half_y - ray_y * half_x
        to_walls = (x * half_y - y * half_x) / crossing
        hit = (to_walls > 0) & ((x * ray_y - y * ray_x).abs() <= crossing.abs())
        return to_trees.amin(2).minimum(torch.where(hit, to_walls, math.inf).amin(2))
