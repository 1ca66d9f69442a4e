"""`fly` as a test that a policy can fail, and as a way to choose among several."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.flying import world

from policy_trt import PilotSettings
from policy_trt.sim.layouts import generate_world
from policy_trt.sim.ways import has_a_way
from policy_trt.sim.world import box
from policy_trt.workflows.fly.ranking import ranked

ONE = ("--backend", "onnx", "--jobs", 1)
LIMITS = PilotSettings().limits(3)
ROOM = [(-2, -2, 3, -2), (3, -2, 3, 2), (3, 2, -2, 2), (-2, 2, -2, -2)]


@pytest.fixture
def course(tmp_path):
    def write(goal=(12, 0, 2), **things):
        (tmp_path / "w.json").write_text(json.dumps({"start": [0, 0, 2], "goal": goal, **things}))
        return "--worlds", tmp_path / "w.json"

    return write


def test_too_few_arrivals_fail_but_only_where_there_is_a_way(cli, course, tmp_path):
    (tmp_path / "p.yaml").write_text("assist: none\nblocked_timeout: 1\n")
    alone = ("fly", "demo", "--params", tmp_path / "p.yaml", *ONE)
    trap = course((6, 0, 2), walls=ROOM[:3])
    assert "under --min-arrived" in cli(*alone, *trap, status=1)["failures"][0]
    assert cli(*alone, *course((6, 0, 2), walls=ROOM))["worlds_with_a_way"] == 0


def test_a_policy_that_is_carried_fails(cli, course):
    trap = course((6, 0, 2), walls=ROOM[:3])
    result = cli("fly", "demo", *trap, "--min-policy-share", "99%", *ONE, status=1)
    assert result["arrived"] == 1 and 0 < result["policy_share"] < 0.99
    assert "was carried" in result["failures"][0]


def test_untrained_weights_fail_even_where_the_route_steers_them_home(cli, course):
    untrained = Path(__file__).parents[1] / "data" / "released" / "0.1" / "bundle"
    result = cli("fly", untrained, *course((25, 0, 2)), "--min-policy-share", 0.01, *ONE, status=1)
    assert result["arrived"] == 1 and "without the route" in result["failures"][0]


def test_a_fault_that_never_began_is_not_called_mishandled(cli, course):
    closed = course((60, 0, 2), walls=ROOM)
    result = cli("fly", "demo", *closed, "--fault", "depth-late", *ONE, status=1)
    assert result["faults_not_injected"] == 1 and "never injected" in result["failures"][0]


def test_several_bundles_fly_the_same_worlds(cli, course, demo_copy):
    best, other = cli("fly", "demo", demo_copy, *course(), *ONE)["ranking"]
    assert best["flights"] == other["flights"]
    assert other["against_best"]["time_s"] == {"mean": 0, "interval": None, "worlds": 1}
    assert other["against_best"]["arrived"]["interval"][0] < -0.5


def test_pairing_finds_a_small_difference_among_worlds_that_differ_much():
    def summary(extra):
        times = np.linspace(10, 60, 20) + extra
        flights = [{"outcome": "arrived", "time_s": t, "policy_share": 1} for t in times]
        counts = {"passed": True, "collided": 0, "arrived": 20}
        return {**counts, "time_s": {"median": np.median(times)}, "flights": flights}

    _, slower = ranked([summary(np.tile([0.2, 0.4], 10)), summary(0)])
    low, high = slower["against_best"]["time_s"]["interval"]
    assert 0.2 < low < 0.3 < high < 0.4


@pytest.mark.parametrize(("gap", "expected"), [(1.3, True), (0.6, False)])
def test_a_way_needs_room_and_may_lead_over_things(gap, expected):
    doorway = [(3, -2, 3, -gap / 2), (3, gap / 2, 3, 2), *ROOM[:1], *ROOM[2:]]
    assert has_a_way(world((6, 0, 2), walls=doorway), LIMITS, 0.45) is expected
    hedge = replace(world((6, 0, 2)), boxes=box((3, 0, 1.25), (1, 99, 2.5))[None])
    assert has_a_way(hedge, PilotSettings(max_height=2 + 2 * gap - 0.7).limits(3), 0.45) is expected


def test_a_dense_forest_stays_dense_inside_a_small_fence():
    limits = PilotSettings(fence_max_x=10, fence_min_y=-4, fence_max_y=4).limits(3)
    forests = [generate_world("dense", np.random.default_rng(seed), limits) for seed in range(10)]
    inside = [((f.trees[:, 0] < 10) & (np.abs(f.trees[:, 1]) < 4)).sum() for f in forests]
    assert np.mean(inside) > 0.6 * 80 / 9


def test_the_indoor_preset_flies_a_room(cli):
    preset = Path(__file__).parents[2] / "config" / "indoor.yaml"
    result = cli("fly", "demo", "--params", preset, "--layout", "pillars", "--episodes", 1, *ONE)
    assert result["arrived"] == 1 and result["peak_speed_m_s"] <= 1.5
