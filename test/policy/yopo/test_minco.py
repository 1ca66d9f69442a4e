"""Generation 3: upstream's recorded results, and what the default profile does differently."""

import shutil
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import polynomial
from numpy.testing import assert_allclose, assert_array_equal
from support import golden, needs
from support.flying import Trip, assert_sound, world
from support.golden import pilot_for, plan_on, policy_from

from policy_trt.errors import InputError
from policy_trt.flight.messages import Odometry, State
from policy_trt.geometry.frames import rotation_from_euler, rotation_from_quaternion
from policy_trt.policy.agreement import compare
from policy_trt.policy.bundle import DEMO_FOLDER, Bundle
from policy_trt.policy.kinds import proposer_for
from policy_trt.policy.loading import load_policy
from policy_trt.policy.model import Policy
from policy_trt.policy.proposal import Situation
from policy_trt.policy.yopo.checkpoint import read_checkpoint, resolve_spec
from policy_trt.policy.yopo.minco import yopo_proposer
from policy_trt.policy.yopo.upstream_config import read_config
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile

each_case = pytest.mark.parametrize("identifier", [c["id"] for c in golden.notes("gen3")["cases"]])
LAST, STORED = "yopo_head.model.4", golden.FOLDER.parent / "generation_3_bundle"


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return read_config(golden.write_config("gen3", tmp_path_factory.mktemp("c") / "c.yaml"), 3)


def assert_as_recorded(actual, recorded):
    # Upstream decodes in FP32, and a short piece magnifies that rounding.
    assert_allclose(actual, recorded, rtol=0, atol=1e-3 + 1e-4 * np.abs(recorded).max())


def upstream_pilot(checkpoint, case, tmp_path):
    spec = read_config(golden.write_config("gen3", tmp_path / "c.yaml", topk=case.topk), 3)
    return pilot_for(Policy(spec, policy_from(checkpoint)[0].runner), case)


@each_case
def test_state_and_decoding(identifier, spec):
    case, proposer = golden.record("gen3", identifier), yopo_proposer(spec, as_upstream=True)
    start = np.array([case.ref_position, case.ref_velocity, case.ref_acceleration])
    if not case.plan_from_reference:
        start[:2] = case.odom_position, case.odom_velocity
    situation = Situation.level(start, start[0] + case.goal - case.ref_position, case.speed)
    tilt = rotation_from_euler(pitch=np.radians(case.camera_pitch_deg))
    situation.world_from_camera = rotation_from_quaternion(case.odom_quat_xyzw) @ tilt
    assert_allclose(proposer.state(situation)[0], case.obs, atol=1e-5)

    proposal = proposer.proposal(case.output.reshape(35, -1), situation)
    assert_allclose(proposal.knots[:, 0, 0], case.waypoints_world, atol=1e-4)
    assert_as_recorded(proposal.knots[:, 1], case.end_states_world)
    assert_allclose(proposal.durations, case.durations, atol=1e-4)
    coded = -np.expm1(-proposal.own_figures["predicted_clearance_m"] / 2)
    assert_allclose(coded, case.corridor_low, atol=1e-4)
    assert sorted(proposal.order[: proposal.accepted]) == np.flatnonzero(case.eligible).tolist()
    assert_as_recorded(proposal.path(case.best_index).coefficients, case.coeffs)


@each_case
def test_network_and_commands(identifier, full_checkpoint, tmp_path):
    case, checkpoint = golden.record("gen3", identifier), full_checkpoint("gen3")
    depth = (case.depth_u8.astype(np.float32) / 255)[None, None]
    outputs = policy_from(checkpoint)[0].infer(depth, case.obs[None])
    assert_allclose(outputs, case.output.reshape(35, -1), atol=1e-4)

    pilot = upstream_pilot(checkpoint, case, tmp_path)
    golden.put_in_place(pilot, case)
    pilot.last_waypoint = getattr(case, "previous_waypoint", None)
    assert plan_on(pilot, case.depth_raw).candidate == case.best_index
    assert (pilot.status.state is State.BRAKING) == case.brake
    # A braking node never falls silent.
    sent = list(islice(iter(lambda: pilot.setpoint(0), None), 25 if case.brake else None))
    assert_as_recorded([setpoint.as_vector() for setpoint in sent], case.commands)
    assert_array_equal([not setpoint.frozen for setpoint in sent], case.command_flags)


