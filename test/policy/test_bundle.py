import logging
import subprocess
import sys

import numpy as np
import pytest
from support import needs

from policy_trt.errors import CheckError, InputError, UnavailableError
from policy_trt.policy.agreement import compare
from policy_trt.policy.bundle import DEMO_FOLDER, REFERENCE, Bundle, reference_bytes
from policy_trt.policy.engines.cache import EngineCache, StoredEngine
from policy_trt.policy.loading import load_policy


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_demo_is_small():
    assert sum(path.stat().st_size for path in DEMO_FOLDER.iterdir()) < 6.5e6


def test_flying_imports_nothing_heavy():
    program = (
        "import sys, policy_trt, policy_trt.vehicle.node_settings\n"
        "policy_trt.make_pilot(policy_trt.load_policy('demo'), policy_trt.PilotSettings())\n"
        "print({'torch', 'onnx', 'matplotlib', 'gymnasium', 'cv_bridge'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda b: (b / "model_fp32.onnx").write_bytes(b"cut"), "changed since conversion"),
        (lambda b: (b / REFERENCE).unlink(), "missing"),
        (lambda b: (b / "policy.yaml").unlink(), "has no policy.yaml"),
        (lambda b: edit(b / "policy.yaml", "format_version: 2", "format_version: 9"), "Upgrade"),
        (lambda b: edit(b / "policy.yaml", "reach_m: 10", "reach_m: 8"), "edited after"),
        (lambda b: edit(b / "policy.yaml", "  checkpoint.pth", "  ../other.pth"), "files"),
    ],
)
def test_a_damaged_bundle_is_refused(demo_copy, spoil, message):
    spoil(demo_copy)
    with pytest.raises(InputError, match=message):
        load_policy(demo_copy, "onnx")


def test_every_start_checks_the_reference_cases(demo_copy):
    bundle = Bundle.open(demo_copy)
    cases, outputs = bundle.reference()
    outputs[-1, 2, 0] += 0.01
    bundle.with_files({REFERENCE: reference_bytes(cases, outputs)}).write_manifest()
    with pytest.raises(CheckError, match=r"reference cases: end-point error is 0\.05 m"):
        load_policy(demo_copy, "onnx")


@pytest.mark.parametrize(
    ("channels", "change", "failure"),
    [
        (2, lambda x: x + 0.02, "end-point"),
        (3, lambda x: x + 0.1, "end-velocity"),
        (8, lambda x: x + 0.1, "end-acceleration"),
        (9, np.zeros_like, "another cell"),
        (9, lambda x: x * np.nan, "not finite"),
    ],
)
def test_agreement_notices_each_kind_of_error(channels, change, failure):
    bundle = Bundle.open("demo")
    expected = bundle.reference()[1]
    actual = expected.copy()
    assert compare(bundle.spec, expected, actual, 0.05).passed
    actual[:, channels] = change(actual[:, channels])
    assert failure in compare(bundle.spec, expected, actual, 0.05).failure


@needs.no_gpu
def test_auto_says_what_it_chose_and_a_named_backend_must_exist(caplog):
    with caplog.at_level(logging.INFO, "policy_trt"):
        load_policy("demo")
    assert "auto chose onnx" in caplog.text
    assert "Not tensorrt" in caplog.text
    for backend in ("tensorrt", "torch2trt"):
        with pytest.raises(UnavailableError):
            load_policy("demo", backend)
    with pytest.raises(InputError, match="Did you mean tensorrt"):
        load_policy("demo", "tensorRT")


@needs.torch
def test_the_torch_backend_agrees(demo_policy):
    cases = Bundle.open("demo").reference()[0]
    outputs = load_policy("demo", "torch").infer_all(cases)
    np.testing.assert_allclose(outputs, demo_policy.infer_all(cases), atol=1e-4)


def test_a_checkpoint_given_as_a_policy_is_recognised():
    with pytest.raises(InputError, match="policy-trt convert"):
        load_policy(DEMO_FOLDER / "checkpoint.pth")


def test_a_runner_names_what_it_expected(demo_policy):
    with pytest.raises(InputError, match=r"Pass depth float32\[1, 1, 96, 160\], state"):
        demo_policy.runner.run({"depth": np.zeros((1, 1, 96, 160))})


@needs.builder
@pytest.mark.parametrize(
    ("field", "label"), [(1, "other weights"), (2, "another TensorRT"), (3, "another GPU")]
)
def test_an_engine_made_for_something_else_is_not_used(demo_copy, field, label):
    cache = EngineCache(Bundle.open(demo_copy))
    path = cache.store("fp16", b"plan")
    assert cache.load() == StoredEngine("fp16", b"plan")
    fields = path.name.split("_")
    fields[field] = "other"
    path.rename(path.with_name("_".join(fields)))
    assert cache.load() is None
    assert label in cache.why_none()


@needs.builder
def test_a_damaged_engine_is_not_used(demo_copy):
    cache = EngineCache(Bundle.open(demo_copy))
    cache.store("fp16", b"plan").write_bytes(b"pla")
    assert cache.load() is None


@needs.builder
def test_the_last_engine_chosen_is_the_one_that_flies(demo_copy):
    cache = EngineCache(Bundle.open(demo_copy))
    for precision in ("fp16", "fp32", "fp16"):
        path = cache.store(precision, precision.encode())
        assert cache.load() == StoredEngine(precision, precision.encode())
        assert list(path.parent.iterdir()) == [path]


@needs.builder
def test_bundles_of_the_same_weights_share_no_engine(demo_copy, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert tmp_path / "cache" in EngineCache(Bundle.open("demo")).store("fp16", b"plan").parents
    edit(demo_copy / "policy.yaml", "\nprecision: fp16", "\nprecision: fp32")
    assert EngineCache(Bundle.open(demo_copy)).load() is None
