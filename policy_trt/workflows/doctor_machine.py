"""What this machine has for flight, what it lacks, and how to mend it."""

import os
import platform
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from policy_trt.errors import PolicyTrtError, one_line
from policy_trt.runtime import cuda
from policy_trt.runtime.tensorrt_library import tensorrt
from policy_trt.runtime.torch2trt_adapter import import_torch2trt
from policy_trt.workflows.doctor_check import Check, Outcome
from policy_trt.workflows.doctor_imports import try_import
from policy_trt.workflows.doctor_jetson import check_jetpack, check_power_mode, is_jetson

_PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
_TESTED_ROS = ("humble", "jazzy")
_OLDER_NUMPY = 'Run `pip install "numpy<2"`.'
_VISIBLE_VENV = "/usr/bin/python3 -m venv --system-site-packages"


def check_machine(root: Path = Path("/")) -> list[Check]:
    """`root` is where the system's own files are looked for."""
    # A desk can convert and simulate on its CPU. A Jetson without its GPU is broken.
    without_gpu: Outcome = "failed" if is_jetson(root) else "note"
    return [
        check_python(),
        Check("NumPy", "ok", np.__version__),
        check_onnx_runtime(),
        check_litert(),
        check_opencv(),
        check_cv_bridge(),
        check_ros(root),
        check_cuda(without_gpu),
        check_tensorrt(root, without_gpu),
        check_torch2trt(),
        check_jetpack(root),
        check_power_mode(root),
    ]


def _from_error(name: str, status: Outcome, error: PolicyTrtError) -> Check:
    # Our errors give the cause, then the remedy after a full stop or after a quoted reason.
    cause, mark, remedy = str(error).rpartition("): ")
    if mark and " needs " in cause:
        return Check(name, status, f"{cause})", remedy[:1].upper() + remedy[1:])
    cause, _, remedy = str(error).partition(". ")
    return Check(name, status, cause, remedy)


def check_python() -> Check:
    finding = f"{platform.python_version()} on {platform.machine()}, at {sys.executable}"
    if (Path(sys.base_prefix) / "conda-meta").is_dir():
        remedy = f"To use the system's ROS and TensorRT, leave conda for `{_VISIBLE_VENV} DIR`."
        return Check("Python", "note", f"{finding}, from conda", remedy)
    return Check("Python", "ok", finding)


def check_onnx_runtime() -> Check:
    found = try_import("onnxruntime")
    if found.installed and not found.error:
        return Check("ONNX Runtime", "ok", found.version)
    finding = f"does not import: {found.error}" if found.installed else "not installed"
    return Check("ONNX Runtime", "failed", finding, "Run `pip install --upgrade onnxruntime`.")


def check_litert() -> Check:
    found = try_import("ai_edge_litert.interpreter") if find_spec("ai_edge_litert") else None
    if found and not found.error:
        return Check("LiteRT", "ok", version("ai-edge-litert"))
    finding = f"does not import: {found.error}" if found else "not installed; only TFLite needs it"
    return Check("LiteRT", "note", finding, "Run `pip install --upgrade ai-edge-litert`.")


def check_opencv() -> Check:
    found = try_import("cv2")
    install = "Run `sudo apt install python3-opencv`, or `pip install opencv-python-headless`."
    if not found.installed:
        finding = "not installed; PNG files, the upstream profile and `convert` need it"
        return Check("OpenCV", "note", finding, install)
    if found.error:
        remedy = _OLDER_NUMPY if found.clashes_with_numpy else install
        return Check("OpenCV", "failed", f"does not import: {found.error}", remedy)
    return Check("OpenCV", "ok", found.version)


def check_cv_bridge() -> Check:
    found = try_import("cv_bridge")
    if found.error:
        remedy = _OLDER_NUMPY if found.clashes_with_numpy else "Reinstall it with apt."
        finding = f"not used here, but broken for your other nodes: {found.error}"
        return Check("cv_bridge", "note", finding, remedy)
    state = "imports with this NumPy" if found.installed else "not installed, and not needed"
    return Check("cv_bridge", "ok", state)


