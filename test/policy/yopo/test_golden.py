"""The upstream profile against upstream's own results, stage by stage and end to end."""

import cv2
import numpy as np
import pytest
from numpy.lib import NumpyVersion
from numpy.testing import assert_allclose, assert_array_equal
from support import golden
from support.golden import pilot_for, plan_on, policy_from

from policy_trt.geometry.frames import rotation_from_euler, rotation_from_quaternion
from policy_trt.geometry.path import Path, at_rest
from policy_trt.policy.proposal import Situation
from policy_trt.policy.yopo.lattice import LatticeProposer
from policy_trt.policy.yopo.upstream import upstream_depth_u8, upstream_yaw
from policy_trt.policy.yopo.upstream_config import read_config

each_case = pytest.mark.parametrize(("name", "identifier"), golden.every("cases"))


@pytest.fixture
def spec(name, tmp_path):
    config = golden.write_config(name, tmp_path / "traj_opt.yaml")
    return read_config(config, golden.notes(name)["generation"])


@each_case
def test_depth_is_exact(name, identifier, spec, monkeypatch):
    case = golden.record(name, identifier)
    if NumpyVersion(cv2.__version__) < "4.10.0":
        # Earlier releases fill holes differently, for upstream as for us. The rest is exact.
        monkeypatch.setattr(
            cv2, "inpaint", lambda levels, holes, *_: np.where(holes, case.depth_u8, levels)
        )
    assert_array_equal(upstream_depth_u8(case.depth_raw, spec), case.depth_u8)


@each_case
def test_observation_decoding_and_trajectory(name, identifier, spec):
    case, proposer = golden.record(name, identifier), LatticeProposer(spec, as_upstream=True)
    tilt = rotation_from_euler(pitch=np.radians(case.camera_pitch_deg))
    rotation = rotation_from_quaternion(case.odom_quat_xyzw) @ tilt
    start = np.array([case.ref_position, case.ref_velocity, case.ref_acceleration])
    if not case.plan_from_reference:
        start[:2] = case.odom_position, case.odom_velocity
    situation = Situation.level(start, start[0] + case.goal - case.ref_position, float(case.speed))
    situation.world_from_camera = rotation
    assert_allclose(proposer.state(situation)[0], case.obs, atol=1e-5)

    ends = proposer.proposal(case.output, situation).knots[:, 0]
    assert_allclose(ends, case.end_states_world, atol=1e-3)
    assert spec.duration(case.speed) == pytest.approx(case.duration)
    path = Path.through([start, ends[case.best_index] + at_rest(start[0])], [float(case.duration)])
    assert_allclose(path.coefficients[0], case.coeffs, atol=1e-3)
    assert_allclose(path.states(case.traj_t), case.traj, atol=1e-3)


@pytest.mark.parametrize("name", ["gen1", "gen2"])
def test_yaw_table(name, spec):
    table = golden.arrays(name)
    results = [
        upstream_yaw(row[:3], row[3:6], row[6], 0.02, spec.upstream) for row in table["yaw_in"]
    ]
    assert_allclose(results, table["yaw_out"], atol=1e-6)


@each_case
def test_network(name, identifier, full_checkpoint):
    case, (policy, network) = golden.record(name, identifier), policy_from(full_checkpoint(name))
    import torch

    depth = (case.depth_u8.astype(np.float32) / 255)[None, None]
    features = network.backbone(torch.from_numpy(depth))
    assert_allclose(features[0], case.features, atol=1e-4)
    logits = network.head(torch.cat([torch.from_numpy(case.obs[None]), features], dim=1))
    assert_allclose(logits[0], case.logits, atol=1e-4)
    assert_allclose(policy.infer(depth, case.obs[None]), case.output.reshape(10, -1), atol=1e-4)


@each_case
def test_commands(name, identifier, full_checkpoint):
    case = golden.record(name, identifier)
    pilot = pilot_for(policy_from(full_checkpoint(name))[0], case)
    golden.put_in_place(pilot, case)

    assert plan_on(pilot, case.depth_raw).candidate == case.best_index
    commands = [setpoint.as_vector() for setpoint in iter(lambda: pilot.setpoint(0), None)]
    assert_allclose(commands, case.commands, atol=1e-3)


@pytest.mark.parametrize(("name", "identifier"), golden.every("sequences"))
def test_replanning(name, identifier, full_checkpoint):
    sequence = golden.record(name, identifier)
    pilot = pilot_for(policy_from(full_checkpoint(name))[0], sequence)
    plans, sent = golden.replay(name, sequence, pilot)
    assert_array_equal([plan.candidate for plan in plans], sequence.best_index)
    assert_allclose([setpoint.as_vector() for setpoint in sent], sequence.commands, atol=1e-3)
