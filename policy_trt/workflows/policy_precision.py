"""A policy in fewer bits. Its head always stays FP32.

The head is a thousandth of the work, and rounding there goes straight into the flight.
"""

from collections.abc import Collection, Iterator, Sequence

from policy_trt.policy.agreement import compare, share_of_tolerance
from policy_trt.policy.model import Policy
from policy_trt.runtime.runner import Runner
from policy_trt.workflows.calibration_frames import Frames
from policy_trt.workflows.int8_result import Int8Result, timed
from policy_trt.workflows.sources import SourceModel

_PARTS = 10


def with_head(onnx: bytes, input_names: Sequence[str], keep_fp32: Collection[str]) -> list[str]:
    from policy_trt.runtime.precision.half_plan import nodes_downstream_of

    return [*keep_fp32, *nodes_downstream_of(onnx, input_names[1])]


def fp16_policy(onnx: bytes, input_names: Sequence[str], keep_fp32: Collection[str]) -> bytes:
    from policy_trt.runtime.precision.half_plan import to_fp16

    return to_fp16(onnx, with_head(onnx, input_names, keep_fp32))


def int8_policy(
    source: SourceModel, frames: Frames, tolerance_m: float, keep_fp32: Collection[str]
) -> Int8Result:
    from policy_trt.convert.int8 import to_int8

    policy, spec = source.policy, source.policy.spec
    expected = policy.infer_all(frames.calibration)

    def errors_of(runner: Runner) -> Iterator[float]:
        # In parts, so that a candidate that fails is dropped early.
        for part in (slice(first, None, _PARTS) for first in range(_PARTS)):
            actual = Policy(spec, runner).infer_all(frames.calibration[part])
            yield share_of_tolerance(spec, compare(spec, expected[part], actual, tolerance_m))

    feeds = [dict(zip(policy.input_names, pair, strict=True)) for pair in frames.calibration]
    quantised = to_int8(
        source.onnx, feeds, errors_of, with_head(source.onnx, policy.input_names, keep_fp32)
    )
    return timed(source.onnx, quantised, feeds)