def check_ros(root: Path) -> Check:
    found = try_import("rclpy")
    if not found.installed:
        return missing_ros(root)
    if found.error:
        remedy = f"Use the Python that ROS was built for, as in `{_VISIBLE_VENV} DIR`."
        return Check("ROS 2", "failed", f"rclpy does not import: {found.error}", remedy)
    release = os.environ.get("ROS_DISTRO", "")
    finding = f"{release or 'rclpy imports'}, domain {os.environ.get('ROS_DOMAIN_ID') or 0}"
    if release and release not in _TESTED_ROS:
        return Check("ROS 2", "note", finding, "If the node misbehaves, use Humble or Jazzy.")
    return Check("ROS 2", "ok", finding)


def missing_ros(root: Path) -> Check:
    # ROS 1 lives in the same folder, and has no ament index.
    indexes = sorted(root.glob("opt/ros/*/share/ament_index"))
    if not indexes:
        remedy = "Install ROS 2 Humble or Jazzy."
        return Check("ROS 2", "note", "not installed; only the node needs it", remedy)
    folder = indexes[-1].parents[1]
    finding = f"{folder.name} is installed, but not sourced in this shell"
    return Check("ROS 2", "note", finding, f"Run `source {folder / 'setup.bash'}`.")


def check_cuda(if_missing: Outcome) -> Check:
    try:
        driver = cuda.driver()
        major, rest = divmod(cuda.call(driver.cuDriverGetVersion), 1000)
        return Check("CUDA", "ok", f"{cuda.gpu_name()}, driver for CUDA {major}.{rest // 10}")
    except PolicyTrtError as error:
        return _from_error("CUDA", if_missing, error)


def check_tensorrt(root: Path, if_missing: Outcome) -> Check:
    try:
        return Check("TensorRT", "ok", tensorrt().name)
    except PolicyTrtError as error:
        hidden = None if find_spec("tensorrt") else hidden_tensorrt(root, if_missing)
        return hidden or _from_error("TensorRT", if_missing, error)


def hidden_tensorrt(root: Path, status: Outcome) -> Check | None:
    """What to do about a TensorRT that the system has and this Python cannot see."""
    packages = sorted(root.glob("usr/lib/python3*/dist-packages/tensorrt"))
    if not packages:
        if not any(root.glob("usr/lib/*/libnvinfer.so*")):
            return None
        finding = "its libraries are installed, but not its Python bindings"
        return Check("TensorRT", status, finding, "Run `sudo apt install python3-libnvinfer`.")
    built_for = packages[-1].parents[1].name
    finding = f"installed at {packages[-1]}, but not visible from {sys.prefix}"
    if built_for not in ("python3", _PYTHON):
        finding += f"; it is for {built_for}, and this is {_PYTHON}"
    remedy = f"Make an environment with `{_VISIBLE_VENV} DIR`, and install policy_trt there."
    return Check("TensorRT", status, finding, remedy)


def check_torch2trt() -> Check:
    if find_spec("torch2trt") is None:
        finding = "not installed; only its own backend and `--via torch2trt` need it"
        remedy = "Install it from https://github.com/NVIDIA-AI-IOT/torch2trt#setup."
        return Check("torch2trt", "note", finding, remedy)
    try:
        module = import_torch2trt()
    except PolicyTrtError as error:
        return _from_error("torch2trt", "note", error)
    except Exception as error:  # Its import runs code against whichever torch and TensorRT exist.
        remedy = "Install torch2trt 0.5, and a torch built for this machine."
        return Check("torch2trt", "note", f"does not import: {one_line(error, 200)}", remedy)
    return Check("torch2trt", "ok", f"imports from {Path(module.__file__).parent}")
