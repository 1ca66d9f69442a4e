"""What is tried on ArduPilot alone."""

from collections.abc import Callable
from functools import partial

import numpy as np
from checks import Figures, Scenario, fly_to, require, require_a_hold, stop_after
from safety_pilot import ArduPilotPilot
from trial import OPEN_GROUND, Trial

from policy_trt.flight.messages import State
from policy_trt.geometry.frames import norm
from policy_trt.ros.tools.simulation.settings import SimSettings

# What is promised of a node that is killed at 4 m/s.
_FARTHEST_M, _MOST_GAIN_M_S = 6.0, 1.0


def _pilot(trial: Trial) -> ArduPilotPilot:
    assert isinstance(trial.pilot, ArduPilotPilot)
    return trial.pilot


def require_it_flies_again(trial: Trial) -> Figures:
    pilot, place = trial.pilot, trial.pilot.position
    trial.tracking_errors.clear()
    pilot.until(lambda: len(trial.tracking_errors) > 50, "setpoints")
    require(norm(pilot.position - place) < 1.5, "the old goal was taken up again")
    trial.send_goal(goal := pilot.position + np.array([8.0, 0, 0]))
    trial.until_state(State.TURNING, State.FLYING)
    trial.states.clear()
    return fly_to(trial, goal, OPEN_GROUND.world())


def _accelerate(trial: Trial, share: float) -> None:
    trial.set_off()
    speed = share * trial.options.node_parameters["speed"]
    trial.pilot.until(lambda: trial.pilot.speed > speed, "the vehicle to speed up")


def _cruise(trial: Trial, share: float) -> None:
    trial.run_up()
    trial.pilot.wait(share)


def _brake(trial: Trial, share: float) -> None:
    trial.run_up()
    speed = share * trial.pilot.speed
    trial.send_goal(np.full(3, np.nan))
    trial.pilot.until(lambda: trial.pilot.speed < speed, "the vehicle to slow")


def kill(trial: Trial, fly: Callable[[Trial, float], None], shares: tuple[float, ...]) -> Figures:
    """The worst of each figure, over a kill at each share of the way through the manoeuvre."""
    trial.start(OPEN_GROUND)
    trial.take_off_and_hand_over()
    stops = []
    for share in shares:
        fly(trial, share)
        stops.append(stop_after(trial, trial.policy_node.kill))
        trial.start_node()
        trial.until_state(State.READY)
    worst = {name: max(stop[name] for stop in stops) for name in stops[0]}
    is_safe = worst["stopped_in_m"] < _FARTHEST_M and worst["gained_m_s"] < _MOST_GAIN_M_S
    require(is_safe, f"it ran away: {stops}")
    return worst


def long_timeout(trial: Trial) -> Figures:
    """As from the factory. The node must refuse, say why, and take over once that is mended."""
    trial.start(OPEN_GROUND, GUID_TIMEOUT=3)
    trial.start_node()
    _pilot(trial).take_off_in_guided(2)
    trial.until_state(State.STANDBY)
    trial.pilot.wait(3)
    require("set GUID_TIMEOUT to 0.2" in trial.report, f"it said {trial.report}")
    require(not trial.tracking_errors, "it sent setpoints")
    trial.pilot.set_parameter("GUID_TIMEOUT", 0.2)
    require_a_hold(trial)
    return {}


def reboot(trial: Trial) -> Figures:
    """The node runs all through ArduPilot's boot, and through a take-off in Guided."""
    pilot = _pilot(trial)
    trial.start(OPEN_GROUND)
    trial.start_node()
    trial.until_state(State.STANDBY)
    pilot.reboot()
    trial.let_ardupilot_settle()
    require(State.ODOMETRY_LATE in trial.states, "the node did not notice the reboot")
    pilot.wait(2)
    pilot.until(lambda: trial.states[-1] is State.STANDBY, "standby", 120)
    trial.states.clear()
    pilot.take_off_in_guided(2)
    trial.until_state(State.READY)
    require(pilot.position[2] > 1.7, "the node cut the take-off short")
    return fly_to(trial, np.array([10.0, 0, 2]), OPEN_GROUND.world())


def low_battery(trial: Trial) -> Figures:
    """ArduPilot lands. The node must leave it to, and warn that Guided would override that."""
    pilot = _pilot(trial)
    trial.cruise(BATT_FS_LOW_ACT=1, BATT_LOW_TIMER=1)
    pilot.set_parameter("BATT_LOW_VOLT", 20)
    pilot.until(lambda: pilot.is_in(pilot.LAND), "the failsafe")
    pilot.until(lambda: "Guided overrides that failsafe" in trial.report, "the node's advice", 5)
    require(trial.states[-1] is State.STANDBY, f"it said {trial.report}")
    pilot.until(lambda: pilot.position[2] < 0.3, "the landing")
    return {}


def yaw_stick(trial: Trial) -> Figures:
    """With stock GUID_OPTIONS the stick turns the camera away, and the guard must allow for it."""
    settings, pilot = SimSettings(seed=0, layout="dense"), trial.pilot
    world = settings.world()
    trial.start(settings)
    trial.take_off_and_hand_over()
    trial.send_goal(world.goal)
    pilot.until(lambda: pilot.position[0] > 15, "the forest")
    pilot.yaw = 0.4
    pilot.wait(5)
    pilot.yaw = 0.0
    figures = fly_to(trial, world.goal, world)
    clearance = min(world.clearance(each.position) for each in pilot.track if each.position[0] > 5)
    require(clearance > 0.2, f"it came within {clearance:.2f} m of an obstacle")
    return figures | {"least_clearance_m": clearance}


SCENARIOS: dict[str, Scenario] = {
    "kill-accelerating": partial(kill, fly=_accelerate, shares=(0.1, 0.3, 0.5, 0.7, 0.85)),
    "kill-cruising": partial(kill, fly=_cruise, shares=(0, 1)),
    "kill-braking": partial(kill, fly=_brake, shares=(0.95, 0.7, 0.4, 0.15)),
    "long-timeout": long_timeout,
    "reboot": reboot,
    "low-battery": low_battery,
    "yaw-stick": yaw_stick,
}
