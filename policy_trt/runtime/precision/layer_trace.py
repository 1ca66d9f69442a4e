"""Every FP16 tensor of a model beside its FP32 value."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.precision.half_graph import half_name
from policy_trt.runtime.precision.half_plan import Fp16Plan
from policy_trt.runtime.precision.onnx_graph import exposing
from policy_trt.runtime.runner import Arrays


@dataclass
class Trace:
    """By tensor, the worst of all feeds: its largest FP32 value, and FP16's relative error."""

    peak: dict[str, float] = field(default_factory=dict)
    error: dict[str, float] = field(default_factory=dict)


def trace_layers(plan: Fp16Plan, feeds: Sequence[Arrays], also_keep: Collection[str] = ()) -> Trace:
    layers = [layer for layer in plan.layers.values() if layer.node.name not in also_keep]
    names = {name for layer in layers for name in layer.tensors} - set(plan.stored)
    everything = [layer.node.name for layer in plan.layers.values()]
    exact = OnnxRunner(exposing(plan.convert(everything), names), optimise=False)
    emulated = exposing(plan.convert(also_keep, emulated=True), map(half_name, names))
    rounded = OnnxRunner(emulated, optimise=False)
    trace = Trace()
    for feed in feeds:
        expected, actual = {**feed, **exact.run(feed)}, rounded.run(feed)
        for name in names:
            if name in expected and half_name(name) in actual:
                peak, error = _measure(expected[name], actual[half_name(name)])
                trace.peak[name] = max(trace.peak.get(name, 0), peak)
                trace.error[name] = max(trace.error.get(name, 0), error)
    return trace


def _measure(expected: np.ndarray, actual: np.ndarray) -> tuple[float, float]:
    """The peak, and the relative error, which counts as 1 at most."""
    finite = np.isfinite(expected)
    wanted = expected[finite].astype(np.float64)
    peak = float(np.abs(wanted).max(initial=0))
    if actual.shape != expected.shape or not np.isfinite(actual[finite]).all():
        return peak, 1.0
    size = float(np.linalg.norm(wanted))
    return peak, min(float(np.linalg.norm(actual[finite] - wanted)) / size, 1.0) if size else 0.0
