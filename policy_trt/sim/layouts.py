"""Seeded worlds. Each leads along x, and all but `dead-end` and `closed-room` have a way."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np

from policy_trt.errors import InputError
from policy_trt.navigation.limits import Limits
from policy_trt.settings import PilotSettings
from policy_trt.sim.hills import Hills
from policy_trt.sim.world import World, box, capsule_distances, wall_distances

Layout = Literal[
    "sparse",
    "dense",
    "walls",
    "dead-end",
    "open",
    "canopy",
    "branches",
    "wires",
    "poles",
    "slope",
    "high",
    "overhang",
    "gateway",
    "bar",
    "trap",
    "rooms",
    "blank-rooms",
    "people",
    "oncoming",
    "visitor",
    "corner",
    "buildings",
    "pillars",
    "closed-room",
    "hills",
]
Rng = np.random.Generator

_CLEARING_M, _LEAST_CLEARING_M = 2.5, 1.2
_NEAR, _FAR = np.array([3.0, -20.0]), np.array([63.0, 20.0])
AREA_PER_TREE = {"sparse": 16, "dense": 9, "open": math.inf}
_TRUNKS_M, _RELIEF_M, _WAVELENGTH_M = (0.1, 0.35), 15.0, 150.0
_THICKNESS_M, _WIRE_RADIUS_M = 0.15, 0.01
_ROOM_WIDTH_M, _CEILING_M, _LINTEL_M = 7.0, 2.8, 2.2
# The `bar` layout's bar stands just outside this much room, unless it is told another.
_USUAL_ROOM_M = PilotSettings().field_of_view().room


def _clearing(world: World) -> float:
    """Round the start and the goal. On a course that a fence has cut short, it shrinks too."""
    return float(np.clip((world.goal[0] - world.start[0]) / 8, _LEAST_CLEARING_M, _CLEARING_M))


def _scattered(world: World, rng: Rng, count: int) -> np.ndarray:
    corner = world.start[:2] - (_CLEARING_M - _clearing(world), 0)
    places: np.ndarray = corner + rng.uniform(_NEAR, _FAR, (count, 2))
    return places


def _forest(area: float, world: World, rng: Rng) -> World:
    count = int(np.prod(_FAR - _NEAR) / area)
    trees = np.column_stack([_scattered(world, rng, count), rng.uniform(*_TRUNKS_M, count)])
    for place in (world.start, world.goal):
        trees = trees[np.hypot(*(trees[:, :2] - place[:2]).T) > _clearing(world)]
    return replace(world, trees=trees)


def area_per_tree(layout: Layout, density: float | None) -> float:
    return AREA_PER_TREE[layout] if density is None else 1 / density if density else math.inf


def wood(low: np.ndarray, high: np.ndarray, area: float, rng: Rng) -> np.ndarray:
    """Trees between two corners."""
    count = int(np.prod(high - low) / area)
    return np.column_stack([rng.uniform(low, high, (count, 2)), rng.uniform(*_TRUNKS_M, count)])


def _hills(world: World, rng: Rng) -> World:
    """A wooded hill and a valley, in either order and at any angle to the way."""
    x, y = np.meshgrid(np.arange(-30, 192, 2), np.arange(-50, 52, 2), indexing="ij")
    along = x + rng.uniform(-0.4, 0.4) * y
    heights = np.cos(math.tau * along / _WAVELENGTH_M + rng.uniform(0, math.tau))
    for wavelength in rng.uniform(25, 45, 3):
        bearing, phase = rng.uniform(0, math.tau, 2)
        across = x * math.cos(bearing) + y * math.sin(bearing)
        heights += 0.025 * np.cos(math.tau * across / wavelength + phase)
    hills = Hills((heights - heights.min()) * _RELIEF_M / 2, (-30, -50), 2)
    start, goal = (
        np.add(at, (0, 0, float(hills.height_at(at)))) for at in (world.start, world.goal)
    )
    trees = wood(np.array([-5, -30]), np.array([goal[0] + 10, 30]), 25, rng)
    for place in (start, goal):
        trees = trees[np.hypot(*(trees[:, :2] - place[:2]).T) > _CLEARING_M]
    return World(start, goal, trees, hills=hills)


def _walls(world: World, rng: Rng) -> World:
    world = _forest(40, world, rng)
    centres, angles = _scattered(world, rng, 30), rng.uniform(0, np.pi, 30)
    halves = rng.uniform(0.5, 3, (30, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    walls = np.hstack([centres - halves, centres + halves])
    for place in (world.start, world.goal):
        walls = walls[wall_distances(walls, place) > _clearing(world)]
    return replace(world, walls=walls)


def _dead_end(world: World, rng: Rng) -> World:
    end, side = _along(world, rng.uniform(15, 25) / 55), rng.uniform(2, 4)
    back = world.start[0] - 4
    corners = np.array([[back, -side], [end, -side], [end, side], [back, side]])
    return replace(world, walls=np.hstack([corners, np.roll(corners, -1, axis=0)]))


def _canopy(world: World, rng: Rng) -> World:
    leaves = box((20, 0, world.start[2] + rng.uniform(3, 4)), (70, 60, 2))
    return replace(_forest(16, world, rng), boxes=leaves[None])


def _branches(world: World, rng: Rng) -> World:
    world = _forest(16, world, rng)
    trunks = np.repeat(world.trees[:, :2], 3, axis=0)
    count = len(trunks)
    roots = np.column_stack([trunks, rng.uniform(1, 5, count)])
    bearings, slopes = rng.uniform(0, math.tau, count), rng.uniform(-0.2, 0.6, count)
    ways = np.column_stack([np.cos(bearings), np.sin(bearings), slopes])
    tips = roots + rng.uniform(0.6, 1.6, (count, 1)) * ways
    branches = np.column_stack([roots, tips, rng.uniform(0.02, 0.06, count)])
    for place in (world.start, world.goal):
        branches = branches[capsule_distances(branches, place) > _CLEARING_M / 2]
    return replace(world, capsules=branches)


def _along(world: World, share: float) -> float:
    return float(world.start[0] + share * (world.goal[0] - world.start[0]))


def _wires(world: World, rng: Rng) -> World:
    rows = []
    for share in (0.3, 0.7):
        x, skew, z = _along(world, share), rng.uniform(-2, 2), world.start[2] + rng.normal(0, 0.15)
        rows.append((x - skew, -8, z, x + skew, 8, z, _WIRE_RADIUS_M))
        rows += [
            (x + side * skew, side * 8, 0, x + side * skew, side * 8, 4, 0.1) for side in (-1, 1)
        ]
    return replace(world, capsules=np.array(rows))


def _poles(world: World, rng: Rng) -> World:
    places = rng.uniform((_along(world, 0.2), -4), (_along(world, 0.8), 4), (20, 2))
    return replace(
        world, capsules=np.array([(x, y, 0, x, y, 5, _WIRE_RADIUS_M) for x, y in places])
    )


def _slope(world: World, rng: Rng) -> World:
    """The ground rises from a quarter of the way on, and the goal with it."""
    angle, foot = math.radians(rng.uniform(5, 15)), _along(world, 0.25)
    uphill = np.array([math.cos(angle), 0, math.sin(angle)])
    down = np.array([math.sin(angle), 0, -math.cos(angle)])
    hill = box((foot, 0, 0) + 30 * uphill + down, (60, 80, 2), pitch=-angle)
    rise = (world.goal[0] - foot) * math.tan(angle)
    return replace(world, goal=world.goal + np.array([0, 0, rise]), boxes=hill[None])


def _high(world: World, rng: Rng) -> World:
    climb = np.array([0, 0, rng.uniform(1, 5)])
    return replace(world, start=world.start + climb, goal=world.goal + climb)


def _wall_with_opening(
    x: float, half_width: float, top: float, opening: tuple[float, float, float], blank: bool
) -> list[np.ndarray]:
    """Across the way at `x`. The opening is its middle's y, its width and its height."""
    middle, width, height = opening
    spans = (
        (-half_width, middle - width / 2, 0.0),
        (middle + width / 2, half_width, 0.0),
        (middle - width / 2, middle + width / 2, height),
    )
    return [
        box((x, (y1 + y2) / 2, (z + top) / 2), (_THICKNESS_M, y2 - y1, top - z), blank=blank)
        for y1, y2, z in spans
        if z < top
    ]


