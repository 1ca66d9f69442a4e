import numpy as np
import pytest
from support import needs

from policy_trt import load
from policy_trt.runtime.tensorrt.builder import EngineBuilder
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.workflows.models.samples import MAX_SAMPLES, hold_back, spread_evenly

onnx = pytest.importorskip("onnx", reason="needs onnx, from the convert extra")

from support import graphs  # noqa: E402

RANDOM = np.random.default_rng(1)


@pytest.fixture
def model(tmp_path):
    text = """(float[N, 3, 12, 12] image) => (float[N, 10] logits) {
        padded = Conv<pads = [1, 0, 2, 1]>(image, first, bias)
        active = Relu(padded)
        grouped = Conv<group = 2, pads = [1, 1, 1, 1]>(active, second)
        same = Conv<auto_pad = "SAME_UPPER">(active, third)
        joined = Add(grouped, same)
        pooled = GlobalAveragePool(joined)
        flat = Flatten(pooled)
        hidden = Gemm<transB = 1>(flat, wide)
        logits = MatMul(hidden, last)
    }"""
    kernels = {"first": (8, 3, 3, 3), "second": (8, 4, 3, 3), "third": (8, 8, 3, 3)}
    return graphs.write(
        tmp_path / "m.onnx", text, bias=(8,), wide=(16, 8), last=(16, 10), **kernels
    )


@pytest.fixture
def inputs(tmp_path):
    folder = tmp_path / "inputs"
    folder.mkdir()
    for index in range(40):
        np.save(folder / f"{index:02}.npy", RANDOM.uniform(0, 1, (3, 12, 12)))
    return folder


@pytest.fixture
def quantize(cli, model, inputs, tmp_path):
    def run(*flags, status=0):
        output = ("-o", tmp_path / "int8.onnx")
        return cli("quantize", model, "--calibration", inputs, *output, *flags, status=status)

    return run


def test_the_result_verifies_as_int8_and_hidden_files_are_no_inputs(quantize, cli, model, inputs):
    (inputs / "._00.npy").write_text("what macOS leaves on a memory card")
    command = ("verify", *quantize()["files"], "--source", model, "--inputs", inputs / "one.npz")
    np.savez(inputs / "one.npz", image=np.load(inputs / "00.npy")[None].astype(np.float32))
    cli(*command, status=1)
    assert cli(*command, "--precision", "int8")["passed"]


@needs.builder
def test_tensorrt_rtx_is_said_to_reject_int8(quantize, cli):
    if not tensorrt().is_rtx:
        pytest.skip("TensorRT proper takes INT8")
    result = cli("build", *quantize()["files"], "--shape", "1x3x12x12", status=1)
    assert "rejects INT8" in result["error"]


def test_the_graph_is_close_to_fp32_and_keeps_to_tensorrts_rules(quantize, model):
    result = quantize()
    (path,), figures = result["files"], result["int8"]
    assert (len(figures["layers"]), figures["calibration_inputs"]) == (5, 32)
    assert figures["faster"] == (figures["int8_ms"] * 1.05 < figures["fp32_ms"])
    feed = {"image": RANDOM.uniform(0, 1, (7, 3, 12, 12)).astype(np.float32)}
    exact, rough = (load(file).run(feed)["logits"] for file in (model, path))
    assert 0 < np.abs(rough - exact).max() < 0.03 * np.abs(exact).max()

    onnx.checker.check_model(path, full_check=True)
    graph = onnx.load(path).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    for node in graph.node:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            scale, zero = stored[node.input[1]], stored[node.input[2]]
            assert (scale.dtype, zero.dtype, scale.shape) == (np.float32, np.int8, zero.shape)
            assert (scale > 0).all()
            assert not zero.any()
        if node.op_type in ("Conv", "Gemm", "MatMul"):
            stated = [attribute.name for attribute in node.attribute]
            assert ("kernel_shape" in stated) == (node.op_type == "Conv")
            fed, weights = makers[node.input[0]], makers[node.input[1]]
            assert fed.op_type == weights.op_type == "DequantizeLinear"
            assert makers[fed.input[0]].input[1:] == fed.input[1:]
            assert stored[fed.input[1]].ndim == 0
            steps, axis = stored[weights.input[0]], weights.attribute[0].i
            assert (steps.dtype, axis) == (np.int8, node.op_type == "MatMul")
            assert stored[weights.input[1]].shape == (steps.shape[axis],)
            assert all(stored[bias].dtype == np.float32 for bias in node.input[2:])


