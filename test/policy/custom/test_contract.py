"""What `convert` makes of tensors and configs that fit the contract, and of those that do not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

pytest.importorskip("onnx", reason="needs onnx, from the convert extra")

import onnx
from support import graphs
from support.custom_policies import blind_model, bundle_of, config, proposer_with

from policy_trt import load_policy
from policy_trt.geometry.frames import rotation_from_euler
from policy_trt.policy.bundle import DEMO_FOLDER, Bundle
from policy_trt.policy.custom import contract
from policy_trt.policy.proposal import RATE_SPAN_S, Situation
from policy_trt.policy.spec import Training

pytestmark = pytest.mark.usefixtures("few_frames")

DEPTH, COMMAND = {"depth": (1, 1, 9, 16)}, {"command_velocity_body": (1, 3)}
TRAINING = Training(9, 16, 90, 60, 20, 4, 4, 4, 8)


def constant_model(folder, inputs, outputs):
    def declared(shapes):
        return ", ".join(f"float[{','.join(map(str, s))}] {name}" for name, s in shapes.items())

    steps = " ".join(f"{name} = Identity({name}_value)" for name in outputs)
    text = f"({declared(inputs)}) => ({declared(outputs)}) {{ {steps} }}"
    values = {f"{name}_value": shape for name, shape in outputs.items()}
    return graphs.write(folder / "mine.onnx", text, **values)


@pytest.mark.parametrize(
    ("inputs", "outputs", "parts"),
    [
        (DEPTH | {"velocity_bdy": (1, 3)}, COMMAND, ["`velocity_bdy`", "mean `velocity_body`"]),
        (DEPTH | {"goal_body": (1, 2)}, COMMAND, ["`goal_body` of shape [1, 2]", "be [1, 3]"]),
        ({"depth": (1, 9, 16)}, COMMAND, ["`depth` of shape [1, 9, 16]", "[1, 1, height, width]"]),
        ({"depth": (1, 1, 9, 5000)}, COMMAND, ["up to 2048"]),
        ({"depth": (1, 1, "H", "W")}, COMMAND, ["leaves the shape of `depth` open", "shapes:"]),
        ({"speed": (1, 1)}, COMMAND, ["no input `depth`"]),
        (DEPTH, {"velocity_world": (1, 3)}, ["`velocity_world` be `command_velocity_world`"]),
        (DEPTH, {"command_velocity_body": (1, 4)}, ["of shape [1, 4]", "be [1, 3]"]),
        (DEPTH, COMMAND | {"command_acceleration_body": (1, 3)}, ["gives both"]),
        (DEPTH | {"memory": (1, 8)}, COMMAND | {"new_memory": (1, 8)}, ["Is it `new_memory`"]),
        (DEPTH | {"memory": (1, 8)}, COMMAND | {"next_memory": (1, 4)}, ["be [1, 8]"]),
        (DEPTH | {"memory": (1, 10**6)}, COMMAND, ["over the limit"]),
        (DEPTH, {"waypoints_body": (1, 3, 10, 3)}, ["no output `costs`", "[1, 3]"]),
        (DEPTH, {"waypoints_body": (1, 1, 10, 3)}, ["no `waypoint_period`"]),
    ],
)
def test_a_tensor_that_does_not_fit_is_named_with_the_remedy(inputs, outputs, parts, tmp_path, cli):
    model, bundle = constant_model(tmp_path, inputs, outputs), tmp_path / "bundle"
    error = cli("convert", model, "--config", config(tmp_path), "-o", bundle, status=2)["error"]
    assert [part for part in parts if part not in error] == [], error
    assert not bundle.exists()


@pytest.mark.parametrize(
    ("changes", "part"),
    [
        ({"policy": "costum"}, "Did you mean `custom`"),
        ({"horizontal_fov_deg": 1.5}, "horizontal_fov_deg"),
        ({"max_depth": 10000}, "max_depth"),
        ({"rate": 0.066}, "rate"),
        ({"max_sped": 4}, "max_speed"),
        ({"shapes": {"dept": [1, 1, 9, 16]}}, "Did you mean `depth`"),
        ({"shapes": {"depth": [1, 1, 48, 64]}}, "be [1, 1, 48, 64]"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(changes, part, tmp_path, cli):
    arguments = (blind_model(tmp_path), "--config", config(tmp_path, **changes))
    assert part in cli("convert", *arguments, "-o", tmp_path / "bundle", status=2)["error"]


def test_another_output_is_ignored_and_a_mistyped_yaw_rate_is_noticed(tmp_path, caplog):
    bundle = bundle_of(constant_model(tmp_path, DEPTH, COMMAND | {"yaw_rate": (1, 1)}))
    assert Bundle.open(bundle).spec.outputs == COMMAND
    assert "Did you mean `command_yaw_rate`" in caplog.text


def test_depth_is_given_in_metres(tmp_path):
    text = """(float[1,1,9,16] depth) => (float[1,3] command_velocity_body) {
        nearest = ReduceMin<keepdims = 0>(depth)
        command_velocity_body = Mul(nearest, forward)
    }"""
    model = graphs.write(tmp_path / "mine.onnx", text, forward=[[1, 0, 0]])
    with load_policy(bundle_of(model, max_depth=24), "onnx") as policy:
        depth = np.full((1, 1, 9, 16), 0.25, np.float32)
        assert_allclose(policy.infer(depth, np.empty((1, 0), np.float32)), [6, 0, 0])


def facing_north_and_nose_down():
    """Pitched 90° down and still pitching, with a camera that looks to the body's left."""
    body, mounting = rotation_from_euler(0, 1.57, np.pi / 2), rotation_from_euler(yaw=np.pi / 2)
    before = body @ rotation_from_euler(pitch=-2 * RATE_SPAN_S)
    start = np.array([[10, 20, 3], [0, 1, 0], [0, 0, 2.0]])
    goal = np.array([15, 20, 3.0])
    return Situation(start, goal, body @ mounting, before @ mounting, mounting, 0.3, 4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("velocity_world", [0, 1, 0]),
        ("velocity_level", [1, 0, 0]),
        ("velocity_body", [0, 0, 1]),
        ("acceleration_body", [-2, 0, 0]),
        ("acceleration_camera", [0, 2, 0]),
        ("goal_world", [5, 0, 0]),
        ("goal_level", [0, -5, 0]),
        ("goal_camera", [-5, 0, 0]),
        ("level_from_body", [0, 0, 1, 0, 1, 0, -1, 0, 0]),
        ("world_from_body", [0, -1, 0, 0, 0, 1, -1, 0, 0]),
        ("angular_velocity_body", [0, 2, 0]),
        ("speed", [4]),
        ("vehicle_radius", [0.3]),
    ],
)
def test_each_input_means_what_its_name_says(name, expected):
    proposer = proposer_with({name: contract.QUANTITIES[name]}, COMMAND)
    assert_allclose(proposer.state(facing_north_and_nose_down()), [expected], atol=0.01)


