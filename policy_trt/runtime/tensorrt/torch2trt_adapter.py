"""torch2trt 0.5, on the TensorRT releases that came after it."""

import logging
import sys
import warnings
from functools import cache
from types import ModuleType, SimpleNamespace
from typing import Any

from policy_trt.extras import require
from policy_trt.runtime.runner import Runner
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.runtime.tensorrt.runner import TensorRtRunner
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile

log = logging.getLogger(__name__)


def warn_if_upstream_cannot_import() -> None:
    library = tensorrt()
    if library.version >= (11, 0):
        log.warning(
            "A plain `import torch2trt` fails on %s, so upstream's node cannot load this file. "
            "Fly the bundle with our node, or open the file with policy_trt.load.",
            library.name,
        )


def _as_torch2trt_expects() -> ModuleType:
    library = tensorrt()
    module = ModuleType("tensorrt")
    # torch2trt reads these INT8 names at import, and strongly typed releases dropped them.
    vars(module).update(
        IInt8Calibrator=object,
        CalibrationAlgoType=SimpleNamespace(ENTROPY_CALIBRATION=None, ENTROPY_CALIBRATION_2=None),
    )
    vars(module).update(vars(library.api))
    if library.is_rtx:
        # TensorRT-RTX 1.x has the API of TensorRT 10, and torch2trt chooses calls by version.
        vars(module)["__version__"] = "10.0"
    return module


@cache
def import_torch2trt() -> Any:
    """The real torch2trt package, bound to whichever TensorRT is installed."""
    require("torch", "torch2trt")
    stand_in = _as_torch2trt_expects()
    installed = sys.modules.get("tensorrt")
    sys.modules["tensorrt"] = stand_in
    try:
        with warnings.catch_warnings():
            # torch2trt touches every attribute of torch, the deprecated ones too.
            warnings.simplefilter("ignore")
            return require("torch2trt", "This route")
    finally:
        if installed is None:
            del sys.modules["tensorrt"]
        else:
            sys.modules["tensorrt"] = installed


def torch2trt_runner(plan: bytes) -> Runner:
    """An engine run through torch2trt's own TRTModule, as upstream's nodes run it."""
    module = import_torch2trt().TRTModule()
    from policy_trt.runtime.torch_runner import TorchRunner, require_cuda

    require_cuda()
    # TRTModule checks neither that an engine loads nor what its inputs are.
    with TensorRtRunner(plan) as probe:
        inputs, output_names = probe.inputs, [spec.name for spec in probe.outputs]
    saved = Torch2trtFile(plan, [spec.name for spec in inputs], output_names)
    module.load_state_dict(saved.state_dict())
    description = f"torch2trt's TRTModule on {cuda.gpu_name()}"
    return TorchRunner(module, inputs, output_names, "cuda", description)
