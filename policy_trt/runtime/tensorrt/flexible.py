"""The general path: shapes and addresses that may change with every run."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from policy_trt.errors import InputError
from policy_trt.runtime.cuda_array import CudaArray
from policy_trt.runtime.runner import Arrays, TensorSpec
from policy_trt.runtime.shapes import FREE, Shape
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.engine import ALIGNMENT, Engine, bind, execute
from policy_trt.runtime.tensorrt.library import known_shape, tensorrt


class _Buffer:
    """GPU memory that grows as needed. Doubling bounds what is left behind until closing."""

    def __init__(self, stream: cuda.Stream) -> None:
        self._stream, self._size = stream, 0
        self.address = 0
        self.shape: Shape = ()

    def reserve(self, size: int) -> int:
        if size > self._size or not self.address:
            size = max(size, 2 * self._size, ALIGNMENT)
            self.address, self._size = self._stream.device_bytes(size), size
        return self.address


def _allocator(buffer: _Buffer) -> Any:
    """An allocator for an output whose size depends on the data, such as a detector's boxes."""
    base = tensorrt().api.IOutputAllocator

    class Allocator(base):  # type: ignore[misc, valid-type]
        def reallocate_output(self, _name: str, _memory: int, size: int, *_: Any) -> int:
            return buffer.reserve(size)

        reallocate_output_async = reallocate_output

        def notify_shape(self, _name: str, shape: Any) -> None:
            buffer.shape = tuple(shape)

    return Allocator()


class FlexibleExecution:
    def __init__(self, engine: Engine, stream: cuda.Stream) -> None:
        self._stream, self._outputs = stream, engine.outputs
        self._context = engine.new_context()
        self._buffers = {spec.name: _Buffer(stream) for spec in engine.inputs + engine.outputs}
        self._allocators: dict[str, Any] = {}

    def run(
        self, feeds: Mapping[str, np.ndarray | CudaArray], out: Mapping[str, CudaArray]
    ) -> Arrays:
        self._set_shapes(feeds)
        self._bind_outputs(out)
        for name, array in feeds.items():
            if isinstance(array, CudaArray):
                self._bind_shared(name, array)
            else:
                address = self._buffers[name].reserve(array.nbytes)
                bind(self._context, name, address)
                self._stream.upload(address, contiguous := np.ascontiguousarray(array))
                if contiguous is not array:
                    # The copy must outlive its upload.
                    self._stream.wait()
        if out or any(isinstance(array, CudaArray) for array in feeds.values()):
            # PyTorch does not say on which stream a tensor is still being written.
            self._stream.wait_for_gpu()
        execute(self._context, self._stream)

        results = {}
        for spec in self._outputs:
            if spec.name not in out:
                buffer = self._buffers[spec.name]
                results[spec.name] = array = np.empty(buffer.shape, spec.dtype)
                if array.size:
                    self._stream.download(array, buffer.address)
        self._stream.wait()
        return results

    def _set_shapes(self, feeds: Mapping[str, np.ndarray | CudaArray]) -> None:
        tensorrt().take_errors()
        accepted = [self._context.set_input_shape(name, a.shape) for name, a in feeds.items()]
        shapes = [known_shape(self._context.get_tensor_shape(spec.name)) for spec in self._outputs]
        if all(accepted) and None not in shapes:
            for spec, shape in zip(self._outputs, shapes, strict=True):
                self._buffers[spec.name].shape = shape or ()
            return
        given = ", ".join(str(TensorSpec(name, a.shape, a.dtype)) for name, a in feeds.items())
        raise InputError(
            f"The engine cannot run {given} together: {tensorrt().take_errors()}. "
            "Give inputs that share an axis the same size on it."
        )

    def _bind_outputs(self, out: Mapping[str, CudaArray]) -> None:
        specs = {
            s.name: TensorSpec(s.name, self._buffers[s.name].shape, s.dtype) for s in self._outputs
        }
        for name, array in out.items():
            given = TensorSpec(name, array.shape, array.dtype)
            if specs.get(name) != given:
                raise InputError(
                    f"`out` holds {given}. For these inputs, pass any of "
                    f"{', '.join(map(str, specs.values()))} that has no -1."
                )
        for name, spec in specs.items():
            buffer = self._buffers[name]
            if name in out:
                self._bind_shared(name, out[name])
            elif FREE not in spec.shape:
                size = math.prod(spec.shape) * spec.dtype.itemsize
                bind(self._context, name, buffer.reserve(size))
            elif name not in self._allocators:
                self._allocators[name] = _allocator(buffer)
                self._context.set_output_allocator(name, self._allocators[name])

    def _bind_shared(self, name: str, array: CudaArray) -> None:
        if array.address % ALIGNMENT:
            raise InputError(
                f"{name} does not start at a multiple of {ALIGNMENT} bytes, as TensorRT needs. "
                "Pass a tensor of its own, not a slice of one."
            )
        if (gpu := cuda.gpu_holding(array.address)) != self._stream.gpu:
            raise InputError(
                f"{name} is on cuda:{gpu} and the engine on cuda:{self._stream.gpu}. Move it there."
            )
        bind(self._context, name, array.address)

    def close(self) -> None:
        self._context = None
