"""`convert` and `export` take the same modules, and refuse the same ones by their cause."""

import numpy as np
import pytest

from policy_trt import load

torch = pytest.importorskip("torch", reason="needs torch, from the convert extra")
from support import learnt_policies  # noqa: E402
from support.custom_policies import config  # noqa: E402

pytestmark = pytest.mark.usefixtures("few_frames")
DEPTH = np.random.default_rng(0).uniform(1, 10, (1, 1, 9, 16)).astype(np.float32)


@pytest.fixture(params=["convert", "export"])
def to_onnx(request, cli, tmp_path):
    def run(model, *flags, status=0):
        if request.param == "export":
            flags += ("--shape", "1x1x9x16", "-o", tmp_path / "out" / "model_fp32.onnx")
        else:
            trained = config(tmp_path, shapes={"depth": DEPTH.shape})
            flags += ("--config", trained, "-o", tmp_path / "out", "--target", "onnx")
        return cli(request.param, model, *flags, status=status)

    return run


def assert_acts_as(module, folder):
    onnx = pytest.importorskip("onnx")
    path = folder / "out" / "model_fp32.onnx"
    assert onnx.load(path).opset_import[0].version == 17
    (expected,) = module(torch.tensor(DEPTH)).values()
    (actual,) = load(path).run({"depth": DEPTH}).values()
    np.testing.assert_allclose(actual, expected.detach(), atol=1e-5)


@pytest.mark.parametrize("name", ["Distribution", "Chunked", "Cell", "Pooled", "Normed"])
def test_usual_layers_are_written_in_opset_17(name, to_onnx, tmp_path):
    module = getattr(learnt_policies, name)()
    torch.save(module.state_dict(), tmp_path / "trained.pth")
    to_onnx(f"support.learnt_policies:{name}", "--weights", tmp_path / "trained.pth")
    assert_acts_as(module, tmp_path)


def test_a_whole_module_in_bfloat16_gives_its_weights_or_with_trust_itself(to_onnx, tmp_path):
    module = learnt_policies.Plain().to(torch.bfloat16)
    torch.save(module, path := tmp_path / "whole.pt")
    for arguments in (("support.learnt_policies:Plain", "--weights", path), (path, "--trust")):
        to_onnx(*arguments)
        assert_acts_as(module.float(), tmp_path)
    assert "--trust" in to_onnx(path, status=2)["error"]


@pytest.mark.parametrize(
    ("name", "cause", "status"),
    [
        ("Remembers", "keeps state between calls, in `last`", 2),
        ("Samples", "randomness", 2),
        ("Branches", "branch on a tensor's values in learnt_policies.py", 1),
        ("NamesAGpu", "names a GPU", 2),
    ],
)
def test_what_no_file_can_do_is_named(name, cause, status, to_onnx, tmp_path):
    torch.save(learnt_policies.Plain().state_dict(), path := tmp_path / "trained.pth")
    error = to_onnx(f"support.learnt_policies:{name}", "--weights", path, status=status)["error"]
    assert cause in error and "tol" not in error
    assert not (tmp_path / "out" / "model_fp32.onnx").exists()
