"""The tuned path: pinned buffers, a stream of its own and one CUDA graph per run."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from policy_trt.errors import CheckError, InputError
from policy_trt.runtime import cuda
from policy_trt.runtime.runner import Runner, TensorSpec
from policy_trt.runtime.tensorrt_library import tensorrt

log = logging.getLogger(__name__)

_ALIGNMENT = 256
_DTYPES = {"FLOAT": "float32", "HALF": "float16"}


class _Block:
    """Several tensors side by side, so that one copy moves them all."""

    def __init__(self, stream: cuda.Stream, specs: Sequence[TensorSpec], context: Any) -> None:
        sizes = [int(np.prod(spec.shape)) * spec.dtype.itemsize for spec in specs]
        padded = [-(-size // _ALIGNMENT) * _ALIGNMENT for size in sizes]
        self.host = stream.pinned_bytes(sum(padded))
        self.host[:] = 0
        self.device = stream.device_bytes(sum(padded))
        self.arrays: dict[str, np.ndarray] = {}
        offset = 0
        for spec, size, step in zip(specs, sizes, padded, strict=True):
            view = self.host[offset : offset + size].view(spec.dtype)
            self.arrays[spec.name] = view.reshape(spec.shape)
            if not context.set_tensor_address(spec.name, self.device + offset):
                raise CheckError(f"TensorRT refused a buffer for {spec}. Build the engine again.")
            offset += step


class TensorRtRunner(Runner):
    def __init__(self, plan: bytes, gpu: int = 0) -> None:
        self._library = tensorrt()
        self.description = f"{self._library.name} on {cuda.gpu_name(gpu)}"
        self._launch: Callable[[], None] | None = None
        self._stream = cuda.Stream(gpu)
        try:
            self._load(plan)
            self._prepare_launch()
        except BaseException:
            self.close()
            raise

    def _load(self, plan: bytes) -> None:
        library = self._library
        library.take_errors()
        self._runtime = library.api.Runtime(library.logger)
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = None if engine is None else engine.create_execution_context()
        if self._context is None:
            raise InputError(
                f"{self.description} cannot load this engine: {library.take_errors()}. "
                "An engine runs only on the TensorRT release and GPU model that built it; "
                "build it again here."
            )
        names = [engine.get_tensor_name(i) for i in range(engine.num_io_tensors)]
        fed = {n for n in names if engine.get_tensor_mode(n) == library.api.TensorIOMode.INPUT}
        self.inputs = tuple(self._spec(name) for name in names if name in fed)
        self.outputs = tuple(self._spec(name) for name in names if name not in fed)
        self._in = _Block(self._stream, self.inputs, self._context)
        self._out = _Block(self._stream, self.outputs, self._context)

    def _spec(self, name: str) -> TensorSpec:
        element = self._engine.get_tensor_dtype(name).name
        shape = tuple(self._engine.get_tensor_shape(name))
        spec = TensorSpec(name, shape, np.dtype(_DTYPES.get(element, element.lower())))
        if -1 in shape:
            raise InputError(f"The engine's {spec} has a free size. Build it with fixed sizes.")
        return spec

    def _prepare_launch(self) -> None:
        # The first run allocates and compiles, which a capture does not allow.
        self._enqueue()
        self._stream.wait()
        try:
            self._launch = self._stream.capture(self._enqueue)
        except CheckError as error:
            log.warning("No CUDA graph, so each run will be slower: %s", error)
            self._launch = self._enqueue

    def _enqueue(self) -> None:
        assert self._context is not None
        self._stream.upload(self._in.device, self._in.host)
        if not self._context.execute_async_v3(self._stream.handle):
            raise CheckError(
                f"TensorRT could not run the engine: {self._library.take_errors()}. "
                "Build it again on this machine."
            )
        self._stream.download(self._out.host, self._out.device)

    def _run(self, feeds: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        if self._launch is None:
            raise InputError("This runner is closed. Load the engine again.")
        for name, array in self._in.arrays.items():
            np.copyto(array, feeds[name])
        self._stream.use_on_this_thread()
        self._launch()
        self._stream.wait()
        # Copies, because views of pinned memory would dangle once the runner is closed.
        return {name: array.copy() for name, array in self._out.arrays.items()}

    def replay(self) -> None:
        """Run again on the last inputs and return nothing: the floor for benchmarks."""
        assert self._launch is not None
        self._launch()
        self._stream.wait()

    def close(self) -> None:
        self._launch = None
        # TensorRT requires this order.
        self._context = None
        self._engine = None
        self._runtime = None
        self._stream.close()
