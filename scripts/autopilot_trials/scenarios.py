"""What is tried on both firmwares, and on PX4 alone."""

import json
import signal
from collections.abc import Callable
from functools import partial

import guided
import numpy as np
from checks import (
    AT_REST_M_S,
    WATCH_S,
    Figures,
    Scenario,
    fly_to,
    hand_over_again,
    require,
    stop_after,
)
from isolation import loopback_down
from std_srvs.srv import Trigger
from trial import OPEN_GROUND, Options, Trial
from vision import ELSEWHERE, WITHOUT_GPS, EstimatedMotion, TrueMotion
from whole_mission import mission

from policy_trt.flight.messages import State
from policy_trt.geometry.frames import UNMOVED, norm
from policy_trt.ros.tools.simulation.settings import SimSettings
from policy_trt.sim.environment import COLLISION_DISTANCE_M
from policy_trt.sim.layouts import Layout
from policy_trt.vehicle.node_settings import NODE_NAME


def forest(
    trial: Trial, seed: int, layout: Layout = "sparse", slowed_to: float | None = None
) -> Figures:
    """Odd seeds are handed over at 1 m, so that the estimator resets its heading in flight."""
    settings = SimSettings(seed=seed, layout=layout)
    trial.start(settings, slowed_to)
    trial.take_off_and_hand_over(1.0 if seed % 2 else 2.0)
    return fly_to(trial, settings.world().goal, settings.world())


def relayed_vision(trial: Trial) -> Figures:
    """With no GPS, on odometry whose origin is 5 m away and whose heading is 90 degrees off."""
    settings, vision = SimSettings(seed=0), TrueMotion(trial, ELSEWHERE)
    world = settings.world()
    # A simulator that falls behind the system's clock would make the odometry look stale.
    trial.start(settings, 1.0, **WITHOUT_GPS)
    trial.start_relay()
    trial.take_off_and_hand_over()
    figures = fly_to(trial, world.goal, world)
    miss = norm(vision.track[-1] - world.goal)
    clearance = min(world.clearance(np.array([*at[:2], 9])) for at in vision.track)
    require(miss < 1, f"it truly ended {miss:.1f} m from the goal")
    require(clearance > COLLISION_DISTANCE_M, f"it truly came within {clearance:.2f} m of a tree")
    return figures | {"true_miss_m": miss, "true_clearance_m": clearance}


def fence(trial: Trial) -> Figures:
    """A circle of 40 m, with a block in it that lies across the way."""
    of_px4: dict[str, float] = {"GF_MAX_HOR_DIST": 40}
    trial.start(
        OPEN_GROUND, None, **of_px4 if trial.is_px4 else {"FENCE_ENABLE": 1, "FENCE_RADIUS": 40}
    )
    pilot = trial.pilot
    pilot.until(lambda: pilot.track, "a position")
    pilot.draw_keep_out_zone([(14, -3), (20, -3), (20, 4), (14, 4)])
    trial.take_off_and_hand_over()
    pilot.wait(2)
    trial.send_goal(np.array([45.0, 0, 2]))
    trial.until_state(State.GOAL_REJECTED)
    require("autopilot's fence" in trial.report, f"it said {trial.report}")
    trial.states.clear()
    trial.send_goal(goal := np.array([36.0, 0, 2]))
    trial.until_state(State.TURNING, State.FLYING, State.ASSISTED)
    trial.states.clear()
    figures = fly_to(trial, goal, OPEN_GROUND.world())
    beyond = [
        np.maximum(np.abs(each.position[:2] - (17, 0.5)) - (3, 3.5), 0) for each in pilot.track
    ]
    require(min(map(norm, beyond)) > 0, "it entered the block")
    return figures | {"from_the_block_m": min(map(norm, beyond))}


def wall(trial: Trial) -> Figures:
    """At full speed towards a wall, with the goal behind it and no route to lead round."""
    file = trial.folder / "wall.json"
    file.write_text(
        json.dumps([{"start": [0, 0, 2], "goal": [60, 0, 2], "walls": [[25, -90, 25, 90]]}])
    )
    settings, pilot = SimSettings(worlds=str(file)), trial.pilot
    trial.start(settings)
    trial.take_off_and_hand_over(assist="none")
    trial.set_off()
    pilot.until(lambda: pilot.position[0] > 17, "the wall")
    pilot.wait(2 * WATCH_S)
    clearance = 25 - max(each.position[0] for each in pilot.track)
    require(not trial.faults, f"a fault: {trial.report}")
    require(clearance > COLLISION_DISTANCE_M, f"it came within {clearance:.2f} m of the wall")
    return {"least_clearance_m": clearance}


def stop_service(trial: Trial) -> Figures:
    client = trial.node.create_client(Trigger, f"{NODE_NAME}/stop")
    trial.cruise()
    figures = stop_after(trial, lambda: client.call_async(Trigger.Request()))
    require(trial.states[-1] is State.STOPPED, f"it ended {trial.report}")
    require(trial.pilot.is_in(trial.pilot.NODES), "the node did not hold the vehicle")
    return figures


