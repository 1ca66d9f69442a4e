"""What each release wrote must still open. Never edit the files of a release."""

import json
import shutil
from pathlib import Path

import pytest

from policy_trt import load_policy
from policy_trt.documents import read_yaml, validate
from policy_trt.policy.bundle import MANIFEST, Bundle
from policy_trt.sim.worlds_file import read_worlds
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.parameter_files import read_parameter_file
from policy_trt.workflows.fly.run import Run

RELEASES = sorted((Path(__file__).parent / "data" / "released").iterdir())
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def holds(present, stored):
    """Later releases may add keys."""
    if isinstance(stored, dict):
        return all(key in present and holds(present[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(present) == len(stored) and all(map(holds, present, stored))
    return present == stored


def test_its_bundles_open_whole_and_pass_their_reference_cases(release):
    for folder in [release / "bundle", *release.glob("bundle-*")]:
        bundle = Bundle.open(folder)
        assert holds(bundle.manifest.model_dump(mode="json"), read_yaml(folder / MANIFEST))
        assert all(bundle.read(name) for name in bundle.manifest.files)
        with load_policy(folder, "onnx") as policy:
            assert policy.spec == bundle.spec


def test_its_worlds_open_whole(release):
    if not (path := release / "worlds.json").exists():
        pytest.skip("this release stored no worlds; test/data/forests is in its format")
    (stored,), (world,) = json.loads(path.read_text()), read_worlds(path)
    for kind in stored.keys() - {"start", "goal", "hills"}:
        assert len(getattr(world, kind)) == len(stored[kind])
    if "hills" in stored:
        assert world.hills.heights.tolist() == stored["hills"]["heights"]


def test_its_sensors_and_experiment_open_whole(release):
    if not (path := release / "sensors.yaml").exists():
        pytest.skip("this release had neither")
    stored = read_yaml(path)["/**"]["ros__parameters"]
    sensors = validate(NodeSettings, read_parameter_file(path), "").model_dump()["sensors"]
    assert holds(sensors, {name: stored[name] for name in stored["sensors"]})
    result = release / "experiment.run.json"
    run = Run.in_result(result).model_dump(mode="json")
    assert holds(run, json.loads(result.read_text())["run"])


def test_its_parameter_file_opens_whole_but_for_what_it_says_was_dropped(release, caplog):
    path = release / "parameters.yaml"
    (section,) = read_yaml(path).values()
    settings = validate(NodeSettings, read_parameter_file(path), "")
    stored = section["ros__parameters"]
    dropped = stored.keys() - NodeSettings.model_fields.keys()
    assert holds(settings.model_dump(mode="json"), {n: stored[n] for n in stored.keys() - dropped})
    assert all(f"`{name}`, which was dropped" in caplog.text for name in dropped)


def test_its_flight_log_replays(release, cli):
    pytest.importorskip("rosbags", reason="needs the bags extra")
    result = cli("replay", release / "bundle", release / "flight.mcap", "--backend", "onnx")
    assert result["same_policy"] and result["warnings"] == []
    assert result["flown"]["final_state"] == result["final_state"] == "stopped"
    assert result["flown"]["plans"] > 0 and result["flown"]["setpoints"] > 0


@pytest.mark.gpu
def test_its_bundle_builds_an_engine(release, tmp_path, cli):
    result = cli("build", shutil.copytree(release / "bundle", tmp_path / "bundle"))
    assert result["verification"][0]["status"] == "passed"
