"""Tests that execute engines."""

import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from support import golden, needs

from policy_trt.errors import InputError
from policy_trt.policy.agreement import compare
from policy_trt.policy.bundle import DEMO_FOLDER, Bundle
from policy_trt.policy.engines.cache import EngineCache
from policy_trt.policy.loading import load_policy
from policy_trt.policy.model import Cases, Policy
from policy_trt.runtime.precision.network import network_of
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.runtime.tensorrt.runner import TensorRtRunner
from policy_trt.runtime.tensorrt.torch2trt_adapter import import_torch2trt

pytestmark = pytest.mark.gpu
DEMO = Bundle.open("demo")
MODEL = "model_fp32.onnx"


def fp32_engine(model):
    with network_of(model, "fp32") as builder:
        return builder.build()


@pytest.fixture(scope="module")
def plan():
    return fp32_engine(DEMO.read(MODEL))


def assert_flies_as_the_demo(policy, tolerance_m=0.05):
    cases, expected = DEMO.reference()
    assert compare(DEMO.spec, expected, policy.infer_all(cases), tolerance_m).failure == ""


def test_it_runs_as_a_graph_from_any_thread(plan, caplog):
    with Policy(DEMO.spec, TensorRtRunner(plan)) as policy, ThreadPoolExecutor(1) as pool:
        pool.submit(assert_flies_as_the_demo, policy).result()
    assert "No CUDA graph" not in caplog.text
    assert policy.runner.description.endswith("as a CUDA graph")
    with pytest.raises(InputError, match="closed"):
        assert_flies_as_the_demo(policy)


def test_a_failed_capture_falls_back_to_enqueueing(plan, monkeypatch, caplog):
    capture = cuda.Stream.capture
    # Waiting on a stream is forbidden while it is being captured, so CUDA really refuses.
    monkeypatch.setattr(cuda.Stream, "capture", lambda stream, _: capture(stream, stream.wait))
    with Policy(DEMO.spec, TensorRtRunner(plan)) as policy:
        assert_flies_as_the_demo(policy)
        with pytest.raises(InputError, match="one to replay"):
            policy.runner.replay()
    assert "No CUDA graph" in caplog.text


def test_an_engine_that_does_not_load_says_why():
    with pytest.raises(InputError, match="cannot load this engine"):
        TensorRtRunner(bytes(4096))


def test_an_engine_is_built_once_and_cached(demo_copy, caplog):
    cache = EngineCache(Bundle.open(demo_copy))
    cache.store("fp16", bytes(4096))
    with caplog.at_level(logging.INFO, "policy_trt"):
        load_policy(demo_copy, "tensorrt").close()
        assert "the stored one is unusable" in caplog.text
        caplog.clear()
        load_policy(demo_copy).close()
    assert "auto chose tensorrt" in caplog.text
    assert "Building" not in caplog.text


def test_an_engine_of_other_weights_is_rebuilt_whatever_its_name(demo_copy, caplog):
    model = onnx.load(DEMO_FOLDER / MODEL)
    bias = next(tensor for tensor in model.graph.initializer if tensor.dims == [10])
    bias.raw_data = np.ones(10, np.float32).tobytes()
    EngineCache(Bundle.open(demo_copy)).store("fp32", fp32_engine(model.SerializeToString()))
    with load_policy(demo_copy, "tensorrt") as policy:
        assert_flies_as_the_demo(policy)
    assert "fails the reference cases" in caplog.text


def test_build_verifies_and_writes_the_engine(demo_copy, tmp_path, cli):
    result = cli("build", demo_copy, "-o", tmp_path / "new" / "demo.engine")
    assert result["verification"][0]["status"] == "passed"
    assert (tmp_path / "new" / "demo.engine").read_bytes() == EngineCache(
        Bundle.open(demo_copy)
    ).load().plan
    assert cli("verify", demo_copy)["unverified"] == []


def test_onnx_runtime_on_cuda_keeps_to_fp32():
    if "CUDAExecutionProvider" not in pytest.importorskip("onnxruntime").get_available_providers():
        pytest.skip("needs the onnxruntime-gpu build")
    cases, expected = DEMO.reference(every_case=True)
    with load_policy("demo", "onnx-cuda") as policy:
        assert policy.runner.description.endswith("CUDA")
        assert compare(DEMO.spec, expected, policy.infer_all(cases), 0.002).failure == ""