@pytest.mark.parametrize("identifier", [s["id"] for s in golden.notes("gen3")["sequences"]])
def test_replanning(identifier, full_checkpoint, tmp_path):
    sequence = golden.record("gen3", identifier)
    pilot = upstream_pilot(full_checkpoint("gen3"), sequence, tmp_path)
    plans, sent = golden.replay("gen3", sequence, pilot)
    assert_array_equal([plan.candidate for plan in plans], sequence.best_index)
    assert_array_equal([not plan.proposal.accepted for plan in plans], sequence.brake)
    assert_as_recorded([setpoint.as_vector() for setpoint in sent], sequence.commands)
    assert_array_equal([not setpoint.frozen for setpoint in sent], sequence.command_flags)


def test_a_stop_ends_upstreams_repeated_command(full_checkpoint, tmp_path):
    case = golden.record("gen3", "c03")
    pilot = upstream_pilot(full_checkpoint("gen3"), case, tmp_path)
    golden.put_in_place(pilot, case)
    plan_on(pilot, case.depth_raw)
    assert [pilot.setpoint(0).frozen for _ in range(2)] == [False, True]
    pilot.stop(0)
    pilot.receive_odometry(0, Odometry(0, case.odom_position, case.odom_quat_xyzw, np.zeros(3)))
    assert not [pilot.setpoint(0) for _ in range(150)][-1].velocity.any()


@given(st.integers(0, 10**6), st.floats(0.5, 12))
def test_the_pieces_meet_smoothly_and_accepted_paths_rank_first(spec, seed, speed):
    rng = np.random.default_rng(seed)
    outputs = np.vstack([rng.uniform(-1, 1, (14, 15)), rng.uniform(0, 1, (21, 15))])
    outputs[25:] *= 0.1
    situation = Situation.level(rng.normal(size=(3, 3)), np.zeros(3), speed)
    proposal = proposer_for(spec).proposal(outputs.astype(np.float32), situation)
    is_clear = (outputs[15:25] - outputs[25:]).min(axis=0) >= 1 - np.exp(-0.05 / 2)
    assert proposal.accepted == is_clear.sum()
    assert proposal.order == sorted(range(15), key=lambda n: (not is_clear[n], -outputs[14, n]))

    path = proposal.path(proposal.order[0])
    for order in range(5):
        first, second = (polynomial.polyder(piece.T, order) for piece in path.coefficients)
        assert_allclose(polynomial.polyval(path.durations[0], first), second[0], 1e-6, 1e-6)


@pytest.mark.parametrize(
    ("channel", "change", "name", "metres"),
    [
        (2, 0.02, "waypoint error", 0.1),
        (13, 0.02, "timing error", 0.1),
        (17, 0.025, "predicted-clearance error", 2 * np.log(0.75 / 0.725)),
        (27, 0.025, "predicted-clearance error", 2 * np.log(0.875 / 0.85)),
    ],
)
def test_each_output_is_verified_in_metres(spec, channel, change, name, metres):
    expected = np.zeros((2, 35, 15), np.float32)
    expected[:, 15:25], expected[:, 25:] = 0.25, 0.1
    actual = expected.copy()
    actual[1, channel, 4] += change
    agreement = compare(spec, expected, actual, 0.05)
    assert not agreement.passed
    errors = dict(agreement.other_errors_m)
    assert errors.pop(name) == pytest.approx(metres, rel=1e-3)
    assert not any(errors.values())


def test_rounding_in_a_far_clearance_is_no_error(spec):
    expected = np.zeros((1, 35, 15), np.float32)
    expected[:, 15:25], expected[:, 25:] = 0.999, 0.02
    actual = expected.copy()
    actual[:, 15:25] = 1
    assert compare(spec, expected, actual, 0.01).passed


@pytest.fixture
def small_checkpoint(tmp_path):
    """The demo, with a last layer that leads straight on and calls every path clear."""
    torch = pytest.importorskip("torch", reason="needs torch, from the convert extra")

    def write(samples=10, **changes):
        tensors = torch.load(DEMO_FOLDER / "checkpoint.pth")
        weight, bias = torch.zeros(15 + 2 * samples, 256, 1, 1), torch.zeros(15 + 2 * samples)
        weight[:2], bias[:2] = tensors[f"{LAST}.weight"][:2], tensors[f"{LAST}.bias"][:2]
        weight[14], bias[14] = -tensors[f"{LAST}.weight"][9], 3
        bias[2], bias[5], bias[6], bias[15 : 15 + samples] = -0.2, 1, 1.2, 2
        tensors.update({f"{LAST}.weight": weight, f"{LAST}.bias": bias})
        torch.save(tensors, path := tmp_path / "small.pth")
        golden.write_config("gen3", path.with_suffix(".yaml"), **{"radius_num": samples, **changes})
        return path

    return write


def refuse_every_path(network):
    network.head[-1].bias[15:25] = -9


