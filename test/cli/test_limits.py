"""Limits of the machine, mistakes in the command line, and files of the wrong kind."""

import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

from policy_trt.policy.bundle import DEMO_FOLDER, MANIFEST
from policy_trt.runtime.loading import load
from policy_trt.runtime.precision.onnx_graph import read_model
from policy_trt.storage import SCRATCH_PREFIX, scratch_in, write_atomically
from policy_trt.workflows.bundle.folder import require_replaceable, staged_bundle

COMMAND = [sys.executable, "-m", "policy_trt"]
ALIASES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(50)
)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["convert", "demo"], "Missing option"),
        (["fly", "demo", "--episodes", "many"], "--episodes"),
        (["fly", "demo", "--sped", 3], "--speed"),
        (["flight"], "No such command"),
    ],
)
def test_a_mistaken_command_line_gives_one_object(cli, arguments, words):
    assert words in cli(*arguments, status=2)["error"]


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"k{n}: {n}\n" for n in range(60000)),
        ALIASES,
        "a: &a [*a]",
        "speed: !!omap [1]",
        "? [[1]]\n: 2",
        "speed: !!binary é",
        "speed: 1\n---\nspeed: 2",
        "speed: \0",
    ],
    ids=lambda text: text[:16].encode().hex(),
)
def test_any_malformed_yaml_is_bad_input(cli, text, tmp_path):
    (tmp_path / "p.yaml").write_text(text)
    assert "p.yaml" in cli("fly", "demo", "--params", tmp_path / "p.yaml", status=2)["error"]


@pytest.mark.parametrize(
    ("flag", "text", "words"),
    [
        ("--params", "guard: true\nspeed:\xa01\nshadow: false", "line 2.*no-break space"),
        ("--worlds", '[\n// mine\n{"start": [0, 0, 2]}]', "line 2 is not valid JSON at '// mine"),
        ("--worlds", '{"trees": [[5, 0, 1]], "trees": []}', "`trees` twice"),
        ("--worlds", "[" * 100_000, "not valid JSON"),
        ("--worlds", '{"start": [0, 0, 0], "goal": [9, 0, 2]}', "0.00 m from the ground"),
    ],
    ids=["pasted", "comment", "repeated", "nested", "grounded"],
)
def test_a_slip_in_a_typed_file_is_named(cli, flag, text, words, tmp_path):
    (tmp_path / "typed").write_text(text, encoding="utf-8")
    assert re.search(words, cli("fly", "demo", flag, tmp_path / "typed", status=2)["error"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fly", DEMO_FOLDER / "reference.npz"], "NumPy arrays, not a checkpoint or a bundle"),
        (["fly", "demo", "--params", DEMO_FOLDER / "checkpoint.pth"], "a PyTorch file, not YAML"),
        (["fly", "demo", "--worlds", DEMO_FOLDER / "reference.npz"], "NumPy arrays, not JSON"),
        (["replay", "demo", DEMO_FOLDER / "checkpoint.pth"], "PyTorch file, not a recording"),
    ],
)
def test_a_wrong_file_is_called_what_it_is(cli, arguments, words):
    assert words in cli(*arguments, status=2)["error"]


@pytest.mark.parametrize(("output", "flags"), [("closed pipe", []), ("full disk", ["--json"])])
def test_a_result_that_cannot_be_printed_gives_one_line(output, flags):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing if output == "closed pipe" else "/dev/full", "wb") as stream:
        command = [*COMMAND, "fly", "demo", "--backend=onnx", "--episodes=1", "--jobs=1", *flags]
        result = subprocess.run(command, stdout=stream, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].startswith("error: The result cannot be printed")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("torch.ones(1 << 50)", "not enough memory"),
        ("open('/dev/full', 'wb', 0).write(b'x')", "Free"),
    ],
)
def test_a_limit_of_the_machine_is_not_blamed_on_the_input(cli, body, words, tmp_path):
    pytest.importorskip("torch", reason="needs torch, from the convert extra")
    (tmp_path / "net.py").write_text(f"import torch\ndef make(): {body}")
    arguments = (f"{tmp_path}/net.py:make", "--shape", "1x2", "-o", tmp_path / "m.onnx")
    assert words in cli("export", *arguments, status=2)["error"]


def test_what_a_killed_run_left_is_cleared_and_a_live_one_is_not(tmp_path):
    (tmp_path / f"{SCRATCH_PREFIX}killed" / "engines").mkdir(parents=True)
    with scratch_in(tmp_path) as live:
        (live / "half").touch()
        write_atomically(tmp_path / "whole", b"1")
        assert set(tmp_path.iterdir()) == {live, tmp_path / "whole"}


def test_the_output_folder_itself_is_never_replaced(tmp_path):
    (tmp_path / "lost+found").mkdir()
    before = tmp_path.stat().st_ino
    require_replaceable(tmp_path)
    with staged_bundle(tmp_path) as staging:
        assert staging.parent == tmp_path
        (staging / MANIFEST).touch()
    assert tmp_path.stat().st_ino == before
    assert {path.name for path in tmp_path.iterdir()} == {"lost+found", MANIFEST}


def test_a_model_and_its_data_may_be_links_into_a_cache(cli, tmp_path):
    model = onnx.load(DEMO_FOLDER / "model_fp32.onnx")
    expected = onnx.numpy_helper.to_array(max(model.graph.initializer, key=lambda t: t.ByteSize()))
    snapshot, blobs = tmp_path / "snapshot", tmp_path / "blobs"
    snapshot.mkdir(), blobs.mkdir()
    onnx.save(model, snapshot / "m.onnx", save_as_external_data=True, location="m.onnx_data")
    for number, path in enumerate(list(snapshot.iterdir())):
        path.symlink_to(path.rename(blobs / str(number)))
    largest = max(read_model(snapshot / "m.onnx").graph.initializer, key=lambda t: t.ByteSize())
    assert np.array_equal(onnx.numpy_helper.to_array(largest), expected)
    assert len(load(snapshot / "m.onnx").inputs) == 2
