"""A custom policy that looks at the map, and at no image."""

import numpy as np
import pytest

pytest.importorskip("gymnasium", reason="needs the sim extra")
pytest.importorskip("onnx", reason="needs the convert extra")

from support import graphs
from support.custom_policies import bundle_of
from support.flying import Trip, world

from policy_trt import InputError, State, load_policy
from policy_trt.policy.model import Policy
from policy_trt.sim.world import World
from policy_trt.workflows.fly.sensor_cases import MID_360

RAYS = {"ray_elevations_deg": [0, 20], "ray_range": 6}
# It heads for the goal. The other inputs are there to be read by the test.
MODEL = """(float[1,2,4] rays_world, float[1,2,8] movers_level, float[1,1] height_above_ground,
    float[1,3] goal_level, float[1,1] speed) => (float[1,3] command_velocity_level) {
    distance = ReduceL2(goal_level)
    direction = Div(goal_level, distance)
    command_velocity_level = Mul(direction, speed) }"""


@pytest.fixture
def watched(tmp_path, few_frames):
    """The policy, and what it was last given."""
    policy = load_policy(bundle_of(graphs.write(tmp_path / "m.onnx", MODEL), **RAYS), "onnx")
    given = {}

    class Watched(Policy):
        _may_bypass_infer = False

        def infer(self, depth, state):
            given.update(self._feeds(depth, state))
            return super().infer(depth, state)

    return Watched(policy.spec, policy.runner), given


def test_rays_and_height_are_the_true_ones(watched):
    policy, given = watched
    place = world((20, 0, 2), walls=[[-5, 3, 30, 3.3]])
    trip = Trip(policy, place, sensors={"mid": MID_360}, speed=3).go().fly(4)
    left = 3 - trip.position[1]
    expected = [[6, left, 6, 6], [6, left / np.cos(np.radians(20)), 6, 6]]
    assert given["rays_world"][0] == pytest.approx(np.array(expected), abs=0.25)
    assert given["height_above_ground"][0, 0] == pytest.approx(trip.position[2], abs=0.2)
    assert not given["movers_level"].any() and "depth" not in given
    trip.fly(10, until=State.ARRIVED)


def test_a_walker_is_given_with_its_offset_and_velocity(watched):
    policy, given = watched
    start, walker = np.array([0, 0, 1.5]), np.array([[8, 3, -8, 3, 1.0, 1e4]])
    place = World(start, np.array([30, 0, 1.5]), people=walker)
    trip = Trip(policy, place, sensors={"mid": MID_360}, speed=1).go().fly(4)
    seen, none = given["movers_level"][0]
    assert seen[:2] == pytest.approx([4, 3] - trip.position[:2], abs=0.5)
    assert seen[3:5] == pytest.approx([-1, 0], abs=0.3) and not none.any()


@pytest.mark.parametrize(
    ("config", "cause"),
    [({"ray_range": 4}, "ray_elevations_deg"), (RAYS | {"ray_elevations_deg": [0]}, "a row for")],
)
def test_rays_that_the_config_does_not_describe_are_refused(tmp_path, config, cause):
    with pytest.raises(InputError, match=cause):
        bundle_of(graphs.write(tmp_path / "m.onnx", MODEL), **config)


@pytest.mark.gpu
def test_it_flies_on_an_engine_though_it_has_no_image(tmp_path, few_frames):
    bundle = bundle_of(graphs.write(tmp_path / "m.onnx", MODEL), **RAYS)
    with load_policy(bundle, "tensorrt") as policy:
        trip = Trip(policy, world((12, 0, 2)), sensors={"mid": MID_360}, speed=3)
        trip.go().fly(10, until=State.ARRIVED)
    assert trip.speeds.max() > 2.5
