"""Parameter files as the commands read them. test/ros/test_parameters.py has the node's side."""

from pathlib import Path

import pytest
from support.parameter_files import ACCEPTED, REFUSED, sections
from typer.main import get_command

from policy_trt.cli.app import app
from policy_trt.cli.options import settings_from
from policy_trt.errors import InputError
from policy_trt.settings import PilotSettings
from policy_trt.vehicle.limits_in_force import describe_limits, refuse_idle_limits

CONFIG = Path(__file__).parents[2] / "config"


@pytest.fixture
def read(tmp_path):
    def settings(*texts, camera=None, node=None, **flags):
        paths = [tmp_path / f"{index}.yaml" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return settings_from(paths, camera, node, **flags)

    return settings


@pytest.mark.parametrize(("node", "text", "speed"), ACCEPTED.values(), ids=ACCEPTED)
def test_the_sections_that_reach_the_node_are_read(read, node, text, speed):
    assert read(text, node=node).speed == speed


@pytest.mark.parametrize(("node", "text", "name"), REFUSED.values(), ids=REFUSED)
def test_a_section_that_was_meant_to_reach_it_is_refused_by_name(read, node, text, name):
    with pytest.raises(InputError, match=r"0\.yaml") as refusal:
        read(text, camera="d435", node=node)
    assert f"`{name}`" in str(refusal.value)


@pytest.mark.parametrize("name", ["/uav1/policy_trt", "/uav1/**", "/*/policy_trt", "a/b/c/d/**"])
def test_a_file_for_one_vehicle_needs_no_node_name(read, name):
    settings = read(sections({"/**": "max_height: 2", name: "speed: 1"}), camera="d435")
    assert (settings.speed, settings.max_height) == (1, 2)


@pytest.mark.parametrize("first", ["/uav1/**", "/**"])
def test_a_file_that_could_mean_two_nodes_needs_one(read, first):
    with pytest.raises(InputError, match="--node-name"):
        read(sections({first: "speed: 1", "/uav2/**": "speed: 5"}))


def test_later_files_and_flags_override_one_parameter_at_a_time(read):
    first = sections({"policy_trt": "speed: 5, max_height: 2, depth_trusted_range: 5"})
    settings = read(first, sections({"/**": "speed: 1, threads: 3"}), camera="d435", threads=2)
    given = settings.model_dump(exclude_unset=True)
    assert (given["speed"], given["max_height"], given["threads"]) == (1, 2, 2)
    assert (given["depth_trusted_range"], given["camera_fov_deg"]) == (5, 87)


def test_files_are_judged_together(read):
    assert read("min_height: 40", "max_height: 50").min_height == 40


def test_another_nodes_file_is_refused_only_alone(read, caplog):
    theirs = sections({"camera": "fps: 30"})
    assert read(theirs, sections({"/**": "speed: 1"})).speed == 1
    assert "0.yaml has no parameters for this node" in caplog.text
    with pytest.raises(InputError, match="no parameters for this node"):
        read(theirs, camera="d435")


def test_a_wildcard_that_overrides_our_own_section_is_pointed_out(read, caplog):
    assert read(sections({"policy_trt": "speed: 1", "/**": "speed: 5"})).speed == 5
    assert "`speed` is taken from `/**`" in caplog.text


@pytest.mark.parametrize("folder", ["1.10", "010", "2026-12-26", "no", "null"])
def test_text_stays_text(read, folder):
    assert read(sections({"/**": f"log_folder: {folder}"})).log_folder == folder


def test_aliases_and_plain_lines_still_open(read, caplog):
    text = "a:\n  ros__parameters: &both {fps: 1}\nb:\n  ros__parameters: *both\n"
    assert read(text + "/**:\n  ros__parameters: {<<: {speed: 2}}").speed == 2
    assert read("speed: 2").speed == 2
    assert "which the node needs" in caplog.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("/**:\n  ros__parameters:\n    speed: 1\n  max_height: 2", "`max_height` under `/**`"),
        ("/**:\n  ros__parameters:\n    speed: 1\nmax_height: 2", "`max_height` at the top"),
        ("ros__parameters:\n  speed: 1", "`ros__parameters` at the top"),
        ("/**:\n  ros__parameters: [speed]", "`ros__parameters` under `/**`"),
        ("/**:\n  ros__parameters:\n    max_height:", "`max_height` is ''"),
        ("/**:\n  ros__parameters:\n    speed: true", "`speed` is 'true'"),
        ("/**:\n  ros__parameters:\n    fence: {max_x: 1}", "mean `fence_max_x`"),
        ("a: &a {b: *a}", "too many entries"),
    ],
)
def test_a_malformed_file_is_refused_by_name(read, text, words):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert words in str(refusal.value)


def test_unknown_presets_and_node_names_are_refused(read):
    with pytest.raises(InputError, match="Did you mean d435"):
        read(camera="D435i")
    with pytest.raises(InputError, match="Give a full name"):
        read("speed: 1", node="/uav 1/")


def test_every_command_with_params_merges_them_and_takes_a_camera():
    flags = [
        {option.opts[0]: option for option in command.params}
        for command in get_command(app).commands.values()
    ]
    with_params = [options for options in flags if "--params" in options]
    assert len(with_params) >= 6
    for options in with_params:
        assert options["--params"].multiple
        assert {"--camera", "--node-name"} <= set(options)


def test_the_limits_line_is_the_documented_one():
    line = describe_limits(settings_from([CONFIG / "first_flight.yaml"]))
    assert f"\n{line}\n" in (CONFIG.parent / "docs/node.md").read_text(encoding="utf-8")


def test_the_limits_line_gives_what_holds_and_not_what_was_asked():
    fast = PilotSettings(speed=30)
    assert f"speed {fast.limits(30).speed:.3g} m/s" in describe_limits(fast)
    assert "30 m/s" not in describe_limits(fast)
    assert describe_limits(PilotSettings(profile="upstream")).startswith("Limits: none")


def test_a_fence_that_the_profile_would_ignore_is_refused():
    refuse_idle_limits(PilotSettings(profile="upstream"))
    refuse_idle_limits(PilotSettings(profile="upstream", fence_max_x=5, shadow=True))
    with pytest.raises(InputError, match="`fence_max_x` is set"):
        refuse_idle_limits(PilotSettings(profile="upstream", fence_max_x=5))
