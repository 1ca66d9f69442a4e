"""The handover against a model of each autopilot, with events in random order."""

import math
import random

import numpy as np
import pytest

from policy_trt.flight.control.offboard import AutopilotHandover, Instant, Mode, Purpose, Terms
from policy_trt.flight.messages import READY, STANDBY, Setpoint, State, Status
from policy_trt.geometry.path import Path
from policy_trt.geometry.trajectory import Trajectory

STEP_S, OFFBOARD_LOSS_S = 0.04, 1.0
CRUISE = np.array([3.0, 0.0, 0.0])
# How often the mode is reported, and the mode in which the autopilot obeys.
AUTOPILOTS = {
    "px4": (0.5, Mode.OFFBOARD),
    "mavros": (1.0, Mode.OFFBOARD),
    "ardupilot": (1.0, Mode.GUIDED),
}
TROUBLES = ("link", "reports", "stall", "depth", "odometry")


class CruisingPilot:
    """Cruises whenever it has a goal, which leaves every stop to the handover."""

    _STOP = Trajectory(Path.straight(np.zeros(3), CRUISE, 1.2), brake_after=0, brake_time=1.2)
    _HOLD = Trajectory.hold(np.zeros(3), 0.0)

    def __init__(self, troubles):
        self.has_control = self.has_goal = self.is_broken = False
        self._troubles = troubles

    @property
    def status(self):
        return READY if self.has_control else STANDBY

    def vehicle_position(self):
        return (-0.5, 0.0, 0.0)

    def set_control(self, now, granted):
        assert not self.is_broken
        self.has_control, self.has_goal = granted, False

    def setpoint(self, now):
        assert not self.is_broken
        if self.has_control and "odometry" not in self._troubles:
            return Setpoint(np.zeros(3), CRUISE * self.has_goal, np.zeros(3), 0.0, 0.0)
        return None

    def standby_setpoint(self):
        is_sound = not {"depth", "odometry"} & self._troubles.keys()
        return Setpoint(np.zeros(3), CRUISE, CRUISE, 0.0, 1.0) if is_sound else None

    def path_ahead(self):
        return self._STOP if self.has_goal else self._HOLD, 0.0


class Flight:
    """An autopilot, its link and the node. Each step asserts the promise."""

    def __init__(self, autopilot):
        self.tells_at_once, (self.period, self.our_mode) = autopilot == "px4", AUTOPILOTS[autopilot]
        self.steps, self.troubles = 0, {}
        self.is_selected = self.obeys = self.heard_of_a_change = False
        self.heartbeat_at = self.left_at = self.told_at = -math.inf
        self.start_node()

    @property
    def at(self):
        return Instant(self.steps * STEP_S, self.steps * STEP_S)

    def start_node(self):
        self.pilot, self.backlog, self.last = CruisingPilot(self.troubles), [], None
        self.handover = AutopilotHandover(self.pilot, self.period, self.at)

    def break_pilot(self):
        self.pilot.is_broken = True
        self.handover.abandon_pilot()

    def send_goal(self):
        self.pilot.has_goal = self.handover.has_control

    def select(self, ours=True):
        if self._is_fed() or not ours:
            self.is_selected = ours
            self._put_in_force(ours)

    def _is_fed(self):
        return self.our_mode is Mode.GUIDED or self.at.now - self.heartbeat_at < OFFBOARD_LOSS_S

    def _put_in_force(self, obeys):
        self.obeys, self.left_at = obeys, self.at.now
        if self.tells_at_once:
            self._report()

    def _report(self):
        if not {"link", "reports"} & self.troubles.keys():
            other = Mode.SUSPENDED if self.is_selected else Mode.OTHER
            other = Mode.NOT_GUIDED if self.our_mode is Mode.GUIDED else other
            self.backlog.append(self.our_mode if self.obeys else other)

    def run(self, seconds):
        for _ in range(round(seconds / STEP_S)):
            self.steps += 1
            for name in [name for name, end in self.troubles.items() if end < self.at.now]:
                del self.troubles[name]
            if self.obeys and not self._is_fed():
                self._put_in_force(False)
            if self.steps % int(self.period / STEP_S) == 0:
                self._report()
            if not {"link", "odometry"} & self.troubles.keys():
                self.backlog.append(None)
            if "stall" not in self.troubles:
                self._run_node()

    def _run_node(self):
        # After a stall, a tick may come when only the oldest messages have been taken.
        for mode in self.backlog[:8]:
            if mode is None:
                self.handover.hear_odometry(self.at, 0.0)
            else:
                self.handover.hear_mode(self.at, mode)
                self.heard_of_a_change |= mode is not self.our_mode
                self.told, self.told_at = mode, self.at.now
        del self.backlog[:8]
        command, self.previous = self.handover.tick(self.at), self.last
        self.last = command
        if command is not None:
            self._check(command)
        elif self.previous and self.our_mode is Mode.GUIDED and self.told is Mode.GUIDED:
            assert self.previous.purpose is Purpose.HALT or self.heard_of_a_change, "no halt"
        self.heard_of_a_change = False

    def _check(self, command):
        setpoint, silence = command.setpoint, self.at.now - self.told_at
        if command.purpose is Purpose.OFFER:
            assert not setpoint.as_vector()[3:9].any() and not setpoint.yaw_rate
            assert self.told is Mode.OTHER and silence < 1.5 * self.period
            assert self.pilot.standby_setpoint() and not self.pilot.is_broken
        else:
            assert self.told is self.our_mode, "a setpoint would fight another mode"
            is_halt = command.purpose is Purpose.HALT
            assert is_halt or silence < 3 * self.period + 1.5, "it flies on in an unknown mode"
        if "link" not in self.troubles:
            self.heartbeat_at = self.at.now
            if self.is_selected and not self.obeys:
                # No one can know of a failsafe that began just after a report.
                assert self.at.now - self.left_at <= silence < 0.45, (
                    "a heartbeat ended the failsafe"
                )
                self._put_in_force(True)

    def hand_over_and_set_off(self):
        self.select(ours=False)
        self.run(2.5)
        assert self.handover.status(self.at) == STANDBY
        self.select()
        self.run(1.1)
        assert self.handover.has_control and not self.last.setpoint.velocity.any()
        self.send_goal()
        self.run(0.2)
        assert self.obeys and self.last.setpoint.velocity.any()


