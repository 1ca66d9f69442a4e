"""The launch files, through the real `ros2 launch`, from a colcon build of this checkout."""

import configparser
import math
import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

if not (find_spec("launch_ros") and find_spec("colcon_ros") and shutil.which("ros2")):
    pytest.skip("needs ros2 launch and colcon, which PyPI's ROS lacks", allow_module_level=True)

from nav_msgs.msg import Odometry
from support.ros_bench import Bench

from policy_trt.vehicle import inputs

pytestmark = pytest.mark.ros
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    left_out = shutil.ignore_patterns(".*", "out", "build", "venv")
    shutil.copytree(ROOT, folder / "src" / "policy_trt", ignore=left_out)
    build = [sys.executable, "-m", "colcon", "build"]
    subprocess.run(build, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder


def ros2_launch(*arguments):
    return ["sh", "-c", '. install/setup.sh && exec ros2 launch policy_trt "$@"', "sh", *arguments]


@contextmanager
def running(workspace, namespace, command):
    with (workspace / "log.txt").open("w") as log:
        process = subprocess.Popen(
            [*command, f"namespace:={namespace}"],
            cwd=workspace,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    bench = Bench(namespace)
    try:
        yield bench, process
    finally:
        bench.close()
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
        process.wait(30)
        print((workspace / "log.txt").read_text())


@contextmanager
def launched(workspace, namespace, *arguments):
    with running(workspace, namespace, ros2_launch(*arguments)) as (bench, _):
        yield bench


def test_stopping_the_systemd_unit_brakes_the_vehicle(workspace, monkeypatch):
    """Starts and signals the unit's processes as systemd does."""
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "deploy" / "policy_trt@.service")
    service = unit["Service"]
    assert (service["KillMode"], service["Restart"]) == ("control-group", "no")
    *command, arguments = shlex.split(service["ExecStart"].replace("$$", "$"))
    assert arguments == "$LAUNCH_ARGUMENTS"
    monkeypatch.setenv("WORKSPACE", str(workspace))
    with running(workspace, "unit", [*command, "backend:=onnx", "speed:=4"]) as (bench, process):
        bench.until_state("ready")
        bench.take_off()
        bench.until(lambda: bench.speed > 2.5)
        os.killpg(process.pid, signal.Signals[service["KillSignal"]])
        bench.until(lambda: process.poll() is not None, timeout=int(service["TimeoutStopSec"]))
        bench.wait(0.2)
        assert bench.speed < 0.01
    assert "finished cleanly" in (workspace / "log.txt").read_text()


def test_deploy_takes_its_arguments(workspace, demo_copy):
    arguments = (f"policy:={demo_copy}", "backend:=onnx", "speed:=2", "odom_topic:=vio")
    with launched(workspace, "deploy", "deploy.launch.py", *arguments) as bench:
        bench.until_state("waiting")
        bench.odometry = bench.node.create_publisher(type(bench.pose()), "vio", 5)
        bench.until_state("ready")
        bench.take_off()
    log = (workspace / "log.txt").read_text()
    assert "Backend onnx" in log
    assert "built-in demo" not in log
    assert "finished cleanly" in log


@pytest.mark.parametrize("file", ["deploy.launch.py", "sim.launch.py"])
def test_any_parameter_is_an_argument_and_overrides_the_files(workspace, file):
    (workspace / "p.yaml").write_text("/**:\n  ros__parameters: {max_height: 9, fence_max_x: 70}")
    (workspace / "q.yaml").write_text("/**:\n  ros__parameters: {min_height: 1}")
    files = ("camera:=d435", "params_file:=p.yaml", "params_file:=q.yaml")
    arguments = ("backend:=onnx", "max_height:=2.5", "guard:=False")
    with launched(workspace, "limits", file, *files, *arguments) as bench:
        bench.sends_depth = bench.sends_odometry = False
        bench.until(lambda: bench.state)
    log = (workspace / "log.txt").read_text()
    assert "height 1 to 2.5 m, fence x -10000 to 70 m" in log
    assert "the guard is off" in log


def refusal(workspace, command):
    ended = subprocess.run(command, cwd=workspace, capture_output=True, text=True, timeout=90)
    assert ended.returncode == 1
    return ended.stdout + ended.stderr


@pytest.mark.parametrize("file", ["deploy.launch.py", "sim.launch.py"])
@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("param_file:=p.yaml", "Did you mean `params_file`?"),
        ("ceiling:=2.0", "no launch argument `ceiling`"),
        ("camera:=d345", "d435"),
        ("max_height:=2,5", "`max_height` is '2,5'"),
    ],
)
def test_a_bad_argument_fails_the_launch(workspace, file, argument, words):
    assert words in refusal(workspace, ros2_launch(file, argument))


