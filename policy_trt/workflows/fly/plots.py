"""Pictures of plans and flights. Importing this module needs the `plot` extra."""

import io
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from policy_trt.errors import InputError
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.depth_image import to_metres
from policy_trt.geometry.frames import Pose
from policy_trt.geometry.route import Route
from policy_trt.navigation.selection import Plan
from policy_trt.navigation.sight import LEGEND, Sight, judged_candidates
from policy_trt.sim.world import World
from policy_trt.storage import write_atomically
from policy_trt.workflows.fly.run import listed

MAX_FLIGHTS_DRAWN = 12
_PATH_POINTS = 40
_MARGIN_M, _SLICE_M = np.array([5, 8, 1.5]), 0.7
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_FACES = np.array(
    [(0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)]
)
_FLOWN, _SHOWN_M = "tab:cyan", 12
_OUTCOME_COLOURS = {"arrived": "tab:blue", "collided": "tab:red"}


def format_of(path: Path) -> str:
    kind = path.suffix[1:].lower() or "png"
    if kind not in Figure().canvas.get_supported_filetypes():
        raise InputError(f"{path} is not a picture format. End its name in .png, .svg or .pdf.")
    return kind


def save(figure: Figure, path: Path) -> None:
    stream = io.BytesIO()
    figure.savefig(stream, format=format_of(path), dpi=110)
    write_atomically(path, stream.getvalue())


def draw_plan(
    plan: Plan,
    pixels: np.ndarray,
    camera: Camera,
    pose: Pose,
    goal: np.ndarray,
    sight: Sight | None = None,
) -> Figure:
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    image, above = figure.subplots(1, 2, width_ratios=(3, 2))
    depth = np.ma.masked_less_equal(np.ma.masked_invalid(to_metres(pixels)), 0)
    shown = image.imshow(depth, cmap="gray", vmin=0, extent=(0, camera.width, camera.height, 0))
    image.set(facecolor="lightsteelblue", title="Depth (blue: no reading)")
    image.set_autoscale_on(False)
    figure.colorbar(shown, ax=image, label="m", shrink=0.8)

    step = max(1, camera.width // 160)
    seen = (camera.rays() * depth.filled(np.nan))[:, ::step, ::step].reshape(3, -1)
    points = pose.rotation @ seen + pose.position[:, None]
    level = (np.abs(points[2] - pose.position[2]) < 1) & (seen[0] < 15)
    above.scatter(*points[:2, level], s=1, color="0.4")

    def draw(path: np.ndarray, **style: object) -> None:
        above.plot(*path[:2], **style)  # type: ignore[arg-type]
        projected = camera.projection() @ pose.rotation.T @ (path - pose.position[:, None])
        ahead = projected[:, projected[2] > 0.3]
        image.plot(*(ahead[:2] / ahead[2]), **style)  # type: ignore[arg-type]

    if sight is not None:
        remembered = sight.obstacles[np.abs(sight.obstacles[:, 2] - pose.position[2]) < 1]
        above.scatter(*remembered[:, :2].T, s=4, marker="s", color="black", label="the map")
        if len(sight.route):
            route = Route(sight.route)
            ahead = [route.point_at(along) for along in np.linspace(0, _SHOWN_M, 60)]
            draw(np.transpose(ahead), color="tab:olive", linestyle="--", label="route")
    named = set()
    for verdict, line in judged_candidates(plan, _PATH_POINTS):
        name, colour = LEGEND[verdict]
        draw(line.T, color=colour, linewidth=1, label=None if name in named else name)
        named.add(name)
    if plan.trajectory is not None:
        draw(
            plan.trajectory.path.points(_PATH_POINTS).T, color=_FLOWN, linewidth=2.5, label="chosen"
        )
    offset = goal[:2] - pose.position[:2]
    marker = pose.position[:2] + offset * min(1, _SHOWN_M / max(math.hypot(*offset), 1e-9))
    above.plot(*marker, "*", color="tab:orange", markersize=14, label="towards the goal")
    title = "From above" if plan.trajectory else "From above: no path is flown"
    above.set(aspect="equal", xlabel="x (m)", ylabel="y (m)", title=title)
    above.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    return figure


def draw_flights(flights: Sequence[tuple[World, np.ndarray, str, str]]) -> Figure:
    """Each flight is a world, the path flown, its outcome and a title. Failures come first."""
    drawn = sorted(flights, key=lambda flight: (flight[2] != "collided", flight[2] == "arrived"))
    drawn = drawn[:MAX_FLIGHTS_DRAWN]
    columns = min(len(drawn), 2)
    rows = math.ceil(len(drawn) / columns)
    width = 12 / columns
    figure = Figure(figsize=(12, rows * (0.5 * width + 0.6)), layout="constrained")
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[3, 1] * rows)
    for index, (world, path, outcome, title) in enumerate(drawn):
        row, column = divmod(index, columns)
        above, aside = (figure.add_subplot(grid[2 * row + i, column]) for i in range(2))
        _draw_world(above, aside, world, path)
        colour = _OUTCOME_COLOURS.get(outcome, "tab:orange")
        for axes, up in ((above, 1), (aside, 2)):
            axes.plot(
                path[:, 0], path[:, up], color=colour, marker="o", markevery=[-1], markersize=4
            )
            axes.plot(world.goal[0], world.goal[up], "*", color="goldenrod", markersize=12)
        above.set_title(_literal(title), fontsize=10)
    return figure