@pytest.mark.parametrize("autopilot", AUTOPILOTS)
def test_the_promise_holds_in_any_order_of_events_and_a_new_handover_still_works(autopilot):
    for seed in range(120):
        print("seed", seed)
        rng, flight = random.Random(seed), Flight(autopilot)
        flight.hand_over_and_set_off()
        for _ in range(25):
            event = rng.choice([*TROUBLES, *["ours", "other", "goal"] * 2, "restart", "error"])
            if event in TROUBLES:
                flight.troubles[event] = flight.at.now + rng.choice([0.3, 0.55, 0.7, 1.1, 1.6, 4])
            elif event in ("ours", "other"):
                flight.select(event == "ours")
            else:
                acts = {"goal": flight.send_goal, "restart": flight.start_node}
                acts.get(event, flight.break_pilot)()
            flight.run(rng.choice([0.08, 0.2, 0.5, 0.8, 1.3]))
        flight.run(4.1)
        if flight.pilot.is_broken:
            assert flight.last is None
            flight.start_node()
        flight.hand_over_and_set_off()


@pytest.mark.parametrize("autopilot", AUTOPILOTS)
@pytest.mark.parametrize("trouble", ["reports", "link", "error"])
def test_it_falls_silent_only_after_a_setpoint_at_rest(autopilot, trouble):
    flight = Flight(autopilot)
    flight.hand_over_and_set_off()
    flight.troubles[trouble], began, flown = math.inf, flight.at.now, None
    if trouble == "error":
        flight.break_pilot()
    while flight.last is not None:
        assert flight.at.now - began < 3 * flight.period + 1.6
        flown = flight.last.flown or flown
        flight.run(STEP_S)
    assert not (flown.velocity.any() or flight.previous.setpoint.velocity.any())
    assert flown.position[0] == pytest.approx(1.8)
    expected = State.STOPPED if trouble == "error" else State.MODE_UNKNOWN
    assert flight.handover.status(flight.at).state is expected


def test_offboard_that_another_program_keeps_up_is_taken_over_once_no_failsafe_has_come():
    handover = AutopilotHandover(CruisingPilot({}), 0.5, Instant(0, 0))
    sent_at = []
    for at in (Instant(step / 10, step / 10) for step in range(40)):
        handover.hear_mode(at, Mode.OFFBOARD)
        if handover.tick(at):
            sent_at.append(at.now)
    assert 2 < sent_at[0] < 2.5
    assert handover.has_control


@pytest.mark.parametrize("autopilot", AUTOPILOTS)
def test_an_objection_ends_the_flight_with_its_stop_and_holds_until_it_is_withdrawn(autopilot):
    flight, objection = Flight(autopilot), Status(State.STANDBY, "set something")
    flight.hand_over_and_set_off()
    flight.handover.hear_terms(flight.at, Terms(objection=objection))
    flight.run(1.3)
    assert flight.last.setpoint.position[0] == pytest.approx(1.8)
    flight.run(0.3)
    for ours in (True, False):
        flight.select(ours)
        for _ in range(80):
            flight.run(STEP_S)
            assert flight.last is None
        assert flight.handover.status(flight.at) == objection
    flight.handover.hear_terms(flight.at, Terms())
    flight.hand_over_and_set_off()


def test_streams_that_falter_while_the_parameters_are_read_raise_no_fault(monkeypatch):
    flight, late = Flight("ardupilot"), Status(State.ODOMETRY_LATE, "no odometry")
    monkeypatch.setattr(CruisingPilot, "status", late)
    flight.handover.hear_terms(flight.at, Terms(objection=Status(State.WAITING, "not read yet")))
    assert flight.handover.status(flight.at) == Status(State.WAITING, "no odometry")
    flight.handover.hear_terms(flight.at, Terms())
    assert flight.handover.status(flight.at) == late


def test_guided_is_steered_by_a_velocity_towards_its_setpoint():
    flight = Flight("ardupilot")
    flight.handover.hear_terms(flight.at, Terms(position_gain=0.8))
    flight.hand_over_and_set_off()
    assert flight.last.steering == pytest.approx(CRUISE + np.array([0.4, 0, 0]))


@pytest.mark.parametrize("autopilot", AUTOPILOTS)
def test_heartbeats_that_come_long_before_any_odometry_raise_no_fault(autopilot):
    flight = Flight(autopilot)
    flight.troubles["odometry"] = 8.3
    while flight.at.now < 12:
        flight.run(STEP_S)
        assert not flight.handover.status(flight.at).state.is_fault
    flight.hand_over_and_set_off()


def test_a_heartbeat_sent_into_a_broken_link_is_dated_to_the_last_contact():
    flight = Flight("px4")
    flight.hand_over_and_set_off()
    contact_time = flight.at.now
    assert flight.last.contact_time == contact_time
    flight.troubles["link"] = math.inf
    flight.run(0.4)
    assert flight.last.contact_time == pytest.approx(contact_time)
