import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import golden, needs
from typer.testing import CliRunner

from policy_trt.cli.app import app
from policy_trt.policy.bundle import DEMO_FOLDER, Bundle
from policy_trt.policy.kinds import open_source
from policy_trt.policy.loading import load_policy
from policy_trt.policy.source import SourceRequest
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile
from policy_trt.workflows.bundle import conversion

torch = pytest.importorskip("torch", reason="needs torch, from the convert extra")
onnx = pytest.importorskip("onnx", reason="needs onnx, from the convert extra")

CONFIG = DEMO_FOLDER / "checkpoint.yaml"
TRANSFER = Path(__file__).parents[3] / "scripts" / "yopo_trt_transfer.py"


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("name", golden.SETS)
def test_a_full_size_checkpoint_converts_and_plans_as_upstream(
    name, full_checkpoint, tmp_path, cli
):
    bundle = tmp_path / "bundle"
    result = cli("convert", full_checkpoint(name), "-o", bundle)
    assert result["generation"] == golden.notes(name)["generation"]
    assert set(map(Path, result["files"])) == {bundle / path for path in contents(bundle)}
    assert result["verification"][0]["agreement"]["frames"] == 200
    assert len(Bundle.open(bundle).reference(every_case=True)[1]) == 200
    assert onnx.load(bundle / "model_fp16.onnx").opset_import[0].version == 17
    assert (bundle / "model_fp16.onnx").stat().st_size < 0.55 * (
        bundle / "model_fp32.onnx"
    ).stat().st_size

    case = golden.record(name, "c02")
    plan = cli("plan", bundle, *golden.plan_arguments(case, tmp_path))
    assert plan["best_index"] == case.best_index
    assert plan["duration"] == pytest.approx(case.duration)
    np.testing.assert_allclose(plan["coefficients"], case.coeffs, atol=1e-3)


@needs.builder
@needs.no_gpu
@pytest.mark.parametrize("via", ["onnx", pytest.param("torch2trt", marks=needs.torch2trt)])
@pytest.mark.usefixtures("few_frames")
def test_an_engine_that_cannot_run_is_unverified(via, tmp_path, cli):
    bundle = tmp_path / "bundle"
    result = cli("convert", "demo", "-o", bundle, "--via", via, "--target", "torch2trt")
    assert result["unverified"] == ["TensorRT engine"]
    (engine,) = (bundle / "engines").iterdir()
    saved = torch.load(bundle / "yopo_trt.pth", weights_only=True)
    assert (
        saved["engine"] == engine.read_bytes() == Torch2trtFile.read(bundle / "yopo_trt.pth").plan
    )
    assert saved["output_names"] == ["end_state", "score"]
    assert saved["output_flattener"] == {"schema": (0, 1), "size": 2}
    assert cli("verify", bundle)["unverified"] == ["TensorRT engine", "yopo_trt.pth"]


@needs.builder
@needs.torch2trt
@pytest.mark.usefixtures("few_frames")
def test_torch2trt_builds_no_fp16_engine_of_layers_that_overflow(tmp_path, cli):
    weights = torch.load(DEMO_FOLDER / "checkpoint.pth", weights_only=True)
    first, second = (
        next(name for name in weights if name.endswith(ending))
        for ending in ("layer1.1.bn1.weight", "layer1.1.conv2.weight")
    )
    for name, gain in ((first, 1e5), (first.replace("weight", "bias"), 1e5), (second, 1e-5)):
        weights[name] = weights[name].float() * gain
    torch.save(weights, path := tmp_path / "large.pth")
    result = cli("convert", path, "--config", CONFIG, "-o", tmp_path / "b", "--via", "torch2trt")
    assert result["engine"]["precision"] == "fp32"
    assert "--via onnx" in result["engine"]["summary"]


@pytest.mark.usefixtures("few_frames")
def test_a_failed_conversion_leaves_the_earlier_bundle_whole(demo_copy, cli):
    before = contents(demo_copy.parent)
    result = cli(
        "convert",
        "demo",
        "--precision",
        "fp16",
        "-o",
        demo_copy,
        "--target",
        "onnx",
        "--tolerance",
        1e-5,
        status=1,
    )
    assert "model_fp16.onnx failed verification: end-point error" in result["error"]
    assert contents(demo_copy.parent) == before


