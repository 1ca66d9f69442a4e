"""FP32 accuracy from products that compute in TF32, as TensorRT-RTX's do whatever the flag.

TF32 keeps 11 bits of each factor. A number is the sum of its FP16 rounding, which fits in
those bits, and a small remainder. So x w is xh wh + xl w + x wl, with little lost in any term:
one convolution or matrix product over three times the channels.

TensorRT-RTX 1.4 miscompiles the result for some models, ResNet-50 among them, as it does a sum of
three products. No engine built this way may be trusted until it has been verified.
"""

import logging
from typing import Any

import numpy as np

log = logging.getLogger(__name__)

_FP16_MAX = float(np.finfo(np.float16).max)


class ExactProducts:
    """Rewrites a network in place. It holds the new weights, so keep it until that is built."""

    def __init__(self, network: Any, api: Any) -> None:
        self._network, self._api = network, api
        self._weights: list[np.ndarray] = []
        kinds, left = api.LayerType, []
        products = (kinds.CONVOLUTION, kinds.DECONVOLUTION, kinds.MATRIX_MULTIPLY, kinds.EINSUM)
        for layer in [network.get_layer(index) for index in range(network.num_layers)]:
            if layer.type not in products or layer.get_input(0).dtype != api.float32:
                continue
            if layer.type == kinds.MATRIX_MULTIPLY:
                self._split_matrix_product(layer)
            elif layer.type == kinds.EINSUM or not self._split_convolution(layer):
                left.append(layer.name)
        if left:
            log.warning("TensorRT-RTX may compute %d layers in TF32, from %s.", len(left), left[0])

    def _split_convolution(self, layer: Any) -> bool:
        transposed = layer.type == self._api.LayerType.DECONVOLUTION
        layer.__class__ = (
            self._api.IDeconvolutionLayer if transposed else self._api.IConvolutionLayer
        )
        if layer.num_inputs > 1 and layer.get_input(1) is not None:
            return False
        whole, groups = layer.get_input(0), layer.num_groups
        channels = whole.shape[1]
        kernel = np.reshape(layer.kernel, (groups if transposed else layer.num_output_maps, -1))
        coarse = kernel.clip(-_FP16_MAX, _FP16_MAX).astype(np.float16).astype(np.float32)
        self._weights.append(np.concatenate([coarse, kernel, kernel - coarse], axis=1))
        layer.kernel = self._weights[-1]

        stacked = self._stack([*self._parts(whole), whole], axis=1)
        if groups > 1:
            # Each group's three parts must lie together.
            order = np.arange(3 * channels, dtype=np.int32).reshape(3, groups, -1)
            self._weights.append(order.transpose(1, 0, 2).flatten())
            indices = self._network.add_constant((3 * channels,), self._weights[-1]).get_output(0)
            stacked = self._network.add_gather(stacked, indices, 1).get_output(0)
        layer.set_input(0, stacked)
        return True

    def _split_matrix_product(self, layer: Any) -> None:
        layer.__class__ = self._api.IMatrixMultiplyLayer
        operation = self._api.MatrixOperation
        left, right = layer.get_input(0), layer.get_input(1)
        left_axis = len(left.shape) - (2 if layer.op0 == operation.TRANSPOSE else 1)
        right_axis = len(right.shape) - (2 if layer.op1 == operation.NONE else 1)
        high, low = self._parts(right)
        layer.set_input(0, self._stack([*self._parts(left), left], left_axis))
        layer.set_input(1, self._stack([high, right, low], right_axis))

    def _parts(self, whole: Any) -> tuple[Any, Any]:
        network, api = self._network, self._api
        clip = network.add_activation(whole, api.ActivationType.CLIP)
        clip.alpha, clip.beta = -_FP16_MAX, _FP16_MAX
        rounded = network.add_cast(clip.get_output(0), api.float16).get_output(0)
        high = network.add_cast(rounded, api.float32).get_output(0)
        return high, network.add_elementwise(whole, high, api.ElementWiseOperation.SUB).get_output(
            0
        )

    def _stack(self, tensors: list[Any], axis: int) -> Any:
        # Three distinct tensors: TensorRT-RTX 1.4 gave wrong results with one of them twice.
        stacked = self._network.add_concatenation(tensors)
        stacked.axis = axis
        return stacked.get_output(0)
