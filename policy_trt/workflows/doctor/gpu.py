"""CUDA, TensorRT and torch2trt: whether they load, and why not."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from policy_trt.errors import sentence
from policy_trt.extras import remedy_for
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.runtime.tensorrt.torch2trt_adapter import import_torch2trt
from policy_trt.workflows.doctor.check import VISIBLE_VENV, Check, Outcome
from policy_trt.workflows.doctor.probe import try_call

_PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"


def check_cuda(if_missing: Outcome) -> Check:
    return _check("CUDA", _describe_cuda, if_missing, "Check the driver with `nvidia-smi`.")


def check_tensorrt(root: Path, if_missing: Outcome) -> Check:
    check = _check("TensorRT", _describe_tensorrt, if_missing, sentence(remedy_for("tensorrt")))
    if check.status == "ok" or find_spec("tensorrt"):
        return check
    return hidden_tensorrt(root, if_missing) or check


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
    remedy = f"Make an environment with `{VISIBLE_VENV} DIR`, and install policy_trt there."
    return Check("TensorRT", status, finding, remedy)


def check_torch2trt() -> Check:
    if find_spec("torch2trt") is None:
        finding = "not installed; only its own backend and `--via torch2trt` need it"
        return Check("torch2trt", "note", finding, sentence(remedy_for("torch2trt")))
    remedy = "Install torch2trt 0.5, and a torch built for this machine."
    return _check("torch2trt", _describe_torch2trt, "note", remedy)


def _check(name: str, describe: Callable[[], str], if_unusable: Outcome, remedy: str) -> Check:
    """`remedy` is for a library that fails in a way which none of our errors explains."""
    found = try_call(describe)
    if found.refusal:
        return Check(name, if_unusable, found.refusal, found.remedy or remedy)
    if found.error:
        return Check(name, if_unusable, f"does not load: {found.error}", remedy)
    return Check(name, "ok", found.answer)


def _describe_cuda() -> str:
    major, rest = divmod(cuda.call(cuda.driver().cuDriverGetVersion), 1000)
    return f"{cuda.gpu_name()}, driver for CUDA {major}.{rest // 10}"


def _describe_tensorrt() -> str:
    return tensorrt().name


def _describe_torch2trt() -> str:
    return f"imports from {Path(import_torch2trt().__file__).parent}"