@pytest.mark.usefixtures("few_frames")
def test_an_interrupted_conversion_leaves_the_earlier_bundle_whole(demo_copy, monkeypatch):
    before, rename = contents(demo_copy.parent), Path.rename

    def interrupt_the_last_step(source, target):
        if source.name == "model_fp32.onnx" and source.parent != demo_copy:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupt_the_last_step)
    with pytest.raises(KeyboardInterrupt):
        conversion.convert_policy(DEMO_FOLDER / "checkpoint.pth", demo_copy, targets=["onnx"])
    assert contents(demo_copy.parent) == before


@pytest.mark.usefixtures("few_frames")
def test_converting_again_keeps_the_users_own_files(demo_copy, cli):
    (demo_copy / "notes.txt").write_text("flew well")
    cli("convert", demo_copy / "checkpoint.pth", "-o", demo_copy, "--target", "onnx")
    assert (demo_copy / "notes.txt").read_text() == "flew well"
    assert Bundle.open(demo_copy).manifest.precision == "fp16"
    assert cli("verify", demo_copy)["passed"]
    assert not cli("verify", demo_copy, "--tolerance", 1e-7, status=1)["passed"]


@pytest.mark.usefixtures("few_frames")
def test_one_cpus_fp16_rounding_fails_no_bundle_and_the_engine_is_said_to_be_unchecked(tmp_path):
    flags = ["-o", str(tmp_path / "bundle"), "--target", "onnx", "--tolerance", "0.004"]
    result = CliRunner().invoke(app, ["convert", "demo", *flags])
    assert result.exit_code == 0, result.output
    assert "model_fp16.onnx unverified: On this CPU, end-point error" in result.stdout
    assert "No engine has been checked yet" in result.stdout


def test_a_folder_that_is_no_bundle_is_not_replaced(tmp_path, cli):
    (tmp_path / "thesis.tex").write_text("months of work")
    assert "not a bundle" in cli("convert", "demo", "-o", tmp_path, status=2)["error"]


@pytest.mark.usefixtures("few_frames")
def test_a_changed_network_comes_in_as_onnx(tmp_path, cli, demo_policy):
    model = onnx.load_from_string(open_source(SourceRequest(DEMO_FOLDER / "checkpoint.pth")).onnx)
    model = onnx.compose.add_prefix(model, "mine_")
    for tensor in (*model.graph.input, *model.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"
    for node in model.graph.node:
        node.name = ""
    path, bundle = tmp_path / "mine.onnx", tmp_path / "bundle"
    onnx.save(model, path, save_as_external_data=True, location="mine.data")

    assert "--generation" in cli("convert", path, "-o", bundle, status=2)["error"]
    first = golden.write_config("gen1", tmp_path / "gen1.yaml")
    misfit = cli("convert", path, "-o", bundle, "--config", first, "--generation", 1, status=2)
    assert "prediction float[1, 10, 3, 5]" in misfit["error"]

    cli("convert", path, "-o", bundle, "--config", CONFIG, "--generation", 2)
    (tmp_path / "mine.data").unlink()
    cases = Bundle.open(bundle).reference()[0]
    outputs = load_policy(bundle, "onnx").infer_all(cases)
    np.testing.assert_allclose(outputs, demo_policy.infer_all(cases), atol=1e-4)


@needs.builder
@pytest.mark.parametrize(
    ("name", "place", "outputs"),
    [
        ("gen1", "run/saved/YOPO_3/Policy/epoch7_iter2.pth", ["prediction"]),
        ("gen2_resnet14", "YOPO/saved/YOPO_3/epoch7.pth", ["end_state", "score"]),
    ],
)
def test_the_transfer_script_takes_upstreams_flags(name, place, outputs, tmp_path):
    golden.write_checkpoint(name, tmp_path / place)
    flags = ["--trial=3", "--epoch=7", "--iter=2", "--fp16_mode=1", "--filename=out.pth", "--json"]
    result = json.loads(subprocess.check_output([sys.executable, TRANSFER, *flags], cwd=tmp_path))
    assert result["pytorch_ms"] > 0
    assert (result["tensorrt_ms"] is None) == bool(needs.NO_GPU)
    assert Torch2trtFile.read(tmp_path / "out.pth").output_names == outputs
