"""Tests that execute engines of any model."""

import shlex
import subprocess
import sys

import numpy as np
import pytest
from support import graphs, needs

from policy_trt import InputError, UnavailableError, load
from policy_trt.runtime.comparison import sample_feeds
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile

pytestmark = pytest.mark.gpu


def build(cli, model, *options):
    result = cli("build", model, "--verify", *options)
    assert result["unverified"] == []
    return model.with_suffix(".engine")


@pytest.mark.parametrize(("batch", "groups"), [("4", 2), ("1:4", 1)])
def test_fp32_is_exact_in_every_kind_of_product(tmp_path, cli, batch, groups):
    model = graphs.products(tmp_path / "m.onnx", groups)
    build(cli, model, "--shape", f"{batch}x32x16x16", "--precision", "fp32", "--rtol", 5e-5)


def test_several_inputs_and_outputs_vary_within_the_profile(tmp_path, cli):
    model = graphs.two_by_two(tmp_path / "m.onnx")
    with load(build(cli, model, "--shape", "a=2:4:9x64", "--shape", "b=2:4:9x64")) as runner:

        def feeds(a, b):
            return sample_feeds(runner.inputs, {"a": (a, 64), "b": (b, 64)})

        for sizes in ((10, 10), (1, 1)):
            with pytest.raises(InputError, match=r"Pass a float32\[2 to 9, 64\]"):
                runner.run(feeds(*sizes))
        with pytest.raises(InputError, match="share an axis"):
            runner.run(feeds(3, 4))
        for size in (9, 2, 5):
            given = feeds(size, size)
            given["a"] = np.asfortranarray(given["a"])
            actual = runner.run(given)
            np.testing.assert_allclose(actual["sum"], load(model).run(given)["sum"], atol=0.01)
            assert actual["twice"] == 2


@needs.torch
@pytest.mark.parametrize("batch", ["4", "1:8"])
def test_cuda_tensors_are_used_in_place(tmp_path, cli, batch):
    import torch

    model = graphs.classifier(tmp_path / "m.onnx", external=True)
    with load(build(cli, model, "--shape", f"{batch}x3x9x9"), "cuda:0") as runner:
        feeds = sample_feeds(runner.inputs, {"image": (4, 3, 9, 9)})
        expected = load(model).run(feeds)["logits"]
        image, logits = torch.tensor(feeds["image"]).cuda(), torch.zeros(4, 10).cuda()
        assert runner.run({"image": image}, out={"logits": logits}) == {}
        np.testing.assert_allclose(logits.cpu(), expected, atol=0.02)
        np.testing.assert_allclose(runner.run({"image": image})["logits"], expected, atol=0.02)
        np.testing.assert_allclose(runner.run(feeds)["logits"], expected, atol=0.02)

        with pytest.raises(InputError, match=r"any of logits float32\[4, 10\]"):
            runner.run({"image": image}, out={"logits": logits[:2]})
        with pytest.raises(InputError, match="multiple of 256"):
            runner.run({"image": torch.cat([image, image])[1:5]})
        with pytest.raises(InputError, match="not on a GPU"):
            runner.run({"image": image.cpu()})
    with pytest.raises(UnavailableError, match="no cuda:99"):
        load(model.with_suffix(".engine"), "cuda:99")


def test_verify_reads_the_precision_and_confirms_its_advice_on_an_engine(tmp_path, cli):
    model = graphs.overflowing(tmp_path / "m.onnx")
    options = ["--shape", "1:4x64", "--precision", "fp16"]
    cli("build", model, *options)
    result = cli("verify", tmp_path / "m.engine", status=1)
    assert "/square (Pow) overflows" in result["error"]
    assert result["verification"][0]["advice"]["confirmed_on"] == "engine"
    advice = shlex.split(result["error"].partition("It passes with:")[2])
    assert cli("verify", build(cli, model, *options, *advice))["passed"]


@needs.torch
def test_a_torch2trt_file_loads_and_verifies(tmp_path, cli):
    text = "(float[1, 64] {0}) => (float[1, 64] {1}) {{ {1} = MatMul({0}, dense) }}"
    source = graphs.write(tmp_path / "m.onnx", text.format("x", "y"), dense=(64, 64))
    numbered = graphs.write(tmp_path / "n.onnx", text.format("input_0", "output_0"), dense=(64, 64))
    saved = Torch2trtFile(
        build(cli, numbered, "--precision", "fp32").read_bytes(), ["input_0"], ["output_0"]
    )
    source.with_suffix(".pth").write_bytes(saved.to_bytes())
    assert cli("verify", source.with_suffix(".pth"))["passed"]
    graphs.write(source, text.format("x", "y"), dense=np.eye(64))
    assert "is off by" in cli("verify", source.with_suffix(".pth"), status=1)["error"]


def test_a_damaged_or_unwritable_kernel_cache_only_costs_time(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    engine = build(cli, graphs.classifier(tmp_path / "m.onnx"), "--shape", "8x8")
    assert cli("verify", engine)["passed"]
    for path in tmp_path.glob("cache/*/kernels/*"):
        path.write_bytes(path.read_bytes()[:-100])
    assert cli("verify", engine)["passed"]
    monkeypatch.setenv("XDG_CACHE_HOME", str(engine))
    assert cli("verify", engine)["passed"]


def test_a_file_in_a_newer_opset_is_read_rightly(tmp_path, cli):
    model = graphs.averaging(tmp_path / "m.onnx")
    build(cli, model, "--shape", "1:4x3x8x8", "--precision", "fp16")


@needs.tensorrt_proper
def test_an_operation_that_is_one_of_tensorrts_own_plugins(tmp_path, cli):
    # TensorRT 8.6 and ONNX differ in their default for sampling_ratio.
    text = """(float[1, 4, 16, 16] image) => (float[2, 4, 3, 3] crops) <int64[2] owners = {0, 0}> {
        crops = RoiAlign<output_height = 3, output_width = 3, sampling_ratio = 2>
            (image, boxes, owners)
    }"""
    model = graphs.write(tmp_path / "m.onnx", text, boxes=[[1, 2, 9, 12], [4, 4, 14, 8]])
    engine = build(cli, model)
    # Another process must find the plugin too, without ever having parsed the model.
    subprocess.run([sys.executable, "-m", "policy_trt", "verify", engine], check=True)


@needs.tensorrt_proper
def test_a_quantised_model_builds_in_int8(tmp_path, cli):
    (inputs := tmp_path / "inputs").mkdir()
    for index, image in enumerate(np.random.default_rng(0).normal(size=(30, 3, 16, 16))):
        np.save(inputs / f"{index}.npy", image)
    model, quantised = graphs.classifier(tmp_path / "m.onnx"), tmp_path / "int8.onnx"
    cli("quantize", model, "--calibration", inputs, "-o", quantised, "--rtol", 0.3)
    engine = build(cli, quantised, "--shape", "1:4x3x16x16")
    assert cli("verify", engine)["verification"][0]["differences"][0]["rtol"] == 0.1
