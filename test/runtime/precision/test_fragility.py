import numpy as np
from support import graphs

from policy_trt.runtime.precision.fragility import fused_layers, most_fragile_first
from policy_trt.runtime.precision.half_plan import Fp16Plan


def test_a_layer_is_a_product_with_what_follows_it(tmp_path):
    plan = Fp16Plan(graphs.cancelling(tmp_path / "m.onnx"))
    assert fused_layers(plan) == [["/wide", "/active", "/raised", "/lowered", "/bent"], ["/y"]]


def test_overflow_ranks_before_lost_digits_and_those_before_plain_rounding(tmp_path):
    text = """(float[1, 64] x) => (float[1, 64] y) {
        plain = MatMul(x, dense)
        coarse = MatMul(plain, dense)
        raised = Add(coarse, offset)
        lowered = Sub(raised, offset)
        vast = MatMul(lowered, dense)
        large = Mul(vast, gain)
        y = Div(large, gain)
    }"""
    model = graphs.write(tmp_path / "m.onnx", text, dense=(64, 64), offset=500, gain=60_000)
    feeds = [{"x": x} for x in np.random.default_rng(0).standard_normal((3, 1, 64), np.float32)]
    ranked = most_fragile_first(Fp16Plan(model), feeds)
    assert [layer[0] for layer in ranked] == ["/vast", "/coarse", "/plain"]
