import codecs
import os
import pickle
import shutil
import zipfile

import numpy as np
import pytest
from support import golden

from policy_trt.errors import InputError
from policy_trt.policy.bundle import DEMO_FOLDER
from policy_trt.policy.yopo.checkpoint import (
    describe_generation_1,
    read_checkpoint,
    resolve_spec,
)
from policy_trt.policy.yopo.upstream_config import read_config
from policy_trt.runtime.weights import read_saved

CHECKPOINT, CONFIG = DEMO_FOLDER / "checkpoint.pth", DEMO_FOLDER / "checkpoint.yaml"
STEM, LAST = "image_backbone.cnn.conv1.weight", "yopo_head.model.4"


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs torch, from the convert extra")


@pytest.fixture
def tensors(torch):
    return torch.load(CHECKPOINT)


@pytest.mark.parametrize(
    ("container", "tanh_score"),
    [("", False), ("_numpy2", False), ("_2024", True), ("_2024_cuda", True)],
)
def test_generation_1_geometry_comes_from_the_file(container, tanh_score, tmp_path):
    path = golden.FOLDER / f"gen1_container{container}.pth"
    saved = read_saved(path)
    expected = (
        read_config(golden.write_config("gen1", tmp_path / "c.yaml"), 1),
        "ReLU",
        tanh_score,
    )
    assert describe_generation_1(path, saved, ["0", "2", "4"]) == expected
    del saved["state_dict"]._metadata
    assert describe_generation_1(path, saved, ["0", "2", "4"]) == expected


def test_the_older_score_is_tanh(torch, tmp_path):
    from policy_trt.policy.yopo.network import PolicyNetwork

    path = golden.write_checkpoint("gen1", tmp_path / "old.pth", "gen1_container_2024.pth")
    checkpoint, case = read_checkpoint(path), golden.record("gen1", "c01")
    network = PolicyNetwork.from_checkpoint(checkpoint, checkpoint.stored_spec)
    output = network(
        torch.tensor(case.depth_u8[None, None] / 255).float(), torch.tensor(case.obs[None])
    )
    np.testing.assert_allclose(output[0], np.tanh(case.logits), atol=1e-4)


def test_architecture_comes_from_the_tensors(full_checkpoint):
    assert read_checkpoint(CHECKPOINT).architecture.stage_widths == (16, 32, 64, 128)
    assert read_checkpoint(full_checkpoint("gen2_resnet14")).architecture.stride == 16


@pytest.mark.parametrize("prefix", ["", "module.", "_orig_mod.", "module._orig_mod."])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "bfloat16"])
def test_prefixes_and_types_read_as_torch_reads_them(torch, tensors, prefix, dtype, tmp_path):
    tensors = {k: v.to(getattr(torch, dtype)) for k, v in tensors.items() if v.is_floating_point()}
    tensors[STEM] = tensors[STEM].transpose(2, 3)
    torch.save({prefix + key: value for key, value in tensors.items()}, tmp_path / "a.pth")
    read = read_checkpoint(tmp_path / "a.pth").tensors
    assert read.keys() == tensors.keys()
    assert all(np.array_equal(read[key], value.float()) for key, value in tensors.items())


@pytest.mark.usefixtures("few_frames")
def test_a_bundle_keeps_the_chosen_weights_alone(torch, tensors, cli, tmp_path):
    averaged = {f"module.{k}": 1.01 * v if k == STEM else v for k, v in tensors.items()}
    saved = {"epoch": np.int64(3), "data": {"set": "woods"}, "ema": averaged, "net": tensors}
    torch.save(saved, path := tmp_path / "resume.pth")
    assert np.array_equal(read_checkpoint(path).tensors[STEM], tensors[STEM])
    flags = ("--config", CONFIG, "--precision", "fp32", "--target", "onnx", "-o", tmp_path / "out")
    cli("convert", path, *flags, "--weights-key", "ema")
    assert torch.equal(torch.load(tmp_path / "out/checkpoint.pth")[STEM], 1.01 * tensors[STEM])
    assert cli("verify", tmp_path / "out")["passed"]


