"""`build` and `verify` on plain files. Those that run an engine are in test/runtime."""

import shlex
import shutil
import subprocess

import numpy as np
import pytest
from support import graphs, needs
from support.graphs import to_fp16

from policy_trt import InputError, load
from policy_trt.runtime.tensorrt.library import tensorrt


@pytest.fixture
def model(tmp_path):
    return graphs.classifier(tmp_path / "model.onnx", external=True)


@pytest.mark.parametrize(
    ("make", "problem", "kept"),
    [
        (graphs.overflowing, "/square (Pow) overflows", ["/square", "/power", "/size"]),
        (graphs.cancelling, "/lowered (Sub) diverges", ["/raised", "/lowered"]),
    ],
)
def test_a_model_that_fails_in_fp16_passes_after_the_advice(tmp_path, cli, make, problem, kept):
    command = ["verify", make(tmp_path / "m.onnx"), "--precision", "fp16", "--shape", "1x64"]
    result = cli(*command, status=1)
    assert problem in result["error"]
    assert result["verification"][0]["advice"]["keep_fp32"] == kept
    assert cli(*command, *shlex.split(result["error"].partition("It passes with:")[2]))["passed"]


def test_no_advice_is_given_that_does_not_work(model, cli):
    strict = ["--precision", "fp16", "--shape", "1x3x8x8", "--rtol", 1e-9]
    result = cli("verify", model, *strict, status=1)
    assert "No few layers mend it" in result["error"]
    assert result["verification"][0]["advice"]["keep_fp32"] == []


def test_a_file_is_verified_against_its_source(model, tmp_path, cli):
    (half := tmp_path / "half.onnx").write_bytes(to_fp16(model))
    command = ["verify", half, "--source", model]
    result = cli(*command, "--shape", "1:7:70x3x8x8", "--precision", "fp16")
    assert [d["inputs"]["image"][0] for d in result["verification"][0]["differences"]] == [1, 7, 70]
    strict = cli(*command, "--shape", "1x3x8x8", "--rtol", 1e-5, status=1)
    assert "outside rtol 1e-05" in strict["error"]

    np.savez(tmp_path / "own.npz", image=np.full((2, 3, 5, 6), 0.3, np.float32))
    result = cli(*command, "--inputs", tmp_path / "own.npz", "--atol", 0.1)
    assert result["verification"][0]["differences"][0]["inputs"] == {"image": [2, 3, 5, 6]}


def test_a_file_with_channels_last_is_verified_in_its_sources_layout(tmp_path, cli):
    def write(name, shape, operation):
        text = f"(float[{shape}] x) => (float[{shape}] y) {{ y = {operation}(x) }}"
        return graphs.write(tmp_path / f"{name}.onnx", text)

    first = write("first", "1, 3, 4, 5", "Softmax<axis = 1>")
    last = write("last", "1, 4, 5, 3", "Softmax<axis = 3>")
    assert cli("verify", last, "--source", first)["passed"]
    assert cli("verify", first, "--source", last)["passed"]
    cli("verify", write("wrong", "1, 4, 5, 3", "Softmax<axis = 1>"), "--source", first, status=1)
    other = cli("verify", write("other", "1, 3, 8, 8", "Relu"), "--source", first, status=2)
    assert "Give --source the model" in other["error"]
    kept = ("--precision", "fp16", "--keep-fp32", "Softmax")
    assert "Leave out --keep" in cli("verify", last, "--source", first, *kept, status=2)["error"]


@pytest.mark.parametrize("options", [{"device": 0}, {"threads": -1}, {"threads": "2"}])
def test_load_guesses_no_device_or_thread_count(model, options):
    with pytest.raises(InputError, match=next(iter(options))):
        load(model, **options)


