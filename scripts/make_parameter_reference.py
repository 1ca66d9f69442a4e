#!/usr/bin/env python3
"""Writes docs/parameters.md, and the launch files' list of parameters, from the settings."""

import json
from pathlib import Path
from typing import Any, get_args

from policy_trt.sensor_settings import MOST_SENSORS, Sensor
from policy_trt.settings import PilotSettings
from policy_trt.vehicle.node_settings import NodeSettings

ROOT = Path(__file__).resolve().parents[1]
PAGE, LAUNCH_LIST = ROOT / "docs" / "parameters.md", ROOT / "launch" / "parameters.json"
INTRODUCTION = """\
# Parameters

Made by `scripts/make_parameter_reference.py` from the declarations in the source.

Set them in a [parameter file](node.md#parameter-files), such as a copy of
`config/first_flight.yaml`, or as launch arguments. A misspelt name or a value out of range is
refused. Only `speed`, the height band, the fence and `take_off_height` can be changed in flight.
"""


def row(name: str, field: Any, model: Any = NodeSettings) -> str:
    declared = model.model_json_schema()["properties"][name]
    if "enum" in declared:
        allowed = ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
    elif field.annotation in (int, float):
        low, high = (
            next(getattr(bound, side) for bound in field.metadata if hasattr(bound, side))
            for side in ("ge", "le")
        )
        allowed = f"{low:g} to {high:g} {declared['unit']}".strip()
    elif name == "sensors":
        allowed = f"up to {MOST_SENSORS} names"
    else:
        allowed = "true, false" if field.annotation is bool else "text"
    default = (
        f"`{str(field.default).lower()}`" if field.annotation is bool else f"`{field.default}`"
    )
    default = "empty" if field.default in ("", {}) else "none" if field.is_required() else default
    return f"| `{name}` | {default} | {allowed} | {field.description} |"


def page() -> str:
    lines = [INTRODUCTION]
    for title, is_pilots in (("Flight", True), ("Node", False)):
        lines += [f"## {title}\n", "| Name | Default | Allowed | Meaning |", "|---|---|---|---|"]
        lines += [
            row(name, field)
            for name, field in NodeSettings.model_fields.items()
            if (name in PilotSettings.model_fields) == is_pilots
        ]
        lines.append("")
    lines += [
        "## Each sensor\n",
        "As `NAME.kind` and so on; see [sensors](sensors.md#lidars-and-more-cameras).\n",
        *lines[2:4],
    ]
    lines += [row(name, field, Sensor) for name, field in Sensor.model_fields.items()]
    return "\n".join([*lines, ""])


def launch_list() -> str:
    descriptions = {name: field.description for name, field in NodeSettings.model_fields.items()}
    return json.dumps(descriptions, indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    LAUNCH_LIST.write_text(launch_list(), encoding="utf-8")