def widen_output(torch, tensors):
    tensors[f"{LAST}.weight"], tensors[f"{LAST}.bias"] = torch.zeros(36, 256, 1, 1), torch.zeros(36)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda _, t: t.pop("image_backbone.cnn.layer2.1.bn1.bias"), "1 missing tensor.*layer2.1"),
        (lambda _, t: t.pop(STEM), "lacks the convolution"),
        (lambda torch, t: t.update(extra=torch.ones(1)), "1 unexpected tensor"),
        (lambda torch, t: t.update({f"{LAST}.bias": torch.ones(3)}), "misshapen"),
        (lambda _, t: t[STEM].fill_(np.nan), "NaN.*conv1.weight"),
        (lambda _, t: t.update(engine=bytearray(b"plan"), input_names=[]), "torch2trt engine"),
        (lambda torch, t: t.update({STEM: torch.zeros(16, 4, 7, 7)}), "Tracker"),
        (widen_output, "2 misshapen"),
        (lambda _, t: t.update({"yopo_header.0.bias": t[STEM]}), "without the `data` entry"),
    ],
)
def test_bad_tensors_get_one_line_and_status_2(torch, tensors, spoil, message, tmp_path, cli):
    spoil(torch, tensors)
    torch.save(tensors, tmp_path / "bad.pth")
    with pytest.raises(InputError, match=message):
        read_checkpoint(tmp_path / "bad.pth")
    cli("convert", tmp_path / "bad.pth", "--config", CONFIG, "-o", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CHECKPOINT.read_bytes()[:100_000], "truncated"),
        (CHECKPOINT.read_bytes().replace(b"yopo_head", b"yopo_heaD"), "damaged"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"ftrt" + bytes(100), "TensorRT engine"),
        (pickle.dumps({}), "holds no tensors"),
        (b"<!DOCTYPE html><html>", "a web page.*raw link"),
        ((DEMO_FOLDER / "model_fp32.onnx").read_bytes(), "is an ONNX model"),
        ((DEMO_FOLDER / "reference.npz").read_bytes(), "NumPy arrays"),
        (CONFIG.read_bytes(), "not a weights file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named_for_what_they_are(content, message, tmp_path):
    (tmp_path / "a.pth").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_checkpoint(tmp_path / "a.pth")


def test_code_in_a_file_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(tmp_path / "a.pth", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({"weight": Trap()}, protocol=2))
    with pytest.raises(InputError, match="holds no tensors"):
        read_checkpoint(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


def test_a_tensor_cannot_expand_without_bound(torch, tmp_path):
    torch.save({"weight": torch.zeros(1).expand(1 << 20, 1 << 20)}, tmp_path / "a.pth")
    with pytest.raises(InputError, match="expands past"):
        read_checkpoint(tmp_path / "a.pth")


def test_config_is_found_in_order_and_never_assumed(tmp_path):
    path = tmp_path / "YOPO" / "saved" / "YOPO_1" / "epoch50.pth"
    usual, beside = tmp_path / "YOPO" / "config" / "traj_opt.yaml", path.with_suffix(".yaml")
    path.parent.mkdir(parents=True)
    usual.parent.mkdir()
    checkpoint = read_checkpoint(shutil.copy(CHECKPOINT, path))
    with pytest.raises(InputError, match="--config"):
        resolve_spec(path, checkpoint, None)
    for config in (usual, beside):
        shutil.copy(CONFIG, config)
        assert resolve_spec(path, checkpoint, None)[1] == str(config)
    assert resolve_spec(path, checkpoint, CONFIG)[1] == str(CONFIG)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("gen2_resnet14", {}, "does not fit.*2x3 cells, not 3x5"),
        ("gen1", {}, "generation 1 config"),
        ("gen2", {"tail_radio_max": 10}, "generation 3 config"),
        ("gen2", {"radio_range": None}, "`radio_range` is missing"),
        ("gen2", {"radio_range": "5,0"}, "`radio_range` is '5,0'"),
        ("gen2", {"radio_range": ".nan"}, "finite"),
        ("gen2", {"velocity": "true"}, "should be a number"),
        ("gen2", {"radio_num": 2}, "`radio_num`"),
        ("gen2", {"velocity": "[6"}, "line 2 is not valid YAML"),
        ("gen2", {"velocity": "6\nvelocity: 4"}, "duplicate key"),
        ("gen2", {"velocity": "[" * 5000}, "brackets"),
        ("gen2", {"velocity": "!!python/object/apply:os.getcwd []"}, "not valid YAML"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(name, changes, message, tmp_path):
    config = golden.write_config(name, tmp_path / "c.yaml", **changes)
    with pytest.raises(InputError, match=message):
        resolve_spec(CHECKPOINT, read_checkpoint(CHECKPOINT), config)


def test_generation_1_refuses_a_config_that_contradicts_it(full_checkpoint, tmp_path):
    path = full_checkpoint("gen1")
    config = golden.write_config("gen1", tmp_path / "c.yaml", radio_range=5.0)
    with pytest.raises(InputError, match=r"reach_m 10.*trained with 8"):
        resolve_spec(path, read_checkpoint(path), config)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: ("# 速度\n" + text.replace(".0\n", "  # m\n") + "ws: 10\n").encode(),
        lambda text: (
            text.replace("vel_max_train", "vel_align")
            .replace("acc_max_train", "acc_align")
            .encode()
        ),
    ],
)
def test_configs_as_people_save_them(save, tmp_path):
    (tmp_path / "c.yaml").write_bytes(save(CONFIG.read_text()))
    assert read_config(tmp_path / "c.yaml", 2) == read_config(CONFIG, 2)