def _draw_world(above: Axes, aside: Axes, world: World, path: np.ndarray) -> None:
    trunks = [Circle((x, y), radius) for x, y, radius in world.trees]
    above.add_collection(PatchCollection(trunks, color="darkgreen"))
    above.add_collection(LineCollection(list(world.walls.reshape(-1, 2, 2)), color="0.2"))
    walks = list(world.people[:, :4].reshape(-1, 2, 2))
    above.add_collection(LineCollection(walks, color="tab:purple", linestyle=":"))
    _draw_solids(above, world, path, up=1, hidden=2)
    _draw_solids(aside, world, path, up=2, hidden=1)
    places = np.vstack([path, world.start, world.goal])
    low, high = places.min(axis=0) - _MARGIN_M, places.max(axis=0) + _MARGIN_M
    above.set(aspect="equal", adjustable="box", xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    above.set(ylabel="y (m)")
    aside.set(
        xlim=(low[0], high[0]), ylim=(min(low[2], 0), high[2]), xlabel="x (m)", ylabel="z (m)"
    )
    aside.axhspan(low[2] - 1, 0, color="tan")
    if world.hills:
        aside.fill_between(path[:, 0], 0, world.hills.height_at(path), color="tan")


def _draw_solids(axes: Axes, world: World, path: np.ndarray, up: int, hidden: int) -> None:
    """Those that come near the flight in the `hidden` direction, so that no ceiling hides it."""

    def is_near(points: np.ndarray) -> bool:
        flown = path[np.abs(path[:, 0] - points[:, 0].mean()).argmin(), hidden]
        return bool(points[:, hidden].min() - _SLICE_M < flown < points[:, hidden].max() + _SLICE_M)

    for row in world.boxes:
        corners = row[:3] + (_CORNERS * row[3:6]) @ row[6:15].reshape(3, 3)
        if is_near(corners):
            faces = list(corners[_FACES][..., [0, up]])
            axes.add_collection(PolyCollection(faces, color="0.75" if row[15] else "0.4"))
    for ends, radius in zip(
        world.capsules[:, :6].reshape(-1, 2, 3), world.capsules[:, 6], strict=True
    ):
        if is_near(ends):
            style = {
                "linewidth": 1 + 15 * min(radius, 0.5),
                "markersize": 1 + 15 * min(radius, 0.5),
            }
            axes.plot(
                ends[:, 0], ends[:, up], "o-", color="saddlebrown", markeredgewidth=0, **style
            )


def draw_sweep(cells: Sequence[dict[str, Any]]) -> Figure:
    """Arrivals along the first swept name that has the most values. The rest make the panels."""
    names = [name for name in cells[0]["values"] if name != "guard"] or ["guard"]
    across = max(names, key=lambda name: len({cell["values"][name] for cell in cells}))
    lines: dict[str, dict[tuple[str, bool], list[Any]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        values = cell["values"]
        panel = lines[listed({name: values[name] for name in names if name != across})]
        is_guarded = across == "guard" or values.get("guard", True)
        for counts, guarded in ((cell, is_guarded), (cell["network_alone"], False)):
            if counts:
                rate = counts["arrived"] / counts["episodes"]
                point = values[across], rate, *counts["intervals"]["arrived"]
                panel[cell["bundle"], guarded].append(point)
    columns, policies = min(len(lines), 3), list(dict.fromkeys(cell["bundle"] for cell in cells))
    rows = math.ceil(len(lines) / columns)
    figure = Figure(figsize=(2 + 4.5 * columns, 0.4 + 3.4 * rows), layout="constrained")
    for index, (title, panel) in enumerate(lines.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        for (policy, guarded), points in panel.items():
            places, *shares = zip(*points, strict=True)
            is_a_scale = all(type(place) in (int, float) for place in places)
            order = np.argsort(places) if is_a_scale else np.arange(len(places))
            x = np.array(places if is_a_scale else [_literal(str(at)) for at in places])[order]
            rate, low, high = 100 * np.array(shares)[:, order]
            label = _literal(policy) + ("" if guarded else ", network alone")
            colour, bars = f"C{policies.index(policy)}", abs(np.array([low, high]) - rate)
            style = "o-" if guarded else "s--"
            axes.errorbar(x, rate, bars, fmt=style, color=colour, capsize=3, label=f" {label}")
        axes.set(title=_literal(title), xlabel=across, ylabel="arrived (%)", ylim=(-3, 103))
    figure.axes[0].legend(title="with 95 % intervals", fontsize=8)
    return figure


def _literal(text: str) -> str:
    """Matplotlib would read what lies between two dollar signs as a formula."""
    return text.replace("$", r"\$")
