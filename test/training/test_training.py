import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from policy_trt.policy.bundle import CHECKPOINT, DEMO_FOLDER
from policy_trt.policy.yopo.checkpoint import read_checkpoint, resolve_spec
from policy_trt.policy.yopo.network import PolicyNetwork
from trainer.cost import path_cost
from trainer.paths import Paths
from trainer.trainer import Trainer
from trainer.worlds import Worlds

APP = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "train_demo.py"))["app"]


def train(*arguments, status=0):
    result = CliRunner().invoke(APP, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def test_a_few_steps_lower_the_cost_and_give_an_ordinary_checkpoint(tmp_path, spec):
    costs = train(tmp_path, "--cpu", "--steps", 20, "--batch", 8)["costs"]
    assert np.mean(costs[-5:]) < 0.7 * np.mean(costs[:2])

    path = tmp_path / CHECKPOINT
    checkpoint = read_checkpoint(path)
    assert path.stat().st_size < 2e6
    assert checkpoint.architecture == read_checkpoint(DEMO_FOLDER / CHECKPOINT).architecture
    assert resolve_spec(path, checkpoint, None)[0] == spec


def test_a_generation_3_head_is_trained_on_the_demos_backbone(tmp_path):
    flags = ("--generation", 3, "--head-only", "--cpu", "--steps", 10, "--batch", 4)
    costs = train(tmp_path, *flags)["costs"]
    assert np.mean(costs[-3:]) < 0.5 * costs[0]

    ours, demo = (read_checkpoint(folder / CHECKPOINT) for folder in (tmp_path, DEMO_FOLDER))
    assert resolve_spec(tmp_path / CHECKPOINT, ours, None)[0].generation == 3
    for name, tensor in ours.tensors.items():
        assert np.array_equal(tensor, demo.tensors[name]) == name.startswith("image_backbone")


def test_it_learns_in_the_simulators_own_layouts(tmp_path):
    flags = ("--cpu", "--steps", 20, "--batch", 4, "--layout", "rooms", "--layout", "wires")
    costs = train(tmp_path, *flags)["costs"]
    assert np.mean(costs[-5:]) < 0.7 * np.mean(costs[:2])
    assert "Choose from sparse" in train(tmp_path / "b", "--layout", "room", status=2)["error"]


def test_a_seed_fixes_the_weights_and_the_checkpoint_holds_them(tmp_path, spec):
    trainers = []
    for seed in (2, 1, 1):
        trainers.append(Trainer(spec, 2, seed))
        list(trainers[-1].run(1))
    other, first, again = (trainer.checkpoint() for trainer in trainers)
    assert first == again != other

    (tmp_path / CHECKPOINT).write_bytes(first)
    loaded = PolicyNetwork.from_checkpoint(read_checkpoint(tmp_path / CHECKPOINT), spec)
    trained = trainers[-1].network.state_dict()
    for name, tensor in trained.items():
        if tensor.is_floating_point():
            torch.testing.assert_close(loaded.state_dict()[name], tensor.half().float())


def test_earlier_work_is_not_overwritten(tmp_path):
    (tmp_path / CHECKPOINT).write_text("mine")
    assert "already exists" in train(tmp_path, "--cpu", status=2)["error"]
    assert (tmp_path / CHECKPOINT).read_text() == "mine"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_the_cpu_is_used_only_when_asked_for(tmp_path):
    assert "--cpu" in train(tmp_path, status=2)["error"]


def test_a_thin_trunk_or_wall_costs_more_than_a_swerve_or_a_stop(spec):
    def cost(end, end_speed, tree=(99.0, 0, 0.1), wall=(99.0, 0, 0, 9)):
        boundaries = torch.tensor([[6.0, 0, 0], [0, 0, 0], [*end, 0], [end_speed, 0, 0], [0, 0, 0]])
        samples = Paths(spec).sampled(boundaries[None])
        worlds = Worlds(torch.tensor([[tree]]), torch.tensor([[wall]]))
        clearance = worlds.clearance(samples[0] + torch.tensor([0, 0, 2]))
        return path_cost(samples, clearance, torch.tensor([[[30.0, 0, 0]]]), spec).item()

    assert cost((10, 0), 6) < 0.1 < cost((10, 2), 6)
    for distance in (4.0, 4.15, 5.0):
        trunk = (distance, 0, 0.07)
        assert cost((10, 0), 6, trunk) > 2 * cost((10, 2), 6, trunk)
    assert cost((10, 0), 6, wall=(5.0, 0, 0, 9)) > cost((4, 0), 0, wall=(5.0, 0, 0, 9))
