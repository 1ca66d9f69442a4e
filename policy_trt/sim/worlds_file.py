"""Worlds as users write them, in JSON."""

import gzip
import io
import math
import zlib
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from policy_trt.documents import Document, Real, parse_json, validate
from policy_trt.errors import InputError, one_line
from policy_trt.file_kinds import Kind, kind_of, refuse_other_kinds
from policy_trt.sim.hills import Hills
from policy_trt.sim.world import World, box
from policy_trt.storage import read_bytes

MAX_WORLDS_BYTES = 32 << 20

Metres = Annotated[Real, Field(ge=-1e4, le=1e4)]
Radius = Annotated[Real, Field(gt=0, le=100)]
Length = Annotated[Real, Field(gt=0, le=1e4)]
Angle = Annotated[Real, Field(ge=-360, le=360)]
Point = tuple[Metres, Metres, Metres]


class _Box(Document):
    centre: Point
    size: tuple[Length, Length, Length]
    yaw_deg: Angle = 0
    pitch_deg: Angle = 0
    blank: bool = False

    def row(self) -> np.ndarray:
        yaw, pitch = math.radians(self.yaw_deg), math.radians(self.pitch_deg)
        return box(self.centre, self.size, yaw, pitch, self.blank)


class _Capsule(Document):
    ends: tuple[Point, Point]
    radius: Radius


class _Person(Document):
    start: tuple[Metres, Metres]
    goal: tuple[Metres, Metres]
    speed: Real = Field(1.2, gt=0, le=10)
    starts_within: Length = 1e4


class _Hills(Document):
    corner: tuple[Metres, Metres]
    spacing: Length
    heights: list[list[Annotated[Real, Field(ge=0, le=1e4)]]] = Field(min_length=2)

    @model_validator(mode="after")
    def _check_the_grid(self) -> "_Hills":
        if {len(row) for row in self.heights} != {max(len(self.heights[0]), 2)}:
            raise ValueError("should have `heights` in rows of one length, which is at least 2")
        return self


class _StoredWorld(Document):
    start: Point
    goal: Point
    trees: list[tuple[Metres, Metres, Radius]] = Field(default_factory=list, max_length=100_000)
    walls: list[tuple[Metres, Metres, Metres, Metres]] = Field(
        default_factory=list, max_length=1000
    )
    boxes: list[_Box] = Field(default_factory=list, max_length=1000)
    capsules: list[_Capsule] = Field(default_factory=list, max_length=10_000)
    people: list[_Person] = Field(default_factory=list, max_length=100)
    hills: _Hills | None = None

    def world(self) -> World:
        people = [(*p.start, *p.goal, p.speed, p.starts_within) for p in self.people]
        hills = self.hills
        return World(
            np.array(self.start),
            np.array(self.goal),
            np.reshape(self.trees, (-1, 3)),
            np.reshape(self.walls, (-1, 4)),
            np.reshape([each.row() for each in self.boxes], (-1, 16)),
            np.reshape([(*c.ends[0], *c.ends[1], c.radius) for c in self.capsules], (-1, 7)),
            np.reshape(people, (-1, 6)),
            Hills(np.array(hills.heights, float), hills.corner, hills.spacing) if hills else None,
        )


def _unpacked(path: Path, packed: bytes) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_WORLDS_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not valid JSON: {one_line(error)}. Correct it.") from error
    if len(content) > MAX_WORLDS_BYTES:
        raise InputError(f"{path} unpacks to over {MAX_WORLDS_BYTES >> 20} MiB. Use fewer worlds.")
    return content


def read_worlds(path: Path) -> list[World]:
    """A JSON list of worlds, or a single one. It may be compressed with gzip."""
    refuse_other_kinds(path, "JSON", Kind.GZIP)
    content = read_bytes(path, MAX_WORLDS_BYTES)
    stored = parse_json(_unpacked(path, content) if kind_of(path) else content, str(path))
    entries = stored if isinstance(stored, list) else [stored]
    if not entries:
        raise InputError(f"{path} holds no world. Add one with a start, a goal and trees.")
    return [
        validate(_StoredWorld, entry, f"{path}, world {index}").world()
        for index, entry in enumerate(entries)
    ]
