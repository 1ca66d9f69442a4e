"""Optional dependencies, and ways to install them that leave a machine's own libraries working."""

import platform
from importlib import import_module
from types import ModuleType

import numpy as np

from policy_trt.errors import UnavailableError, one_line, sentence

_EXTRA_OF = {
    "torch": "convert",
    "onnxscript": "convert",
    "safetensors": "convert",
    "litert_torch": "tflite",
    "ai_edge_litert": "litert",
    "gymnasium": "sim",
    "matplotlib": "plot",
    "imageio": "plot",
    "rosbags": "bags",
    "mcap": "bags",
    "pymavlink": "mavlink",
    "serial": "mavlink",
}
_ANYWHERE = {
    "torch2trt": "install it from https://github.com/NVIDIA-AI-IOT/torch2trt#setup",
}
# PyPI's builds of these would hide JetPack's, or cannot use a Jetson's GPU.
_ON_A_JETSON = {
    "cv2": "run `sudo apt install libopencv-python`, which is JetPack's OpenCV",
    "tensorrt": "run `sudo apt install python3-libnvinfer`, and use a virtual environment made "
    "with --system-site-packages",
    "torch": "do this at a desk, or install NVIDIA's PyTorch for your JetPack from "
    "https://docs.nvidia.com/deeplearning/frameworks/install-pytorch-jetson-platform",
    "litert_torch": "make the TFLite file at a desk",
}


def has_jetson_kernel() -> bool:
    """The test by which setup.py chooses a Jetson's dependencies. It holds in a container too."""
    return "tegra" in platform.release()


def is_jetpack_7() -> bool:
    """JetPack 6 has Linux 5.15, and JetPack 7 has 6.8. scripts/install.sh makes the same test."""
    return has_jetson_kernel() and not platform.release().startswith(("4.", "5."))


def _pip(requirement: str) -> str:
    # The OpenCV and cv_bridge of a machine with NumPy 1 would not survive NumPy 2.
    numpy = ' "numpy<2"' if np.__version__.startswith("1.") else ""
    return f"`pip install {requirement}{numpy}`"


def _from_checkout(extras: str = "") -> str:
    requirement = f'".[{extras}]"' if extras else "."
    return f"run {_pip(requirement)} in the policy_trt checkout"


def ros_to_install() -> str:
    """Each JetPack's Ubuntu has packages of just one of them."""
    if not has_jetson_kernel():
        return "ROS 2 Humble or Jazzy"
    return "ROS 2 Jazzy" if is_jetpack_7() else "ROS 2 Humble"


def remedy_for(package: str) -> str:
    """How to get a package on this machine, as a clause that starts with a verb."""
    if has_jetson_kernel() and package in _ON_A_JETSON:
        return _ON_A_JETSON[package]
    cuda = _from_checkout("cuda13" if is_jetpack_7() else "cuda12")
    elsewhere = {
        "onnx": _from_checkout(),
        "onnxruntime": _from_checkout(),
        "cuda": cuda if has_jetson_kernel() else f"{cuda}, or with cuda13 for CUDA 13",
        "rclpy": f"install {ros_to_install()} and source its setup.bash",
        "cv2": f"run {_pip('opencv-python-headless')}",
        "tensorrt": f"run {_pip('tensorrt')} or {_pip('tensorrt-rtx')}",
    }
    return (_ANYWHERE | elsewhere).get(package) or _from_checkout(_EXTRA_OF[package])


def require(module: str, purpose: str) -> ModuleType:
    """Import an optional module, or say what `purpose` needs and how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise UnavailableError(
            f"{purpose} needs {package} ({one_line(error)})", sentence(remedy_for(package))
        ) from error
