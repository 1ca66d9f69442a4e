import numpy as np
import onnx
import pytest
from support import graphs
from support.graphs import to_fp16

from policy_trt import InputError, load
from policy_trt.runtime.comparison import Tolerance, compare_outputs, first_failure, sample_feeds
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.precision.diagnosis import emulate
from policy_trt.runtime.precision.half_plan import Fp16Plan


def result_types(model):
    """By layer, as ONNX's own strict inference finds them."""
    onnx.checker.check_model(model, full_check=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(model)).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}
    return {node.name: onnx.TensorProto.DataType.Name(types[node.output[0]]) for node in graph.node}


def failure(path, runner, shapes=None, rtol=0.01):
    source = load(path)
    feed = sample_feeds(source.inputs, shapes)
    return first_failure(compare_outputs(source.run(feed), runner.run(feed), feed, Tolerance(rtol)))


@pytest.mark.parametrize("pattern", ["LayerNormalization", "/even", "*ev?n"])
def test_layers_are_kept_by_name_or_type_and_batch_norm_is_folded(tmp_path, pattern):
    path = graphs.classifier(tmp_path / "model.onnx", external=True)
    model = to_fp16(path, [pattern])
    types = result_types(model)
    assert [types[name] for name in ("/convolved", "/even", "/logits")] == [
        "FLOAT16",
        "FLOAT",
        "FLOAT16",
    ]
    assert "/normalised" not in types
    runner = OnnxRunner(model)
    assert {spec.dtype for spec in runner.inputs + runner.outputs} == {np.dtype("float32")}
    assert failure(path, runner, {"image": (2, 3, 8, 8)}) == ""


def test_a_pattern_that_matches_nothing_is_an_error(tmp_path):
    with pytest.raises(InputError, match="Did you mean LayerNormalization"):
        to_fp16(graphs.classifier(tmp_path / "model.onnx"), ["LayerNorm"])


def test_neighbours_kept_in_fp32_lose_nothing(tmp_path):
    path = graphs.overflowing(tmp_path / "model.onnx")
    assert failure(path, emulate(Fp16Plan(path, ["/*"])), {"x": (2, 64)}, rtol=1e-6) == ""


def test_the_emulation_rounds_as_numpy_does(tmp_path):
    text = "(float[4] x) => (float[4] y) { square = Mul(x, x) y = Sqrt(square) }"
    x = np.array([1.2345, 1e-5, 200.7, 300], np.float32)
    with np.errstate(over="ignore"):
        expected = np.sqrt(x.astype(np.float16) ** 2)
    assert expected[1] == 0 and expected[3] == np.inf
    actual = emulate(Fp16Plan(graphs.write(tmp_path / "model.onnx", text))).run({"x": x})["y"]
    # Older releases of ONNX Runtime overflow to NaN.
    np.testing.assert_array_equal(np.where(np.isnan(actual), np.inf, actual), expected)


def test_what_fp16_cannot_hold_stays_in_fp32(tmp_path):
    text = """(float[1, 1, 4, 3001] x, bool flag)
        => (float[1, 1, 8, 6002] y, float[1, 1, 4, 3001] z) {
        size = Shape<start = 3>(x)
        width = Cast<to = 1>(size)
        half = Mul(width, small)
        shrunk = Div(x, huge)
        grown = Mul(shrunk, huge)
        active = Relu(x)
        y = Resize<mode = "nearest">(active, , scales)
        z = If(flag) <
            then_branch = yes () => (float[1, 1, 4, 3001] a) { a = Add(active, half) },
            else_branch = no () => (float[1, 1, 4, 3001] b) { b = Neg(grown) }>
    }"""
    path = graphs.write(tmp_path / "model.onnx", text, small=0.5, huge=1e9, scales=[1, 1, 2, 2])
    types = result_types(to_fp16(path))
    assert [name for name in types if name[0] == "/" and types[name] == "FLOAT16"] == [
        "/active",
        "/y",
    ]
    assert failure(path, OnnxRunner(to_fp16(path))) == ""
