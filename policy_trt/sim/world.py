"""Worlds of upright trunks and walls on flat ground, all endlessly tall."""

import gzip
import io
import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from policy_trt.documents import Document, Real, validate
from policy_trt.errors import InputError, one_line
from policy_trt.navigation.limits import Limits
from policy_trt.storage import read_bytes

Layout = Literal["sparse", "dense", "walls", "dead-end", "open"]
MAX_WORLDS_BYTES = 32 << 20

_START, _GOAL = (0.0, 0.0, 2.0), (55.0, 0.0, 2.0)
_CLEARING_M = 2.5
_NEAR, _FAR = np.array([3.0, -20.0]), np.array([63.0, 20.0])


@dataclass(frozen=True)
class World:
    start: np.ndarray
    goal: np.ndarray
    trees: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # x, y, radius
    walls: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))  # x1, y1, x2, y2

    def clearance(self, position: np.ndarray) -> float:
        """The distance to the nearest trunk, wall or the ground."""
        to_trees = np.hypot(*(self.trees[:, :2] - position[:2]).T) - self.trees[:, 2]
        nearest = min(float(position[2]), to_trees.min(initial=np.inf))
        if len(self.walls):
            nearest = min(nearest, _wall_distances(self.walls, position).min())
        return float(nearest)


def _wall_distances(walls: np.ndarray, position: np.ndarray) -> np.ndarray:
    along, offset = walls[:, 2:] - walls[:, :2], position[:2] - walls[:, :2]
    share = (offset * along).sum(axis=1) / np.maximum((along * along).sum(axis=1), 1e-12)
    distances: np.ndarray = np.hypot(*(offset - share.clip(0, 1)[:, None] * along).T)
    return distances


def generate_world(layout: Layout, rng: np.random.Generator, limits: Limits | None = None) -> World:
    """A 55 m course, or as much of it as lies inside the fence and height band of `limits`."""
    start, goal = np.array(_START), np.array(_GOAL)
    if limits is not None:
        inset = np.minimum(0.5, (limits.highest - limits.lowest) / 4)
        start, goal = np.clip([start, goal], limits.lowest + inset, limits.highest - inset)
    area_per_tree = {"sparse": 16, "dense": 9, "walls": 40}.get(layout, np.inf)
    count = int(np.prod(_FAR - _NEAR) / area_per_tree)
    trees = np.column_stack([rng.uniform(_NEAR, _FAR, (count, 2)), rng.uniform(0.1, 0.35, count)])
    walls = np.empty((0, 4))
    if layout == "walls":
        centres, angles = rng.uniform(_NEAR, _FAR, (30, 2)), rng.uniform(0, np.pi, 30)
        halves = rng.uniform(0.5, 3, (30, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
        walls = np.hstack([centres - halves, centres + halves])
    for place in (start, goal):
        trees = trees[np.hypot(*(trees[:, :2] - place[:2]).T) > _CLEARING_M]
        walls = walls[_wall_distances(walls, place) > _CLEARING_M]
    if layout == "dead-end":
        end, side = rng.uniform(15, 25), rng.uniform(2, 4)
        corners = np.array([[-4, -side], [end, -side], [end, side], [-4, side]])
        walls = np.hstack([corners, np.roll(corners, -1, axis=0)])
    return World(start, goal, trees, walls)


Metres = Annotated[Real, Field(ge=-1e4, le=1e4)]
Radius = Annotated[Real, Field(gt=0, le=100)]


class _StoredWorld(Document):
    start: tuple[Metres, Metres, Metres]
    goal: tuple[Metres, Metres, Metres]
    trees: list[tuple[Metres, Metres, Radius]] = Field(default_factory=list, max_length=100_000)
    walls: list[tuple[Metres, Metres, Metres, Metres]] = Field(
        default_factory=list, max_length=1000
    )


def _unpacked(path: Path, packed: bytes) -> bytes:
    content = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_WORLDS_BYTES + 1)
    if len(content) > MAX_WORLDS_BYTES:
        raise InputError(f"{path} unpacks to over {MAX_WORLDS_BYTES >> 20} MiB. Use fewer worlds.")
    return content


def read_worlds(path: Path) -> list[World]:
    """A JSON list of worlds, or a single one. A name that ends in .gz is unpacked first."""
    content = read_bytes(path, MAX_WORLDS_BYTES)
    try:
        stored = json.loads(_unpacked(path, content) if path.suffix == ".gz" else content)
    except (ValueError, RecursionError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not valid JSON: {one_line(error)}. Correct it.") from error
    entries = stored if isinstance(stored, list) else [stored]
    if not entries:
        raise InputError(f"{path} holds no world. Add one with a start, a goal and trees.")
    worlds = []
    for index, entry in enumerate(entries):
        parsed = validate(_StoredWorld, entry, f"{path}, world {index}")
        trees, walls = np.reshape(parsed.trees, (-1, 3)), np.reshape(parsed.walls, (-1, 4))
        worlds.append(World(np.array(parsed.start), np.array(parsed.goal), trees, walls))
    return worlds
