import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from policy_trt import PilotSettings
from policy_trt.geometry.path import Path, at_rest
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.selection import Selector
from policy_trt.policy.custom import rollout
from policy_trt.policy.proposal import Proposal

ENVELOPE = rollout.Envelope.within(speed=4, acceleration=8, jerk=np.inf)


def vectors(size):
    return st.tuples(*[st.floats(-size, size)] * 3).map(np.array)


def paths(start, course):
    knots, durations = rollout.rolled(start, course, ENVELOPE, facing=0.0)
    pairs = zip(knots, durations.tolist(), strict=True)
    return [Trajectory(Path.through([start, *ends], times)) for ends, times in pairs]


def cruising(velocity):
    return np.array([np.zeros(3), velocity, np.zeros(3)])


@given(st.floats(0, 3.8), vectors(1e4), st.booleans(), st.sampled_from([0, 5, 30]))
def test_the_limits_let_any_command_be_flown_that_does_not_turn_back(
    speed, command, is_velocity, jerk
):
    command[0] = abs(command[0])
    limits = PilotSettings(max_jerk=jerk).limits(4)
    start = cruising([speed, 0, 0]) + at_rest(np.array([0, 0, 15]))
    envelope = rollout.Envelope.within(limits.speed, limits.acceleration, limits.jerk)
    after = rollout.after_velocity if is_velocity else rollout.after_acceleration
    knots, durations = rollout.rolled(start, after(start, command, envelope), envelope, facing=0)
    proposal = Proposal.by_cost(start, knots, durations, np.zeros(len(knots)))
    assert Selector(limits, None).best_clear(proposal, start, 0).trajectory


@given(vectors(1), vectors(1))
def test_a_gentle_acceleration_is_flown_as_commanded(velocity, command):
    start = cruising(velocity)
    path = paths(start, rollout.after_acceleration(start, command, ENVELOPE))[0]
    assert_allclose([path.state(t)[2] for t in (0.1, 0.3, 0.5)], [command] * 3, atol=1e-6)


@given(vectors(0.4))
def test_a_velocity_is_reached(change):
    start = cruising([2, 0, 0])
    path = paths(start, rollout.after_velocity(start, start[1] + change, ENVELOPE))[0]
    assert_allclose(path.state(0.7)[1], start[1] + change, atol=1e-6)


@given(vectors(1), st.integers(0, 100))
def test_noisy_waypoints_are_followed_smoothly(acceleration, seed):
    start, times = cruising([2, 0, 0]), np.arange(1, 11)[:, None] * 0.1
    meant = start[1] * times + acceleration * times**2 / 2
    noisy = meant + np.random.default_rng(seed).uniform(-0.02, 0.02, meant.shape)
    (path,) = paths(start, rollout.WaypointFit(10, 0.1).course(start, noisy[None], ENVELOPE))
    assert_allclose([path.state(time)[0] for time in times[:, 0]], meant, atol=0.04)


@given(vectors(2), vectors(5), st.floats(-3, 3))
def test_a_detour_is_level_and_no_faster_than_the_command(velocity, command, facing):
    course = rollout.after_velocity(cruising(velocity), command, ENVELOPE)
    detours = rollout.with_detours(course, 0, facing).aims[len(course.aims) :]
    assert not detours[..., 2].any()
    assert (np.linalg.norm(detours, axis=2) <= np.linalg.norm(course.aims[0], axis=1) + 1e-9).all()
