"""A policy's ONNX file in fewer bits."""

import logging
from collections.abc import Collection, Iterator

from policy_trt.policy.agreement import Agreement, share_of_tolerance
from policy_trt.policy.bundle import QUICK_CASES
from policy_trt.policy.reference import PolicyReference
from policy_trt.policy.source import SourceModel
from policy_trt.runtime.runner import Runner
from policy_trt.workflows.bundle.calibration_frames import Frames
from policy_trt.workflows.models.int8_result import Int8Result, timed

log = logging.getLogger(__name__)

_PARTS = 10
# The emulation rounds after every node and an engine less often, so only a gross error counts.
_GROSS = 10


def fp16_policy(
    source: SourceModel, reference: PolicyReference, tolerance_m: float, keep_fp32: Collection[str]
) -> bytes | Agreement:
    """The FP16 model, with the layers that overflow in FP32; or how it fails if none mend it.

    A CPU computes FP16 layers in FP32 and so hides overflow. Here they are really rounded, which
    spares the vehicle a search and guards a yopo_trt.pth that no GPU has checked.
    """
    from policy_trt.policy.engines.half_policy import HalfPolicy
    from policy_trt.runtime.precision.diagnosis import diagnose, emulate
    from policy_trt.runtime.precision.fragility import fused_layers
    from policy_trt.runtime.precision.onnx_graph import serialised

    spec, quick = reference.spec, reference.first(QUICK_CASES)
    plan = HalfPolicy(source.onnx, spec, keep_fp32).plan

    def is_near(agreement: Agreement) -> bool:
        return share_of_tolerance(spec, agreement) <= _GROSS

    if is_near(plain := quick.measure(emulate(plan), tolerance_m)):
        return serialised(plan.convert())
    feeds = source.policy.feeds_of(quick.inputs)
    advice = diagnose(plan, feeds, lambda runner: is_near(quick.measure(runner, tolerance_m)))
    # An engine computes a product and the nodes after it in one kernel, so they are kept together.
    layers = fused_layers(plan)
    kept = [layer for layer in layers if set(layer) & set(advice.keep_fp32)]
    # With every layer kept, the model would be FP32 by another name.
    if not 0 < len(kept) < len(layers):
        return plain
    names = ", ".join(layer[0] for layer in kept)
    log.warning("Keeping the layers of %s in FP32, because in FP16 %s.", names, plain.failure)
    return serialised(plan.convert({node for layer in kept for node in layer}))


def int8_policy(
    source: SourceModel, frames: Frames, tolerance_m: float, keep_fp32: Collection[str]
) -> Int8Result:
    from policy_trt.convert.int8 import to_int8
    from policy_trt.policy.engines.half_policy import HalfPolicy

    policy, spec = source.policy, source.policy.spec
    # In parts, so that a candidate that fails is dropped early.
    parts = [PolicyReference.of(policy, frames.calibration[i::_PARTS]) for i in range(_PARTS)]

    def errors_of(runner: Runner) -> Iterator[float]:
        return (share_of_tolerance(spec, part.measure(runner, tolerance_m)) for part in parts)

    feeds = policy.feeds_of(frames.calibration)
    quantised = to_int8(
        source.onnx, feeds, errors_of, HalfPolicy(source.onnx, spec, keep_fp32).kept
    )
    return timed(source.onnx, quantised, feeds)
