"""The hardware and versions that a benchmark's figures belong to."""

import os
import platform
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from policy_trt.errors import UnavailableError
from policy_trt.runtime.tensorrt import cuda
from policy_trt.workflows.doctor.jetson import check_jetpack, check_power_mode, is_jetson

# Only those that the benchmark has loaded are named.
_LIBRARIES = (
    *("policy_trt", "numpy", "cv2", "onnxruntime", "torch"),
    *("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings"),
)


def describe_machine() -> dict[str, Any]:
    model = re.search(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text())
    machine: dict[str, Any] = {
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
    }
    with suppress(UnavailableError):
        machine["gpu"] = cuda.gpu_name()
    if is_jetson(root := Path("/")):
        machine["jetson"] = check_jetpack(root).finding
        machine["power_mode"] = check_power_mode(root).finding
    machine["python"] = platform.python_version()
    for name in _LIBRARIES:
        if version := getattr(sys.modules.get(name), "__version__", None):
            machine[name] = str(version)
    return machine
