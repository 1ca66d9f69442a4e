"""Any ONNX model to INT8: calibrate on the user's inputs, verify on others, and only then save."""

import io
import logging
import math
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from policy_trt.convert.int8 import to_int8
from policy_trt.errors import InputError, one_line
from policy_trt.policy.reference import ModelReference
from policy_trt.policy.verdict import Verdict, require_no_failure
from policy_trt.runtime.comparison import Difference, Tolerance
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.runner import Arrays, Runner, TensorSpec
from policy_trt.storage import read_bytes, write_atomically
from policy_trt.workflows.models.int8_result import Int8Result, timed
from policy_trt.workflows.models.samples import (
    MAX_SAMPLE_BYTES,
    hold_back,
    read_sample,
    spread_evenly,
)

log = logging.getLogger(__name__)

MAX_INPUT_BYTES = 4 << 30
_FEW_INPUTS = 20


def quantize_model(
    model: Path, folder: Path, output: Path, tolerance: Tolerance, keep_fp32: Collection[str] = ()
) -> tuple[Int8Result, Verdict]:
    """The verdict holds each output's worst on the inputs that were held back."""
    source = OnnxRunner(model)
    calibration, held_back = hold_back(read_inputs(folder, source.inputs))
    reference = ModelReference.of(source, calibration)

    def errors_of(runner: Runner) -> Iterator[float]:
        return map(_share, chain.from_iterable(reference.by_feed(runner, tolerance)))

    quantised = to_int8(model, calibration, errors_of, keep_fp32)
    int8 = OnnxRunner(quantised.model)
    by_feed = ModelReference.of(source, held_back).by_feed(int8, tolerance)
    worst = [max(by_output, key=_share) for by_output in zip(*by_feed, strict=True)]
    verdict = Verdict.of(output.name, worst, f"{int8.description} against the FP32 model")
    require_no_failure(
        [verdict],
        "Nothing was written. Calibrate on more varied inputs, spare layers with --keep-fp32, "
        "or allow more with --rtol and --atol.",
    )
    result = timed(model, quantised, calibration)
    write_atomically(output, quantised.model)
    return result, verdict


def _share(difference: Difference) -> float:
    if difference.share_of_tolerance is None:
        return 0.0 if difference.passed else math.inf
    return difference.share_of_tolerance


def read_inputs(folder: Path, inputs: Sequence[TensorSpec]) -> list[Arrays]:
    """One run's inputs from each .npz file, by name, or from each .npy file for a lone input."""
    files = sorted(path for path in folder.glob("[!.]*") if path.suffix in (".npy", ".npz"))
    if len(files) < 2:
        raise InputError(
            f"{folder} is not a folder of two or more .npy or .npz files. Save each run's inputs, "
            "prepared as the model takes them, with numpy.save or numpy.savez."
        )
    if len(files) < _FEW_INPUTS:
        log.warning("%d inputs show little of what the model will meet. Give 100.", len(files))
    feeds, room = [], MAX_INPUT_BYTES
    for path in spread_evenly(files):
        feeds.append(_fitted(path, _arrays(path, inputs[0].name), inputs))
        room -= sum(array.nbytes for array in feeds[-1].values())
        if room < 0:
            raise InputError(
                f"The inputs in {folder} pass {MAX_INPUT_BYTES >> 30} GiB. Give fewer."
            )
    return feeds


def _arrays(path: Path, lone_name: str) -> Arrays:
    if path.suffix == ".npz":
        return read_sample(path)
    content = read_bytes(path, MAX_SAMPLE_BYTES)
    try:
        return {lone_name: np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)}
    except (ValueError, MemoryError) as error:
        raise InputError(
            f"{path} cannot be read ({one_line(error, 100)}). Save a plain array with numpy.save."
        ) from error


def _fitted(path: Path, arrays: Arrays, inputs: Sequence[TensorSpec]) -> Arrays:
    """A missing batch axis is added, and a type changed within its kind."""
    feed = {}
    for spec in inputs:
        array = arrays.get(spec.name)
        if array is not None and array.ndim == len(spec.shape) - 1:
            array = array[None]
        if array is None or not spec.accepts(array.shape) or array.dtype.kind != spec.dtype.kind:
            held = [TensorSpec(name, a.shape, a.dtype) for name, a in arrays.items()]
            raise InputError(
                f"{path} holds {one_line(', '.join(map(str, held)))}. Save "
                f"{', '.join(map(str, inputs))}, prepared as the model takes them."
            )
        feed[spec.name] = np.array(array, spec.dtype, order="C")
        if np.isnan(array).any():
            raise InputError(f"{spec.name} in {path} holds NaN. Remove that file.")
    return feed