def test_sim_refuses_a_link_that_could_lead_to_a_real_vehicle(workspace):
    command = ros2_launch("sim.launch.py", "vehicle:=mavlink", "mavlink_url:=/dev/absent,57600")
    assert "could be a real vehicle" in refusal(workspace, command)


def test_an_including_file_keeps_its_own_arguments_but_not_a_slip(workspace):
    ours = workspace / "install/policy_trt/share/policy_trt/launch/deploy.launch.py"
    parent = workspace / "deploy.launch.py"
    parent.write_text(
        "from launch import LaunchDescription\n"
        "from launch.actions import IncludeLaunchDescription\n"
        "from launch.launch_description_sources import PythonLaunchDescriptionSource as Source\n"
        "def generate_launch_description():\n"
        f"    return LaunchDescription([IncludeLaunchDescription(Source('{ours}'))])\n"
    )
    command = ["sh", "-c", '. install/setup.sh && exec ros2 launch "$@"', "sh", parent]
    assert "`max_height`?" in refusal(workspace, [*command, "max_heigth:=2"])
    with running(workspace, "parent", [*command, "use_rviz:=true", "max_height:=3"]) as (bench, _):
        bench.until_state("ready")
    assert "height 0.5 to 3 m" in (workspace / "log.txt").read_text()


def test_sim_flies_to_its_goal(workspace):
    with launched(workspace, "sim", "sim.launch.py", "speed:=6", "seed:=3") as bench:
        bench.sends_depth = bench.sends_odometry = False
        bench.until_state("arrived")
        assert bench.commands[-1, 0] == pytest.approx(55, abs=0.3)


@pytest.mark.skipif(not shutil.which("gz"), reason="needs Gazebo Harmonic and ros_gz_bridge")
@pytest.mark.parametrize("sensor", [(), ("camera:=gazebo_lidar",)])
def test_gazebo_takes_off_flies_through_the_grove_and_lands(workspace, monkeypatch, sensor):
    monkeypatch.setenv("GZ_IP", "127.0.0.1")
    monkeypatch.setenv("GZ_PARTITION", f"policy_trt-{os.getpid()}")
    arguments = "gazebo.launch.py", "policy:=demo", "gui:=false", *sensor
    with launched(workspace, "grove", *arguments) as bench:
        bench.sends_depth = bench.sends_odometry = False
        places = []
        bench.node.create_subscription(Odometry, "odom", lambda m: places.append(m.pose.pose), 5)
        bench.until(lambda: bench.state == "landed" or bench.faults(), timeout=240)
        assert bench.state == "landed"
    path = np.array([inputs.xyz(pose.position) for pose in places])
    assert math.dist(path[-1], (18, 0, 0.06)) < 0.3
    trunks = ElementTree.parse(ROOT / "config/gazebo/grove.sdf").iterfind(".//link[@name]")
    for link in (link for link in trunks if link.get("name").startswith("trunk")):
        centre, radius = link.findtext("pose").split()[:2], float(link.findtext(".//radius"))
        assert np.hypot(*(path[:, :2] - np.array(centre, float)).T).min() > radius + 0.25
