import numpy as np
import pytest
from support import needs

from policy_trt.errors import CheckError
from policy_trt.runtime.tensorrt.builder import EngineBuilder

torch = pytest.importorskip("torch", reason="needs torch, from the convert extra")
onnx = pytest.importorskip("onnx", reason="needs onnx, from the convert extra")

pytestmark = needs.builder
SAMPLE = {"x": np.ones((1, 2, 4, 4), np.float32)}


class Applying(torch.nn.Module):
    def __init__(self, operation):
        super().__init__()
        self.operation = operation

    def forward(self, x):
        return self.operation(torch.relu(x)) + x


def write_into_slice(x):
    x[:, 0] = 1
    return x


@needs.torch2trt
@pytest.mark.parametrize(
    ("operation", "named"),
    [
        (lambda x: torch.cumsum(x, 1), "cumsum"),
        (torch.nn.Mish(), "mish"),
        (torch.nn.Hardswish(inplace=True), "hardswish"),
        (lambda x: x.erf_(), "erf_"),
        (write_into_slice, "__setitem__"),
    ],
)
def test_torch2trt_fails_on_an_operation_it_lacks(operation, named):
    from policy_trt.convert.torch2trt_route import fill_via_torch2trt

    with pytest.raises(CheckError, match=f"no converter for .*{named}"):
        fill_via_torch2trt(EngineBuilder("fp32"), Applying(operation), SAMPLE, ["y"])
    fill_via_torch2trt(builder := EngineBuilder("fp32"), Applying(torch.tanh), SAMPLE, ["y"])
    assert builder.build()


def test_a_parser_error_names_the_node():
    tensors = [[onnx.helper.make_tensor_value_info(name, 1, [1, 3])] for name in "xy"]
    node = onnx.helper.make_node("Levitate", ["x"], ["y"], name="my_node")
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "g", *tensors))
    with pytest.raises(CheckError, match="my_node"):
        EngineBuilder("fp32").parse_onnx(model.SerializeToString())
