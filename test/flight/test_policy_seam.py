"""The Pilot with a kind of policy that exists only here, and whose proposer is Python."""

import numpy as np
import onnx.parser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support.flying import START, Trip, assert_sound, world

from policy_trt import DepthFrame, InputError, Odometry, PilotSettings, Policy, State, make_pilot
from policy_trt.geometry.frames import quaternion_from_rotation, rotation_from_euler, shortened
from policy_trt.policy.kinds import KINDS, Kind
from policy_trt.policy.proposal import RATE_SPAN_S, Proposal, Proposer
from policy_trt.policy.spec import PolicySpec, Training
from policy_trt.runtime.onnx_runner import OnnxRunner

OPEN = np.full((45, 80), 20, np.float32)
FAR = START + np.array([30, 0, 0])


class Counting(Proposer):
    """Heads for the goal in two pieces. Its network adds 1 to its memory."""

    def __init__(self, spec):
        self._spec = spec

    def state(self, situation):
        self._spec.told.append(situation)
        return np.array([[situation.memory or 0]], np.float32)

    def proposal(self, outputs, situation):
        start = situation.start
        velocity = shortened(100 * (situation.goal - start[0]), 0.9 * situation.speed)
        first = np.array([(start[1] + velocity) / 2, velocity, np.zeros(3)])
        knots = np.array([[first, first + np.outer([2, 0, 0], velocity)]])
        proposal = Proposal.by_cost(start, knots, np.array([[1.0, 2.0]]), np.zeros(1))
        proposal.memory, proposal.yaw_rate = float(outputs[0]), self._spec.yaw_rate
        return proposal

    def case(self, pixels, situation):
        raise NotImplementedError


class CountingSpec(PolicySpec):
    policy: str = "counting"
    rate: float = 200
    yaw_rate: float | None = None
    told: list = []  # noqa: RUF012

    @property
    def training(self):
        return Training(9, 16, 90, 60, 20, 4, 4, 4, 8, rate_hz=self.rate)

    @property
    def input_shapes(self):
        return {"depth": (1, 1, 9, 16), "count": (1, 1)}

    @property
    def output_shapes(self):
        return {"next": (1, 1)}

    @property
    def joined_shapes(self):
        return (1, 1), (1,)

    def tensor_names(self, runner, source):
        return list(self.input_shapes), list(self.output_shapes)

    def checksum(self):
        return ""


@pytest.fixture(autouse=True, scope="module")
def its_kind():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(KINDS, "counting", Kind(CountingSpec, Counting, open_source=None))
        yield


def counting_policy(**values):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        counter (float[1,1,9,16] depth, float[1,1] count) => (float[1,1] next) <float one = {1}> {
            next = Add(count, one)
        }""")
    return Policy(CountingSpec(**values), OnnxRunner(model.SerializeToString(), threads=1))


def test_it_flies_to_the_goal_and_starts_each_flight_without_memory():
    policy = counting_policy()
    trip = Trip(policy, world(goal=(15, 0, 2))).go().fly(20, until=State.ARRIVED)
    assert_sound(trip.commands, trip.settings)
    first_flight = [situation.memory for situation in policy.spec.told]
    assert first_flight == [None, *range(1, len(first_flight))]
    trip.go(FAR).fly(1)
    assert [situation.memory for situation in policy.spec.told[len(first_flight) :]][:2] == [
        None,
        1,
    ]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["sound", "sound", "overtaken", "blank"]), min_size=3, max_size=12))
def test_memory_counts_only_the_results_that_were_acted_on(events):
    policy = counting_policy()
    pilot = make_pilot(policy, PilotSettings(depth_timeout=1))
    pilot.set_goal(0, FAR)
    acted_on = 0
    for step, event in enumerate(["sound", *events, "sound"]):
        now = step / 30
        pilot.receive_odometry(now, Odometry(now, START, np.array([0, 0, 0, 1.0]), np.zeros(3)))
        pilot.setpoint(now)
        pilot.receive_depth(now, DepthFrame(now, OPEN * (event != "blank")))
        job = pilot.take_job(now)
        job.run()
        if event == "overtaken":
            pilot.set_speed(now, 3)
        if plan := pilot.finish_job(now, job):
            acted_on += 1
            assert plan.proposal.memory == acted_on
    assert acted_on == events.count("sound") + 1


def test_it_is_stepped_at_its_own_rate():
    policy = counting_policy(rate=10)
    trip = Trip(policy).go().fly(1)
    before = len(policy.spec.told)
    trip.fly(3)
    assert len(policy.spec.told) - before == 30
    assert trip.states[-1] is State.FLYING


def test_a_rate_too_low_for_the_depth_timeout_is_refused_with_one_that_works():
    with pytest.raises(InputError, match=r"5 Hz.*Raise depth_timeout to 0\.41 s"):
        make_pilot(counting_policy(rate=5), PilotSettings())
    make_pilot(counting_policy(rate=5), PilotSettings(depth_timeout=0.41))


@pytest.mark.parametrize(("asked", "flown"), [(0.2, 0.2), (-50, -np.radians(20))])
def test_its_yaw_rate_is_flown_within_the_limit_and_ends_with_a_stop(asked, flown):
    trip = Trip(counting_policy(yaw_rate=asked), max_yaw_rate_deg=20).go().fly(0.6)
    assert trip.last.yaw_rate == pytest.approx(flown)
    trip.pilot.stop(trip.now)
    assert trip.fly(2).last.yaw_rate == pytest.approx(0, abs=1e-3)
    assert_sound(trip.commands, trip.settings)


def test_its_yaw_rate_cannot_turn_the_camera_off_the_path():
    trip = Trip(counting_policy(yaw_rate=1)).go().fly(4)
    assert np.degrees(trip.last.yaw) == pytest.approx(30, abs=0.5)
    assert trip.states[-1] is State.FLYING


@pytest.mark.parametrize("camera_roll_deg", [0, 180])
def test_it_is_told_the_bodys_attitude_and_rates_whatever_the_mounting(camera_roll_deg):
    policy = counting_policy()
    pilot = make_pilot(policy, PilotSettings(camera_roll_deg=camera_roll_deg, camera_pitch_deg=-20))
    pilot.set_goal(0, FAR)
    for now in np.arange(0, 0.3, 0.02):
        attitude = rotation_from_euler(yaw=0.2) @ rotation_from_euler(roll=0.5 * now)
        pilot.receive_odometry(
            now, Odometry(now, START, quaternion_from_rotation(attitude), np.zeros(3))
        )
        pilot.receive_depth(now, DepthFrame(now, OPEN))
        job = pilot.take_job(now)
        job.run()
        pilot.finish_job(now, job)
        pilot.setpoint(now)
    told = policy.spec.told[-1]
    earlier = attitude @ rotation_from_euler(roll=-0.5 * RATE_SPAN_S)
    assert_allclose(told.world_from_camera @ told.body_from_camera.T, attitude, atol=1e-6)
    assert_allclose(told.earlier_world_from_camera @ told.body_from_camera.T, earlier, atol=1e-5)


def test_the_upstream_profile_is_refused():
    with pytest.raises(InputError, match="is for YOPO"):
        make_pilot(counting_policy(), PilotSettings(profile="upstream"))
