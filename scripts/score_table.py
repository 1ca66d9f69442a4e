#!/usr/bin/env python3
"""Prints the rows of the tables in docs/simulation.md, each from one run of `policy-trt fly`."""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from policy_trt.sim.faults import FAULTS

FORESTS = Path(__file__).resolve().parents[1] / "test" / "data" / "forests"

# A camera of modest range, with a false patch in every fifth frame.
POOR_CAMERA = ("max_range=12", "false_patches=0.2")
FLAWS = ("drift=0.02", "yaw_drift_deg=0.1", "pitch_error_deg=5", "stamp_error=0.06")
SOLID_WORLDS = {
    **{
        name: (name,)
        for name in ("wires", "poles", "overhang", "bar", "canopy", "branches", "high")
    },
    "gateway in gusts": ("gateway", "gusts=3"),
    "canopy in dust": ("canopy", "dust=3"),
    "sparse in a crosswind": ("sparse", "wind=11"),
    "branches with every flaw": ("branches", *FLAWS, "wind=4", "gusts=1", "camera_rate=15"),
    **{name: (name,) for name in ("slope", "people", "oncoming", "visitor")},
}
MAZES = ("rooms", "blank-rooms", "trap", "corner", "buildings", "closed-room")


def runs() -> dict[str, list[str]]:
    rows: dict[str, list[str]] = {}
    realistic = ["--vehicle=realistic", "--episodes=30", "--no-alone"]

    def seeded(speed: int, layout: str, *conditions: str) -> list[str]:
        flaws = (f"--condition={each}" for each in (*POOR_CAMERA, *conditions))
        return [*realistic, f"--layout={layout}", f"--speed={speed}", *flaws]

    for name, kind in SOLID_WORLDS.items():
        rows |= {f"solid {name}, {speed} m/s": seeded(speed, *kind) for speed in (2, 4)}
    rows |= {f"maze {layout}": seeded(2, layout) for layout in MAZES}
    for layout in ("dense", "rooms"):
        alone = ("--camera=mid360", "--set=use_camera=false", "--speed=3", "--seed=700")
        rows[f"lidar {layout}"] = [*realistic, f"--layout={layout}", *alone]
    for fault in FAULTS:
        rows[f"fault {fault}"] = [
            *realistic,
            f"--worlds={FORESTS}/sparse.json.gz",
            "--speed=6",
            f"--fault={fault}",
        ]
    return rows


def cells(score: dict[str, Any]) -> list[object]:
    def median(key: str) -> str:
        return f"{score[key]['median']:.1f}" if score[key] else "-"

    clearance = score["least_clearance_m"]
    if "faults_handled" in score:
        counts = [score[key] for key in ("faults_handled", "collided", "non_finite_commands")]
        return [*counts, f"{clearance['least']:.2f}"]
    return [
        score["arrived"],
        score["collided"],
        score["blind"],
        score["blocked"],
        score["timed_out"] + score["stopped"],
        f"{clearance['median']:.2f} / {clearance['least']:.2f}",
        f"{score['policy_share'] or 0:.1%}",
        median("time_s"),
        median("time_to_upstream_radius_s"),
        f"{score['peak_speed_m_s']:.2f}",
        median("rms_jerk_m_s3"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("--rows", default="", help="only the rows that match this expression")
    parser.add_argument("--episodes", type=int, help="in every row; default: 30")
    arguments = parser.parse_args()
    episodes = [f"--episodes={arguments.episodes}"] if arguments.episodes else []
    for name, flags in runs().items():
        if re.search(arguments.rows, name):
            command = ["fly", arguments.bundle, "--backend=onnx", "--json", *flags, *episodes]
            result = subprocess.run(
                [sys.executable, "-m", "policy_trt", *command], capture_output=True, text=True
            )
            if '"episodes"' not in result.stdout:
                sys.exit(result.stderr)
            print(
                "|",
                " | ".join(map(str, [name, *cells(json.loads(result.stdout))])),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