def test_the_cheapest_waypoints_rank_first_and_detours_last():
    outputs = {"waypoints_world": (1, 3, 1, 3), "costs": (1, 3)}
    results = np.array([1, -1, 0, 1, 0, 0, 1, 1, 0, 5, 7, 3], np.float32)
    situation = Situation.level(np.zeros((3, 3)), np.array([30.0, 0, 0]), 4)
    situation.max_acceleration = 8
    proposal = proposer_with({}, outputs, waypoint_period=1.0).proposal(results, situation)
    assert proposal.order[: proposal.accepted] == [2, 0, 1]
    assert sorted(proposal.order) == list(range(len(proposal.knots)))
    assert_allclose(proposal.knots[2, 3, 0], [1, 1, 0], atol=0.05)


def test_a_yopo_with_one_more_output_converts(tmp_path, cli):
    model = onnx.load(DEMO_FOLDER / "model_fp32.onnx")
    model.graph.node.append(onnx.helper.make_node("ReduceMean", ["score"], ["doubt"], keepdims=0))
    model.graph.output.insert(0, onnx.helper.make_tensor_value_info("doubt", 1, []))
    onnx.save(model, tmp_path / "mine.onnx")
    flags = ("--config", DEMO_FOLDER / "checkpoint.yaml", "--generation", 2, "--target", "onnx")
    cli("convert", tmp_path / "mine.onnx", *flags, "-o", tmp_path / "bundle")
    cases, expected = Bundle.open(DEMO_FOLDER).reference()
    with load_policy(tmp_path / "bundle", "onnx") as policy:
        assert_allclose(policy.infer_all(cases), expected, atol=1e-3)