def test_a_tflite_file_is_verified_against_the_onnx_file_beside_it(tmp_path, cli):
    pytest.importorskip("ai_edge_litert", reason="needs the litert extra")
    from support.tflite_files import blind_policy

    (path := tmp_path / "m.tflite").write_bytes(blind_policy())
    for operation, status in (("Tanh", 0), ("Sigmoid", 1)):
        text = f"""(float[1, 9, 3, 5] state, float[1, 1, 96, 160] depth)
            => (float[1, 9, 3, 5] end_state, float[1, 3, 5] score) {{
            end_state = {operation}(state)
            score = ReduceMean<axes = [1], keepdims = 0>(end_state)
        }}"""
        graphs.write(tmp_path / "m.onnx", text)
        cli("verify", path, status=status)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("verify model.onnx", "compared with itself"),
        ("verify model.onnx --precision fp16", "--shape image=Nx3xNxN"),
        ("verify model.onnx --precision fp16 --inputs notes.txt", "not a usable .npz"),
        ("verify model.onnx --precision fp16 --rtol nan", "not finite"),
        ("verify model.onnx --tolerance 1", "for bundles"),
        ("verify missing.engine", "does not exist"),
        ("verify weights.data", "--source"),
        ("verify demo --rtol 1", "Leave out --rtol"),
        ("build demo --shape 8x8", "Leave out --shape"),
        ("build demo --precision tf32", "Choose fp16 or fp32"),
        ("build demo --precision int8", "Convert with --precision int8"),
        ("build demo --precision fp32 --keep-fp32 Conv", "Add --precision fp16"),
        ("build demo --workspace-size 4096", "in GiB"),
        ("build model.onnx --precision int8", "policy-trt quantize"),
        ("build notes.txt", "neither a bundle nor"),
        ("build model.onnx -o model.onnx", "no name for an engine"),
        ("build model.onnx --keep-fp32 Conv", "Add --precision fp16"),
        ("build model.onnx --inputs notes.txt", "not a usable .npz"),
        ("build model.onnx --workspace-size 4096", "in GiB"),
        *(
            pytest.param(*case, marks=needs.builder)
            for case in [
                ("build demo --keep-fp32 Cnv", "Did you mean Conv"),
                ("build model.onnx", "has a free size"),
                ("build model.onnx --shape 2x2", "cannot take these shapes"),
                ("build model.onnx --shape 8x8 --timing-cache notes.txt", "not a timing cache"),
                ("build model.onnx --shape 8x8 --plugin notes.txt", "does not load"),
                ("build notes.onnx", "not a whole ONNX model"),
                ("build notes.onnx --precision fp16", "not a whole ONNX model"),
            ]
        ),
    ],
)
def test_bad_input_is_refused_and_nothing_changes(model, cli, monkeypatch, arguments, message):
    monkeypatch.chdir(model.parent)
    for name in ("notes.txt", "notes.onnx"):
        model.with_name(name).write_text("my notes\n" * 20)
    before = {path: path.read_bytes() for path in model.parent.iterdir()}
    assert message in cli(*arguments.split(), status=2)["error"]
    assert {path: path.read_bytes() for path in model.parent.iterdir()} == before


@needs.builder
def test_an_engine_is_built_as_the_options_say(model, tmp_path, cli):
    engine, timings = tmp_path / "new" / "folder" / "model.trt", tmp_path / "timings"
    command = ["build", "--shape", 32, 32, model, "--trt-file", engine, "--timing-cache", timings]
    assert cli(*command, "--workspace-size", 0.5)["files"] == [str(engine), str(timings)]
    first = engine.read_bytes()
    cli(*command, "--precision", "fp16", "--keep-fp32", "LayerNormalization")
    assert engine.read_bytes() != first


@needs.builder
def test_the_fp32_rewrite_is_never_passed_off_unchecked(tmp_path, cli):
    model = graphs.products(tmp_path / "m.onnx", groups=2)
    result = cli("build", model, "--shape", "2x32x16x16", "--precision", "fp32")
    assert ("verification" in result) == tensorrt().is_rtx


@needs.builder
def test_every_unsupported_node_is_named(tmp_path, cli):
    text = "(float[2] x) => (float[2] y) { a = my.First(x) b = Relu(a) y = my.Second(x) }"
    error = cli("build", graphs.write(tmp_path / "m.onnx", text), status=1)["error"]
    assert "node /a (First)" in error
    assert "node /y (Second)" in error


@needs.builder
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_plugin_library_is_loaded_only_when_named(model, tmp_path, cli):
    code = f"""#include <stdio.h>
    __attribute__((constructor)) static void start(void)
    {{ fclose(fopen("{tmp_path}/ran", "w")); }}"""
    library = tmp_path / "libplugin.so"
    compile_library = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(compile_library, input=code, text=True, check=True)
    cli("build", model, status=2)
    assert not (tmp_path / "ran").exists()
    cli("build", model, "--shape", "8x8", "--plugin", library)
    assert (tmp_path / "ran").exists()


@needs.builder
def test_an_engine_that_fails_is_not_written(tmp_path, cli):
    model, engine = graphs.overflowing(tmp_path / "m.onnx"), tmp_path / "m.engine"
    engine.write_text("the last good one")
    command = ["build", model, "--shape", "1:4x64", "--precision", "fp16", "--verify"]
    error = cli(*command, status=1)["error"]
    assert engine.read_text() == "the last good one"
    result = cli(*command, *shlex.split(error.partition("It passes with:")[2]))
    assert result["files"] == [str(engine)]
    assert result["unverified"] == (["m.engine"] if needs.NO_GPU else [])
