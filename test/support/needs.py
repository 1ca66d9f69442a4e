"""Marks that skip a test, with the reason, where something optional is missing."""

from importlib.util import find_spec

import pytest

from policy_trt.errors import UnavailableError
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.builder import require_builder
from policy_trt.runtime.tensorrt.library import tensorrt


def _why_not(*probes):
    try:
        for probe in probes:
            probe()
    except UnavailableError as error:
        return str(error).partition(". ")[0]
    return ""


def _module(name, reason):
    return pytest.mark.skipif(find_spec(name) is None, reason=reason)


NO_GPU = _why_not(cuda.driver, tensorrt)
NO_BUILDER = _why_not(require_builder)

torch = _module("torch", "needs torch, from the convert extra")
torch2trt = _module("torch2trt", "torch2trt is in no registry; install it from its repository")
litert = _module("ai_edge_litert", "needs the interpreter, from the litert extra")
litert_torch = _module("litert_torch", "converts to TFLite: needs the tflite extra, of 1 GB")
builder = pytest.mark.skipif(bool(NO_BUILDER), reason=f"builds an engine: {NO_BUILDER}")
tensorrt_proper = pytest.mark.skipif(
    bool(NO_BUILDER) or tensorrt().is_rtx, reason="needs TensorRT proper, not TensorRT-RTX"
)
no_gpu = pytest.mark.skipif(not NO_GPU, reason="is about machines that cannot run an engine")
