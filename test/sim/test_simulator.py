import gzip
import json

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support.flying import START, world

from policy_trt.errors import InputError
from policy_trt.geometry.frames import rotation_from_quaternion
from policy_trt.sim.depth_camera import DEFAULT_CAMERA, DepthCamera
from policy_trt.sim.environment import ForestEnv
from policy_trt.sim.layouts import generate_world
from policy_trt.sim.scenes import random_pose
from policy_trt.sim.worlds_file import read_worlds


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized", "ignore:.*Box observation space")
@pytest.mark.parametrize("vehicle", ["ideal", "realistic"])
def test_the_environment_passes_gymnasiums_checker(vehicle):
    env = ForestEnv("walls", vehicle)
    check_env(env, skip_render_check=True)
    assert env.reset(seed=1)[0] in env.observation_space


@pytest.mark.parametrize("seed", range(4))
def test_every_pixel_lies_on_a_surface_with_nothing_before_it(seed):
    rng = np.random.default_rng(seed)
    place = generate_world("walls" if seed % 2 else "dense", rng)
    pose = random_pose(place, rng)
    depth = DepthCamera().render(place, pose)[::9, ::7].ravel()
    rays = (pose.rotation @ DEFAULT_CAMERA.rays()[:, ::9, ::7].reshape(3, -1)).T
    for ray, reading in zip(rays, depth, strict=True):
        assert reading == 20 or abs(place.clearance(pose.position + reading * ray)) < 0.03
        assert (
            min(place.clearance(pose.position + s * reading * ray) for s in np.linspace(0, 1, 12))
            > -0.03
        )


def test_the_ideal_vehicle_is_where_it_is_told_and_collides_at_20_cm():
    env = ForestEnv(world(trees=[(3, 0, 0.5)]))
    env.reset(seed=0)
    seen, _, collided, _, _ = env.step(np.array([2.25, 0, 2, 1, 0, 0, 9.81, 0, 0, 0, 0]))
    assert not collided
    np.testing.assert_array_equal(seen["position"], (2.25, 0, 2))
    thrust = rotation_from_quaternion(seen["orientation_xyzw"])[:, 2]
    np.testing.assert_allclose(thrust, np.array([1, 0, 1]) / np.sqrt(2), atol=1e-9)
    assert env.step(np.array([2.35, 0, 2, *np.zeros(8)]))[2]


def test_the_realistic_vehicle_lags_and_its_camera_is_late_and_holed():
    env, target = ForestEnv(world(), "realistic"), np.array([1, 0, 2, *np.zeros(8)])
    env.reset(seed=0)
    seen = [env.step(target)[0] for _ in range(200)]
    assert np.linalg.norm(seen[4]["position"] - START) < 0.05
    np.testing.assert_allclose(seen[-1]["position"], target[:3], atol=0.01)
    assert min(s["time"][0] - s["depth_stamp"][0] for s in seen) == pytest.approx(0.06)
    assert 0.01 < np.mean(seen[-1]["depth"][70:] == 0) < 0.2


def test_worlds_files(tmp_path):
    path, entry = (
        tmp_path / "w.json",
        {"start": [0, 0, 2], "goal": [9, 0, 2], "trees": [[4, 0, 0.2]]},
    )
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_text(json.dumps([entry]), encoding)
        assert read_worlds(path)[0].clearance(np.array([3.0, 0, 2])) == pytest.approx(0.8)
    for text, message in (
        (
            json.dumps([entry, {**entry, "tres": []}]),
            "world 1: `tres` is unknown .did you mean `trees`",
        ),
        (json.dumps({**entry, "trees": [[4, 0, -1]]}), "greater than 0"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "no world"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read_worlds(path)

    packed, whole = tmp_path / "w.json.gz", gzip.compress(json.dumps(entry).encode())
    packed.write_bytes(whole)
    assert len(read_worlds(packed)) == 1
    for content, message in ((whole[:-9], "not valid"), (gzip.compress(bytes(40 << 20)), "32 MiB")):
        packed.write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_worlds(packed)
