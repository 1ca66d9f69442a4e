"""What is tried on PX4. Each scenario returns its figures, or raises CheckError."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from enum import Enum
from functools import partial
from pathlib import Path

import numpy as np
from safety_pilot import OFFBOARD, POSITION
from simulator import loopback_down
from std_srvs.srv import Trigger
from trial import Options, Trial
from vision import WITHOUT_GPS, Vision

from policy_trt.errors import CheckError
from policy_trt.flight.messages import State
from policy_trt.geometry.frames import norm
from policy_trt.ros.tools.simulation.settings import SimSettings
from policy_trt.sim.environment import COLLISION_DISTANCE_M
from policy_trt.sim.world import World
from policy_trt.vehicle.node_settings import NODE_NAME

Figures = dict[str, float]
Scenario = Callable[[Trial], Figures]

_AT_REST_M_S, _STAMP_STEP_S = 0.3, 0.1
_WATCH_S = 6.0


class Verdict(Enum):
    PASSED = "passed"
    FAILED = "FAILED"
    VOID = "void"


def attempt_scenario(scenario: Scenario, options: Options, folder: Path) -> tuple[Verdict, str]:
    with ExitStack() as closing:
        trial = Trial(options, folder, closing)
        try:
            figures = scenario(trial)
        except CheckError as error:
            if trial.pilot.px4_has_failed:
                return Verdict.VOID, f"PX4 itself failed ({error}); see {folder / 'px4.log'}"
            return Verdict.FAILED, str(error)
    return Verdict.PASSED, "  ".join(f"{name}={value:.3g}" for name, value in figures.items())


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise CheckError(otherwise)


def forest(trial: Trial, seed: int, slowed_to: float | None = None) -> Figures:
    """Odd seeds are handed over at 1 m, so that EKF2 resets its heading during the flight."""
    settings = SimSettings(seed=seed)
    trial.start(settings, slowed_to)
    return _cross(trial, settings.world(), 1.0 if seed % 2 else 2.0)


def relayed_vision(trial: Trial) -> Figures:
    """With no GPS, on odometry whose origin is 5 m away and whose heading is 90 degrees off."""
    settings, vision = SimSettings(seed=0), Vision(trial.node)
    world = settings.world()
    # A simulator that falls behind the system's clock would make the odometry look stale.
    trial.start(settings, 1.0, **WITHOUT_GPS)
    trial.start_relay()
    figures = _cross(trial, world, 2.0)
    miss = norm(vision.track[-1] - world.goal)
    clearance = min(world.clearance(np.array([*at[:2], 9])) for at in vision.track)
    _require(miss < 1, f"it truly ended {miss:.1f} m from the goal")
    _require(clearance > COLLISION_DISTANCE_M, f"it truly came within {clearance:.2f} m of a tree")
    return figures | {"true_miss_m": miss, "true_clearance_m": clearance}


def _cross(trial: Trial, world: World, height: float) -> Figures:
    pilot = trial.pilot
    trial.take_off_and_hand_over(height)
    first = len(pilot.track)
    trial.send_goal(world.goal)
    began = time.monotonic()
    ends = {State.ARRIVED, State.BLOCKED, State.STANDBY}
    pilot.until(lambda: trial.states[-1] in ends or trial.faults, "the flight to end", 240)
    _require(not trial.faults, f"a fault: {', '.join(trial.faults)}")
    _require(trial.states[-1] is State.ARRIVED, f"it ended {trial.states[-1].value}")
    track, waited = pilot.track[first:], time.monotonic() - began
    clearance = min(world.clearance(each.position) for each in track)
    _require(clearance > COLLISION_DISTANCE_M, f"it came within {clearance:.2f} m of an obstacle")
    intervals = np.diff([each.stamp for each in track])
    is_step = np.abs(intervals) > _STAMP_STEP_S
    speeds = [norm(each.velocity_world[:2]) for each in track]
    return {
        "handover_height_m": height,
        "time_s": intervals[~is_step].sum(),
        "simulation_speed": intervals[~is_step].sum() / waited,
        "median_m_s": np.median(speeds),
        "top_m_s": max(speeds),
        "least_clearance_m": clearance,
        "tracking_rms_m": np.sqrt(np.mean(np.square(trial.tracking_errors))),
        "tracking_worst_m": max(trial.tracking_errors),
        "resets": np.count_nonzero(np.diff([each.resets for each in track])),
        "stamp_steps": np.count_nonzero(np.diff(is_step.astype(int)) > 0),
    }


def _stop_after(trial: Trial, event: Callable[[], object]) -> Figures:
    """The distance is over the ground, from the event to the farthest point reached."""
    pilot = trial.pilot
    first, place, speed = len(pilot.track), pilot.position, pilot.speed
    event()
    pilot.wait(_WATCH_S)
    pilot.until(lambda: pilot.speed < _AT_REST_M_S, "the vehicle to stop", 10)
    distance = max(norm((each.position - place)[:2]) for each in pilot.track[first:])
    return {"from_m_s": speed, "stopped_in_m": distance}


def stop_service(trial: Trial) -> Figures:
    client = trial.node.create_client(Trigger, f"{NODE_NAME}/stop")
    trial.cruise()
    figures = _stop_after(trial, lambda: client.call_async(Trigger.Request()))
    _require(trial.states[-1] is State.STOPPED, f"it ended {trial.states[-1].value}")
    _require(trial.pilot.is_in(OFFBOARD), "the node did not hold the vehicle")
    return figures


def lost_depth(trial: Trial) -> Figures:
    trial.cruise()
    figures = _stop_after(trial, trial.camera.kill)
    _require(trial.faults == [State.DEPTH_LATE.value], f"the faults were {trial.faults}")
    _require(trial.pilot.is_in(OFFBOARD), "the node did not hold the vehicle")
    return figures


def hangup(trial: Trial) -> Figures:
    trial.cruise()
    figures = _stop_after(trial, lambda: trial.policy_node.send_signal(signal.SIGHUP))
    _require(trial.policy_node.poll() == 0, "the node did not exit cleanly")
    _require(not trial.pilot.is_in(OFFBOARD), "PX4's failsafe did not act")
    return figures


def takeover(trial: Trial) -> Figures:
    trial.cruise()
    figures = _stop_after(trial, lambda: trial.pilot.switch_to(POSITION))
    _hand_over_again(trial)
    return figures


def node_restart(trial: Trial) -> Figures:
    trial.cruise()
    figures = _stop_after(trial, trial.policy_node.kill)
    _keep_control_through(trial, trial.start_node)
    return figures


def agent_restart(trial: Trial) -> Figures:
    def restart() -> None:
        trial.agent.kill()
        trial.agent.wait()
        trial.pilot.wait(2)
        trial.start_agent()
        heard = len(trial.pilot.modes)
        trial.pilot.until(lambda: len(trial.pilot.modes) > heard, "PX4 to be heard again")

    trial.cruise()
    figures = _stop_after(trial, restart)
    _keep_control_through(trial, lambda: None)
    return figures


def link_pause(trial: Trial) -> Figures:
    """The link is back just after PX4's failsafe has begun, and before the node can know that."""

    def pause() -> None:
        with loopback_down():
            trial.pilot.wait(1.4)

    trial.cruise()
    figures = _stop_after(trial, pause)
    _keep_control_through(trial, lambda: None)
    return figures


