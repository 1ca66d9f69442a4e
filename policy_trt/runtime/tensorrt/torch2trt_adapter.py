"""Importing torch2trt 0.5 on TensorRT releases that came after it."""

import sys
import warnings
from functools import cache
from types import ModuleType, SimpleNamespace
from typing import Any

from policy_trt.extras import require
from policy_trt.runtime.tensorrt.library import tensorrt


def _as_torch2trt_expects() -> ModuleType:
    library = tensorrt()
    module = ModuleType("tensorrt")
    # Read at import for INT8 calibration, which strongly typed releases dropped.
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
            # It touches every attribute of torch, the deprecated ones too.
            warnings.simplefilter("ignore")
            return require("torch2trt", "This route")
    finally:
        if installed is None:
            del sys.modules["tensorrt"]
        else:
            sys.modules["tensorrt"] = installed
