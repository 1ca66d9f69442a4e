"""What this machine has for flight, what it lacks, and how to mend it."""

import os
import platform
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.metadata import distributions, version
from pathlib import Path

import numpy as np

from policy_trt.errors import sentence
from policy_trt.extras import remedy_for, ros_to_install
from policy_trt.workflows.doctor.check import VISIBLE_VENV, Check, Outcome
from policy_trt.workflows.doctor.gpu import check_cuda, check_tensorrt, check_torch2trt
from policy_trt.workflows.doctor.jetson import check_jetpack, check_power_mode, is_jetson
from policy_trt.workflows.doctor.probe import Probe, try_import

_TESTED_ROS = ("humble", "jazzy")
_OLDER_NUMPY = 'Run `pip install "numpy<2"`.'
_ONNX_RUNTIME_BUILDS = ("onnxruntime", "onnxruntime-gpu")
# setup.py gives the reason, and keeps a Jetson clear of these releases.
_NEED_EVERY_CORE = tuple(f"1.{minor}." for minor in range(19, 27))


def check_machine(root: Path = Path("/")) -> list[Check]:
    """`root` is where the system's own files are looked for."""
    # A desk can convert and simulate on its CPU. A Jetson without its GPU is broken.
    without_gpu: Outcome = "failed" if is_jetson(root) else "note"
    checks: list[Callable[[], Check]] = [
        check_python,
        partial(Check, "NumPy", "ok", np.__version__),
        check_onnx,
        partial(check_onnx_runtime, root),
        check_litert,
        check_opencv,
        check_cv_bridge,
        partial(check_ros, root),
        partial(check_cuda, without_gpu),
        partial(check_tensorrt, root, without_gpu),
        check_torch2trt,
        partial(check_jetpack, root),
        partial(check_power_mode, root),
    ]
    # Most of them wait for a child process.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda check: check(), checks))


def check_python() -> Check:
    finding = f"{platform.python_version()} on {platform.machine()}, at {sys.executable}"
    if (Path(sys.base_prefix) / "conda-meta").is_dir():
        remedy = f"To use the system's ROS and TensorRT, leave conda for `{VISIBLE_VENV} DIR`."
        return Check("Python", "note", f"{finding}, from conda", remedy)
    return Check("Python", "ok", finding)


def _library(name: str, package: str, found: Probe, if_unusable: Outcome = "failed") -> Check:
    if not found.installed:
        return Check(name, if_unusable, "not installed", sentence(remedy_for(package)))
    if found.error:
        again = f"Uninstall it, then {remedy_for(package)}."
        remedy = _OLDER_NUMPY if found.clashes_with_numpy else again
        return Check(name, if_unusable, f"does not import: {found.error}", remedy)
    return Check(name, "ok", found.answer)


def check_onnx() -> Check:
    return _library("ONNX", "onnx", try_import("onnx"))


def check_onnx_runtime(root: Path) -> Check:
    check = _library("ONNX Runtime", "onnxruntime", try_import("onnxruntime"))
    cpu, gpu = (next(iter(distributions(name=name)), None) for name in _ONNX_RUNTIME_BUILDS)
    build = cpu or gpu
    if cpu and gpu:
        flaw = "onnxruntime and onnxruntime-gpu are both installed, and one hides the other"
        remedy = "Uninstall both, then install the one that you want."
    elif build and is_jetson(root) and build.version.startswith(_NEED_EVERY_CORE):
        flaw = f"release {build.version} can abort in a power mode that has cores offline"
        remedy = (
            f"Use the fastest power mode. Or run `pip uninstall {build.name}`, "
            f"then {remedy_for('onnxruntime')}."
        )
    else:
        return check
    return Check(
        check.name, "note" if check.passed else "failed", f"{check.finding}; {flaw}", remedy
    )


def check_litert() -> Check:
    found = try_import("ai_edge_litert.interpreter")
    check = _library("LiteRT", "ai_edge_litert", found, "note")
    if not found.installed:
        return replace(check, finding="not installed; only TFLite needs it")
    return check if found.error else replace(check, finding=version("ai-edge-litert"))


def check_opencv() -> Check:
    found = try_import("cv2")
    check = _library("OpenCV", "cv2", found)
    if not found.installed:
        finding = "not installed; PNG files, the upstream profile and `convert` need it"
        return replace(check, status="note", finding=finding)
    return check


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
        remedy = f"Use the Python that ROS was built for, as in `{VISIBLE_VENV} DIR`."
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
        remedy = f"Install {ros_to_install()}."
        return Check("ROS 2", "note", "not installed; only the node needs it", remedy)
    folder = indexes[-1].parents[1]
    finding = f"{folder.name} is installed, but not sourced in this shell"
    return Check("ROS 2", "note", finding, f"Run `source {folder / 'setup.bash'}`.")
