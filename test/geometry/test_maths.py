import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.polynomial import polynomial
from numpy.testing import assert_allclose
from support.flying import fit

from policy_trt import PilotSettings
from policy_trt.geometry.frames import (
    quaternion_from_rotation,
    rotated,
    rotation_from_euler,
    rotation_from_quaternion,
)
from policy_trt.geometry.path import Path, quintic
from policy_trt.geometry.trajectory import Trajectory

states = arrays(float, (3, 3), elements=st.floats(-8, 8))
angles = st.floats(-np.pi, np.pi)


def states_of(trajectory, times):
    return np.stack([trajectory.state(time) for time in times.tolist()], axis=2)


@given(states, states, st.floats(0.3, 10))
def test_a_quintic_joins_its_two_states(start, end, duration):
    coefficients = quintic(start, end, duration).T
    for order in range(3):
        values = polynomial.polyval([0, duration], polynomial.polyder(coefficients, order))
        assert_allclose(values.T, [start[order], end[order]], atol=1e-7)


@given(states, states, st.floats(0, 0.5), st.floats(0.5, 2), st.floats(0.25, 2))
def test_a_brake_is_smooth_and_ends_at_rest_on_its_path(start, end, brake_after, brake_time, ramp):
    path = Trajectory(Path.through([start, end], [2.0]), start_time=7.0)
    braked = Trajectory(path.path, 7.0, brake_after, brake_time, ramp)
    times = np.linspace(7, 10, 6001)
    flown = states_of(braked, times)
    for order in (0, 1):
        slope = np.gradient(flown[order], times, axis=1)
        assert_allclose(slope[:, 1:-1], flown[order + 1][:, 1:-1], atol=0.05)
    assert_allclose(braked.state(10)[0], path.state(7 + brake_after + brake_time / 2)[0], atol=1e-9)
    assert not braked.state(braked.rest_time)[1:].any()


@given(st.integers(0, 10_000), st.floats(0.5, 7), st.floats(1, 12), st.floats(0, 0.25))
@example(3918, 4.0, 2.0, 0.25)  # peaks where the brake begins to fade
def test_fitted_paths_keep_the_limits_whenever_they_brake(seed, speed, acceleration, brake_at):
    rng = np.random.default_rng(seed)
    limits = PilotSettings(max_acceleration=acceleration, max_height=3, fence_max_x=6).limits(speed)
    start = np.array(
        [(0, 0, 2), (rng.uniform(0, limits.speed), 0, 0), rng.normal(0, 0.1 * acceleration, 3)]
    )
    ends = rng.normal([(8, 0, 2), (speed, 0, 0), (0, 0, 0)], [[3], [speed / 3], [1]], (15, 3, 3))
    for fitted in filter(None, (fit(limits, start, end, 10 / limits.speed) for end in ends)):
        trajectory = limits.braked(fitted, brake_at)
        position, velocity, change = states_of(
            trajectory, np.linspace(0, trajectory.rest_time, 400)
        )
        assert np.linalg.norm(velocity, axis=0).max() <= limits.speed
        assert np.linalg.norm(change, axis=0).max() <= acceleration
        assert all(map(limits.contains, position.T))


def top_jerk(trajectory):
    times = np.linspace(0, trajectory.rest_time + 0.01, 600)
    return np.linalg.norm(np.diff(states_of(trajectory, times)[2]) / np.diff(times), axis=0).max()


@given(st.integers(0, 10_000), st.floats(0.5, 7), st.floats(1, 40), st.floats(0, 0.25))
def test_paths_keep_the_jerk_limit_and_stop_no_later_whenever_they_brake(
    seed, speed, jerk, brake_at
):
    rng, limits = np.random.default_rng(seed), PilotSettings(max_jerk=jerk).limits(speed)
    start = np.array([(0, 0, 2), (rng.uniform(0, 0.9 * limits.speed), 0, 0), rng.normal(0, 0.3, 3)])
    ends = rng.normal([(8, 0, 2), (limits.speed, 0, 0), (0, 0, 0)], [[1], [0.3], [0.3]], (3, 3, 3))
    paths = [fit(limits, start, end, 10 / limits.speed) for end in ends]
    paths.append(limits.arrival(start, start[0] + rng.uniform((1, -1, -1), (7, 1, 1)), 0, 0))
    paths += [limits.straight_stop(*start[:2], 0), limits.glide(start[0], ends[0, 0] / 4, 0)]
    for path in filter(None, paths):
        braked = limits.braked(path, brake_at)
        assert max(top_jerk(path), top_jerk(braked)) <= jerk
        # The guard has checked the path up to here, in the path's own time.
        assert braked.brake_after + braked.brake_time / 2 <= path.brake_after + path.brake_time / 2


@given(st.floats(1, 100), st.floats(0.5, 30), st.floats(2, 20))
def test_the_speed_is_capped_so_that_the_stop_fits_the_cameras_range(jerk, acceleration, seen):
    settings = PilotSettings(max_jerk=jerk, max_acceleration=acceleration, depth_trusted_range=seen)
    limits = settings.limits(30)
    stop = limits.straight_stop(np.zeros(3), np.array([limits.speed, 0, 0]), 0)
    way = limits.speed * settings.depth_timeout + stop.state(stop.rest_time)[0, 0]
    assert 0.7 < way / (seen - settings.guard_radius) < 1


@given(angles, angles, angles)
def test_quaternions_round_trip(roll, pitch, yaw):
    rotation = rotation_from_euler(roll, pitch, yaw)
    assert_allclose(
        rotation_from_quaternion(quaternion_from_rotation(rotation)), rotation, atol=1e-9
    )


@given(angles, angles, angles, states, st.floats(0.9, 1.1))
def test_a_quaternion_turns_a_vector_as_its_matrix_does(roll, pitch, yaw, vectors, length):
    rotation = rotation_from_euler(roll, pitch, yaw)
    turned = rotated(length * quaternion_from_rotation(rotation), vectors[0])
    assert_allclose(turned, rotation @ vectors[0], atol=1e-9)
