"""Policies that are not YOPO, from conversion to flight."""

from pathlib import Path

import cv2
import numpy as np
import pytest

pytest.importorskip("onnx", reason="needs onnx, from the convert extra")

from support import graphs, needs
from support.custom_policies import blind_model, bundle_of, config, example_arguments
from support.flying import Trip, assert_sound, world

from policy_trt import State, load_policy
from policy_trt.policy.agreement import compare
from policy_trt.policy.bundle import Bundle
from policy_trt.policy.model import FLIGHT_FRAMES, Policy
from policy_trt.runtime.onnx_runner import OnnxRunner

pytestmark = pytest.mark.usefixtures("few_frames")


@pytest.fixture
def example(tmp_path):
    pytest.importorskip("torch", reason="needs torch, from the convert extra")
    return example_arguments(tmp_path)


@pytest.mark.parametrize(
    ("kind", "frame", "limits"),
    [
        ("velocity", "body", {}),
        ("velocity", "level", {"max_jerk": 5}),
        ("acceleration", "camera", {"camera_pitch_deg": -10}),
        ("waypoints", "world", {}),
    ],
)
def test_a_blind_policy_arrives_in_the_open(kind, frame, limits, tmp_path):
    with load_policy(bundle_of(blind_model(tmp_path, kind, frame), waypoint_period=0.1)) as policy:
        trip = Trip(policy, world(goal=(14, 14, 3)), **limits).go().fly(12, until=State.ARRIVED)
    assert_sound(trip.commands, trip.settings)
    assert trip.speeds.max() > 3.5


def test_a_blind_policy_hits_nothing_in_a_forest_unless_the_guard_is_off(tmp_path, cli):
    flags = ("--layout", "dense", "--vehicle", "realistic", "--speed", 4, "--episodes", 2)
    flags = ("fly", bundle_of(blind_model(tmp_path)), *flags, "--jobs", 1)
    assert cli(*flags)["collided"] == 0
    (tmp_path / "off.yaml").write_text("policy_trt: {ros__parameters: {guard: false}}")
    unguarded = cli(*flags, "--params", tmp_path / "off.yaml", status=1)
    assert unguarded["collided"] == 2


def test_a_policy_that_wants_to_stand_still_is_not_moved(tmp_path):
    text = "(float[1,1,9,16] depth) => (float[1,3] command_velocity_body) {"
    text += "command_velocity_body = Identity(zero) }"
    with load_policy(
        bundle_of(graphs.write(tmp_path / "m.onnx", text, zero=[[0, 0, 0]]))
    ) as policy:
        trip = Trip(policy).go().fly(4)
    assert trip.speeds.max() < 1e-6


def test_the_example_converts_plans_benches_flies_and_replays(example, tmp_path, cli):
    pytest.importorskip("rosbags", reason="needs the bags extra")
    from recordings.bags import logged_trip

    bundle = tmp_path / "bundle"
    result = cli("convert", *example, "-o", bundle, "--target", "onnx")
    assert [verdict["status"] for verdict in result["verification"]] == ["passed", "passed"]
    assert cli("verify", bundle)["verification"][0]["status"] == "passed"

    cv2.imwrite(str(tmp_path / "open.png"), np.full((90, 160), 15000, np.uint16))
    plan = cli("plan", bundle, tmp_path / "open.png", "--goal", 30, 0, 2)
    assert plan["best_index"] == 0 and len(plan["pieces"]) > 1
    assert cli("bench", bundle, "--row", "onnx", "--seconds", 0.05)["rows"]

    with load_policy(bundle, "onnx") as policy:
        trip = logged_trip(policy, tmp_path, place=world(goal=(12, 0, 2)), bundle=bundle)
        trip.go().fly(10, until=State.ARRIVED).pilot.close()
    replay = ("replay", bundle, trip.pilot.path, "--backend", "onnx")
    assert cli(*replay)["difference"]["position_m"] == 0
    replayed = cli(*replay, "--compare", "onnx")
    # A compared policy's depth is scaled apart from its resampling, which rounds differently.
    assert replayed["final_state"] == "arrived" and replayed["difference"]["position_m"] < 1e-6
    assert replayed["flown"]["plans"] == replayed["plans"] > 50


def test_verification_sees_an_error_that_only_builds_up_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("policy_trt.workflows.bundle.verification.FRAMES", 2 * FLIGHT_FRAMES)
    text = """(float[1,1,9,16] depth, float[1,3] memory)
        => (float[1,3] command_velocity_body, float[1,3] next_memory) {
        next_memory = Add(memory, step)
        command_velocity_body = Identity(next_memory)
    }"""
    bundle = Bundle.open(bundle_of(graphs.write(tmp_path / "a.onnx", text, step=[[0.05, 0, 0]])))
    cases, expected = bundle.reference(every_case=True)
    assert expected[[0, FLIGHT_FRAMES - 1, FLIGHT_FRAMES], 0] == pytest.approx([0.05, 2.5, 0.05])

    drifting = OnnxRunner(
        graphs.write(tmp_path / "b.onnx", text, step=[[0.051, 0, 0]]).read_bytes()
    )
    actual = Policy(bundle.spec, drifting).infer_all(cases)
    assert compare(bundle.spec, expected[:1], actual[:1], 0.01).passed
    assert "error is 0.05 m" in compare(bundle.spec, expected, actual, 0.01).failure


def test_a_stored_bundle_opens_whole_and_flies():
    bundle = Bundle.open(Path(__file__).parents[2] / "data" / "custom_bundle")
    assert all(bundle.read(name) for name in bundle.manifest.files) and bundle.spec.memory_size == 3
    with load_policy(bundle.folder, "onnx") as policy:
        Trip(policy, world(goal=(12, 0, 2))).go().fly(10, until=State.ARRIVED)


def test_a_recurrent_policy_is_quantised(example, tmp_path, cli):
    result = cli("convert", *example, "-o", tmp_path / "bundle", "--precision", "int8")
    assert result["verification"][-1]["status"] == "passed"


def test_torch2trt_is_refused_with_the_way_that_works(tmp_path, cli):
    arguments = (blind_model(tmp_path), "--config", config(tmp_path), "-o", tmp_path / "bundle")
    assert "--via onnx" in cli("convert", *arguments, "--via", "torch2trt", status=2)["error"]


@needs.builder
@needs.no_gpu
def test_tensorrt_builds_the_example(example, tmp_path, cli):
    result = cli("convert", *example, "-o", tmp_path / "bundle", "--target", "tensorrt")
    assert result["unverified"] == ["TensorRT engine"]


@pytest.mark.gpu
def test_the_examples_engine_passes_and_flies(example, tmp_path, cli):
    result = cli("convert", *example, "-o", tmp_path / "bundle", "--target", "tensorrt")
    assert {verdict["status"] for verdict in result["verification"]} == {"passed"}
    with load_policy(tmp_path / "bundle", "tensorrt") as policy:
        Trip(policy, world(goal=(12, 0, 2))).go().fly(10, until=State.ARRIVED)
