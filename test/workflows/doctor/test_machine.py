"""The machine's checks, on this machine and on folders laid out like a Jetson."""

import json
import subprocess
import sys
from functools import partial
from importlib.metadata import distributions

import pytest
from support import needs

from policy_trt.workflows.doctor import gpu, machine
from policy_trt.workflows.doctor.jetson import check_jetpack, check_power_mode

MODES = """\
# < POWER_MODEL ID=9 NAME=MAXN_EXAMPLE >
< POWER_MODEL ID=0 NAME=15W >
CPU_ONLINE CORE_0 1
< POWER_MODEL ID=1 NAME=25W >
< POWER_MODEL ID=2 NAME=MAXN_SUPER >
< PM_CONFIG DEFAULT=1 >
"""


def write(root, name, text=""):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)


@pytest.fixture
def jetson(tmp_path):
    write(tmp_path, "etc/nv_tegra_release", "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: x\n")
    write(tmp_path, "proc/device-tree/model", "NVIDIA Jetson Orin Nano\0")
    write(tmp_path, "etc/nvpmodel.conf", MODES)
    write(tmp_path, "var/lib/nvpmodel/status", "pmode:0002 fmode:quiet")
    return tmp_path


def test_jetpack_is_named_and_an_old_one_fails(jetson):
    check = check_jetpack(jetson)
    assert check.status == "ok"
    assert check.finding == "JetPack 6, L4T 36.4.3, on NVIDIA Jetson Orin Nano"
    write(jetson, "etc/nv_tegra_release", "# R35 (release), REVISION: 4.1, GCID: 1\n")
    assert check_jetpack(jetson).status == "failed"
    write(jetson, "etc/nv_tegra_release", "damaged")
    assert check_jetpack(jetson).status == "note"


def test_a_slow_power_mode_is_told_the_fastest(jetson):
    assert check_power_mode(jetson).status == "ok"
    write(jetson, "var/lib/nvpmodel/status", "pmode:0000")
    assert "`sudo nvpmodel -m 2` for MAXN_SUPER" in check_power_mode(jetson).remedy
    write(jetson, "etc/nvpmodel.conf", MODES.replace("MAXN_SUPER", "7W"))
    assert "`sudo nvpmodel -m 1` for 25W" in check_power_mode(jetson).remedy
    (jetson / "var/lib/nvpmodel/status").unlink()
    assert "nvpmodel -q" in check_power_mode(jetson).remedy


def test_another_computer_only_gets_notes(tmp_path):
    assert {check_jetpack(tmp_path).status, check_power_mode(tmp_path).status} == {"note"}


@needs.no_gpu
def test_a_jetson_without_its_gpu_fails(jetson):
    failed = [check for check in machine.check_machine(jetson) if not check.passed]
    assert failed
    assert all(check.name in ("CUDA", "TensorRT") and check.remedy for check in failed)


def test_tensorrt_that_only_the_system_sees_is_explained(tmp_path):
    assert gpu.hidden_tensorrt(tmp_path, "failed") is None
    write(tmp_path, "usr/lib/aarch64-linux-gnu/libnvinfer.so.10")
    assert "python3-libnvinfer" in gpu.hidden_tensorrt(tmp_path, "failed").remedy
    write(tmp_path, "usr/lib/python3.8/dist-packages/tensorrt/__init__.py")
    check = gpu.hidden_tensorrt(tmp_path, "failed")
    assert "it is for python3.8" in check.finding
    assert "--system-site-packages" in check.remedy


def test_ros_that_is_not_sourced_is_found(tmp_path):
    write(tmp_path, "opt/ros/noetic/setup.bash")
    assert "Install ROS 2" in machine.missing_ros(tmp_path).remedy
    (tmp_path / "opt/ros/humble/share/ament_index").mkdir(parents=True)
    assert f"source {tmp_path}/opt/ros/humble/setup.bash" in machine.missing_ros(tmp_path).remedy


@pytest.mark.parametrize(
    ("source", "finding", "remedy"),
    [
        ("raise ImportError('numpy.core.multiarray failed to import')", "NumPy 1", "numpy<2"),
        ("raise ImportError('libGL.so.1: not found')", "libGL.so.1", "opencv"),
        ("import os; os._exit(139)", "status 139", "opencv"),
    ],
)
def test_a_broken_opencv_fails(tmp_path, monkeypatch, source, finding, remedy):
    write(tmp_path, "cv2.py", source)
    monkeypatch.syspath_prepend(tmp_path)
    check = machine.check_opencv()
    assert check.status == "failed"
    assert finding in check.finding
    assert remedy in check.remedy