def test_a_folded_normalisation_leaves_no_tensor_named_twice(cli, inputs, tmp_path):
    model, output = graphs.classifier(tmp_path / "m.onnx"), tmp_path / "int8.onnx"
    cli("quantize", model, "--calibration", inputs, "-o", output, "--rtol", 1)
    names = [tensor.name for tensor in onnx.load(output).graph.initializer]
    assert len(set(names)) == len(names)


@needs.builder
def test_tensorrt_parses_the_graph(quantize):
    builder = EngineBuilder("fp32")
    with open(quantize()["files"][0], "rb") as stream:
        builder.parse_onnx(stream.read())
    kinds = [builder.network[index].type.name for index in range(builder.network.num_layers)]
    assert kinds.count("QUANTIZE") == 8


def test_a_layer_that_cannot_bear_int8_is_found_and_spared(cli, tmp_path):
    text = """(float[1, 32] x, float[1, 32] z) => (float[1, 32] y) {
        fragile = MatMul(x, picking)
        sturdy = MatMul(z, dense)
        y = Add(fragile, sturdy)
    }"""
    picking = np.diag([0] + [1] * 31)
    model = graphs.write(tmp_path / "m.onnx", text, picking=picking, dense=(32, 32))
    for index in range(30):
        x, z = RANDOM.uniform(-1, 1, (2, 1, 32))
        x[0, 0] = 1000
        np.savez(tmp_path / f"{index}.npz", x=x, z=z)
    result = cli("quantize", model, "--calibration", tmp_path, "-o", tmp_path / "int8.onnx")
    assert (result["int8"]["layers"], result["int8"]["fp32_layers"]) == (["/sturdy"], ["/fragile"])


def test_keep_fp32_spares_layers(quantize):
    assert quantize("--keep-fp32", "Conv")["int8"]["layers"] == ["/hidden", "/logits"]
    assert "matches no layer" in quantize("--keep-fp32", "Cnv", status=2)["error"]


def test_verification_uses_inputs_that_calibration_did_not_see(quantize, inputs, tmp_path):
    (tmp_path / "int8.onnx").write_bytes(b"earlier")
    np.save(inputs / "39.npy", np.full((3, 12, 12), 5.0))
    assert "more varied inputs" in quantize(status=1)["error"]
    assert (tmp_path / "int8.onnx").read_bytes() == b"earlier"


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.zeros((12, 12, 3)), "Save image float32[-1, 3, 12, 12]"),
        (np.zeros((3, 12, 12), np.uint8), "holds image uint8"),
        (np.full((3, 12, 12), np.nan), "holds NaN"),
        (np.array([print]), "cannot be read"),
    ],
)
def test_an_unusable_input_is_named(quantize, inputs, array, words):
    np.save(inputs / "07.npy", array)
    error = quantize(status=2)["error"]
    assert "07.npy" in error
    assert words in error


def test_the_source_is_never_overwritten(quantize, model):
    assert "the FP32 model itself" in quantize("-o", model, status=2)["error"]


def test_a_long_recording_is_sampled_from_end_to_end():
    kept = spread_evenly(range(10_000))
    assert MAX_SAMPLES / 2 <= len(kept) <= MAX_SAMPLES
    assert kept == list(range(0, 10_000, kept[1]))
    assert hold_back(list(range(10))) == (list(range(8)), [8, 9])
