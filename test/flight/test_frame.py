"""A frame's one native call, and what the Pilot does with a plan that was made without its lock."""

import sys
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.flying import START, Trip, assert_sound, world

from policy_trt import DepthFrame, Odometry, PilotSettings, Policy, State, load_policy, make_pilot
from policy_trt.flight.pilot import TRANSITIONS, Phase
from policy_trt.navigation.selection import Selector
from policy_trt.workflows.bench.course import Course
from policy_trt.workflows.bench.scene import forest

LEVEL, OPEN = np.array([0, 0, 0, 1.0]), np.full((90, 160), 20, np.float32)


class ThroughInfer(Policy):
    _may_bypass_infer = False


@pytest.fixture(scope="module")
def course(demo_policy):
    return Course.flown(demo_policy, PilotSettings(), forest(PilotSettings(), (160, 120)))


def jobs_of(policy, course):
    pilot = make_pilot(policy, course.settings)
    for step in course.steps:
        step.begin(pilot)
        if (job := step.plan(pilot)) and job.findings.plan:
            yield job


@pytest.mark.parametrize("backend", ["onnx", pytest.param("tensorrt", marks=pytest.mark.gpu)])
def test_running_the_engine_in_place_plans_as_infer_does(backend, course):
    with load_policy("demo", backend, threads=1) as policy:
        assert callable(policy.engine().runs) == (backend == "onnx")
        slow = ThroughInfer(policy.spec, policy.runner)
        ours, theirs = ([j.findings.plan for j in jobs_of(p, course)] for p in (policy, slow))
    assert len(ours) == len(theirs) > 100
    for plan, other in zip(ours, theirs, strict=True):
        assert plan.candidate == other.candidate
        assert_array_equal(plan.proposal.knots, other.proposal.knots)


@pytest.mark.gpu
def test_a_closed_engine_is_a_fault_and_is_not_launched():
    with load_policy("demo", "tensorrt") as policy:
        trip = Trip(policy).go().fly(1)
    assert trip.fly(0.2).state is State.INFERENCE_ERROR and "closed" in trip.pilot.status.reason


def test_the_native_call_chooses_as_its_parts_do(demo_policy, course):
    flown = 0
    for job in jobs_of(demo_policy, course):
        request, plan = job.request, job.findings.plan
        # The frame has since been added to the map, which can only show more to be free.
        again = Selector(request.limits, request.guard).best_clear(
            plan.proposal, np.array(request.start), request.time
        )
        if plan.trajectory and again.candidate == plan.candidate:
            flown += 1
            assert_allclose(again.trajectory.path.coefficients, plan.trajectory.path.coefficients)
            assert again.trajectory.rest_time == plan.trajectory.rest_time
    assert flown > 0.95 * len(course.steps)


def test_cruise_makes_few_python_calls(demo_policy, course):
    def counted(*calls):
        events = []
        sys.setprofile(lambda frame, event, _: events.append(event))
        try:
            results = [call() for call in calls]
        finally:
            sys.setprofile(None)
        # Each of `calls` is one too many, and on some Pythons so is the list.
        return events.count("call") - len(calls), results[-1]

    pilot, ticks, frames = make_pilot(demo_policy, course.settings), [], []
    for step in course.steps:
        now = step.odometry.stamp
        step.begin(pilot)
        ticks.append(counted(lambda now=now: pilot.setpoint(now + 1e-9))[0])
        frames.append(counted(lambda step=step: step.plan(pilot))[0] - 1)
    assert np.median(frames) <= 75 and np.median(ticks) <= 35


class Cruising:
    """A vehicle that is always on its setpoint, and whose jobs take as long as a test says."""

    def __init__(self, policy, **settings):
        self.settings, self.now, self.commands = PilotSettings(**settings), 0.0, []
        self.pilot = make_pilot(policy, self.settings)
        self.pilot.set_goal(0, START + np.array([900, 0, 0]))
        self.tick()

    def tick(self):
        self.now += 0.02
        last = self.commands[-1] if self.commands else np.append(START, np.zeros(8))
        position = last[:3] + 0.02 * last[3:6]
        self.pilot.receive_odometry(self.now, Odometry(self.now, position, LEVEL, last[3:6]))
        if setpoint := self.pilot.setpoint(self.now):
            self.commands.append(setpoint.as_vector())

    def frame(self, ticks=1, meanwhile=lambda: None, submit=None):
        self.pilot.receive_depth(self.now, DepthFrame(self.now, OPEN))
        self.job = job = self.pilot.take_job(self.now)
        job.run()
        meanwhile()
        for _ in range(ticks):
            self.tick()
        plan = self.pilot.finish_job(self.now, job)
        job.follow_up(submit)
        return plan


def test_a_slow_backends_plans_take_over_smoothly(demo_policy):
    vehicle = Cruising(demo_policy, max_jerk=10)
    for _ in range(60):
        vehicle.frame(ticks=4)
    assert_sound(vehicle.commands[20:], vehicle.settings)
    assert vehicle.commands[-1][3] > 2.5


def test_a_backend_whose_time_varies_still_flies(demo_policy):
    vehicle = Cruising(demo_policy)
    for ticks in np.random.default_rng(0).integers(1, 6, 100):
        vehicle.frame(ticks)
    commands = np.array(vehicle.commands)
    steps = [
        np.linalg.norm(b[:3] - a[:3] - 0.01 * (a[3:6] + b[3:6])) for a, b in pairwise(commands)
    ]
    assert max(steps) < 0.005 and commands[-100:, 3].mean() > 2.5


@pytest.mark.parametrize("change", ["stop", "slow down", "new goal"])
def test_a_plan_is_dropped_if_what_it_answered_has_changed(demo_policy, change):
    vehicle = Cruising(demo_policy)
    pilot = vehicle.pilot
    assert [vehicle.frame() for _ in range(60)][-1].trajectory
    changes = {
        "stop": lambda: pilot.stop(vehicle.now),
        "slow down": lambda: pilot.set_speed(vehicle.now, 1),
        "new goal": lambda: pilot.start_mission(vehicle.now, [(-90, 0, 2)]),
    }
    assert vehicle.frame(meanwhile=changes[change]) is None
    assert pilot.path_ahead()[0] is not vehicle.job.findings.plan.trajectory


def test_no_plan_waits_for_a_route_and_only_one_is_searched_at_a_time(demo_policy):
    vehicle, searches = Cruising(demo_policy), []
    plans = [vehicle.frame(submit=searches.append) for _ in range(60)]
    assert all(plan.trajectory for plan in plans[5:])
    assert len(searches) == 1 and vehicle.job.awaits_route and not len(vehicle.pilot.sight().route)
    searches.pop()()
    vehicle.frame(submit=searches.append)
    assert len(vehicle.pilot.sight().route) and len(searches) == 1


def test_the_phases_of_a_flight(demo_policy):
    trip, seen = Trip(demo_policy, world(goal=(4, 0, 2)), "realistic"), []

    def note():
        seen.append(trip.pilot.phase)

    trip.fly(0.1), note()
    trip.pilot.set_control(trip.now, False), note()
    trip.pilot.set_control(trip.now, True), note()
    trip.go().fly(0.5), note()
    trip.fly(9, until=State.ARRIVED), note()
    trip.pilot.distrust_odometry(trip.now, "a test"), note()
    assert [phase.name for phase in seen] == [
        *("IDLE", "STANDBY", "HOLDING", "FLYING", "HOLDING", "SILENT")
    ]
    assert {after for _, after in TRANSITIONS.values()} == set(Phase)
