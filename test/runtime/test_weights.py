import argparse
import copy
import pickle
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from policy_trt.errors import InputError
from policy_trt.runtime.weights import WeightsChoice

torch = pytest.importorskip("torch", reason="needs torch, from the convert extra")
from support import torch_models  # noqa: E402

from policy_trt.convert.torch_source import load_module  # noqa: E402

FACTORY = f"{torch_models.__file__}:convolution"


def loaded(path, key=None):
    return load_module(FACTORY, path, False, WeightsChoice(key)).state_dict()


def prefixed(prefix, model):
    return {prefix + name: tensor for name, tensor in model.state_dict().items()}


def for_resuming(model):
    optimiser = torch.optim.Adam(model.parameters(), 0.0)
    model(torch.ones(2, 3, 4, 4)).sum().backward()
    optimiser.step()
    return {
        "epoch": np.int64(3),
        "losses": defaultdict(list, train=[np.float32(0.1)]),
        "arguments": argparse.Namespace(folder=Path("runs"), kinds={"a"}),
        "random": (np.random.default_rng(0), torch.get_rng_state()),
        "optimizer": optimiser.state_dict(),
        "trainer": {"policy": model.state_dict()},
    }


LAYOUTS = {
    "plain": lambda model: model.state_dict(),
    "resume": for_resuming,
    "beside an epoch": lambda model: {"epoch": 3, **model.state_dict()},
    "in a tuple": lambda model: (7, model.state_dict()),
    "wrapped": lambda model: prefixed("_orig_mod.module.net._orig_mod.", model),
    "lightning": lambda model: {
        "state_dict": {**prefixed("model.", model), "loss.weight": torch.ones(2)}
    },
    "averaged": lambda model: torch.optim.swa_utils.AveragedModel(model).state_dict(),
    "whole module": lambda model: {"model": model},
}
WRITERS = {
    "zip": torch.save,
    "protocol 5": lambda saved, path: torch.save(saved, path, pickle_protocol=5),
    "stream": lambda saved, path: torch.save(saved, path, _use_new_zipfile_serialization=False),
    "pickle": lambda saved, path: path.write_bytes(pickle.dumps(saved)),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_weights_are_found_however_they_were_saved(layout, writer, tmp_path):
    model = torch_models.convolution()
    WRITERS[writer](LAYOUTS[layout](model), tmp_path / "weights")
    torch.testing.assert_close(loaded(tmp_path / "weights"), model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_safetensors_are_known_by_their_content(dtype, tmp_path):
    model = torch_models.convolution().to(dtype)
    pytest.importorskip("safetensors.torch").save_file(prefixed("net.", model), tmp_path / "blob")
    torch.testing.assert_close(loaded(tmp_path / "blob"), model.float().state_dict())


def test_a_wrapper_that_was_added_after_training_is_allowed_for(tmp_path):
    model = torch_models.convolution()
    torch.save(prefixed("model.", model), tmp_path / "weights")
    wrapped = load_module(f"{torch_models.__file__}:wrapped", tmp_path / "weights", False)
    torch.testing.assert_close(wrapped.net.state_dict(), model.state_dict())


def test_torchscript_gives_its_weights_without_being_run(tmp_path):
    model = torch_models.convolution()
    torch.jit.script(model).save(tmp_path / "script.pt")
    torch.testing.assert_close(loaded(tmp_path / "script.pt"), model.state_dict())


@pytest.mark.parametrize(
    ("layout", "trained", "averaged"),
    [
        (lambda t, a: {"ema": a.state_dict(), "net": t.state_dict()}, "net", "ema"),
        (lambda t, a: prefixed("ema_model.", a) | prefixed("online.", t), "online", "ema_model"),
        (lambda t, a: prefixed("swa.module.", a) | t.state_dict(), ".", "swa"),
    ],
)
def test_of_two_sets_the_trained_is_taken_and_both_are_named(
    layout, trained, averaged, tmp_path, caplog
):
    model = torch_models.convolution()
    average = copy.deepcopy(model)
    torch.nn.init.zeros_(average[0].weight)
    torch.save(layout(model, average), path := tmp_path / "both.pth")
    torch.testing.assert_close(loaded(path), model.state_dict())
    assert f"`{averaged}`. `{trained}` is taken; choose with --weights-key" in caplog.text
    torch.testing.assert_close(loaded(path, averaged), average.state_dict())
    with pytest.raises(InputError, match=f"one of `{trained}`, `{averaged}`"):
        loaded(path, "best")


def test_a_file_that_contains_itself_is_read(tmp_path):
    saved = {"state_dict": torch_models.convolution().state_dict()}
    saved["left"] = saved["right"] = saved
    torch.save(saved, tmp_path / "loop.pth")
    torch.testing.assert_close(loaded(tmp_path / "loop.pth"), saved["state_dict"])
