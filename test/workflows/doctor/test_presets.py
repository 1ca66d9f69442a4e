"""The camera presets and the RViz view."""

from pathlib import Path

import pytest

from policy_trt.documents import read_yaml, validate
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.parameter_files import read_parameter_file

ROOT = Path(__file__).parents[3]
PRESETS = sorted((ROOT / "config/cameras").glob("*.yaml"))


def test_each_supported_camera_has_a_preset():
    assert {path.stem for path in PRESETS} >= {"d435", "d455", "zed", "oak_d", "gazebo"}


@pytest.mark.parametrize("path", PRESETS, ids=lambda path: path.stem)
def test_a_preset_is_valid_documented_and_only_about_the_camera(path):
    values = read_parameter_file(path)
    settings = validate(NodeSettings, values, str(path))
    if settings.sensors:
        assert path.stem.endswith(settings.first_lidar)
        return
    is_a_whole_vehicle = path.stem == "x500_depth"
    assert is_a_whole_vehicle or all(name.startswith(("camera_", "depth_")) for name in values)
    row = (
        f"| `{path.stem}` | {settings.camera_fov_deg:g} | {settings.depth_min_range:g} "
        f"| {settings.depth_trusted_range:g} |"
    )
    assert row in (ROOT / "docs/sensors.md").read_text(encoding="utf-8")


def test_the_rviz_view_uses_the_nodes_topics():
    view = read_yaml(ROOT / "config/policy_trt.rviz")["Visualization Manager"]
    topics = {
        part["Topic"]["Value"] for part in view["Displays"] + view["Tools"] if "Topic" in part
    }
    shown = {f"/policy_trt/{name}" for name in ("path", "candidates", "route", "obstacles", "odom")}
    assert topics == {*shown, "/odom", "/goal_pose"}
