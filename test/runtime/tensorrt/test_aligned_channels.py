import numpy as np
import pytest
from support import needs

from policy_trt.runtime.tensorrt.aligned_channels import align_channels
from policy_trt.runtime.tensorrt.builder import EngineBuilder
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.runtime.tensorrt.runner import TensorRtRunner

graphs = pytest.importorskip("support.graphs", reason="needs onnx, from the convert extra")
pytestmark = needs.builder


def parsed(tmp_path, batch=1):
    text = f"""(float[{batch}, 3, 8, 8] x) => (float[{batch}, 4, 8, 8] y) {{
        twice = Concat<axis = 1>(x, x)
        odd = Conv<pads = [1, 1, 1, 1]>(twice, from_6)
        active = Relu(odd)
        inner = Conv(active, from_5)
        eight = Concat<axis = 1>(inner, x)
        aligned = Conv(eight, from_8)
        grouped = Conv<group = 2>(twice, from_3)
        y = Add(aligned, grouped)
    }}"""
    kernels = {"from_6": (5, 6, 3, 3), "from_5": (5, 5, 1, 1), "from_8": (4, 8, 1, 1)}
    builder = EngineBuilder("tf32")
    builder.parse_onnx(graphs.write(tmp_path / "net.onnx", text, **kernels, from_3=(4, 3, 1, 1)))
    return builder


def channels_read(network):
    layers = map(network.get_layer, range(network.num_layers))
    convolution = tensorrt().api.LayerType.CONVOLUTION
    return {
        layer.name: layer.get_input(0).shape[1] for layer in layers if layer.type == convolution
    }


@pytest.mark.parametrize(("batch", "padded"), [(1, 8), ("N", 6)])
def test_only_what_can_be_padded_for_nothing_is(tmp_path, batch, padded):
    builder = parsed(tmp_path, batch)
    align_channels(builder.network, tensorrt().api)
    expected = {"/odd": padded, "/inner": 5, "/aligned": 8, "/grouped": 6}
    assert channels_read(builder.network) == expected


@pytest.mark.gpu
def test_the_results_stay_the_same(tmp_path):
    plain, padded = parsed(tmp_path), parsed(tmp_path)
    weights = align_channels(padded.network, tensorrt().api)
    assert weights
    feeds = {"x": np.random.default_rng(0).standard_normal((1, 3, 8, 8), np.float32)}
    with TensorRtRunner(plain.build()) as before, TensorRtRunner(padded.build()) as after:
        np.testing.assert_allclose(after.run(feeds)["y"], before.run(feeds)["y"], atol=0.01)
