"""A QGroundControl plan among trees, from arming to touchdown, judged by the simulator's truth."""

import json
from typing import Any

import numpy as np
from checks import Figures, require
from geographiclib.geodesic import Geodesic
from trial import Trial

from policy_trt.flight.messages import State
from policy_trt.ros.tools.simulation.settings import SimSettings
from policy_trt.sim.environment import COLLISION_DISTANCE_M
from policy_trt.sim.layouts import wood

# East and north of home. The last is the landing's.
_PLACES = ((18, 0), (30, 14), (14, 26), (-4, 18), (-6, 6))
_TAKE_OFF, _WAYPOINT, _LAND, _RELATIVE = 22, 16, 21, 3
# The message that holds each simulator's true position.
_TRUTH = {True: (115, "HIL_STATE_QUATERNION"), False: (108, "SIM_STATE")}


def _item(command: int, place: tuple[float, float], altitude: float) -> dict[str, Any]:
    numbers = [0, 0, 0, None, *place, altitude]
    return {"type": "SimpleItem", "command": command, "frame": _RELATIVE, "params": numbers}


def _metres(first: tuple[float, float], second: tuple[float, float]) -> float:
    return float(Geodesic.WGS84.Inverse(*first, *second)["s12"])


def mission(trial: Trial) -> Figures:
    trees = wood(np.array([-20, -15]), np.array([45, 40]), 16, np.random.default_rng(0))
    for place in ((0, 0), *_PLACES):
        trees = trees[np.hypot(*(trees[:, :2] - place).T) > 2.5]
    worlds, plan = trial.folder / "wood.json", trial.folder / "wood.plan"
    worlds.write_text(json.dumps({"start": [0, 0, 2], "goal": [0, 0, 2], "trees": trees.tolist()}))
    settings, pilot = SimSettings(worlds=str(worlds)), trial.pilot
    trial.start(settings)

    home, truth = pilot.home(), list[tuple[float, float]]()
    origin = home.latitude * 1e-7, home.longitude * 1e-7
    places = []
    for east, north in _PLACES:
        way = Geodesic.WGS84.Direct(
            *origin, np.degrees(np.arctan2(east, north)), np.hypot(east, north)
        )
        places.append((way["lat2"], way["lon2"]))
    items = [_item(_TAKE_OFF, origin, 2), *(_item(_WAYPOINT, place, 2) for place in places[:-1])]
    items.append(_item(_LAND, places[-1], 0))
    stored = {"version": 2, "plannedHomePosition": [*origin, 0], "items": items}
    plan.write_text(json.dumps({"fileType": "Plan", "version": 1, "mission": stored}))

    number, name = _TRUTH[trial.is_px4]
    pilot.streams[number] = 25
    pilot.listeners[name] = lambda true: truth.append(
        (getattr(true, "lat_int", true.lat) * 1e-7, getattr(true, "lon_int", true.lon) * 1e-7)
    )
    trial.start_node(mission=plan)
    trial.until_state(State.STANDBY)
    pilot.switch_to(pilot.MANUAL)
    pilot.arm()
    trial.states.clear()
    pilot.switch_to(pilot.NODES)
    first = len(pilot.track)
    pilot.until(
        lambda: {State.LANDED, State.BLOCKED} & set(trial.states) or trial.faults,
        "the landing",
        300,
    )
    require(State.LANDED in trial.states and not trial.faults, f"it ended {trial.report}")
    track = pilot.track[first:]
    pilot.until(lambda: not pilot.is_armed, "the autopilot to disarm")
    pilot.wait(3)

    misses = [min(_metres(place, at) for at in truth) for place in places[:-1]]
    require(max(misses) < 1, f"it passed the waypoints by {np.round(misses, 2)} m")
    world = settings.world()
    clearance = min(world.clearance_of_things(each.position) for each in track)
    require(clearance > COLLISION_DISTANCE_M, f"it came within {clearance:.2f} m of a tree")
    unheard = {state.value for state in trial.states}
    unheard -= {text.split()[1].rstrip(":") for text in pilot.texts if text.startswith("Planner")}
    require(not unheard or trial.options.link == "px4", f"no ground station heard of {unheard}")
    return {
        "time_s": track[-1].time - track[0].time,
        "worst_waypoint_m": max(misses),
        "landing_miss_m": _metres(places[-1], truth[-1]),
        "least_clearance_m": clearance,
        "texts": sum(text.startswith("Planner") for text in pilot.texts),
    }
