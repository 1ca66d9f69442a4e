"""A benchmark's picture. Importing this module needs the `plot` extra."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter


def draw_benchmark(rows: Sequence[Mapping[str, Any]], title: str) -> Figure:
    staged = [row for row in rows if "stages_ms" in row]
    heights = [len(rows) + 1, *[len(staged) + 1] * bool(staged)]
    figure = Figure(figsize=(9, 1.5 + 0.4 * sum(heights)), constrained_layout=True)
    figure.suptitle(title.replace("$", r"\$"), fontsize=10, wrap=True)
    latency, *shares = figure.subplots(
        len(heights), squeeze=False, gridspec_kw={"height_ratios": heights}
    )[:, 0]

    paced = [row["paced"] for row in rows if "paced" in row]
    labels = ("back to back", "at camera rate") if paced else (None, None)
    for figures, shift, label in zip((rows, paced), (-0.15, 0.15), labels, strict=True):
        places = [index + shift for index in range(len(figures))]
        p50, p99, worst = ([f[key] for f in figures] for key in ("p50_ms", "p99_ms", "worst_ms"))
        (dots,) = latency.plot(p50, places, "o", label=label)
        latency.hlines(places, p50, p99, dots.get_color(), linewidth=3)
        latency.hlines(places, p99, worst, dots.get_color(), linewidth=0.7)
    latency.set(
        xscale="log", xlabel="ms: the dot is p50, the bar ends at p99, the line at the worst"
    )
    latency.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    latency.set_yticks(range(len(rows)), [row["name"] for row in rows])
    latency.grid(axis="x", which="both", alpha=0.3)
    latency.invert_yaxis()
    if paced:
        latency.legend(loc="upper left", bbox_to_anchor=(1, 1))

    for axes in shares:
        names, ends = [row["name"] for row in staged], [0.0] * len(staged)
        for stage in staged[0]["stages_ms"]:
            widths = [row["stages_ms"][stage] for row in staged]
            axes.barh(names, widths, left=ends, label=stage.replace("_", " "))
            ends = [end + width for end, width in zip(ends, widths, strict=True)]
        axes.set_xlabel("ms: each stage's median, back to back")
        axes.invert_yaxis()
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