def test_with_the_guard_its_own_clearance_only_ranks(small_checkpoint):
    policy, network = policy_from(small_checkpoint())
    refuse_every_path(network)
    trip = Trip(policy, world(goal=(12, 0, 2))).go().fly(10, until=State.ARRIVED)
    assert_sound(trip.commands, trip.settings)


def test_the_guard_stops_it_short_of_a_wall_that_it_calls_clear(small_checkpoint):
    trip = Trip(policy_from(small_checkpoint())[0], world(walls=[(8, -40, 8, 40)])).go().fly(5)
    assert 2 < trip.position[0] < 8 - trip.settings.guard_radius


def test_without_the_guard_its_brake_is_a_real_stop(small_checkpoint):
    policy, network = policy_from(small_checkpoint())
    trip = Trip(policy, guard=False).go().fly(2)
    assert trip.speeds[-1] > 2
    refuse_every_path(network)
    trip.fly(2)
    assert not trip.speeds[-10:].any()
    assert_sound(trip.commands, trip.settings)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"radius_num": 9}, "`radius_num` is 9, but this network predicts 10"),
        ({"downsample_factor": 16}, "48x80 image into 2x3 cells"),
        ({"radius_b_min": 0.6}, "`radius_b_max` should be at least"),
        ({"tail_radio_max": None}, "`tail_radio_max` is missing"),
        ({"tail_radio_max": None, "radio_range": 5}, "generation 2 config, but .* generation 3"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(changes, message, small_checkpoint):
    path = small_checkpoint(**changes)
    with pytest.raises(InputError, match=message):
        resolve_spec(path, read_checkpoint(path), None)


def test_a_stored_manifest_opens_and_its_corridor_cannot_be_edited(spec, tmp_path):
    assert Bundle.open(STORED).spec == spec
    manifest = shutil.copytree(STORED, tmp_path / "copy") / "policy.yaml"
    manifest.write_text(manifest.read_text().replace("warp_m: 2.0", "warp_m: 3.0"))
    with pytest.raises(InputError, match="edited after conversion"):
        Bundle.open(manifest.parent)


@pytest.mark.usefixtures("few_frames")
def test_it_converts_and_plans_two_pieces_as_upstream(full_checkpoint, tmp_path, cli):
    bundle, case = tmp_path / "bundle", golden.record("gen3", "c02")
    flags = ("--target", "onnx", "--precision", "fp32")
    result = cli("convert", full_checkpoint("gen3"), "-o", bundle, *flags)
    assert result["generation"] == 3
    assert len(result["verification"][0]["agreement"]["other_errors_m"]) == 3

    plan = cli("plan", bundle, *golden.plan_arguments(case, tmp_path))
    assert plan["best_index"] == plan["accepted"][0] == case.best_index
    assert plan["duration"] == pytest.approx(case.duration, abs=1e-4)
    assert_allclose(plan["scores"], case.output[14].ravel(), atol=1e-4)
    assert_as_recorded([piece["coefficients"] for piece in plan["pieces"]], case.coeffs)


@pytest.mark.usefixtures("few_frames")
def test_a_corridor_shaped_like_the_path_is_told_apart_by_name(small_checkpoint, tmp_path, cli):
    onnx, path = pytest.importorskip("onnx"), small_checkpoint(samples=7)
    flags = ("-o", tmp_path / "bundle", "--target", "onnx", "--precision", "fp32")
    cli("convert", path, *flags)
    cases, expected = Bundle.open(tmp_path / "bundle").reference()
    model, mine = onnx.load(tmp_path / "bundle" / "model_fp32.onnx"), tmp_path / "mine.onnx"
    flags += ("--config", path.with_suffix(".yaml"), "--generation", 3)

    model.graph.output.reverse()
    onnx.save(model, mine)
    cli("convert", mine, *flags)
    assert_allclose(load_policy(tmp_path / "bundle", "onnx").infer_all(cases), expected, atol=1e-4)
    onnx.save(onnx.compose.add_prefix(model, "mine_"), mine)
    assert "named `path`" in cli("convert", mine, *flags, status=2)["error"]


@needs.builder
@pytest.mark.parametrize("via", ["onnx", pytest.param("torch2trt", marks=needs.torch2trt)])
@pytest.mark.usefixtures("few_frames")
def test_its_torch2trt_file_has_three_outputs(via, small_checkpoint, tmp_path, cli):
    bundle = tmp_path / "bundle"
    cli("convert", small_checkpoint(), "-o", bundle, "--via", via, "--target", "torch2trt")
    saved = Torch2trtFile.read(bundle / "yopo_trt.pth")
    assert saved.output_names == ["path", "score", "corridor"]
    assert saved.state_dict()["output_flattener"] == {"schema": (0, 1, 2), "size": 3}