def _overhang(world: World, rng: Rng) -> World:
    """A blank door, rolled up to 1.5 m, whose lower edge is all that can be measured of it."""
    x, width = _along(world, rng.uniform(0.4, 0.6)), rng.uniform(3, 5)
    wall = _wall_with_opening(x, 12, 8, (0, width, 8), blank=False)
    door = box((x, 0, 4.8), (_THICKNESS_M, width, 6.4), blank=True)
    edge = box((x, 0, 1.55), (_THICKNESS_M, width, 0.1))
    return replace(world, boxes=np.array([*wall, door, edge]))


def _gateway(world: World, rng: Rng) -> World:
    opening = (rng.uniform(-1, 1), 1.2, 8)
    return replace(
        world, boxes=np.array(_wall_with_opening(_along(world, 0.5), 12, 8, opening, False))
    )


def _bar(world: World, rng: Rng, room: float = _USUAL_ROOM_M) -> World:
    """An upright bar just outside the view and the room at handover, and the goal on its side."""
    side, radius = rng.choice([-1, 1]), 0.03
    bar, goal = (side * math.radians(rng.uniform(*angles)) for angles in ((55, 65), (25, 38)))
    x, y = world.start[:2] + (room + 0.01 + radius) * np.array([math.cos(bar), math.sin(bar)])
    aside = np.array([0, (world.goal[0] - world.start[0]) * math.tan(goal), 0])
    return replace(world, goal=world.goal + aside, capsules=np.array([(x, y, 0, x, y, 5, radius)]))


