import logging
import sys

import numpy as np
import pytest

from policy_trt.errors import CheckError, InputError, UnavailableError
from policy_trt.policy.bundle import REFERENCE, TFLITE, Bundle, reference_bytes
from policy_trt.policy.loading import load_policy
from policy_trt.runtime.litert_runner import LiteRtRunner
from policy_trt.storage import sha256

pytest.importorskip("ai_edge_litert", reason="needs the interpreter, from the litert extra")

from support.tflite_files import blind_policy


def add_file(folder, name, content):
    bundle = Bundle.open(folder)
    (folder / name).write_bytes(content)
    bundle.manifest.files[name] = sha256(content)
    bundle.write_manifest()


@pytest.mark.parametrize(("signature", "prefix"), [(True, ""), (False, "t_")])
def test_tensors_are_bound_by_name(signature, prefix):
    cases = Bundle.open("demo").reference()[0]
    depth, state = cases.inputs()[0]
    runner = LiteRtRunner(blind_policy(signature), threads=1)
    results = runner.run({f"{prefix}state": state, f"{prefix}depth": depth})
    np.testing.assert_allclose(results[f"{prefix}end_state"], np.tanh(state), atol=1e-5)
    np.testing.assert_allclose(results[f"{prefix}score"], np.tanh(state).mean(1), atol=1e-5)
    with pytest.raises(InputError, match=r"Pass (t_)?depth float32\[1, 1, 96, 160\]"):
        runner.run({f"{prefix}state": depth, f"{prefix}depth": state})


@pytest.mark.parametrize("content", [b"", b"not a model", blind_policy()[:200]], ids=len)
def test_a_damaged_file_is_refused(content):
    with pytest.raises(InputError, match="LiteRT cannot load"):
        LiteRtRunner(content)


def test_auto_flies_the_tflite_file_or_nothing(demo_copy, caplog, monkeypatch):
    with pytest.raises(InputError, match="--target tflite"):
        load_policy(demo_copy, "litert")
    add_file(demo_copy, TFLITE, blind_policy())
    with pytest.raises(CheckError, match=r"LiteRT .* fails the reference cases"):
        load_policy(demo_copy)

    cases = Bundle.open(demo_copy).reference()[0]
    end_states = np.tanh(cases.state).reshape(-1, 9, 15)
    outputs = np.concatenate([end_states, end_states.mean(1, keepdims=True)], axis=1)
    add_file(demo_copy, REFERENCE, reference_bytes(cases, outputs))
    with caplog.at_level(logging.INFO, "policy_trt"):
        policy = load_policy(demo_copy, cpu_fallback=False)
    assert "auto chose litert" in caplog.text
    np.testing.assert_allclose(policy.infer_all(cases), outputs, atol=1e-5)

    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(UnavailableError, match=r"\.\[litert\].*set backend to onnx"):
        load_policy(demo_copy)
