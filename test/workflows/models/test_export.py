import numpy as np
import pytest
from support import needs

from policy_trt import load
from policy_trt.errors import CheckError, InputError

torch = pytest.importorskip("torch", reason="needs torch, from the convert extra")
onnx = pytest.importorskip("onnx", reason="needs onnx, from the convert extra")

from support import torch_models as models  # noqa: E402

from policy_trt.convert.onnx_export import check_onnx  # noqa: E402
from policy_trt.convert.torch_source import load_module  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit")
MODELS = "support.torch_models"
SUFFIXES = [".onnx", pytest.param(".tflite", marks=needs.litert_torch)]


class Touches:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def assert_classifies_as_pytorch(path, frames):
    points = torch.randn(1, frames, 54, 2)
    expected = models.PoseTransformer().eval()(points).detach()
    actual = load(path).run({"points": points.numpy()})["output"]
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)


def test_a_transformer_keeps_its_length_free_in_the_opset_asked_for(cli, tmp_path):
    path = tmp_path / "new" / "poses.onnx"
    flags = ("--shape", "1x1:16:64x54x2", "--opset", 17, "-o", path)
    result = cli("export", f"{MODELS}:PoseTransformer", *flags)
    assert [check["inputs"]["points"][1] for check in result["verification"]] == [1, 16, 64]
    assert list(path.parent.iterdir()) == [path]
    for frames in (3, 30, 100):
        assert_classifies_as_pytorch(path, frames)
    model = onnx.load(path)
    assert model.opset_import[0].version == result["opset"] == 17
    assert "encoder.norm1/LayerNormalization" in [node.name for node in model.graph.node]
    assert b"torch_models.py" not in path.read_bytes()
    with pytest.raises(CheckError, match="wrote opset 17 when asked for 16"):
        check_onnx(path.read_bytes(), 16)


def test_the_opset_is_17_wherever_the_model_allows_it(cli, tmp_path, caplog):
    output = ("-o", tmp_path / "model.onnx")
    assert cli("export", f"{MODELS}:PoseTransformer", "--shape", "1x4x54x2", *output)["opset"] == 17
    newer = ("export", f"{MODELS}:newer_than_opset_17", "--shape", "1x8x9", *output)
    assert cli(*newer)["opset"] == 18
    assert "too new for TensorRT 8.6" in caplog.text
    assert "Use --opset 18" in cli(*newer, "--opset", 17, status=1)["error"]


@needs.litert_torch
def test_tflite_keeps_an_axis_free_or_asks_for_a_size(cli, tmp_path):
    path = tmp_path / "model.tflite"
    command = ("export", f"{MODELS}:PoseTransformer", "-o", path, "--shape")
    assert "--shape points=1x16x54x2" in cli(*command, "1x4:16:64x54x2", status=2)["error"]
    assert not path.exists()
    cli(*command, "1x16x54x2")
    assert_classifies_as_pytorch(path, 16)

    cli("export", f"{MODELS}:convolution", "--shape", "1:4x3x8x8", "-o", path)
    assert load(path).run({"input": np.ones((3, 3, 8, 8), "f4")})["output"].shape == (3, 2, 6, 6)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_weights_names_types_and_layout_reach_the_file(cli, tmp_path, suffix):
    model, path = models.Captioned().eval(), tmp_path / f"model{suffix}"
    torch.save(model.state_dict(), tmp_path / "weights.pth")
    cli(
        *("export", f"{models.__file__}:Captioned", "--weights", tmp_path / "weights.pth"),
        *("--shape", "tokens=2x5", "--dtype", "tokens=int64", "--shape", "image=2x3x8x6"),
        *("--channels-last", "image", "-o", path),
    )
    image, tokens = torch.randn(2, 3, 8, 6), torch.randint(9, (2, 5))
    actual = load(path).run({"image": image.permute(0, 2, 3, 1).numpy(), "tokens": tokens.numpy()})
    expected = model(image, tokens=tokens)
    assert set(actual) == {"scores", "best"}
    for name, array in actual.items():
        np.testing.assert_allclose(array, expected[name].detach(), atol=1e-5)


def test_a_frozen_axis_fails_and_spares_the_earlier_file(cli, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"earlier")
    flags = ("--shape", "1:2:7x3", "-o", path)
    assert (
        "cannot stay dynamic" in cli("export", f"{MODELS}:FixesItsBatch", *flags, status=1)["error"]
    )
    result = cli("export", f"{MODELS}:BranchesOnSize", *flags, status=1)
    assert "output at 7x3 is off" in result["error"]
    assert path.read_bytes() == b"earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_real_inputs_serve_where_seeded_ones_cannot(cli, tmp_path):
    torch.jit.script(models.Logarithm()).save(tmp_path / "log.pt")
    command = ("export", tmp_path / "log.pt", "--trust", "-o", tmp_path / "log.onnx")
    assert "--inputs" in cli(*command, "--shape", "4x4", status=2)["error"]
    np.savez(tmp_path / "real.npz", x=np.arange(1, 7, dtype=np.float32).reshape(2, 3))
    flags = ("--inputs", tmp_path / "real.npz", "--shape", "1:9x3", "--output-name", "y")
    result = cli(*command, *flags)
    assert [(t["name"], t["shape"]) for t in result["inputs"]] == [("x", [-1, 3])]
    assert load(tmp_path / "log.onnx").run({"x": np.ones((5, 3), "f4")})["y"].sum() == 0


