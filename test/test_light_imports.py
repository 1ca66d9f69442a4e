"""A library that is slow to import, or aborts, costs nothing to programs that do not use it."""

import subprocess
import sys

import pytest

HEAVY = {"onnxruntime", "onnx", "torch"}
COMMAND = "from policy_trt.cli.app import app; app({!r}, standalone_mode=False)"


def heavy_imports_of(program):
    report = f"\nimport sys; print('imported:', *{HEAVY} & set(sys.modules))"
    child = subprocess.run([sys.executable, "-c", program + report], capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return child.stdout.rpartition("imported:")[2].split()


@pytest.mark.parametrize("argument", ["--help", "--version", "doctor"])
def test_the_command_starts_without_them(argument):
    assert heavy_imports_of(COMMAND.format([argument])) == []


def test_the_node_loads_without_them():
    pytest.importorskip("rclpy", reason="needs ROS 2")
    assert heavy_imports_of("import policy_trt.ros.main, policy_trt.ros.policy_node") == []


def test_opening_a_session_imports_only_onnx_runtime():
    program = "import policy_trt; policy_trt.load_policy('demo', 'onnx')"
    assert heavy_imports_of(program) == ["onnxruntime"]
