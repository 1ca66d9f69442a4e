"""Pictures of a replay. Importing this module needs the `plot` extra."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from policy_trt.geometry.camera import camera_of
from policy_trt.geometry.depth_image import rescaled
from policy_trt.settings import PilotSettings
from policy_trt.workflows.fly import plots
from policy_trt.workflows.replay.summary import Picture, Summary

_STYLES = {
    "vehicle": ("0.65", "-", 4.0),
    "flown": ("tab:blue", "-", 1.8),
    "recomputed": ("tab:red", "--", 1.2),
}


def save_all(summary: Summary, settings: PilotSettings, folder: Path) -> list[Path]:
    paths = [folder / "timeline.png"]
    plots.save(draw_timeline(summary), paths[0])
    pictures = {each.time: each for each in (*summary.pictures.items, *summary.stop_pictures)}
    for _, picture in sorted(pictures.items()):
        paths.append(folder / f"plan_{picture.time:08.3f}s.png")
        plots.save(_draw_picture(picture, settings), paths[-1])
    return paths


def _draw_picture(picture: Picture, settings: PilotSettings) -> Figure:
    frame = picture.frame
    assert picture.plan and picture.goal is not None
    pixels = rescaled(frame.pixels, settings.depth_scale)
    figure = plots.draw_plan(
        picture.plan,
        pixels,
        camera_of(frame.pixels.shape, frame.camera, settings.camera_fov_deg),
        picture.camera_pose,
        picture.goal,
        picture.sight,
    )
    figure.suptitle(f"Recomputed at {picture.time:.2f} s")
    return figure


def draw_timeline(summary: Summary) -> Figure:
    figure = Figure(figsize=(13, 11), layout="constrained")
    axes = figure.subplot_mosaic(
        "SSM;WWM;VVM;ZZM;CCM;TTM;LLM;GGM", height_ratios=(3, 3, 2, 2, 2, 2, 2, 1)
    )
    for name in "WVZCTLG":
        axes[name].sharex(axes["S"])
    samples = summary.samples.items
    times = [sample.time for sample in samples]
    for name, (colour, line, width) in _STYLES.items():
        x, y, z, speed = np.reshape([getattr(sample, name) for sample in samples], (-1, 4)).T
        if np.isfinite(x).any():
            for panel, across, up in (("V", times, speed), ("Z", times, z), ("M", x, y)):
                axes[panel].plot(across, up, line, color=colour, linewidth=width, label=name)
    if axes["M"].lines:
        axes["M"].legend()
    axes["M"].set(title="From above", xlabel="x (m)", ylabel="y (m)")
    axes["M"].set_aspect("equal", adjustable="datalim")
    axes["V"].set(ylabel="speed (m/s)")
    axes["Z"].set(ylabel="z (m)")
    _draw_states(axes["S"], summary)
    _draw_what_happened(axes, summary.timeline.columns())
    for row, arrivals in enumerate((summary.depth, summary.odometry)):
        axes["G"].broken_barh(arrivals.gaps, (row - 0.4, 0.8), color="tab:orange")
    axes["G"].set_yticks([0, 1], ["depth gaps", "odometry gaps"])
    axes["G"].set(xlabel="time (s)", ylim=(-0.5, 1.5))
    return figure


def _draw_what_happened(axes: Mapping[Any, Axes], columns: dict[str, list[Any]]) -> None:
    for panel, name, label, scale in (
        ("C", "least_clearance_m", "clearance (m)", 1),
        ("T", "tracking_error_m", "tracking (m)", 1),
        ("L", "latency_s", "latency (ms)", 1000),
    ):
        axes[panel].plot(columns["time_s"], scale * np.array(columns[name], float), ".-", ms=2)
        axes[panel].axhline(0, color="0.8", linewidth=0.5)
        axes[panel].set(ylabel=label)
    steps = list(zip(columns["time_s"], columns["flown_by"], columns["movers"], strict=True))
    fliers = [(time, name) for time, name, _ in steps if name]
    fliers += [(time, "(a mover)") for time, _, movers in steps if movers]
    axes["W"].plot([time for time, _ in fliers], [name for _, name in fliers], "|")
    axes["W"].set(title="Who flew", ymargin=0.1)
    if places := [mover[:2] for *_, movers in steps for mover in movers or ()]:
        axes["M"].plot(*np.transpose(places), ".", color="tab:purple", label="what moved")
        axes["M"].legend()


def _draw_states(axes: Axes, summary: Summary) -> None:
    for name, history in (("flown", summary.flown), ("recomputed", summary.recomputed)):
        if history and history.changes:
            colour, line, width = _STYLES[name]
            changes = history.changes
            if history.has_every_change:
                changes = [*changes, (summary.duration, changes[-1][1])]
            times, states = [time for time, _ in changes], [state.value for _, state in changes]
            axes.step(times, states, line, where="post", color=colour, linewidth=width)
    axes.set(title="State")
    axes.grid(axis="y", color="0.9")