def test_no_file_runs_code_without_trust(cli, tmp_path):
    path, witness = tmp_path / "model.pt", tmp_path / "ran"
    torch.save({"weight": Touches(witness)}, path)
    flags = ("--shape", 8, 8, "-o", tmp_path / "model.onnx")
    assert "--trust" in cli("export", path, *flags, status=2)["error"]
    weights = (f"{MODELS}:convolution", "--weights", path)
    assert "holds no tensors" in cli("export", *weights, *flags, status=2)["error"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_model_traced_in_training_mode_is_refused(cli, tmp_path):
    torch.jit.trace(models.convolution(), torch.ones(1, 3, 8, 8)).save(tmp_path / "traced.pt")
    flags = ("--trust", "--shape", 8, 8, "-o", tmp_path / "model.onnx")
    assert "training mode" in cli("export", tmp_path / "traced.pt", *flags, status=2)["error"]


def test_a_recurrent_layer_keeps_its_batch_and_length_free(cli, tmp_path):
    cli("export", f"{MODELS}:recurrent", "--shape", "1:3x1:9x4", "-o", path := tmp_path / "m.onnx")
    assert load(path).run({"input": np.ones((5, 20, 4), "f4")})["output_0"].shape == (5, 20, 8)


def test_a_reshape_can_be_written_in_an_old_opset(cli, tmp_path):
    flags = ("--shape", "1:4x3x2x2", "--opset", 11, "-o", tmp_path / "model.onnx")
    assert cli("export", "torch.nn:Flatten", *flags)["outputs"][0]["shape"] == [-1, 12]


def test_each_kind_of_model_file_loads_with_trust(tmp_path):
    model, image = models.convolution().eval(), torch.randn(1, 3, 8, 8)
    torch.save(model, tmp_path / "whole.pt")
    torch.jit.script(model).save(tmp_path / "script.pt")
    torch.export.save(torch.export.export(model, (image,)), tmp_path / "program.pt2")
    for path in tmp_path.iterdir():
        torch.testing.assert_close(load_module(str(path), None, trust=True)(image), model(image))


@pytest.mark.parametrize("model", ["TakesADict", "TakesATuple"])
def test_several_inputs_may_be_one_argument(cli, tmp_path, model):
    flags = ("--shape", "state=1:4x2", "--shape", "ranges=1:4x3", "-o", tmp_path / "m.onnx")
    cli("export", f"{MODELS}:{model}", *flags)
    feed = {"state": np.ones((2, 2), "f4"), "ranges": np.full((2, 3), 2, "f4")}
    assert load(tmp_path / "m.onnx").run(feed)["output"].tolist() == [[-5, -5], [-5, -5]]


def test_a_program_knows_its_inputs(cli, tmp_path):
    seen = {"state": torch.ones(3, 2), "ranges": torch.ones(3, 5, dtype=torch.int64)}
    batch = {0: torch.export.Dim("batch")}
    sizes = (dict.fromkeys(seen, batch),)
    program = torch.export.export(models.TakesADict(), (seen,), dynamic_shapes=sizes)
    torch.export.save(program, tmp_path / "m.pt2")
    assert cli("export", tmp_path / "m.pt2", "--trust", "-o", tmp_path / "m.onnx")["inputs"] == [
        {"name": "seen_state", "shape": [-1, 2], "dtype": "float32"},
        {"name": "seen_ranges", "shape": [-1, 5], "dtype": "int64"},
    ]


def test_weights_that_leave_a_layer_random_are_refused(tmp_path):
    state = models.convolution().state_dict()
    del state["0.bias"]
    torch.save(state, tmp_path / "weights.pth")
    with pytest.raises(InputError, match=r"1 missing, such as 0\.bias"):
        load_module(f"{MODELS}:convolution", tmp_path / "weights.pth", False)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (f"{MODELS}:convolution", "Pass --shape"),
        (f"{MODELS}:nothing --shape 8 8", "no attribute 'nothing'"),
        ("builtins:dict --shape 8 8", "gave a dict"),
        ("missing.pt --shape 8 8", "is not a file"),
        (f"{MODELS}:convolution --shape 1x4x8x8", "Check --shape and --dtype"),
        (f"{MODELS}:convolution --shape 9999x3x224x224", "over the limit"),
        (f"{MODELS}:convolution --shape 8 8 --dtype long", "Choose from float32"),
        (f"{MODELS}:convolution --shape 8 8 --output-name input", "used twice"),
        (f"{MODELS}:convolution --shape 8 8 --weights {__file__}", "not a weights file"),
        (f"{MODELS}:Captioned --shape tokens=1x5 --shape imag=1x3x8x8", "no parameter `imag`"),
    ],
)
def test_bad_input_is_refused(cli, tmp_path, arguments, words):
    assert words in cli("export", *arguments.split(), "-o", tmp_path / "m.onnx", status=2)["error"]
    assert not list(tmp_path.iterdir())