def lost_depth(trial: Trial) -> Figures:
    trial.cruise()
    figures = stop_after(trial, trial.camera.kill)
    require(trial.faults == [State.DEPTH_LATE.value], f"the faults were {trial.faults}")
    require(trial.pilot.is_in(trial.pilot.NODES), "the node did not hold the vehicle")
    return figures


def hangup(trial: Trial) -> Figures:
    trial.cruise()
    figures = stop_after(trial, lambda: trial.policy_node.send_signal(signal.SIGHUP))
    require(trial.policy_node.poll() == 0, "the node did not exit cleanly")
    require(trial.pilot.is_in(trial.pilot.NODES) != trial.is_px4, "the mode is not as it should be")
    return figures


def takeover(trial: Trial) -> Figures:
    trial.cruise()
    figures = stop_after(trial, lambda: trial.pilot.switch_to(trial.pilot.MANUAL))
    hand_over_again(trial)
    return figures


def frame_mismatch(trial: Trial) -> Figures:
    """The odometry that is planned on restarts elsewhere, while the vehicle speeds up."""
    source = EstimatedMotion(trial, UNMOVED)
    trial.start(OPEN_GROUND)
    trial.take_off_and_hand_over(odometry_source="odom")
    trial.set_off()
    trial.pilot.until(lambda: trial.pilot.speed > 0.7, "the vehicle to set off")
    figures = stop_after(trial, lambda: setattr(source, "frame", ELSEWHERE))
    require(State.FRAME_MISMATCH in trial.states, f"the faults were {trial.faults}")
    require(figures["stopped_in_m"] < 2, f"it flew on for {figures['stopped_in_m']:.1f} m")
    return figures


def node_restart(trial: Trial) -> Figures:
    trial.cruise()
    figures = stop_after(trial, trial.policy_node.kill)
    _recover_after(trial, trial.start_node)
    return figures


def bridge_restart(trial: Trial) -> Figures:
    trial.cruise()
    figures = stop_after(trial, trial.bridge.kill)
    _recover_after(trial, trial.start_bridge)
    return figures


def link_pause(trial: Trial, seconds: float) -> Figures:
    def pause() -> None:
        with loopback_down():
            trial.pilot.wait(seconds)

    trial.cruise()
    figures = stop_after(trial, pause)
    _recover_after(trial, lambda: None)
    return figures


def _recover_after(trial: Trial, event: Callable[[], None]) -> None:
    """PX4's failsafe must last until the node is asked for again. Guided has none."""
    pilot, first = trial.pilot, len(trial.pilot.modes)
    require(pilot.is_in(pilot.NODES) != trial.is_px4, "the mode is not as it should be")
    event()
    if not trial.is_px4:
        guided.require_it_flies_again(trial)
        return
    trial.until_state(State.STANDBY)
    pilot.pitch = 0.5
    pilot.wait(WATCH_S)
    require(pilot.NODES not in pilot.modes[first:], "PX4 went back into Offboard unasked")
    require(pilot.speed > 2 * AT_REST_M_S, "the sticks did nothing")
    pilot.pitch = 0.0
    pilot.ask_for(pilot.MANUAL)
    hand_over_again(trial)


def other_messages(trial: Trial) -> Figures:
    """The safety pilot keeps asking for Offboard while flying forward, and then lets go."""
    pilot = trial.pilot
    trial.start(OPEN_GROUND)
    trial.start_node(trial.options.other_messages)
    pilot.take_off(2.0)
    trial.until_state(State.MODE_UNKNOWN)
    pilot.pitch = 0.6
    for _ in range(8):
        pilot.ask_for(pilot.NODES)
        pilot.wait(0.5)
    figures = stop_after(trial, lambda: setattr(pilot, "pitch", 0.0))
    require(pilot.NODES not in pilot.modes, "PX4 was let into Offboard")
    return figures


def scenarios(options: Options, forests: int) -> dict[str, Scenario]:
    """Those that can be flown on this firmware and link."""
    link, is_px4 = options.link, options.firmware == "px4"
    found: dict[str, Scenario | bool] = {
        **{f"forest-{seed}": partial(forest, seed=seed) for seed in range(forests)},
        "slow-simulation": link != "mavros" and partial(forest, seed=1, slowed_to=0.5),
        "relayed-vision": is_px4 and link != "mavros" and relayed_vision,
        "fence": link != "px4" and fence,
        "dense-forest": partial(forest, seed=0, layout="dense"),
        "wall": wall,
        "mission": mission,
        "stop": stop_service,
        "lost-depth": lost_depth,
        "hangup": hangup,
        "takeover": takeover,
        "frame-mismatch": frame_mismatch,
        "node-restart": node_restart,
        "bridge-restart": link != "mavlink" and bridge_restart,
        # The first is back just after PX4's failsafe has begun, and before the node can know that.
        "link-pause": partial(link_pause, seconds=1.4),
        "link-loss": partial(link_pause, seconds=5),
        "other-messages": link == "px4" and bool(options.other_messages) and other_messages,
        **({} if is_px4 else guided.SCENARIOS),
    }
    return {name: scenario for name, scenario in found.items() if callable(scenario)}
