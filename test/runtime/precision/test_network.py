import numpy as np
import onnx
import pytest
from support import graphs, needs

from policy_trt.errors import CheckError
from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.precision.half_plan import Fp16Plan
from policy_trt.runtime.precision.network import network_of
from policy_trt.runtime.precision.opset import lowered, opset_of
from policy_trt.runtime.tensorrt.library import TensorRt, Typing, tensorrt


@pytest.mark.parametrize(
    ("version", "is_rtx", "typings", "opset"),
    [
        ((8, 6), False, [Typing.FLAG], 17),
        ((10, 3), False, [Typing.GRAPH, Typing.FLAG], 20),
        ((10, 16), False, [Typing.GRAPH, Typing.FLAG], None),
        ((11, 4), False, [Typing.GRAPH], None),
        ((1, 4), True, [Typing.GRAPH], None),
    ],
)
def test_what_each_release_is_asked_for(version, is_rtx, typings, opset):
    release = TensorRt(None, None, is_rtx, version)
    assert (list(release.typings), release.newest_opset) == (typings, opset)


def test_a_lowered_model_computes_the_same(tmp_path):
    model = graphs.averaging(tmp_path / "m.onnx")
    older = lowered(model, 17)
    assert opset_of(onnx.load_from_string(older)) == 17
    feed = {"image": np.random.default_rng(0).standard_normal((2, 3, 8, 8), np.float32)}
    results = [OnnxRunner(form).run(feed)["pooled"] for form in (model, older)]
    np.testing.assert_array_equal(*results)


@needs.builder
def test_a_too_new_opset_is_named_with_its_remedy(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(TensorRt, "newest_opset", 17)
    with network_of(graphs.averaging(tmp_path / "m.onnx"), "tf32") as builder:
        assert tuple(builder.network.get_output(0).shape) == (-1, 16, 1, 1)
    assert "is in opset 18" in caplog.text and "--opset 17" in caplog.text

    newer = graphs.averaging(tmp_path / "m.onnx", "Mish", "my.Levitate")
    remedy = "knows up to 17.*Mish.*Export it with opset 17.*What failed"
    with pytest.raises(CheckError, match=remedy), network_of(newer, "tf32"):
        pass


def test_the_tensors_to_hold_in_fp32_are_those_of_the_kept_layers(tmp_path):
    plan = Fp16Plan(graphs.classifier(tmp_path / "m.onnx"), ["LayerNormalization", "/logits"])
    assert {name for name, stays in plan.stays_fp32.items() if stays} == {"even", "logits"}


@needs.tensorrt_proper
def test_under_the_flag_only_the_kept_layers_are_held(tmp_path):
    if Typing.FLAG not in tensorrt().typings:
        pytest.skip("this TensorRT has no FP16 flag")
    model = graphs.classifier(tmp_path / "m.onnx")
    with network_of(model, "fp16", ["/logits"], Typing.FLAG) as builder:
        layers = map(builder.network.get_layer, range(builder.network.num_layers))
        held = {layer.type.name for layer in layers if layer.precision_is_set}
    assert "MATRIX_MULTIPLY" in held
    assert not {"CONVOLUTION", "NORMALIZATION"} & held