ABORTS = "import os, sys; print('Assertion failed.', file=sys.stderr, flush=True); os.abort()"


def test_libraries_that_abort_are_reported_and_the_report_goes_on(tmp_path):
    for module in ("onnxruntime", "onnx", "cv2", "rclpy", "tensorrt", "torch", "torch2trt", "cuda"):
        write(tmp_path, f"{module}.py", ABORTS)
    # A whole program, since one that imported any of them itself would die too.
    program = (
        f"import sys; sys.path.insert(0, '{tmp_path}'); import policy_trt.cli.app as a; a.main()"
    )
    child = subprocess.run([sys.executable, "-c", program, "doctor", "--json"], capture_output=True)
    assert child.returncode == 1, child.stderr
    checks = {check["name"]: check for check in json.loads(child.stdout)["checks"]}
    for name in ("ONNX Runtime", "ONNX", "OpenCV", "ROS 2", "CUDA", "TensorRT", "torch2trt"):
        assert "SIGABRT, after: Assertion failed." in checks[name]["finding"]
        assert checks[name]["status"] != "ok" and checks[name]["remedy"]


def test_a_library_that_aborts_only_at_exit_is_reported(tmp_path, monkeypatch):
    write(tmp_path, "cv2.py", "import atexit, os; atexit.register(os.abort); __version__ = '4'")
    monkeypatch.syspath_prepend(tmp_path)
    assert "SIGABRT" in machine.check_opencv().finding


def test_a_missing_dla_compiler_gets_its_own_cure(tmp_path, monkeypatch):
    write(tmp_path, "tensorrt.py", "raise ImportError('libnvdla_compiler.so: cannot open it')")
    monkeypatch.syspath_prepend(tmp_path)
    check = gpu.check_tensorrt(tmp_path, "failed")
    assert check.status == "failed"
    assert "sudo apt install nvidia-l4t-dla-compiler" in check.remedy


def onnx_runtime_check(root, monkeypatch, source, **builds):
    """With these builds installed, in place of the environment's own."""
    site = root / "site"
    write(site, "onnxruntime.py", source)
    for build, release in builds.items():
        write(site, f"{build}-{release}.dist-info/METADATA", f"Name: {build}\nVersion: {release}")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(machine, "distributions", partial(distributions, path=[str(site)]))
    return machine.check_onnx_runtime(root)


@pytest.mark.parametrize(
    ("release", "aborts", "status"),
    [
        ("1.18.1", False, "ok"),
        ("1.27.0", False, "ok"),
        ("1.23.2", False, "note"),
        ("1.23.2", True, "failed"),
    ],
)
def test_an_onnx_runtime_that_needs_every_core_is_named(
    jetson, monkeypatch, release, aborts, status
):
    source = ABORTS if aborts else f"__version__ = '{release}'"
    check = onnx_runtime_check(jetson, monkeypatch, source, onnxruntime=release)
    assert check.status == status
    assert ("cores offline" in check.finding) == (status != "ok")


def test_two_builds_of_onnx_runtime_are_noted(tmp_path, monkeypatch):
    builds = {"onnxruntime": "1.27.0", "onnxruntime_gpu": "1.27.0"}
    check = onnx_runtime_check(tmp_path, monkeypatch, "__version__ = '1.27.0'", **builds)
    assert check.status == "note"
    assert "Uninstall both" in check.remedy


def test_a_cv_bridge_that_imports_but_would_crash_is_noted(tmp_path, monkeypatch):
    write(tmp_path, "cv_bridge.py", "import sys; sys.stderr.write('_ARRAY_API not found')")
    monkeypatch.syspath_prepend(tmp_path)
    check = machine.check_cv_bridge()
    assert check.status == "note"
    assert "numpy<2" in check.remedy


def test_the_command_passes_here_and_lists_every_check(cli):
    checks = {check["name"]: check for check in cli("doctor")["checks"]}
    assert set(checks) >= {"Python", "ROS 2", "CUDA", "TensorRT", "torch2trt", "power mode"}
    assert checks["ONNX Runtime"]["finding"][0].isdigit()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--seconds", 5], "Add --live"),
        (["--live", "--seconds", "nan"], "Give 1 to 600"),
        (["--live", "--policy", "nowhere"], "does not exist"),
        (["--live", "--policy", __file__], "policy_config"),
    ],
)
def test_unusable_options_are_refused(cli, arguments, words):
    assert words in cli("doctor", *arguments, status=2)["error"]
