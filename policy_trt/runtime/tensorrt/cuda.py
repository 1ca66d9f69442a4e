"""The few CUDA driver calls that TensorRT needs around it, each one checked.

The driver API is used because it needs only the installed driver, whichever toolkit
TensorRT was built with.
"""

import ctypes
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np

from policy_trt.errors import CheckError, UnavailableError
from policy_trt.extras import require


class CudaError(CheckError):
    """A CUDA call failed."""


def _failure(action: str, status: Any) -> CudaError:
    return CudaError(
        f"{action} failed with {status.name}",
        "Check the GPU's free memory and driver, then restart the program.",
    )


def call(function: Callable[..., tuple[Any, ...]], *arguments: Any) -> Any:
    status, *values = function(*arguments)
    if status:
        raise _failure(function.__name__, status)
    return values[0] if values else None


@cache
def driver() -> Any:
    module = require("cuda.bindings.driver", "Running a TensorRT engine")
    try:
        call(module.cuInit, 0)
    except (RuntimeError, CudaError) as error:
        reason = error.cause if isinstance(error, CudaError) else "its driver was not found"
        raise UnavailableError(
            f"No NVIDIA GPU is usable ({reason})", "Check the driver and CUDA_VISIBLE_DEVICES."
        ) from error
    return module


def _device(gpu: int) -> Any:
    cu = driver()
    count = call(cu.cuDeviceGetCount)
    if gpu >= count:
        raise UnavailableError(f"There is no cuda:{gpu}", f"Choose a GPU from 0 to {count - 1}.")
    return call(cu.cuDeviceGet, gpu)


def gpu_name(gpu: int = 0) -> str:
    """A GPU's model and compute capability, as in `Orin sm87`."""
    cu, device = driver(), _device(gpu)
    name = call(cu.cuDeviceGetName, 128, device).partition(b"\0")[0].decode().strip()
    major, minor = (
        call(cu.cuDeviceGetAttribute, attribute, device)
        for attribute in (
            cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    return f"{name} sm{major}{minor}"


def gpu_holding(address: int) -> int:
    cu = driver()
    ordinal = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(call(cu.cuPointerGetAttribute, ordinal, address))


class Stream:
    """A stream of our own, and the memory and graphs that are freed with it."""

    def __init__(self, gpu: int = 0) -> None:
        self.gpu = gpu
        self._cu = cu = driver()
        self._releases = ExitStack()
        device = _device(gpu)
        self._context = call(cu.cuDevicePrimaryCtxRetain, device)
        self._releases.callback(call, cu.cuDevicePrimaryCtxRelease, device)
        self.use_on_this_thread()
        self._stream = call(cu.cuStreamCreate, cu.CUstream_flags.CU_STREAM_NON_BLOCKING)
        self._releases.callback(call, cu.cuStreamDestroy, self._stream)
        self.handle = int(self._stream)

    def use_on_this_thread(self) -> None:
        call(self._cu.cuCtxSetCurrent, self._context)

    def pinned_bytes(self, size: int) -> np.ndarray:
        address = call(self._cu.cuMemHostAlloc, size, self._cu.CU_MEMHOSTALLOC_DEVICEMAP)
        self._releases.callback(call, self._cu.cuMemFreeHost, address)
        memory: Any = (ctypes.c_byte * size).from_address(int(address))
        return np.frombuffer(memory, np.uint8)

    def mapped_address(self, pinned: np.ndarray) -> int:
        """Where the GPU reads that memory without a copy."""
        return int(call(self._cu.cuMemHostGetDevicePointer, pinned.ctypes.data, 0))

    def device_bytes(self, size: int) -> int:
        address = call(self._cu.cuMemAlloc, size)
        self._releases.callback(call, self._cu.cuMemFree, address)
        return int(address)

    def upload(self, address: int, host: np.ndarray) -> None:
        call(self._cu.cuMemcpyHtoDAsync, address, host.ctypes.data, host.nbytes, self._stream)

    def download(self, host: np.ndarray, address: int) -> None:
        call(self._cu.cuMemcpyDtoHAsync, host.ctypes.data, address, host.nbytes, self._stream)

    def capture(
        self, enqueue: Callable[[], None]
    ) -> tuple[Callable[[], None], tuple[int, int, int]]:
        """Record what `enqueue` puts on the stream. Returns a function that puts it there again,
        and the handles of the context, the executable graph and the stream.
        """
        cu = self._cu
        mode = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call(cu.cuStreamBeginCapture, self._stream, mode)
        try:
            enqueue()
        finally:
            graph = call(cu.cuStreamEndCapture, self._stream)
            self._releases.callback(call, cu.cuGraphDestroy, graph)
        executable = call(cu.cuGraphInstantiate, graph, 0)
        self._releases.callback(call, cu.cuGraphExecDestroy, executable)
        context, stream = self._context, self._stream
        enter, launch = cu.cuCtxSetCurrent, cu.cuGraphLaunch

        def start() -> None:
            # Every run comes this way, so it goes without `call`.
            if status := enter(context)[0] or launch(executable, stream)[0]:
                raise _failure("Starting the engine", status)

        return start, (int(context), int(executable), self.handle)

    def wait(self) -> None:
        if status := self._cu.cuStreamSynchronize(self._stream)[0]:
            raise _failure("Running the engine", status)

    def wait_for_gpu(self) -> None:
        """Wait for every stream, other libraries' too."""
        call(self._cu.cuCtxSynchronize)

    def close(self) -> None:
        self._releases.close()
