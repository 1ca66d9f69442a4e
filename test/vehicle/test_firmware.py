"""What follows from an autopilot's parameters."""

import math

import pytest

from policy_trt.flight.messages import State
from policy_trt.recordings.calls import Call, decode, encode
from policy_trt.vehicle.firmware.ardupilot import ArduPilot
from policy_trt.vehicle.geodesy import Home

PERIOD_S = 0.02


def ardupilot(**parameters):
    firmware = ArduPilot()
    firmware.parameters = parameters
    return firmware


@pytest.mark.parametrize(
    ("parameters", "state", "words"),
    [
        ({}, State.WAITING, "GUID_TIMEOUT has not been read"),
        ({"GUID_TIMEOUT": 3}, State.STANDBY, "set GUID_TIMEOUT to 0.2"),
        ({"GUID_TIMEOUT": 0.2, "GUID_OPTIONS": 20}, State.STANDBY, "set GUID_OPTIONS to 4"),
        ({"GUID_TIMEOUT": 0.2, "FENCE_ENABLE": 1}, State.WAITING, "home position"),
    ],
)
def test_control_is_refused_by_name(parameters, state, words):
    objection = ardupilot(**parameters).terms(PERIOD_S).objection
    assert objection.state is state
    assert words in objection.reason


def test_a_timeout_as_float32_stores_it_is_accepted():
    assert ardupilot(GUID_TIMEOUT=0.30000001192).terms(PERIOD_S).objection is None


def test_the_names_of_4_6_and_of_4_7_give_the_same_terms():
    old = ardupilot(GUID_TIMEOUT=0.2, PSC_JERK_XY=8, PSC_JERK_Z=7, ATC_SLEW_YAW=4500)
    new = ardupilot(GUID_TIMEOUT=0.2, PSC_NE_JERK=8, PSC_D_JERK=7, ATC_RATE_WPY_MAX=45)
    assert old.terms(PERIOD_S) == new.terms(PERIOD_S)
    assert (new.limits().jerk, new.limits().yaw_rate) == (7, math.radians(45))


def test_a_flight_log_keeps_the_fence_and_the_objection():
    firmware = ardupilot(GUID_TIMEOUT=3, FENCE_ENABLE=1, FENCE_TYPE=3, FENCE_RADIUS=40)
    firmware.home = Home(47.0, 8.0, (1.0, 2.0, 0.5))
    terms = firmware.terms(PERIOD_S)
    assert (terms.limits.max_height, len(terms.limits.zones)) == (98.5, 1)
    (read,) = decode(encode(Call("hear_terms", 1.0, (terms,))), None).arguments
    assert read == terms