@needs.torch2trt
@pytest.mark.parametrize("backend", ["torch2trt", "torch-cuda"])
def test_the_pytorch_backends(backend):
    with load_policy("demo", backend) as policy:
        assert_flies_as_the_demo(policy)


@needs.torch2trt
@pytest.mark.parametrize("via", ["onnx", "torch2trt"])
@pytest.mark.parametrize("name", ["gen1", "gen2"])
def test_the_real_trtmodule_loads_our_file(name, via, full_checkpoint, tmp_path, cli):
    import torch

    result = cli(
        "convert", full_checkpoint(name), "-o", tmp_path, "--via", via, "--target", "torch2trt"
    )
    assert result["unverified"] == []
    module, case = import_torch2trt().TRTModule(), golden.record(name, "c01")
    module.load_state_dict(torch.load(tmp_path / "yopo_trt.pth"))
    depth = torch.tensor(case.depth_u8[None, None] / 255, dtype=torch.float32, device="cuda")
    output = module(depth, torch.tensor(case.obs[None], device="cuda"))
    if name == "gen2":
        end_state, score = output
        output = torch.cat([end_state, score[:, None]], dim=1)
    assert output.dtype == torch.float32
    np.testing.assert_allclose(output.cpu().numpy(), case.output[None], atol=0.03)


@pytest.mark.parametrize("via", ["onnx", pytest.param("torch2trt", marks=needs.torch2trt)])
@pytest.mark.usefixtures("few_frames")
def test_a_generation_3_engine_gives_upstreams_outputs(via, full_checkpoint, tmp_path, cli):
    checkpoint = full_checkpoint("gen3")
    result = cli("convert", checkpoint, "-o", tmp_path, "--via", via, "--target", "torch2trt")
    print(result["engine"]["summary"], result["verification"][-1]["agreement"])
    assert result["verification"][-1]["status"] == "passed"

    cases = [golden.record("gen3", case["id"]) for case in golden.notes("gen3")["cases"]]
    inputs = Cases.of([(case.depth_u8, case.obs) for case in cases])
    expected = np.array([case.output.reshape(35, -1) for case in cases])
    given = {"config": checkpoint.with_suffix(".yaml"), "generation": 3}
    backend = "tensorrt" if via == "onnx" else "torch2trt"
    with load_policy(tmp_path / "yopo_trt.pth", backend, **given) as policy:
        np.testing.assert_allclose(policy.infer_all(inputs), expected, atol=0.03)
    assert result["engine"]["precision"] == "fp16", result["engine"]["summary"]


@needs.torch2trt
def test_we_load_a_file_that_torch2trt_saved(tmp_path, monkeypatch, caplog):
    import torch

    from policy_trt.policy.yopo.checkpoint import read_checkpoint
    from policy_trt.policy.yopo.network import PolicyNetwork

    if not hasattr(tensorrt().api.ITensor, "location"):
        # torch2trt() sets this on every tensor, and TensorRT-RTX has dropped it.
        ignored = property(None, lambda *_: None)
        monkeypatch.setattr(tensorrt().api.ITensor, "location", ignored, raising=False)
    network = PolicyNetwork.from_checkpoint(
        read_checkpoint(DEMO_FOLDER / "checkpoint.pth"), DEMO.spec
    )
    inputs = [torch.zeros(shape, device="cuda") for shape in DEMO.spec.input_shapes.values()]
    converted = import_torch2trt().torch2trt(network.folded().cuda(), inputs)
    torch.save(converted.state_dict(), path := tmp_path / "yopo_trt.pth")

    with pytest.raises(InputError, match="stores no geometry"):
        load_policy(path)
    for backend in ("tensorrt", "torch2trt"):
        with load_policy(
            path, backend, config=DEMO_FOLDER / "checkpoint.yaml", generation=2
        ) as policy:
            # torch2trt leaves TF32 on, which costs this network about 0.1 m.
            assert_flies_as_the_demo(policy, tolerance_m=0.25)
    assert "neither checked nor rebuilt" in caplog.text
    with pytest.raises(InputError, match="Check the generation"):
        load_policy(path, config=golden.write_config("gen1", tmp_path / "c.yaml"), generation=1)
