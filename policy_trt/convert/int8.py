"""Calibrating a model for INT8, and choosing the layers that can bear it."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.version_converter

from policy_trt.convert.int8_graph import Int8Layer, Observed, int8_layers, with_int8
from policy_trt.errors import InputError, one_line
from policy_trt.runtime.comparison import outputs_over
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.precision.batch_norm import fold_batch_norm
from policy_trt.runtime.precision.half_plan import matching_nodes
from policy_trt.runtime.precision.onnx_graph import exposing, read_model, serialised
from policy_trt.runtime.precision.opset import opset_of
from policy_trt.runtime.runner import Arrays, Runner

log = logging.getLogger(__name__)

# The first opset with a scale for each channel.
_OLDEST_OPSET = 13
# The rest of the tolerance is for inputs that calibration did not see.
_SHARE_OF_TOLERANCE = 0.6
_RANKING_INPUTS = 24


@dataclass(frozen=True)
class Quantised:
    model: bytes
    int8_layers: list[str]
    fp32_layers: list[str]
    share_of_weights: float


def to_int8(
    model: bytes | Path,
    feeds: Sequence[Arrays],
    errors_of: Callable[[Runner], Iterable[float]],
    keep_fp32: Collection[str] = (),
) -> Quantised:
    """INT8 for as much of the work as the tolerance allows, and for one layer at least.

    `errors_of` yields a candidate's errors on `feeds`, as shares of the tolerance.
    """
    source = _prepared(model)
    kept = matching_nodes(source.graph, keep_fp32)
    fold_batch_norm(source.graph, spared=kept)
    every = int8_layers(source.graph)
    layers = [layer for layer in every if layer.node.name not in kept]
    if not layers:
        raise InputError(
            "The model has no FP32 convolution or matrix product that is left to quantise. "
            "Give the FP32 model, and keep less with --keep-fp32."
        )
    log.info("Calibrating %d layers on %d inputs", len(layers), len(feeds))
    calibration = _Calibration(source, layers, feeds)

    def fits(count: int) -> bool:
        log.info("Trying %d layers in INT8", count)
        errors = errors_of(calibration.runner(layers[:count]))
        return all(error <= _SHARE_OF_TOLERANCE for error in errors)

    count = len(layers)
    if not fits(count):
        log.info("INT8 throughout is too coarse, so each layer's own error is measured")
        layers = calibration.hardiest_first()
        # One layer is taken even if it does not fit, so that verification can say by how much.
        count = max(1, count - 1 - bisect_left(range(count - 1, 1, -1), True, key=fits))
    chosen = layers[:count]
    results = {layer.node.output[0] for layer in chosen}
    return Quantised(
        calibration.model(chosen),
        [layer.node.name for layer in every if layer.node.output[0] in results],
        [layer.node.name for layer in every if layer.node.output[0] not in results],
        sum(layer.weights.size for layer in chosen) / sum(layer.weights.size for layer in every),
    )


def _prepared(model: bytes | Path) -> onnx.ModelProto:
    source = read_model(model)
    if any(node.op_type == "DequantizeLinear" for node in source.graph.node):
        raise InputError("The model is already quantised. Give the FP32 model.")
    if not 0 < opset_of(source) < _OLDEST_OPSET:
        return source
    try:
        source = onnx.version_converter.convert_version(source, _OLDEST_OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        raise InputError(
            f"INT8 needs opset {_OLDEST_OPSET}, and the model cannot be raised to it "
            f"({one_line(error, 200)}). Export it again."
        ) from error
    source.ir_version = max(source.ir_version, 7)
    return source


class _Calibration:
    """The range of each layer's tensors, measured once, from which any choice of layers is made."""

    def __init__(
        self, source: onnx.ModelProto, layers: Sequence[Int8Layer], feeds: Sequence[Arrays]
    ) -> None:
        self._source, self._layers, self._feeds = source, layers, feeds
        names = list(dict.fromkeys(name for layer in layers for name in layer.measured))
        convolved = {layer.node.input[0] for layer in layers if layer.node.op_type == "Conv"}
        self._seen = {name: Observed() for name in names}
        runner = OnnxRunner(exposing(source, names))
        for feed in feeds:
            tensors = {**feed, **runner.run(feed)}
            for name, seen in self._seen.items():
                if not np.isfinite(tensors[name]).all():
                    raise InputError(f"{name} is not finite in calibration. Check the inputs.")
                seen.add(tensors[name])
                if name in convolved:
                    seen.add_channels(tensors[name])

    def model(self, layers: Sequence[Int8Layer]) -> bytes:
        return serialised(with_int8(self._source, layers, self._seen))

    def runner(self, layers: Sequence[Int8Layer]) -> Runner:
        return OnnxRunner(self.model(layers))

    def hardiest_first(self) -> list[Int8Layer]:
        """The layers, by the error that each adds alone for its share of weights and products."""
        feeds = self._feeds[:: -(-len(self._feeds) // _RANKING_INPUTS)]

        def harm(place: int, layer: Int8Layer) -> float:
            if place and not place % 10:
                log.info("Measured %d of %d layers", place, len(self._layers))
            return sum(
                np.mean((rough - fine) ** 2) / (np.var(fine) or 1)
                for rough, fine in zip(
                    outputs_over(self.runner([layer]), feeds), exact, strict=True
                )
                if rough.shape == fine.shape
            )

        exact = outputs_over(self.runner([]), feeds)
        weights = np.array([layer.weights.size for layer in self._layers], float)
        products = weights * [
            self._seen[layer.measured[1]].size / layer.weights.shape[layer.channel_axis]
            for layer in self._layers
        ]
        gains = weights / weights.sum() + products / products.sum()
        harms = [harm(place, layer) for place, layer in enumerate(self._layers)]
        order = np.argsort(harms / gains, kind="stable")
        return [self._layers[index] for index in order]
