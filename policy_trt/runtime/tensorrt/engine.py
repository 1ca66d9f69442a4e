"""A deserialised engine: what it takes and gives, and contexts to run it in."""

from typing import Any

import numpy as np

from policy_trt.errors import CheckError, InputError
from policy_trt.runtime.runner import TensorSpec
from policy_trt.runtime.shapes import FREE, ShapeRange
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.kernel_cache import KernelCache
from policy_trt.runtime.tensorrt.library import tensorrt

# TensorRT requires this of every tensor's address.
ALIGNMENT = 256
_DTYPES = {"FLOAT": "float32", "HALF": "float16"} | {
    name: name.lower() for name in ("BOOL", "UINT8", "INT8", "INT32", "INT64")
}


class Engine:
    """On TensorRT-RTX it keeps the kernels compiled at loading, so the next start is quick."""

    def __init__(self, plan: bytes, description: str) -> None:
        self._library = library = tensorrt()
        self._description = description
        library.take_errors()
        self._runtime = library.api.Runtime(library.logger)
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise self._unloadable()
        self.label: str = engine.name
        names = [engine.get_tensor_name(i) for i in range(engine.num_io_tensors)]
        fed = {n for n in names if engine.get_tensor_mode(n) == library.api.TensorIOMode.INPUT}
        self.inputs = tuple(self._spec(name, True) for name in names if name in fed)
        self.outputs = tuple(self._spec(name, False) for name in names if name not in fed)
        self._config: Any = None
        self._kernels: Any = None
        if library.is_rtx:
            driver_version = cuda.call(cuda.driver().cuDriverGetVersion)
            self._cache = KernelCache(plan, f"{description} {driver_version}")
            self._config = engine.create_runtime_config()
            self._kernels = self._config.create_runtime_cache()
            if (stored := self._cache.load()) and not self._kernels.deserialize(stored):
                self._kernels.reset()
            self._config.set_runtime_cache(self._kernels)

    def _unloadable(self) -> InputError:
        return InputError(
            f"{self._description} cannot load this engine: {self._library.take_errors()}. "
            "An engine runs only on the TensorRT release and GPU model that built it, and with "
            "its plugin libraries; build it again here."
        )

    def _spec(self, name: str, is_input: bool) -> TensorSpec:
        engine = self._engine
        element, shape = engine.get_tensor_dtype(name).name, tuple(engine.get_tensor_shape(name))
        if element not in _DTYPES or engine.get_tensor_format(name).name != "LINEAR":
            raise InputError(
                f"The engine's {name} is {element} in the layout "
                f"{engine.get_tensor_format(name).name}, which NumPy cannot hold. "
                "Build it with FP32 inputs and outputs."
            )
        if engine.get_tensor_location(name).name != "DEVICE":
            raise InputError(
                f"The engine's {name} holds a shape, which is not supported. "
                "Export the model with that value as a constant."
            )
        profile = None
        if is_input and FREE in shape:
            profile = ShapeRange(*map(tuple, engine.get_tensor_profile_shape(name, 0)))
        return TensorSpec(name, shape, np.dtype(_DTYPES[element]), profile)

    def new_context(self) -> Any:
        arguments = () if self._config is None else (self._config,)
        context = self._engine.create_execution_context(*arguments)
        if context is None:
            raise self._unloadable()
        return context

    def save_kernels(self) -> None:
        if self._kernels is not None and (kernels := self._kernels.serialize()) is not None:
            self._cache.store(bytes(kernels))

    def close(self) -> None:
        # TensorRT requires that these are freed in this order, and after the contexts.
        self._config = None
        self._kernels = None
        self._engine = None
        self._runtime = None


def bind(context: Any, name: str, address: int) -> None:
    if not context.set_tensor_address(name, address):
        raise CheckError(
            f"TensorRT refused a buffer for {name}: {tensorrt().take_errors()}. "
            "Build the engine again."
        )


def execute(context: Any, stream: cuda.Stream) -> None:
    if not context.execute_async_v3(stream.handle):
        raise CheckError(
            f"TensorRT could not run the engine: {tensorrt().take_errors()}. "
            "Build it again on this machine."
        )