def _trap(world: World, rng: Rng) -> World:
    """A U that opens towards the start."""
    mouth, end, side = _along(world, 0.3), _along(world, 0.6), rng.uniform(2.5, 4.5)
    corners = [(mouth, -side), (end, -side), (end, side), (mouth, side)]
    return replace(world, walls=np.array([(*one, *other) for one, other in pairwise(corners)]))


def _rooms(blank: bool, world: World, rng: Rng) -> World:
    """Three in a row, each with a table, a cupboard and a hanging lamp."""
    ends = np.linspace(world.start[0] - 1.5, world.goal[0] + 1.5, 4)
    middle, length, half = ends.mean(), ends[-1] - ends[0], _ROOM_WIDTH_M / 2
    boxes = [box((middle, 0, _CEILING_M + 0.1), (length, _ROOM_WIDTH_M, 0.2), blank=blank)]
    for y in (-half, half):
        boxes.append(
            box((middle, y, _CEILING_M / 2), (length, _THICKNESS_M, _CEILING_M), blank=blank)
        )
    for x in ends[[0, -1]]:
        boxes.append(box((x, 0, _CEILING_M / 2), (_THICKNESS_M, 2 * half, _CEILING_M), blank=blank))
    for x in ends[1:-1]:
        door = (rng.uniform(-1.5, 1.5), rng.uniform(1.2, 1.5), _LINTEL_M)
        boxes += _wall_with_opening(x, half, _CEILING_M, door, blank)
    lamps = []
    for x in (ends[1:] + ends[:-1]) / 2:
        boxes.append(box((x, rng.uniform(-2, 2), 0.375), (1.6, 0.8, 0.75), rng.uniform(0, math.pi)))
        boxes.append(
            box((x + rng.uniform(-1, 1), rng.choice([-1, 1]) * (half - 0.35), 1), (1.2, 0.6, 2))
        )
        y = rng.uniform(-1.5, 1.5)
        lamps += [(x, y, 1.9, x, y, 1.9, 0.2), (x, y, 1.9, x, y, _CEILING_M, _WIRE_RADIUS_M)]
    return replace(world, boxes=np.array(boxes), capsules=np.array(lamps))


def _people(world: World, rng: Rng) -> World:
    """Three who cross the way, each setting out as the vehicle comes near."""
    rows = []
    for share in (0.3, 0.55, 0.8):
        x, side = _along(world, share), rng.choice([-1, 1]) * rng.uniform(2, 3)
        rows.append((x, side, x, -2 * side, rng.uniform(1, 1.5), rng.uniform(5, 9)))
    return replace(world, people=np.array(rows))


def _oncoming(world: World, rng: Rng) -> World:
    """Two who walk down the way towards the vehicle."""
    rows = []
    for share in (0.5, 0.9):
        x, y = _along(world, share), rng.normal(0, 0.2)
        rows.append((x, y, x - 12, y + rng.normal(0, 0.3), rng.uniform(1, 1.5), rng.uniform(9, 12)))
    return replace(world, people=np.array(rows))


def _visitor(world: World, rng: Rng) -> World:
    """One who sets out as the vehicle arrives, and walks through the place where it holds."""
    angle = rng.uniform(-0.5, 0.5)
    way = np.array([math.cos(angle), math.sin(angle)])
    ends = (*(world.goal[:2] + 8 * way), *(world.goal[:2] - 3 * way))
    return replace(world, people=np.array([(*ends, rng.uniform(1, 1.5), 8.4)]))


def _corner(world: World, rng: Rng) -> World:
    """Two walls that meet in the way, and open towards the start."""
    tip = np.array([_along(world, 0.6), rng.uniform(-1, 1)])
    turn = math.pi + rng.uniform(-0.3, 0.3)
    ends = [
        tip + rng.uniform(5, 8) * np.array([math.cos(angle), math.sin(angle)])
        for angle in (turn - math.pi / 4, turn + math.pi / 4)
    ]
    return replace(world, walls=np.array([(*tip, *end) for end in ends]))


