"""Nothing in a checkpoint vanishes in silence."""

import json
import logging
import pickle
import runpy
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from policy_trt import load
from policy_trt.errors import InputError
from policy_trt.runtime.weights import WeightsChoice

torch = pytest.importorskip("torch", reason="needs torch, from the convert extra")
from policy_trt.convert.torch_source import load_module  # noqa: E402

EXAMPLE = Path(__file__).parents[2] / "examples" / "sb3_actor.py"
MEAN, VARIANCE = torch.arange(6.0), torch.full((6,), 4.0)


@pytest.fixture
def actor():
    torch.manual_seed(0)
    return runpy.run_path(str(EXAMPLE))["Actor"]()


def loaded(path, *leave_out):
    return load_module(f"{EXAMPLE}:Actor", path, False, WeightsChoice(None, leave_out))


@pytest.mark.parametrize(
    ("beside", "named"),
    [
        ({"obs_norm_state_dict": {"_mean": MEAN, "_std": VARIANCE}}, "obs_norm_state_dict"),
        ({"running_mean_std": {"running_mean": MEAN, "running_var": VARIANCE}}, "running_mean_std"),
        ({"obs_rms": SimpleNamespace(mean=MEAN.numpy(), var=VARIANCE.numpy())}, "obs_rms"),
        ({"obs_mean": MEAN.tolist()}, "obs_mean"),
        ({"encoder": {"0.weight": torch.ones(6, 6)}}, "encoder"),
    ],
)
def test_what_the_network_seems_to_need_stops_it_until_the_user_says(
    beside, named, actor, tmp_path
):
    torch.save({"model": actor.state_dict(), **beside}, path := tmp_path / "last.pt")
    with pytest.raises(InputError, match=f"`{named}`.*--leave-out {named}"):
        loaded(path)
    torch.testing.assert_close(loaded(path, named).state_dict(), actor.state_dict())
    with pytest.raises(InputError, match="nothing to leave out at `misspelt`"):
        loaded(path, "misspelt")


def test_a_critic_and_exploration_are_named_and_left_out(actor, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    rest = {"critic.0.weight": torch.ones(1, 6), "std": VARIANCE, "critic_obs_norm._mean": MEAN}
    torch.save(actor.state_dict() | rest, path := tmp_path / "last.pt")
    torch.testing.assert_close(loaded(path).state_dict(), actor.state_dict())
    assert "Left out of last.pt: `critic`, `std`, `critic_obs_norm`." in caplog.text


def test_a_stable_baselines_zip_is_exported_with_the_statistics_beside_it(actor, cli, tmp_path):
    agent, output = tmp_path / "ppo.zip", tmp_path / "actor.onnx"
    with zipfile.ZipFile(agent, "w") as archive:
        archive.writestr("data", json.dumps({"_last_original_obs": {":type:": "ndarray"}}))
        with archive.open("policy.pth", "w") as member:
            torch.save(actor.state_dict() | {"value_net.weight": torch.ones(1, 64)}, member)
    flags = ("--weights", agent, "--shape", "1x6", "-o", output)
    assert "put it beside" in cli("export", f"{EXAMPLE}:Actor", *flags, status=2)["error"]

    statistics = SimpleNamespace(mean=MEAN.double().numpy(), var=VARIANCE.double().numpy())
    saved = SimpleNamespace(obs_rms=statistics, norm_obs=True)
    (tmp_path / "vecnormalize.pkl").write_bytes(pickle.dumps(saved))
    assert "`mean` [6]" in cli("export", f"{EXAMPLE}:Actor", *flags, status=2)["error"]
    cli("export", f"{EXAMPLE}:NormalisedActor", *flags)
    (action,) = load(output).run({"observation": np.ones((1, 6), np.float32)}).values()
    np.testing.assert_allclose(action[0], actor((1 - MEAN) / 2).detach(), atol=1e-6)
