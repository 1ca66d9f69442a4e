"""Measurements that several scenarios make. A scenario returns figures, or raises CheckError."""

from collections.abc import Callable

import numpy as np
from trial import Trial

from policy_trt.errors import CheckError
from policy_trt.flight.messages import State
from policy_trt.geometry.frames import norm
from policy_trt.sim.environment import COLLISION_DISTANCE_M
from policy_trt.sim.world import World

Figures = dict[str, float]
Scenario = Callable[[Trial], Figures]

AT_REST_M_S, WATCH_S = 0.3, 6.0


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise CheckError(otherwise)


def fly_to(trial: Trial, goal: np.ndarray, world: World) -> Figures:
    """The figures run from the goal to `arrived`, so they include turning and stopping."""
    pilot, first, first_state = trial.pilot, len(trial.pilot.track), len(trial.states)
    trial.send_goal(goal)
    ends = {State.ARRIVED, State.BLOCKED, State.STANDBY}
    pilot.until(
        lambda: ends.intersection(trial.states[first_state:]) or trial.faults,
        "the flight's end",
        240,
    )
    require(not trial.faults, f"a fault: {trial.report}")
    require(trial.states[-1] is State.ARRIVED, f"it ended {trial.report}")
    track = pilot.track[first:]
    clearance = min(world.clearance(each.position) for each in track)
    require(clearance > COLLISION_DISTANCE_M, f"it came within {clearance:.2f} m of an obstacle")
    speeds = [norm(each.velocity[:2]) for each in track]
    return {
        "time_s": track[-1].time - track[0].time,
        "median_m_s": np.median(speeds),
        "top_m_s": max(speeds),
        "least_clearance_m": clearance,
        "tracking_worst_m": max(trial.tracking_errors),
    }


def stop_after(trial: Trial, event: Callable[[], object]) -> Figures:
    """The distance is over the ground, from the event to the farthest point reached."""
    pilot = trial.pilot
    first, place, speed = len(pilot.track), pilot.position, pilot.speed
    event()
    pilot.wait(WATCH_S)
    pilot.until(lambda: pilot.speed < AT_REST_M_S, "the vehicle to stop", 10)
    track = pilot.track[first - 1 :]
    distances = [norm((each.position - place)[:2]) for each in track]
    return {
        "from_m_s": speed,
        "stopped_in_m": max(distances),
        "flew_back_m": max(distances) - distances[-1],
        "gained_m_s": max(norm(each.velocity[:2]) for each in track) - speed,
    }


def require_a_hold(trial: Trial) -> None:
    trial.until_state(State.READY)
    place = trial.pilot.position
    trial.pilot.wait(3)
    require(norm(trial.pilot.position - place) < 1.5, "the old goal was taken up again")


def hand_over_again(trial: Trial) -> None:
    trial.pilot.until(lambda: trial.pilot.speed < AT_REST_M_S, "the vehicle to stop")
    trial.hand_over()
    require_a_hold(trial)
