"""Finding the layers that FP16 breaks, and a few whose return to FP32 mends the model."""

from collections.abc import Callable, Collection, Sequence

from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.precision.advice import Advice, Finding, fewest
from policy_trt.runtime.precision.half_plan import FP16_MAX, Fp16Plan
from policy_trt.runtime.precision.layer_trace import Trace, trace_layers
from policy_trt.runtime.precision.onnx_graph import serialised
from policy_trt.runtime.runner import Arrays, Runner

_SMALLEST_NORMAL = 2.0**-14
# In use, values will grow somewhat larger than they did on the inputs that were tried.
_HEADROOM = 2
_MOST_SUSPECTS = 32
_MOST_FINDINGS = 5


def emulate(plan: Fp16Plan, also_keep: Collection[str] = ()) -> Runner:
    """The model on the CPU, with the result of every FP16 layer really rounded to FP16."""
    runner = OnnxRunner(serialised(plan.convert(also_keep, emulated=True)), optimise=False)
    runner.description = f"FP16 emulated by {runner.description}"
    return runner


def diagnose(plan: Fp16Plan, feeds: Sequence[Arrays], passes: Callable[[Runner], bool]) -> Advice:
    """Trace the model on `feeds`, for layers to keep in FP32 beside those that `plan` keeps.

    Layers are advised only once `passes` has accepted an emulation that keeps them.
    """

    def mends(names: Collection[str]) -> bool:
        with emulate(plan, names) as runner:
            return passes(runner)

    if mends(()):
        return Advice(findings=[])
    trace = trace_layers(plan, feeds)
    findings, kept = _out_of_range(plan, trace, overflow=True)
    if kept:
        if mends(kept):
            return Advice(findings=findings[:_MOST_FINDINGS], keep_fp32=tuple(kept))
        # Infinities hid whatever else goes wrong.
        trace = trace_layers(plan, feeds, kept)

    vanishing, small = _out_of_range(plan, trace, overflow=False)
    diverging, suspects = _diverging(plan, trace, kept)
    if small and mends(kept + small):
        findings, added = findings + vanishing, small
    else:
        added = fewest(suspects[:_MOST_SUSPECTS], lambda names: mends(kept + names))
        blamed = [finding for finding in diverging if finding.layer in added]
        findings += blamed or diverging[:1]
    names = dict.fromkeys(layer.node.name for layer in plan.layers.values())
    advised = tuple(name for name in names if name in kept + added) if added else ()
    return Advice(findings=findings[:_MOST_FINDINGS], keep_fp32=advised)


def _out_of_range(plan: Fp16Plan, trace: Trace, overflow: bool) -> tuple[list[Finding], list[str]]:
    """Where values first leave FP16's range, and every layer that writes or reads such values."""

    def is_outside(name: str, headroom: float = 1) -> bool:
        peak = trace.peak.get(name, 0)
        return peak > FP16_MAX / headroom if overflow else 0 < peak < _SMALLEST_NORMAL * headroom

    findings, layers = [], []
    seen: set[str] = set()
    for layer in plan.layers.values():
        if any(is_outside(name, _HEADROOM) for name in layer.tensors):
            layers.append(layer.node.name)
        outside = [name for name in layer.tensors if is_outside(name)]
        if outside and seen.isdisjoint(outside):
            peak = trace.peak[outside[0]]
            problem = (
                f"overflows: it reaches {peak:.3g}, and FP16 ends at {FP16_MAX:.0f}"
                if overflow
                else f"underflows: it reaches only {peak:.3g}"
            )
            findings.append(Finding(layer.node.name, layer.node.op_type, problem))
        seen.update(outside)
    return findings, layers if findings else []


def _diverging(
    plan: Fp16Plan, trace: Trace, kept: Collection[str]
) -> tuple[list[Finding], list[str]]:
    """The layers that add most error, in the model's order; and all layers, most suspect first."""
    layers = [layer for layer in plan.layers.values() if layer.node.name not in kept]
    findings, gains = {}, {}
    for layer in layers:
        node = layer.node
        before, after = (
            max((trace.error.get(name, 0) for name in names), default=0)
            for names in (node.input, node.output)
        )
        gains[node.name] = after - before
        problem = f"diverges: the relative error grows from {before:.2g} to {after:.2g}"
        findings[node.name] = Finding(node.name, node.op_type, problem)
    # A layer that cancels large values only shows what the layers before it rounded away.
    suspicion: dict[str, float] = {}
    blame: dict[str, float] = {}
    for node in (layer.node for layer in reversed(layers)):
        suspicion[node.name] = max(gains[node.name], *(blame.get(name, 0) for name in node.output))
        for name in node.input:
            blame[name] = max(blame.get(name, 0), suspicion[node.name] / 2)
    largest = max(gains.values(), default=0)
    worst = [finding for name, finding in findings.items() if gains[name] >= largest / 4]
    return worst, sorted(suspicion, key=lambda name: -suspicion[name])
