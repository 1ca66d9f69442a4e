"""The tuned path, for fixed shapes: pinned buffers and one CUDA graph per run."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from policy_trt.errors import CheckError
from policy_trt.runtime.runner import Arrays, InPlace, TensorSpec
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.engine import ALIGNMENT, Engine, bind, execute

log = logging.getLogger(__name__)

# The GPU reaches this much of host memory in less time than a copy takes to start.
_LARGEST_MAPPED_INPUT, _LARGEST_MAPPED_OUTPUT = 128 << 10, 4 << 10


class _Block:
    """Several tensors side by side, so that one copy moves them all."""

    def __init__(
        self, stream: cuda.Stream, specs: Sequence[TensorSpec], context: Any, map_up_to: int
    ) -> None:
        sizes = [math.prod(spec.shape) * spec.dtype.itemsize for spec in specs]
        padded = [-(-size // ALIGNMENT) * ALIGNMENT for size in sizes]
        self.host = stream.pinned_bytes(sum(padded))
        self.host[:] = 0
        self.mapped = sum(padded) <= map_up_to
        self.device = (
            stream.mapped_address(self.host) if self.mapped else stream.device_bytes(sum(padded))
        )
        self.arrays: dict[str, np.ndarray] = {}
        offset = 0
        for spec, size, step in zip(specs, sizes, padded, strict=True):
            view = self.host[offset : offset + size].view(spec.dtype)
            self.arrays[spec.name] = view.reshape(spec.shape)
            bind(context, spec.name, self.device + offset)
            offset += step


class FixedExecution:
    def __init__(self, engine: Engine, stream: cuda.Stream) -> None:
        self._stream = stream
        self._context = engine.new_context()
        try:
            self._in = _Block(stream, engine.inputs, self._context, _LARGEST_MAPPED_INPUT)
            self._out = _Block(stream, engine.outputs, self._context, _LARGEST_MAPPED_OUTPUT)
            self.graph: InPlace | None = None
            self._start: Callable[[], None] = self._start_without_graph
            self._record()
        except BaseException:
            self.close()
            raise

    def _record(self) -> None:
        # The first run allocates and compiles, which a capture does not allow.
        self._start_without_graph()
        self._stream.wait()
        try:
            self._start, handles = self._stream.capture(self._enqueue)
        except CheckError as error:
            log.warning("No CUDA graph, so each run will be slower: %s", error)
        else:
            self.graph = InPlace(self._in.arrays, self._out.arrays, handles)

    def _enqueue(self) -> None:
        if not self._in.mapped:
            self._stream.upload(self._in.device, self._in.host)
        execute(self._context, self._stream)
        if not self._out.mapped:
            self._stream.download(self._out.host, self._out.device)

    def _start_without_graph(self) -> None:
        self._stream.use_on_this_thread()
        self._enqueue()

    def replay(self) -> None:
        self._start()
        self._stream.wait()

    def run(self, feeds: Arrays) -> Arrays:
        for name, array in self._in.arrays.items():
            array[...] = feeds[name]
        self.replay()
        # The results are copied: views of pinned memory would dangle once the runner is closed.
        return {name: array.copy() for name, array in self._out.arrays.items()}

    def close(self) -> None:
        self._context = None
