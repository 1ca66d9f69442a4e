import numpy as np
import pytest
from support.flying import START, world

from policy_trt.sim.conditions import Conditions
from policy_trt.sim.environment import ForestEnv


def flown(seconds, velocity=(0, 0, 0), vehicle="realistic", place=None, **conditions):
    env = ForestEnv(place or world(), vehicle, conditions=Conditions(**conditions))
    env.reset(seed=0)
    seen, places = [], []
    for time in np.arange(0, seconds, 0.02):
        seen.append(
            env.step(np.array([*START + time * np.array(velocity), *velocity, *[0] * 5]))[0]
        )
        places.append(env.vehicle.position)
    return seen, np.array(places)


def test_a_steady_wind_holds_the_vehicle_off_its_setpoint_and_gusts_move_it_about():
    assert flown(4, wind=11.2)[1][-1] - START == pytest.approx([0, 0.35, 0], abs=0.01)
    assert 0.05 < flown(8, gusts=5)[1][:, :2].std(axis=0).min() < 0.2


def test_the_vehicle_follows_its_odometry_as_that_drifts_from_the_truth():
    seen, places = flown(5, (2, 0, 0), "ideal", drift=0.05)
    assert seen[-1]["position"] == pytest.approx((9.96, 0, 2), abs=0.01)
    assert np.linalg.norm(places[-1] - seen[-1]["position"]) == pytest.approx(0.5, abs=0.03)
    seen, places = flown(5, (2, 0, 0), "ideal", yaw_drift_deg=1)
    assert seen[-1]["position"] == pytest.approx((9.96, 0, 2), abs=0.01)
    assert places[-1][1] == pytest.approx(-np.radians(1) * 10**2 / 2, abs=0.03)


def test_late_odometry_is_stamped_rightly_and_late_depth_wrongly():
    wall = world(walls=[(10, -50, 10, 50)])
    last = flown(2, (2, 0, 0), "ideal", wall, odometry_delay=0.1, stamp_error=0.3)[0][-1]
    assert last["time"] - last["odometry_stamp"] == pytest.approx(0.1)
    assert last["position"][0] == pytest.approx(2 * (last["odometry_stamp"][0] - 0.02))
    taken_at = last["depth_stamp"][0] - 0.3
    assert last["depth"][40, 80] == pytest.approx(10 - 2 * (taken_at - 0.02), abs=0.01)


def test_a_mounting_error_moves_the_horizon():
    first_ground = [
        (flown(0.1, vehicle="ideal", pitch_error_deg=error)[0][-1]["depth"][:, 80] < 20).argmax()
        for error in (0, 5)
    ]
    assert first_ground[0] - first_ground[1] == pytest.approx(80 * np.radians(5), abs=1)


def test_false_readings_come_as_often_as_asked():
    def in_the_sky(**conditions):
        return np.array([each["depth"][:45] for each in flown(4, **conditions)[0]])

    assert not in_the_sky().any()
    assert np.count_nonzero(in_the_sky(dust=6)) / 200 == pytest.approx(3, rel=0.2)
    patches = in_the_sky(false_patches=10)
    assert 0 < patches.max() <= 1000
    assert np.count_nonzero(patches[..., 18:144]) < 0.25 * np.count_nonzero(patches)


def test_fly_takes_conditions_and_draws_a_world_with_height(cli, tmp_path):
    pytest.importorskip("matplotlib", reason="needs the plot extra")
    flight = ("fly", "demo", "--backend", "onnx", "--layout", "slope", "--episodes", 1)
    result = cli(*flight, "--condition", "image-width = 120", "--plot", tmp_path / "slope.png")
    assert result["conditions"]["image_width"] == 120 and result["arrived"] == 1
    assert (tmp_path / "slope.png").read_bytes().startswith(b"\x89PNG")
    for typed, message in (
        ("wnid=3", "did you mean `wind`"),
        ("wind", "Write it as wind=5"),
        ("wind=3", "Add --vehicle realistic"),
        ("drift=5", "less than or equal to 0.2"),
    ):
        assert message in cli(*flight, "--condition", typed, status=2)["error"]
