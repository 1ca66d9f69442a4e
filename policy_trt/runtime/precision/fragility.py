"""Which layers of a model do most harm in FP16, measured on a CPU."""

import math
from collections.abc import Sequence

import numpy as np

from policy_trt.runtime.comparison import outputs_over
from policy_trt.runtime.precision.advice import Layer
from policy_trt.runtime.precision.diagnosis import emulate
from policy_trt.runtime.precision.half_plan import Fp16Plan
from policy_trt.runtime.runner import Arrays

_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum")


def fused_layers(plan: Fp16Plan) -> Sequence[Layer]:
    """Each product with the cheap nodes after it, which an engine computes in the same kernel."""
    layers: list[list[str]] = []
    layer_of: dict[str, int] = {}
    for node in (half.node for half in plan.layers.values()):
        sources = [layer_of[name] for name in node.input if name in layer_of]
        if node.op_type in _PRODUCTS or not sources:
            sources = [len(layers)]
            layers.append([])
        layers[max(sources)].append(node.name)
        layer_of.update(dict.fromkeys(node.output, max(sources)))
    return layers


def most_fragile_first(plan: Fp16Plan, feeds: Sequence[Arrays]) -> list[Layer]:
    """The layers, ranked by the error in the model's outputs when one alone is rounded to FP16."""
    layers = fused_layers(plan)
    every_node = {name for layer in layers for name in layer}

    def outputs_rounding(layer: Layer) -> list[np.ndarray]:
        return outputs_over(emulate(plan, every_node - set(layer)), feeds)

    exact = outputs_rounding([])

    def harm(layer: Layer) -> float:
        total = sum(
            float(np.sum((actual - expected) ** 2) / (np.sum(expected**2) or 1))
            for actual, expected in zip(outputs_rounding(layer), exact, strict=True)
        )
        return math.inf if math.isnan(total) else total

    return sorted(layers, key=harm, reverse=True)
