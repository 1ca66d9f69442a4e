"""A TensorRT engine as a Runner, on a stream of its own."""

from collections.abc import Mapping
from contextlib import ExitStack

import numpy as np

from policy_trt.errors import InputError
from policy_trt.runtime.cuda_array import CudaArray
from policy_trt.runtime.runner import Arrays, Runner
from policy_trt.runtime.shapes import FREE
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.engine import Engine
from policy_trt.runtime.tensorrt.fixed import FixedExecution
from policy_trt.runtime.tensorrt.flexible import FlexibleExecution
from policy_trt.runtime.tensorrt.library import tensorrt


class TensorRtRunner(Runner):
    """Fixed shapes in host memory run as a CUDA graph, and all else by the flexible path."""

    def __init__(self, plan: bytes, gpu: int = 0) -> None:
        self.description = f"{tensorrt().name} on {cuda.gpu_name(gpu)}"
        self._fixed: FixedExecution | None = None
        self._flexible: FlexibleExecution | None = None
        self._closed = False
        self._releases = ExitStack()
        self._stream = cuda.Stream(gpu)
        self._releases.callback(self._stream.close)
        try:
            self._load(plan)
        except BaseException:
            self.close()
            raise

    def _load(self, plan: bytes) -> None:
        self._engine = engine = Engine(plan, self.description)
        self._releases.callback(engine.close)
        self.inputs, self.outputs, self.label = engine.inputs, engine.outputs, engine.label
        if any(FREE in spec.shape for spec in self.inputs + self.outputs):
            self._open_flexible()
            # More kernels are compiled as shapes are met.
            self._releases.callback(engine.save_kernels)
        else:
            self._fixed = FixedExecution(engine, self._stream)
            self._releases.callback(self._fixed.close)
            self.in_place = self._fixed.graph
            if self.in_place:
                self.description += " as a CUDA graph"
        engine.save_kernels()

    def _open_flexible(self) -> FlexibleExecution:
        # This path has a context of its own, since one captured in a graph must not be changed.
        if self._flexible is None:
            self._flexible = FlexibleExecution(self._engine, self._stream)
            self._releases.callback(self._flexible.close)
        return self._flexible

    def _run(self, feeds: Arrays) -> Arrays:
        if self._fixed is None:
            return self._run_on_gpu(feeds, {})
        return self._fixed.run(feeds)

    def _run_on_gpu(
        self, feeds: Mapping[str, np.ndarray | CudaArray], out: Mapping[str, CudaArray]
    ) -> Arrays:
        if self._closed:
            raise InputError("This runner is closed. Load the engine again.")
        self._stream.use_on_this_thread()
        return self._open_flexible().run(feeds, out)

    def replay(self) -> None:
        """Replay the graph on the last inputs and wait: the floor for benchmarks."""
        if self._fixed is None or not self.in_place:
            raise InputError("Only an open engine that runs as a CUDA graph has one to replay.")
        self._fixed.replay()

    def close(self) -> None:
        if not self._closed:
            self._closed, self._fixed, self.in_place = True, None, None
            self._stream.use_on_this_thread()
            self._releases.close()
