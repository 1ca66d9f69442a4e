import json
import logging

import numpy as np
import pytest
from support import needs

from policy_trt.policy.bundle import DEMO_FOLDER, Bundle
from policy_trt.policy.loading import load_policy
from policy_trt.runtime.precision.half_plan import nodes_left_in_fp32
from policy_trt.runtime.tensorrt.library import tensorrt
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.workflows.bundle import calibration_frames
from policy_trt.workflows.bundle.calibration_frames import FrameSource

pytest.importorskip("torch", reason="needs torch, from the convert extra")

from support.graphs import small_policy

pytestmark = pytest.mark.usefixtures("few_frames")
SPEC = Bundle.open("demo").spec
GEOMETRY = ("--config", DEMO_FOLDER / "checkpoint.yaml", "--generation", 2)


@pytest.fixture
def fly_past_a_tree(cli, tmp_path):
    worlds = tmp_path / "worlds.json"
    worlds.write_text(
        json.dumps([{"start": [0, 0, 2], "goal": [16, 0, 2], "trees": [[6, 0, 0.3]]}])
    )
    return lambda bundle: cli("fly", bundle, "--worlds", worlds, "--speed", 6)


def own_depths(path, **settings):
    source = FrameSource(path, settings=NodeSettings(**settings))
    frames = calibration_frames.calibration_frames(SPEC, source)
    # The user's come first, and the simulated ones are 36 and 4.
    parts = (frames.calibration[:-36], frames.held_back[:-4])
    return [[SPEC.depth_range_m * depth[0, 0] for depth, _ in part] for part in parts]


def test_an_int8_bundle_flies_its_int8_file_or_nothing(cli, tmp_path, fly_past_a_tree, caplog):
    bundle = tmp_path / "bundle"
    # So few frames cannot hold the default tolerance; scripts/format_table.py checks that.
    result = cli("convert", "demo", "-o", bundle, "--precision", "int8", "--tolerance", 5)
    assert result["verification"][1]["agreement"]["frames"] == 24
    assert not [name for name in result["int8"]["layers"] if "head" in name]
    assert result["int8"]["int8_ms"] > 0
    sizes = [(bundle / f"model_{form}.onnx").stat().st_size for form in ("int8", "fp32")]
    assert sizes[0] < sizes[1] / 2

    with caplog.at_level(logging.INFO, "policy_trt"):
        policy = load_policy(bundle, cpu_fallback=False)
    assert "INT8. The bundle was converted to INT8" in caplog.text
    cases, exact = Bundle.open(bundle).reference()
    assert np.abs(policy.infer_all(cases) - exact).max() > 1e-3
    flight = fly_past_a_tree(bundle)
    assert flight["arrived"] == 1
    assert flight["backend"].endswith("INT8")

    if needs.NO_BUILDER == "" and tensorrt().is_rtx:
        assert "--precision fp16" in cli("build", bundle, status=2)["error"]
    failed = cli("verify", bundle, "--tolerance", 1e-4, status=1)["verification"]
    assert [(v["subject"], v["status"]) for v in failed][1:] == [("model_int8.onnx", "failed")]


@needs.litert_torch
def test_the_demo_arrives_on_litert(cli, tmp_path, fly_past_a_tree):
    cli("convert", "demo", "-o", tmp_path / "bundle", "--target", "tflite")
    verdict = cli("verify", tmp_path / "bundle")["verification"][1]
    assert (verdict["subject"], verdict["status"]) == ("model.tflite", "passed")
    flight = fly_past_a_tree(tmp_path / "bundle")
    assert flight["arrived"] == 1
    assert flight["backend"].startswith("LiteRT")


def test_int8_past_its_tolerance_writes_nothing(cli, tmp_path):
    command = ("convert", small_policy(tmp_path / "m.onnx", 1), *GEOMETRY, "-o", tmp_path / "b")
    error = cli(*command, "--precision", "int8", "--tolerance", 1e-4, status=1)["error"]
    assert "model_int8.onnx failed verification" in error
    assert not (tmp_path / "b").exists()
    cli(*command, "--precision", "int8")
    assert Bundle.open(tmp_path / "b").manifest.tolerance_m["int8"] == 0.3


