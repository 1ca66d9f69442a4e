import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support.custom_policies import proposer_with

from policy_trt import PilotSettings
from policy_trt.geometry.frames import rotation_from_euler
from policy_trt.geometry.path import at_rest
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.selection import Selector
from policy_trt.policy.proposal import Situation

VELOCITY = proposer_with({}, {"command_velocity_world": (1, 3)})
ACCELERATION = proposer_with({}, {"command_acceleration_world": (1, 3)})
WAYPOINTS = proposer_with({}, {"waypoints_world": (1, 1, 10, 3)}, waypoint_period=0.1)


def vectors(size):
    return st.tuples(*[st.floats(-size, size)] * 3).map(np.array)


def cruising(velocity):
    return np.array([np.zeros(3), velocity, np.zeros(3)])


def proposed(proposer, start, command, acceleration=8, jerk=np.inf, facing=0):
    situation = Situation.level(start, np.zeros(3), 4)
    situation.max_acceleration, situation.max_jerk = acceleration, jerk
    situation.world_from_camera = rotation_from_euler(yaw=facing)
    return proposer.proposal(command, situation)


def first_path(*arguments):
    return Trajectory(proposed(*arguments).path(0))


@given(st.floats(0, 3.8), vectors(1e4), st.booleans(), st.sampled_from([0, 5, 30]))
def test_the_limits_let_any_command_be_flown_that_does_not_turn_back(
    speed, command, is_velocity, jerk
):
    command[0] = abs(command[0])
    limits = PilotSettings(max_jerk=jerk).limits(4)
    start = cruising([speed, 0, 0]) + at_rest(np.array([0, 0, 15]))
    proposer = VELOCITY if is_velocity else ACCELERATION
    proposal = proposed(proposer, start, command, limits.acceleration, limits.jerk)
    assert Selector(limits, None).best_clear(proposal, start, 0).trajectory


@given(vectors(1), vectors(1))
def test_a_gentle_acceleration_is_flown_as_commanded(velocity, command):
    path = first_path(ACCELERATION, cruising(velocity), command)
    assert_allclose([path.state(t)[2] for t in (0.1, 0.3, 0.5)], [command] * 3, atol=1e-6)


@given(vectors(0.4))
def test_a_velocity_is_reached(change):
    start = cruising([2, 0, 0])
    path = first_path(VELOCITY, start, start[1] + change)
    assert_allclose(path.state(0.7)[1], start[1] + change, atol=1e-6)


@given(vectors(1), st.integers(0, 100))
def test_noisy_waypoints_are_followed_smoothly(acceleration, seed):
    start, times = cruising([2, 0, 0]), np.arange(1, 11)[:, None] * 0.1
    meant = start[1] * times + acceleration * times**2 / 2
    noisy = meant + np.random.default_rng(seed).uniform(-0.02, 0.02, meant.shape)
    path = first_path(WAYPOINTS, start, noisy)
    assert_allclose([path.state(time)[0] for time in times[:, 0]], meant, atol=0.04)


@given(vectors(1), st.floats(-3, 3))
def test_a_detour_is_level_and_no_faster_than_the_command(command, facing):
    proposal = proposed(VELOCITY, cruising([0, 0, 0]), command, facing=facing)
    # The last piece is the way on, which picks up speed.
    velocities = proposal.knots[proposal.accepted :, :-1, 1]
    assert len(velocities) == 6 and not velocities[..., 2].any()
    assert np.linalg.norm(velocities, axis=2).max() <= np.linalg.norm(command) + 1e-6
