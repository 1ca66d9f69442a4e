"""Limits, braking and the guard on paths of several pieces."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import polynomial
from numpy.testing import assert_allclose
from support.flying import START, guard_over, world

from policy_trt import PilotSettings
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.geometry.path import MAX_PIECES, at_rest
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.perception import DepthReader
from policy_trt.navigation.selection import Selector
from policy_trt.policy.proposal import Proposal
from policy_trt.sim.depth_camera import DepthCamera

seeds = st.integers(0, 10_000)
EAST = np.array([1.0, 0, 0])


def weaving(rng, speed, roughness):
    """A candidate whose acceleration is drawn anew for each piece, with some pieces very short."""
    start = state = np.array([START, speed * EAST, np.zeros(3)])
    durations = np.append(rng.choice([0.05, 0.1, 0.3, 0.6], rng.integers(1, MAX_PIECES)), 2)
    knots = []
    for duration in durations:
        push = rng.normal(0, roughness * min(duration, 0.2), 3) * (duration < 2)
        position, velocity, before = state
        position = position + velocity * duration + (before / 3 + push / 6) * duration**2
        state = np.array([position, velocity + (before + push) * duration / 2, push])
        knots.append(state - at_rest(START))
    return Proposal.by_cost(start, np.array([knots]), durations[None], np.zeros(1))


def flown(trajectory, count=1500):
    times = np.linspace(0, trajectory.rest_time + 0.01, count)
    return times, np.array([trajectory.state(time) for time in times.tolist()])


@given(seeds)
def test_each_piece_is_a_polynomial_in_its_own_time(seed):
    rng = np.random.default_rng(seed)
    path = weaving(rng, 3, 5).path(0).moved(rotation_from_euler(yaw=1), rng.normal(0, 9, 3))
    piece = rng.integers(len(path.durations))
    own_time = rng.uniform(0, path.durations[piece])
    time = sum(path.durations[:piece]) + own_time
    rows = path.coefficients[piece].T
    expected = [polynomial.polyval(own_time, polynomial.polyder(rows, n)) for n in range(3)]
    assert_allclose(path.states(np.array([time]))[0], expected, atol=1e-7)
    assert_allclose(Trajectory(path).state(time), expected, atol=1e-7)
    joins = np.cumsum(path.durations[:-1])
    assert_allclose(path.states(joins - 1e-9), path.states(joins + 1e-9), atol=1e-5)


@given(seeds, st.sampled_from([0, 10, 30]), st.floats(0, 0.25))
def test_every_piece_keeps_the_limits_whenever_it_brakes(seed, jerk, brake_at):
    rng, limits = np.random.default_rng(seed), PilotSettings(max_jerk=jerk).limits(4)
    proposal = weaving(rng, rng.uniform(1, 3.8), rng.choice([1, 5, 20]))
    start = proposal.start + rng.normal(0, [[0.1], [0.03], [0.2]], (3, 3))
    fitted = Selector(limits, None).best_clear(proposal, start, 0).trajectory
    if fitted is None:
        return
    assert_allclose(fitted.state(0), start, atol=1e-9)
    times, states = flown(limits.braked(fitted, brake_at))
    assert np.linalg.norm(states[:, 1], axis=1).max() <= limits.speed
    assert np.linalg.norm(states[:, 2], axis=1).max() <= limits.acceleration
    assert np.linalg.norm(np.diff(states[:, 2], axis=0), axis=1).max() <= limits.jerk * times[1]
    assert all(map(limits.contains, states[:, 0]))


@pytest.mark.parametrize("seed", range(10))
def test_a_path_within_the_limits_is_flown_as_proposed(seed):
    proposal, limits = weaving(np.random.default_rng(seed), 2, 0.5), PilotSettings().limits(4)
    fitted = Selector(limits, None).best_clear(proposal, proposal.start, 0).trajectory
    assert_allclose(fitted.path.points(30), proposal.path(0).points(30), atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_a_start_that_has_moved_on_gives_a_short_first_piece_no_jolt(seed):
    proposal, limits = weaving(np.random.default_rng(seed), 2, 0), PilotSettings().limits(4)
    start = proposal.start + np.array([(0.05, 0, 0), (0, 0.1, 0), (0, 0, 0)])
    path = Selector(limits, None).best_clear(proposal, start, 0).trajectory.path
    assert np.abs(path.states(np.linspace(0, path.duration, 500))[:, 2]).max() < 0.25


def guard_before(policy, trees):
    camera, surroundings, pose = DepthCamera(), Surroundings(), Pose(START, np.eye(3))
    reader = DepthReader(policy.spec, camera.camera, PilotSettings().depth_rules())
    surroundings.update(reader.view(camera.render(world(trees=trees), pose), pose))
    surroundings.vouch(START, 0.8)
    return guard_over(surroundings, 0.4, 0.6, body_radius=0.2)


def through(offsets, durations, speed=3.0):
    knots = np.array([[(offset, speed * EAST, np.zeros(3)) for offset in offsets]], float)
    start = np.array([START, speed * EAST, np.zeros(3)])
    return Proposal.by_cost(start, knots, np.array([durations], float), np.zeros(1))


@pytest.mark.parametrize(("side", "is_clear"), [(0.3, False), (-0.3, True)])
def test_the_guard_follows_a_later_piece(demo_policy, side, is_clear):
    proposal = through([(0.3, 0, 0), (3, side, 0), (6, side, 0)], [0.1, 0.9, 1])
    guard = guard_before(demo_policy, [(1.9, 0.6, 0.1)])
    plan = Selector(PilotSettings().limits(4), guard).best_clear(proposal, proposal.start, 0)
    assert (plan.trajectory is not None) == is_clear


@pytest.mark.parametrize("distance", np.linspace(0.8, 1.5, 8))
def test_a_very_long_path_does_not_step_over_a_pole(demo_policy, distance):
    proposal, limits = through([(90, 0, 0)], [30]), PilotSettings().limits(4)
    for trees, is_clear in (([], True), ([(distance, 0.35, 0.05)], False)):
        plan = Selector(limits, guard_before(demo_policy, trees)).best_clear(
            proposal, proposal.start, 0
        )
        assert (plan.trajectory is not None) == is_clear


def test_what_the_policy_refuses_is_left_to_the_guard_and_not_flown_without_one(demo_policy):
    refused, limits = replace(through([(6, 0, 0)], [2]), accepted=0), PilotSettings().limits(4)
    guarded = Selector(limits, guard_before(demo_policy, []))
    assert guarded.best_clear(refused, refused.start, 0).trajectory
    assert Selector(limits, None).best_clear(refused, refused.start, 0).trajectory is None


def test_too_many_pieces_or_a_missing_candidate_are_refused_not_read():
    selector = Selector(PilotSettings().limits(4), None)
    long = through([(1, 0, 0)] * (MAX_PIECES + 1), [1] * (MAX_PIECES + 1))
    with pytest.raises(ValueError, match="pieces"):
        selector.best_clear(long, long.start, 0)
    with pytest.raises(ValueError, match="not there"):
        selector.best_clear(replace(through([(6, 0, 0)], [2]), order=[1]), long.start, 0)