def _buildings(world: World, rng: Rng) -> World:
    """Two rows of blocks across the way, with lanes between them."""
    blocks = []
    for share in (0.28, 0.7):
        y = rng.uniform(-32, -24)
        while y < 24:
            width, depth = rng.uniform(6, 14), rng.uniform(0.12, 0.22) * _along(world, 1)
            blocks.append(box((_along(world, share), y + width / 2, 5), (depth, width, 10)))
            y += width + rng.uniform(2.5, 5)
    return replace(world, boxes=np.array(blocks))


def _walls_round(world: World, beyond: float, half_width: float) -> np.ndarray:
    back, front = world.start[0] - 1, world.goal[0] + beyond
    corners = np.array([[back, -1], [front, -1], [front, 1], [back, 1]]) * (1, half_width)
    return np.hstack([corners, np.roll(corners, -1, axis=0)])


def _pillars(world: World, rng: Rng) -> World:
    """A laboratory of 8 by 6 m, with two pillars near the way."""
    places = [
        (_along(world, share + rng.uniform(-0.04, 0.04)), rng.uniform(-0.8, 0.8))
        for share in (0.33, 0.67)
    ]
    trees = np.array([(x, y, rng.uniform(0.15, 0.3)) for x, y in places])
    return replace(world, trees=trees, walls=_walls_round(world, 1, 3))


def _closed_room(world: World, rng: Rng) -> World:
    return replace(
        world,
        walls=_walls_round(world, -_along(world, rng.uniform(0.25, 0.5)), rng.uniform(2.5, 4)),
    )


# The length and height of each course, and what is put on it.
_LAYOUTS: dict[Layout, tuple[float, float, Callable[[World, Rng], World]]] = {
    "sparse": (55, 2, partial(_forest, AREA_PER_TREE["sparse"])),
    "dense": (55, 2, partial(_forest, AREA_PER_TREE["dense"])),
    "walls": (55, 2, _walls),
    "dead-end": (55, 2, _dead_end),
    "open": (55, 2, partial(_forest, AREA_PER_TREE["open"])),
    "canopy": (30, 2, _canopy),
    "branches": (30, 2, _branches),
    "wires": (20, 2, _wires),
    "poles": (20, 2, _poles),
    "slope": (30, 2, _slope),
    "high": (30, 2, _high),
    "overhang": (20, 2, _overhang),
    "gateway": (20, 2, _gateway),
    "bar": (8, 2, _bar),
    "trap": (25, 2, _trap),
    "rooms": (18, 1.4, partial(_rooms, False)),
    "blank-rooms": (18, 1.4, partial(_rooms, True)),
    "people": (30, 1.4, _people),
    "oncoming": (30, 1.4, _oncoming),
    "visitor": (6, 1.4, _visitor),
    "corner": (20, 2, _corner),
    "buildings": (40, 2, _buildings),
    "pillars": (6, 1.2, _pillars),
    "closed-room": (12, 1.4, _closed_room),
    "hills": (150, 2, _hills),
}


def generate_world(
    layout: Layout,
    rng: Rng,
    limits: Limits | None = None,
    room: float = _USUAL_ROOM_M,
    density: float | None = None,
) -> World:
    """The layout's course, or as much of it as the fence and height band of `limits` hold.

    `room` is what the vehicle needs round it at the start. With a `density`, in trees to the square
    metre, it is a plain forest.
    """

    def inside(world: World) -> World:
        if limits is None:
            return world
        inset = np.minimum(0.5, np.subtract(limits.highest, limits.lowest) / 4)
        start, goal = np.clip(
            [world.start, world.goal], limits.lowest + inset, limits.highest - inset
        )
        return replace(world, start=start, goal=goal)

    length, height, furnish = _LAYOUTS[layout]
    if density is not None:
        furnish = partial(_forest, area_per_tree(layout, density))
    course = inside(World(np.array([0.0, 0, height]), np.array([length, 0.0, height])))
    world = _bar(course, rng, room) if layout == "bar" else furnish(course, rng)
    world = world if world.hills else inside(world)
    solids = replace(world, trees=world.trees[:0], walls=world.walls[:0])
    for place in (world.start, world.goal):
        if solids.clearance(place) < min(_USUAL_ROOM_M, room, place[2]) - 1e-9:
            raise InputError(
                f"The fence and height band leave no room for the {layout} layout, which is "
                f"{length:g} m long and flown at {height:g} m. Widen them, or use --worlds."
            )
    return world
