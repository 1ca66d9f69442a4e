"""Optional dependencies, named with their install command when they are missing."""

from importlib import import_module
from types import ModuleType

from policy_trt.errors import UnavailableError, one_line


def _extra(name: str) -> str:
    return f'run `pip install ".[{name}]"` in the policy_trt checkout'


_REMEDIES = {
    "torch": _extra("convert"),
    "onnx": _extra("convert"),
    "onnxscript": _extra("convert"),
    "safetensors": _extra("convert"),
    "litert_torch": _extra("tflite"),
    "ai_edge_litert": _extra("litert"),
    "gymnasium": _extra("sim"),
    "matplotlib": _extra("plot"),
    "rosbags": _extra("bags"),
    "mcap": _extra("bags"),
    "cuda": _extra("cuda12") + " (JetPack 6), or with cuda13 for CUDA 13",
    "cv2": "run `sudo apt install python3-opencv`, or `pip install opencv-python-headless`",
    "rclpy": "install ROS 2 Humble or Jazzy and run `source /opt/ros/<release>/setup.bash`",
    "torch2trt": "install it from https://github.com/NVIDIA-AI-IOT/torch2trt#setup",
}


def require(module: str, purpose: str) -> ModuleType:
    """Import an optional module, or say what `purpose` needs and how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise UnavailableError(
            f"{purpose} needs {package} ({one_line(error)}): {_REMEDIES[package]}."
        ) from error
