import ctypes
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from support.flying import START, world
from typer.testing import CliRunner

from policy_trt.cli.app import app
from policy_trt.cli.console import reporting
from policy_trt.geometry.frames import Pose
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.workflows.fly.intervals import wilson_interval

CONFIG = Path(__file__).parents[2] / "config"
CPU = ("--backend", "onnx")


@pytest.fixture
def depth(tmp_path):
    np.save(
        tmp_path / "d.npy", DepthCamera().render(world(trees=[(5, 0, 0.3)]), Pose(START, np.eye(3)))
    )
    return tmp_path / "d.npy"


@pytest.fixture
def worlds(tmp_path):
    course = {"start": [0, 0, 2], "goal": [16, 0, 2]}
    path = tmp_path / "worlds.json"
    path.write_text(
        json.dumps(
            [
                {**course, "trees": [[6, 0, 0.3]]},
                {**course, "trees": [[7, y / 2.6, 0.015] for y in range(-150, 150)]},
            ]
        )
    )
    return path


@pytest.mark.parametrize(
    "command", [command.callback.__name__ for command in app.registered_commands]
)
def test_help_has_an_example(command):
    assert f"Example: policy-trt {command}" in CliRunner().invoke(app, [command, "--help"]).stdout


def test_plan_steers_round_a_tree_and_draws_it(cli, depth, tmp_path):
    plan = cli(
        "plan",
        "demo",
        depth,
        "--velocity",
        3,
        0,
        0,
        "--goal",
        30,
        0,
        2,
        "--plot",
        tmp_path / "p.png",
    )
    path = np.polynomial.polynomial.polyval(
        np.linspace(0, plan["duration"]), np.transpose(plan["coefficients"])
    )
    assert np.hypot(path[0] - 5, path[1]).min() > 0.3 + 0.35
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_plan_says_when_nothing_is_clear(cli, tmp_path):
    np.save(tmp_path / "wall.npy", np.full((90, 160), 900))
    assert cli("plan", "demo", tmp_path / "wall.npy", "--goal", 30, 0, 2)["blocked"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--orientation", 0, 0, 0, 0), "unit quaternion"),
        (("--velocity", "nan", 0, 0), "--velocity is non-finite"),
        (("--speed", 0), "Raise --speed"),
        (("--speed", -1), "`speed` is -1"),
        (("--backend", "tensor"), "tensorrt"),
    ],
)
def test_plan_refuses_bad_input(cli, depth, flags, message):
    assert message in cli("plan", "demo", depth, "--goal", 9, 0, 2, *flags, status=2)["error"]


def test_a_path_is_printed_as_text():
    result = CliRunner().invoke(app, ["verify", "[bold]x:smile:[/red]"])
    assert result.exit_code == 2
    assert "error: [bold]x:smile:[/red] does not exist" in result.stderr


def test_a_missing_extra_is_named_with_its_install_command(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert (
        'pip install ".[convert]"'
        in cli("convert", "demo", "-o", tmp_path / "b", status=2)["error"]
    )


def test_fly_scores_in_parallel_and_upstream_crashes_where_we_stop(cli, worlds, tmp_path):
    flags = ("fly", "demo", "--worlds", worlds, "--speed", 6, *CPU)
    ours = cli(*flags, "--jobs", 2, "--plot", tmp_path / "f.png")
    assert (ours["episodes"], ours["arrived"], ours["collided"]) == (2, 1, 0)
    assert (tmp_path / "f.png").exists()
    assert cli(*flags, "--episodes", 1)["flights"][0] == ours["flights"][0]
    theirs = cli(*flags, "--jobs", 1, "--upstream", status=1)
    assert (theirs["arrived"], theirs["collided"]) == (1, 1)
    assert theirs["flights"][0]["goal_distance_m"] > 4


def test_fly_injects_a_fault(cli):
    result = cli("fly", "demo", "--episodes", 1, "--speed", 6, "--fault", "odometry-jump", *CPU)
    assert result["faults_handled"] == 1
    assert (
        "Did you mean depth-late" in cli("fly", "demo", "--fault", "depth-lat", status=2)["error"]
    )


def test_fly_takes_the_users_parameter_file(cli):
    result = cli("fly", "demo", "--episodes", 1, "--params", CONFIG / "first_flight.yaml", *CPU)
    assert result["arrived"] == 1
    assert result["peak_speed_m_s"] <= 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("/**:\n  ros__parameters:\n    sped: 2\n", "`sped` is unknown (did you mean `speed`?)"),
        (
            "uav:\n  policy_trt:\n    ros__parameters:\n      speed: 99\n",
            "less than or equal to 30",
        ),
        ("policy_trt:\n  ros_parameters:\n    speed: 2\n", "no parameters for this node"),
        ("min_height: 3\nmax_height: 2\n", "`max_height` should be at least"),
    ],
)
def test_a_bad_parameter_file_is_refused_by_name(cli, tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    assert message in cli("fly", "demo", "--params", tmp_path / "p.yaml", status=2)["error"]


def test_wilson_interval_matches_published_values():
    assert wilson_interval(0, 100) == pytest.approx((0, 0.037), abs=1e-3)
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_what_a_library_prints_from_c_stays_out_of_the_json(capfd):
    with reporting(as_json=True) as report:
        ctypes.CDLL(None).printf(b"chatter")
        report.data["files"] = []
    printed = capfd.readouterr()
    assert (printed.out, printed.err) == ('{"files": []}\n', "chatter")
