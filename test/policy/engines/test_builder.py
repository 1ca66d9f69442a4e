"""The search for a bundle's engine, on TensorRT."""

import subprocess
import sys

import pytest
from support import graphs, needs
from support.graphs import to_fp16

from policy_trt.errors import CheckError
from policy_trt.policy.bundle import DEMO_FOLDER, REFERENCE, Bundle, reference_bytes
from policy_trt.policy.engines.cache import EngineCache
from policy_trt.policy.loading import load_policy
from policy_trt.runtime.tensorrt.builder import EngineBuilder
from policy_trt.runtime.tensorrt.library import TensorRt, Typing, tensorrt

GEOMETRY = ("--config", DEMO_FOLDER / "checkpoint.yaml", "--generation", 2)


@pytest.fixture
def convert(cli, tmp_path):
    def run(*flags, gain=1):
        model = graphs.small_policy(tmp_path / "m.onnx", gain)
        # Its first layer sums 1,024 values, which some engines do in FP16.
        loose = ("--target", "onnx", "--tolerance", 0.3)
        cli("convert", model, *GEOMETRY, "-o", tmp_path / "bundle", *loose, *flags)
        return Bundle.open(tmp_path / "bundle")

    return run


def changed(bundle, **changes):
    Bundle(bundle.folder, bundle.manifest.model_copy(update=changes)).write_manifest()
    return bundle.folder


@needs.builder
@pytest.mark.usefixtures("few_frames")
def test_build_takes_a_precision_layers_and_a_workspace(convert, cli):
    folder = convert().folder
    flags = ("--keep-fp32", "/wide", "--workspace-size", 0.25)
    assert cli("build", folder, *flags)["engine"]["precision"] == "fp16"
    result = cli("build", folder, "--precision", "fp32")
    assert (
        result["engine"]["precision"] == EngineCache(Bundle.open(folder)).load().precision == "fp32"
    )
    assert ("still to be checked" in result["engine"]["summary"]) == bool(needs.NO_GPU)


@needs.builder
def test_the_default_workspace_leaves_most_of_the_memory():
    api = tensorrt().api
    whole = api.Builder(tensorrt().logger).create_builder_config()
    limits = [
        config.get_memory_pool_limit(api.MemoryPoolType.WORKSPACE)
        for config in (whole, EngineBuilder("fp16").config, EngineBuilder("fp16", None, 2).config)
    ]
    assert limits[1:] == [limits[0] // 8, 2 << 30]


@pytest.mark.gpu
def test_the_demo_gets_an_engine_mostly_in_fp16_without_torch(demo_copy):
    program = (
        "import sys; sys.modules['torch'] = None\n"
        f"import policy_trt; policy = policy_trt.load_policy({str(demo_copy)!r})\n"
        "print(policy.runner.description, 'onnx' in sys.modules)"
    )
    first, second = (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert "The engine is FP16" in first.stderr
    chosen = second.stdout.rpartition(", ")[2].split()
    assert (chosen[0], chosen[-1]) == ("FP16", "False")
    assert len(chosen) == 2 or int(chosen[2]) <= 5


@pytest.mark.gpu
def test_a_bundle_whose_fp16_file_overflows_is_mended_as_it_is(convert, cli):
    bundle = convert(gain=60_000)
    plain = to_fp16(bundle.read("model_fp32.onnx"))
    bundle.with_files({"model_fp16.onnx": plain}).write_manifest()
    engine = cli("build", bundle.folder)["engine"]
    # An engine may fuse the overflowing values away, and then needs no help.
    assert engine["fp32_layers"][:1] in ([], [["/wide", "/large", "/features"]])
    assert cli("verify", bundle.folder)["verification"][-1]["status"] == "passed"


@pytest.mark.gpu
def test_a_tight_tolerance_is_met_with_more_layers_in_fp32(demo_copy, cli):
    changed(Bundle.open(demo_copy), tolerance_m={"fp32": 0.01, "fp16": 0.012})
    result = cli("build", demo_copy)
    assert 1 <= len(result["engine"]["fp32_layers"]) <= 11
    assert result["verification"][0]["agreement"]["end_point_error_m"] <= 0.012
    assert "because in FP16" in result["engine"]["summary"]


@pytest.mark.gpu
def test_it_falls_to_fp32_unless_fp16_was_named(convert, cli, monkeypatch):
    bundle = convert()
    # Under its flag TensorRT may pick FP32 kernels, so only an impossible limit surely fails FP16.
    monkeypatch.setattr(Bundle, "tolerance_m", lambda _, form: 1e-12 if form == "fp16" else 0.01)
    held = changed(bundle, holds_precision=True)
    assert "asked for by name" in cli("build", held, status=1)["error"]
    assert EngineCache(Bundle.open(held)).load() is None
    with load_policy(changed(bundle, holds_precision=False), "tensorrt") as policy:
        assert policy.runner.description.endswith(", FP32")


@pytest.mark.gpu
def test_no_engine_flies_that_fails_even_the_last_reference_case(convert):
    bundle = convert()
    cases, outputs = bundle.reference(every_case=True)
    outputs[-1, 2, 0] += 0.1
    bundle.with_files({REFERENCE: reference_bytes(cases, outputs)}).write_manifest()
    load_policy(bundle.folder, "onnx").close()
    with pytest.raises(CheckError, match=r"No engine passes .* in FP32.*, end-point error"):
        load_policy(bundle.folder, "tensorrt")
    assert EngineCache(Bundle.open(bundle.folder)).load() is None


@pytest.mark.gpu
@needs.tensorrt_proper
def test_a_typed_graph_that_does_not_build_gives_way_to_the_flag(convert, cli, monkeypatch):
    if tensorrt().typings != (Typing.FLAG,):
        pytest.skip("needs TensorRT 8, which really refuses a typed graph")
    monkeypatch.setattr(TensorRt, "typings", (Typing.GRAPH, Typing.FLAG))
    engine = cli("build", convert().folder)["engine"]
    assert (engine["precision"], engine["typing"]) == ("fp16", "flag")
    assert "because in FP16 by the typed graph" in engine["summary"]


@pytest.mark.gpu
@needs.tensorrt_proper
def test_an_int8_bundle_builds_an_int8_engine(convert, cli):
    folder = convert("--precision", "int8").folder
    assert cli("build", folder)["engine"]["precision"] == "int8"
    with load_policy(folder, "tensorrt") as policy:
        assert policy.runner.description.endswith("INT8")
