"""A config's reach is tested against the network's own scores."""

import numpy as np
import pytest

from policy_trt.errors import CheckError
from policy_trt.policy.bundle import CHECKPOINT, DEMO_FOLDER
from policy_trt.policy.model import Policy
from policy_trt.policy.yopo.spec import YopoSpec
from policy_trt.workflows.bundle.conversion import convert_policy
from policy_trt.workflows.bundle.reach import check_reach


def told(policy, share, generation=2):
    spec = policy.spec
    geometry = spec.geometry.model_copy(update={"reach_m": share * spec.geometry.reach_m})
    speeds = spec.configured_speed, spec.training_speed, spec.training_acceleration
    # The generations differ in how their outputs are split, which the joined ones do not show.
    return check_reach(policy, YopoSpec.of_generation(generation, geometry, *speeds))


@pytest.mark.parametrize(("share", "generation"), [(1, 2), (0.5, 2), (1.5, 2), (1, 1), (2, 1)])
def test_only_the_true_reach_is_accepted(demo_policy, share, generation):
    check = told(demo_policy, share, generation)
    assert check.is_contradicted == (share != 1)
    assert check.likely == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize("noise", [0, 1])
def test_scores_that_tell_nothing_are_said_to(demo_policy, monkeypatch, noise):
    rng, infer = np.random.default_rng(0), Policy.infer

    def untrained(policy, depth, state):
        outputs = infer(policy, depth, state)
        outputs[-1] = noise * rng.random(outputs.shape[1])
        return outputs

    monkeypatch.setattr(Policy, "infer", untrained)
    check = told(demo_policy, 2)
    assert not check.is_contradicted
    assert "say nothing" in str(check)


def test_convert_names_the_key_and_writes_nothing_unless_it_is_overruled(tmp_path):
    pytest.importorskip("torch")
    checkpoint, config = DEMO_FOLDER / CHECKPOINT, tmp_path / "other_run.yaml"
    config.write_text(checkpoint.with_suffix(".yaml").read_text().replace("range: 5", "range: 10"))
    options = {"config": config, "precision": "fp32", "targets": ["onnx"]}
    with pytest.raises(CheckError, match=r"radio_range 10, but .* about 5"):
        convert_policy(checkpoint, tmp_path / "bundle", **options)
    assert not (tmp_path / "bundle").exists()
    kept = convert_policy(checkpoint, tmp_path / "bundle", keep_reach=True, **options)
    assert kept.bundle.spec.geometry.reach_m == 20