@pytest.mark.parametrize("named", [(), ("--precision", "fp16")])
def test_a_layer_that_overflows_fp16_is_kept_in_fp32_unasked(cli, tmp_path, named):
    model, bundle = small_policy(tmp_path / "m.onnx", 60_000), tmp_path / "b"
    result = cli("convert", model, *GEOMETRY, "-o", bundle, "--target", "onnx", *named)
    assert (result["precision"], result["unverified"]) == ("fp16", [])
    kept = nodes_left_in_fp32(Bundle.open(bundle).read("model_fp16.onnx"))
    assert {"/wide", "/large", "/features"} <= kept
    assert not {"/mixed", "/mixed_again"} & kept
    assert Bundle.open(bundle).manifest.holds_precision == bool(named)


def test_a_policy_that_no_fp16_can_serve_is_fp32_unless_fp16_was_named(cli, tmp_path):
    command = ("convert", small_policy(tmp_path / "m.onnx", 1), *GEOMETRY, "-o", tmp_path / "b")
    strict = (*command, "--target", "onnx", "--tolerance", 1e-6)
    assert "end-point error" in cli(*strict, "--precision", "fp16", status=1)["error"]
    assert not (tmp_path / "b").exists()
    assert cli(*strict)["precision"] == "fp32"


def test_a_folders_frames_are_prepared_as_in_flight(tmp_path):
    for index in range(5):
        millimetres = np.full((180, 320), 1000 * (index + 2), np.uint16)
        millimetres[:60] = 9000
        millimetres[120:123, 150:153] = 0
        np.save(tmp_path / f"{index}.npy", millimetres)
    np.save(tmp_path / "covered.npy", np.zeros((180, 320), np.uint16))
    used, (held_back,) = own_depths(tmp_path, camera_roll_deg=180)
    # Turned upright, with the hole filled.
    assert [depth[:50].min() for depth in used] == pytest.approx([2, 3, 4, 5])
    assert (held_back[0, 0], held_back[-1, 0]) == pytest.approx((6, 9))


def test_a_bag_needs_only_depth(tmp_path):
    with pytest.importorskip("recordings.bags", reason="needs the bags extra").recording(
        tmp_path
    ) as bag:
        for index in range(5):
            bag.info(index)
            bag.image(index, distance=index + 2)
    used, held_back = own_depths(bag.path)
    assert [depth.mean() for depth in used + held_back] == pytest.approx([2, 3, 4, 5, 6], abs=0.03)


def test_a_flight_log_serves_as_a_bag(tmp_path, demo_policy):
    bags = pytest.importorskip("recordings.bags", reason="needs the bags extra")
    bags.logged_trip(demo_policy, tmp_path).go().fly(0.4).pilot.close()
    used, held_back = own_depths(tmp_path)
    assert len(used) > len(held_back) > 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--calibration .", "Add --precision int8"),
        ("--precision int8 --target tflite", "ONNX Runtime only"),
        ("--precision int8 --depth-topic /depth", "Add --calibration"),
        ("--precision int8 --calibration nowhere", "does not exist"),
        (f"--precision int8 --calibration {DEMO_FOLDER}", "no .png, .npy or bag"),
        ("--precision fp32 --keep-fp32 Conv", "FP32 already"),
        ("--keep-fp32 Cnv", "Did you mean Conv"),
        ("--target tflite", "from a checkpoint"),
    ],
)
def test_options_that_do_not_go_together_are_refused(cli, tmp_path, flags, words):
    command = ("convert", small_policy(tmp_path / "m.onnx", 1), *GEOMETRY, "-o", tmp_path / "b")
    assert words in cli(*command, *flags.split(), status=2)["error"]
