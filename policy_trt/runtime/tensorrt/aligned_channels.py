"""Zero channels, so that TensorRT-RTX gives a convolution one of its fast kernels.

Those kernels need a multiple of eight input channels. A policy's first convolution has one, and
its head's first has the features and nine. TensorRT proper pads by itself.
"""

from typing import Any

import numpy as np

_CHANNELS_AT_ONCE = 8


def align_channels(network: Any, api: Any) -> list[np.ndarray]:
    """Rewrites a network in place. Returns its new weights, which must outlive the build."""
    layers = [network.get_layer(index) for index in range(network.num_layers)]
    # These layers write their output anew anyway. After any other, padding would cost a kernel.
    copies = (api.LayerType.CAST, api.LayerType.CONCATENATION)
    copied = {layer.get_output(0).name for layer in layers if layer.type in copies}
    weights: list[np.ndarray] = []
    for layer in layers:
        if layer.type == api.LayerType.CONVOLUTION and layer.get_input(0).name in copied:
            layer.__class__ = api.IConvolutionLayer
            weights += _pad(network, layer)
    return weights


def _pad(network: Any, convolution: Any) -> list[np.ndarray]:
    source = convolution.get_input(0)
    batch, channels, *sides = source.shape
    missing = -channels % _CHANNELS_AT_ONCE
    is_plain = convolution.num_groups == 1 and convolution.num_inputs == 1
    if not (missing and is_plain and min(source.shape) > 0):
        return []
    kernel = np.reshape(convolution.kernel, (convolution.num_output_maps, channels, -1))
    convolution.kernel = kernel = np.pad(kernel, ((0, 0), (0, missing), (0, 0)))
    zeros = np.zeros((batch, missing, *sides), kernel.dtype)
    padding = network.add_constant(zeros.shape, zeros).get_output(0)
    padded = network.add_concatenation([source, padding])
    padded.axis = 1
    convolution.set_input(0, padded.get_output(0))
    return [kernel, zeros]
