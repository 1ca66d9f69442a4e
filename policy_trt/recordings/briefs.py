"""What the planner was told for one frame. With it, a plan can be made again without all that
came before, or by another policy."""

import base64
from dataclasses import replace
from typing import Any

import numpy as np

from policy_trt.flight.planner.jobs import (
    ApproachState,
    EvasionState,
    FollowerState,
    Leg,
    PlanRequest,
)
from policy_trt.geometry.frames import UNMOVED, Pose
from policy_trt.geometry.path import Path
from policy_trt.geometry.route import Route
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.selection import Author

Brief = dict[str, Any]

_PLAIN = ("time", "start", "column", "aim", "yaw", "wanted_yaw", "has_settled")
_NESTED = ("trajectory", "limits", "own_limits", "evasion", "leg", "author", "room")
_OF_THE_GUARD = ("radius", "preferred_clearance", "response")


def brief_of(request: PlanRequest) -> Brief:
    """Of what no job changes, so it may be taken at any time."""
    brief = {name: getattr(request, name) for name in _PLAIN + _NESTED}
    brief["clock"] = request.asked_at
    if guard := request.guard:
        brief["guard"] = [getattr(guard, name) for name in _OF_THE_GUARD]
        brief["map_from_world"] = guard.map_from_world is not UNMOVED and guard.map_from_world
    return brief


def map_from_world(brief: Brief) -> Pose:
    pose = brief.get("map_from_world")
    return Pose(np.array(pose["position"]), np.array(pose["rotation"])) if pose else UNMOVED


def told(request: PlanRequest, brief: Brief) -> PlanRequest:
    """`request` has the frame, its poses and the map. `brief` is as it was read from a log."""
    guard, own = request.guard, brief["own_limits"]
    if guard and "guard" in brief:
        guard = replace(guard, **dict(zip(_OF_THE_GUARD, _tuples(brief["guard"]), strict=True)))
    return replace(
        request,
        **{name: _tuples(brief[name]) for name in _PLAIN},
        guard=guard,
        trajectory=_trajectory(**brief["trajectory"]),
        limits=_limits(brief["limits"]),
        own_limits=own and _limits(own),
        evasion=EvasionState(*brief["evasion"]),
        leg=brief["leg"] and _leg(brief["leg"]),
        author=Author(brief["author"]),
        room=_array(brief["room"]),
    )


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _array(values: Any) -> Any:
    return None if values is None else np.array(values, float)


def _trajectory(path: dict[str, Any], rest_time: float, **timing: float) -> Trajectory:
    return Trajectory(Path(_array(path["coefficients"]), tuple(path["durations"])), **timing)


def _limits(fields: dict[str, Any]) -> Limits:
    values = {name: _tuples(value) for name, value in fields.items()}
    values["zones"] = base64.urlsafe_b64decode(values["zones"])
    return Limits(**values)


def _leg(fields: dict[str, Any]) -> Leg:
    leg = Leg(**{name: _tuples(value) for name, value in fields.items()})
    arrival_time, *passages = fields["approach"]
    leg.approach = ApproachState(arrival_time, *(p and tuple(_array(p)) for p in passages))
    follower = FollowerState(*leg.follower)
    places = {name: _array(getattr(follower, name)) for name in ("look_at", "viewpoint")}
    leg.follower, leg.route = (
        follower._replace(**places),
        fields["route"] and Route(fields["route"]),
    )
    return leg