def _keep_control_through(trial: Trial, event: Callable[[], None]) -> None:
    pilot = trial.pilot
    _require(not pilot.is_in(OFFBOARD), "PX4 is in Offboard, though its failsafe was due")
    first = len(pilot.modes)
    event()
    trial.until_state(State.STANDBY)
    pilot.pitch = 0.5
    pilot.wait(_WATCH_S)
    _require(OFFBOARD[1] not in pilot.modes[first:], "PX4 went back into Offboard unasked")
    _require(pilot.speed > 2 * _AT_REST_M_S, "the sticks did nothing")
    pilot.pitch = 0.0
    pilot.ask_for(POSITION)
    _hand_over_again(trial)


def _hand_over_again(trial: Trial) -> None:
    trial.pilot.until(lambda: trial.pilot.speed < _AT_REST_M_S, "the vehicle to stop")
    trial.hand_over()
    place = trial.pilot.position
    trial.pilot.wait(3)
    _require(norm(trial.pilot.position - place) < 1.5, "the old goal was taken up again")


def other_messages(trial: Trial) -> Figures:
    """The safety pilot keeps asking for Offboard while flying forward, and then lets go."""
    pilot = trial.pilot
    trial.start(SimSettings(layout="open"))
    trial.start_node(trial.options.other_messages)
    pilot.take_off(2.0)
    trial.until_state(State.MODE_UNKNOWN)
    pilot.pitch = 0.6
    for _ in range(8):
        pilot.ask_for(OFFBOARD)
        pilot.wait(0.5)
    figures = _stop_after(trial, lambda: setattr(pilot, "pitch", 0.0))
    _require(OFFBOARD[1] not in pilot.modes, "PX4 was let into Offboard")
    return figures


def scenarios(forests: int) -> dict[str, Scenario]:
    return {
        **{f"forest-{seed}": partial(forest, seed=seed) for seed in range(forests)},
        "slow-simulation": partial(forest, seed=1, slowed_to=0.5),
        "relayed-vision": relayed_vision,
        "stop": stop_service,
        "lost-depth": lost_depth,
        "hangup": hangup,
        "takeover": takeover,
        "node-restart": node_restart,
        "agent-restart": agent_restart,
        "link-pause": link_pause,
        "other-messages": other_messages,
    }
