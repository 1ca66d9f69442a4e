"""ONNX Runtime, on buffers that are bound once if every shape is fixed."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from policy_trt.errors import InputError, UnavailableError, one_line
from policy_trt.extras import require
from policy_trt.file_kinds import Kind, refuse_other_kinds
from policy_trt.runtime.devices import gpu_index
from policy_trt.runtime.runner import Arrays, InPlace, Runner, TensorSpec
from policy_trt.runtime.shapes import FREE

_DTYPES = {"float": "float32", "double": "float64"}
_FATAL_ONLY = 4


class OnnxRunner(Runner):
    """Give a path for a model with external data. Without `optimise`, each node runs as written."""

    def __init__(
        self, model: bytes | Path, device: str = "cpu", threads: int = 0, optimise: bool = True
    ) -> None:
        self._gpu = gpu_index(device)
        self._session = _open_session(model, self._gpu, threads, optimise)
        self.description = f"ONNX Runtime {_library().__version__} on {device.upper()}"
        self.inputs = tuple(map(_spec, self._session.get_inputs()))
        self.outputs = tuple(map(_spec, self._session.get_outputs()))
        self._binding: Any = None
        # An output of unknown rank is reported like a scalar.
        if all(spec.shape and FREE not in spec.shape for spec in self.inputs + self.outputs):
            self._bind_buffers()

    def _bind_buffers(self) -> None:
        self._feeds = {spec.name: np.zeros(spec.shape, spec.dtype) for spec in self.inputs}
        self._results = {spec.name: np.zeros(spec.shape, spec.dtype) for spec in self.outputs}
        self._binding = self._session.io_binding()
        self._bind_inputs()
        for name, array in self._results.items():
            self._binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        if self._gpu is None:
            run = partial(self._session.run_with_iobinding, self._binding)
            self.in_place = InPlace(self._feeds, self._results, run)

    def _bind_inputs(self) -> None:
        for name, array in self._feeds.items():
            self._binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def _run(self, feeds: Arrays) -> Arrays:
        try:
            if self._binding is None:
                results = self._session.run(None, dict(feeds))
                return {spec.name: r for spec, r in zip(self.outputs, results, strict=True)}
            for name, array in self._feeds.items():
                array[...] = feeds[name]
            if self._gpu is not None:
                # Host memory is uploaded when it is bound, not when the model runs.
                self._bind_inputs()
            self._session.run_with_iobinding(self._binding)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise InputError(
                f"ONNX Runtime cannot run the model on these inputs: {one_line(error)}. "
                "Check their sizes and values."
            ) from error
        return self._results


def _library() -> Any:
    # Importing ONNX Runtime can abort Python on a Jetson, so that waits until a model needs it.
    return require("onnxruntime", "Running an ONNX model")


def _open_session(model: bytes | Path, gpu: int | None, threads: int, optimise: bool) -> Any:
    if isinstance(model, Path):
        refuse_other_kinds(model, "an ONNX model", Kind.ONNX)
    onnxruntime = _library()
    provider = "CPUExecutionProvider" if gpu is None else "CUDAExecutionProvider"
    missing = UnavailableError(
        f"ONNX Runtime has no working {provider}",
        "Install onnxruntime-gpu for this CUDA in place of onnxruntime, or choose another backend.",
    )
    if provider not in onnxruntime.get_available_providers():
        raise missing
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _FATAL_ONLY
    # Idle threads would otherwise burn the cores that odometry needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Without VNNI, x86's faster INT8 kernels saturate their sums.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # CUDA's default is TF32, whose products are as coarse as FP16's.
    settings = {} if gpu is None else {"device_id": gpu, "use_tf32": 0}
    if gpu is not None and hasattr(onnxruntime, "preload_dlls"):
        # A CUDA and cuDNN that pip installed are not on the library path.
        onnxruntime.preload_dlls()
    try:
        session = onnxruntime.InferenceSession(model, options, providers=[(provider, settings)])
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise InputError(
            f"ONNX Runtime cannot load the model: {one_line(error)}. Export it again."
        ) from error
    session.disable_fallback()
    if provider not in session.get_providers():
        raise missing
    return session


def _spec(argument: Any) -> TensorSpec:
    element = argument.type.removeprefix("tensor(").removesuffix(")")
    shape = tuple(size if isinstance(size, int) else FREE for size in argument.shape)
    if not re.fullmatch(r"float(16)?|double|bool|u?int(8|16|32|64)", element):
        raise InputError(
            f"The model's {argument.name} is a {argument.type}, which is no NumPy array of "
            "numbers. Export it with plain tensors as inputs and outputs."
        )
    return TensorSpec(argument.name, shape, np.dtype(_DTYPES.get(element, element)))
