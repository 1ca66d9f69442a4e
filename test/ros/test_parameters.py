"""Parameters through real rclpy and the real node."""

import itertools
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

import rclpy
from support.parameter_files import ACCEPTED, REFUSED, sections

from policy_trt.errors import InputError
from policy_trt.ros import parameters
from policy_trt.ros.command_line import refuse_lost_parameters
from policy_trt.ros.policy_node import PolicyNode
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.parameter_files import read_source

pytestmark = pytest.mark.ros


def named(node):
    namespace, _, name = node.rpartition("/")
    return "-r", f"__ns:={namespace or '/'}", "-r", f"__node:={name}"


@pytest.fixture
def file(tmp_path):
    numbers = itertools.count()

    def write(text):
        path = tmp_path / f"{next(numbers)}.yaml"
        path.write_text(text)
        return "--params-file", str(path)

    return write


@pytest.fixture(scope="module")
def context():
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    # While one node lives, the others need no DDS participant of their own.
    keeper = rclpy.create_node("keeper", context=context)
    yield context
    keeper.destroy_node()
    context.try_shutdown()


@pytest.fixture
def settings_of_node(context, monkeypatch):
    def read(*arguments):
        monkeypatch.setattr(sys, "argv", ["policy_node", "--ros-args", *arguments])
        node = PolicyNode(context=context, cli_args=sys.argv[1:])
        try:
            return parameters.read_settings(node, NodeSettings)
        finally:
            node.destroy_node()

    return read


@pytest.mark.parametrize("node", ["/policy_trt", "/a/policy_trt", "/a/b/policy_trt", "/a/other"])
def test_sections_reach_a_node_exactly_as_in_rclpy(context, file, node):
    namespaces = ["", "/", "a/", "/a/", "/b/", "/a/b/", "/*/", "/**/", "/a/*/", "/**/b/", "/*/*/"]
    names = ["".join(p) for p in itertools.product(namespaces, ["policy_trt", "policy", "*", "**"])]
    text = sections({name: f"p{i}: 1, last: {i}" for i, name in enumerate(names)})
    arguments = file(text + "a:\n  b:\n    policy_trt:\n      ros__parameters: {last: -1}")
    real = rclpy.create_node(
        "node",
        context=context,
        cli_args=["--ros-args", *named(node), *arguments],
        automatically_declare_parameters_from_overrides=True,
    )
    ours = {}
    for section in read_source(Path(arguments[1])).reaching(node):
        ours |= section.values
    theirs = real.get_parameters_by_prefix("")
    real.destroy_node()
    assert len(ours) > 2
    assert ours == {name: str(each.value) for name, each in theirs.items() if name[0] in "pl"}


@pytest.mark.parametrize(("node", "text", "speed"), ACCEPTED.values(), ids=ACCEPTED)
def test_the_node_reads_what_the_commands_read(settings_of_node, file, node, text, speed):
    assert settings_of_node(*named(node), *file(text)).speed == speed


@pytest.mark.parametrize(("node", "text", "name"), REFUSED.values(), ids=REFUSED)
def test_the_node_refuses_what_the_commands_refuse(settings_of_node, file, node, text, name):
    with pytest.raises(InputError) as refusal:
        settings_of_node(*named(node), *file(sections({"/**": "threads: 1"})), *file(text))
    assert f"`{name}`" in str(refusal.value)


def test_what_was_typed_last_wins_where_ros_would_drop_it(settings_of_node, file):
    preset = file(sections({"/**": "threads: 2"}))
    own = file(sections({"policy_trt": "speed: 5, max_height: 9, log_folder: 1.10"}))
    last = file(sections({"/**": "max_height: 2"}))
    settings = settings_of_node(*preset, *own, *last, "-p", "speed:=1")
    assert (settings.threads, settings.speed, settings.max_height) == (2, 1, 2)
    assert settings.log_folder == "1.10"


def test_an_argument_for_the_node_outside_its_namespace_is_refused(settings_of_node):
    assert settings_of_node("-p", "policy_trt:speed:=1").speed == 1
    with pytest.raises(InputError, match="does not reach"):
        settings_of_node("-r", "__ns:=/uav1", "-p", "policy_trt:speed:=1")


@pytest.mark.parametrize(
    "words",
    [
        "--params-file p.yaml",
        "speed:=1",
        "_speed:=1",
        "--ros-args max_height:=2",
        "--ros-args -r max_height:=2",
        "--ros-args -p speed:=1 -- -p max_height:=2",
    ],
)
def test_a_parameter_that_ros_would_take_for_something_else_is_refused(words):
    with pytest.raises(InputError, match="ROS would ignore"):
        refuse_lost_parameters(words.split())


def test_the_rest_of_a_command_line_is_left_to_ros():
    words = "odom:=/vio --ros-args --log-level info --param speed:=1 -r a:=b -- --ros-args"
    assert refuse_lost_parameters(words.split()) is None


def start(*arguments):
    command = [sys.executable, "-m", "policy_trt.ros.main", "policy_node", "--ros-args"]
    command += ["-p", "backend:=onnx", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (sections({"policy_trt_node": "speed: 1"}), "`policy_trt_node` does not reach"),
        ("speed: 1", "which has no sections"),
        (sections({"/**": "profile: upstream, max_height: 2"}), "`max_height` is set"),
    ],
)
def test_the_program_exits_with_the_reason(file, text, words):
    with start(*file(text)) as node:
        try:
            said, _ = node.communicate(timeout=60)
        finally:
            node.kill()
    assert node.returncode == 2
    assert words in said


def test_the_program_says_which_limits_hold(file):
    with start(*file(sections({"/**": "max_height: 2, fence_max_x: 7"})), "-p", "speed:=1") as node:
        line = next((line for line in node.stdout if "Limits:" in line or "waiting" in line), "")
        node.terminate()
    assert "speed 1 m/s, height 0.5 to 2 m, fence x -10000 to 7 m" in line


class TestLaunchArguments:
    """The part of the launch files that needs no launch. test_launch.py runs the whole."""

    launch = runpy.run_path(str(Path(__file__).parents[2] / "launch" / "arguments.py"))
    known = (*launch["PARAMETERS"], "params_file")

    def test_an_unknown_one_is_refused_with_the_nearest(self):
        self.launch["refuse_unknown"](["max_height", "launch-prefix"], self.known)
        with pytest.raises(ValueError, match=r"`param_file`\. Did you mean `params_file`"):
            self.launch["refuse_unknown"](["speed", "param_file"], self.known)

    def test_of_an_including_files_only_a_slip_is_refused(self):
        theirs = ["use_rviz", "camera_yaw", "camera_name", "log_level", "drone_speed", "speed"]
        self.launch["refuse_misspelt"]([*theirs, "maxheight", "max_height"], self.known)
        with pytest.raises(ValueError, match="Did you mean `max_height`"):
            self.launch["refuse_misspelt"]([*theirs, "max_heigth"], self.known)

    def test_our_files_are_told_from_another_packages_of_the_same_name(self):
        find, ours = self.launch["launched_file"], self.launch["FOLDER"] / "sim.launch.py"
        assert find(["ros2", "launch", "policy_trt", "sim.launch.py"]) == ours
        assert find(["ros2", "launch", str(ours), "speed:=1"]) == ours
        assert find(["ros2", "launch", "my_drone", "sim.launch.py"]) is None
