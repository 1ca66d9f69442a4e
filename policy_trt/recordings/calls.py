"""One call to a Pilot or its handover, and what came of it: the unit of a log and a replay."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import to_json

from policy_trt.flight.control.offboard import Mode, Terms
from policy_trt.flight.messages import (
    DepthFrame,
    FlightPlan,
    Footing,
    Odometry,
    Scan,
    Setpoint,
    State,
    Status,
    Step,
)
from policy_trt.flight.planner.jobs import PlanRequest
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.path import Path
from policy_trt.geometry.route import Route
from policy_trt.navigation.limits import VehicleLimits, Zone
from policy_trt.navigation.selection import Author, Plan
from policy_trt.navigation.sight import Sight
from policy_trt.recordings.briefs import Brief, brief_of

# Format 2 added further calls and states, odometry's `prompt`, and `pieces`. Format 3 added the
# handover's calls, `steady`, `awaits_route`, odometry's `is_steered_by`, the vehicle's limits,
# the camera's lens, further sensors, a plan's `author` and `brief`, and logs in parts.
FORMAT_VERSION = 3
# The names of the MCAP metadata records that open and close a log.
OPENING, CLOSING = "policy_trt", "policy_trt_end"
CALLS_TOPIC, DEPTH_TOPIC = "/policy_trt/calls", "/depth/image"
# Each further sensor's topic is this, with its name after it.
SENSORS_TOPIC = "/sensors/"
# It is no call, but a topic and a message that only viewers read.
SHOW = "show"
READINGS = ("receive_depth", "receive_scan")


@dataclass(frozen=True)
class Choice:
    """What a plan came to. Without a path, nothing was clear."""

    candidate: int | None
    path: Path | None
    author: Author | None = None  # Formats 1 and 2 do not say.

    @classmethod
    def of(cls, plan: Plan) -> "Choice":
        return cls(plan.candidate, plan.trajectory.path if plan.trajectory else None, plan.author)


@dataclass(slots=True)
class Call:
    """`arguments` are those after `now`. The outcomes are known only in a flight log."""

    method: str
    now: float
    arguments: tuple[Any, ...] = ()
    setpoint: Setpoint | None = None
    choice: Choice | None = None
    failure: Status | None = None
    new_status: Status | None = None
    lost_before: int = 0
    steady: float = 0.0  # for a call to the handover, as in an Instant
    awaits_route: bool = False  # of the job that `take_job` gave
    # What that job was told: its request while it is recorded, and its brief once it is read.
    request: PlanRequest | None = None
    brief: Brief | None = None
    # The policy's memory for that job. Only some calls have it, and it is empty if there is none.
    memory: bytes | None = None
    # Only for drawing, and never read back.
    plan: Plan | None = None
    sight: Sight | None = None


def encode(call: Call) -> str:
    """As JSON, which keeps every bit of a float; a ROS stamp would round it. Omits pixels."""
    fields: dict[str, Any] = {"method": call.method, "now": call.now}
    if call.arguments:
        fields["arguments"] = _plain_arguments(call.method, *call.arguments)
    if call.setpoint:
        fields["setpoint"] = call.setpoint.as_vector().tolist()
    if choice := call.choice:
        pieces = choice.path.as_json() if choice.path else []
        fields["choice"] = {
            "candidate": choice.candidate,
            "pieces": pieces,
            "author": choice.author,
        }
    if call.request:
        fields["brief"] = brief_of(call.request)
    if call.memory is not None:
        fields["memory"] = call.memory
    for name, status in (("failure", call.failure), ("new_status", call.new_status)):
        if status:
            fields[name] = status_fields(status)
    for name in ("lost_before", "steady", "awaits_route"):
        if value := getattr(call, name):
            fields[name] = value
    return to_json(fields, bytes_mode="base64", fallback=_plain).decode()


def _plain_arguments(method: str, first: Any, *rest: Any) -> Any:
    if method == "receive_odometry":
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(first).items()}
    if method == "receive_depth":
        return [first.stamp, first.camera and [*vars(first.camera).values()], *filter(None, rest)]
    if method == "receive_scan":
        return [first, rest[0].stamp, rest[0].is_placed]
    if method == "hear_terms" and first.objection:
        return [first._replace(objection=status_fields(first.objection))]
    return [first, *rest]


def status_fields(status: Status) -> list[str]:
    return [status.state.value, status.reason, *status.bears_on]


def _plain(value: Any) -> Any:
    return value.corners if isinstance(value, Route) else value.tolist()


def decode(text: str, pixels: np.ndarray | None) -> Call:
    """`pixels` are an image, or a scan's rows. A call that has lost them gets no arguments."""
    fields = json.loads(text)
    if fields["method"] == "set_vehicle_jerk":
        # Format 2 knew only this one of the vehicle's limits.
        fields |= {"method": "set_vehicle_limits", "arguments": [{"jerk": fields["arguments"][0]}]}
    call = Call(fields["method"], float(fields["now"]))
    call.arguments = _arguments(call.method, fields.get("arguments", ()), pixels)
    call.lost_before = int(fields.get("lost_before", 0))
    call.steady, call.awaits_route = float(fields.get("steady", 0)), "awaits_route" in fields
    call.failure, call.new_status = (
        status_from(fields.get(key)) for key in ("failure", "new_status")
    )
    call.brief = fields.get("brief")
    if "memory" in fields:
        call.memory = base64.urlsafe_b64decode(fields["memory"])
    if "setpoint" in fields:
        call.setpoint = Setpoint.from_vector(_array(fields["setpoint"], 11))
    if "choice" in fields:
        call.choice = _choice(fields["choice"])
    return call


def _choice(fields: dict[str, Any]) -> Choice:
    if "cell" in fields:
        # Format 1 had one piece at most, and kept it beside the choice.
        fields = {"candidate": fields["cell"], "pieces": [fields] if fields["coefficients"] else []}
    pieces = fields["pieces"]
    coefficients = _array([piece["coefficients"] for piece in pieces], len(pieces), 3, 6)
    durations = tuple(float(piece["duration"]) for piece in pieces)
    author = Author(fields["author"]) if "author" in fields else None
    return Choice(fields["candidate"], Path(coefficients, durations) if pieces else None, author)


def status_from(row: Any) -> Status | None:
    return Status(State(row[0]), str(row[1]), tuple(map(str, row[2:]))) if row else None


def _array(values: Any, *shape: int) -> np.ndarray:
    return np.array(values, float).reshape(shape)


def _zones(rows: Any) -> tuple[Zone, ...]:
    return tuple(
        Zone(tuple(map(tuple, _array(corners, -1, 2).tolist())), float(growth), bool(is_allowed))
        for corners, growth, is_allowed in rows
    )


def _vehicle_limits(fields: dict[str, Any]) -> VehicleLimits:
    numbers = {name: float(value) for name, value in fields.items() if name != "zones"}
    return VehicleLimits(**numbers, zones=_zones(fields.get("zones", ())))


def _terms(row: Any) -> Terms:
    limits, objection, caution, gain, footing = row
    read = _vehicle_limits(limits), status_from(objection), str(caution), float(gain)
    return Terms(*read, footing and Footing(footing))


_PLAIN_ARGUMENTS: dict[str, tuple[Callable[[Any], Any], ...]] = {
    "distrust_odometry": (str,),
    "set_speed": (float,),
    "set_vehicle_limits": (_vehicle_limits,),
    "set_control": (bool,),
    "stop": (),
    "return_home": (),
    "take_off": (float,),
    "land": (),
    "fly_plan": (lambda row: FlightPlan(tuple(Step(*step) for step in row[0]), _zones(row[1])),),
    "set_bounds": (dict,),
    "set_footing": (Footing,),
    "take_job": (),
    "finish_job": (),
    "setpoint": (),
    "begin_handover": (float,),
    "hear_odometry": (float,),
    "hear_mode": (lambda name: Mode[name].name,),
    "hear_terms": (_terms,),
    "brake": (),
    "abandon_pilot": (),
}


def _arguments(method: str, values: Any, pixels: np.ndarray | None) -> tuple[Any, ...]:
    if method == "receive_depth":
        fields = [tuple(each) if isinstance(each, list) else each for each in values[1] or ()]
        stamp, camera = float(values[0]), Camera(*fields) if fields else None  # type: ignore[arg-type]
        return () if pixels is None else (DepthFrame(stamp, pixels, camera), *map(str, values[2:]))
    if method == "receive_scan":
        if pixels is None:
            return ()
        times = pixels[:, 3] if pixels.shape[1] > 3 else None
        return str(values[0]), Scan(float(values[1]), pixels[:, :3], times, bool(values[2]))
    if method == "receive_bad_depth":
        return tuple(map(str, values[:2]))
    if method == "receive_odometry":
        sizes = {"position": 3, "orientation_xyzw": 4, "velocity_world": 3}
        vectors = {name: _array(values[name], size) for name, size in sizes.items()}
        # In format 2, `prompt` meant both.
        return (Odometry(**{"is_steered_by": values.get("prompt", False), **values, **vectors}),)
    if method == "set_goal":
        return _array(values[0], 3), str(values[1])
    if method in ("set_waypoints", "start_mission"):
        return _array(values[0], -1, 3), str(values[1]), values[2] and float(values[2])
    if method == "set_frame":
        return str(values[0]), _array(values[1], 3), _array(values[2], 4)
    return tuple(kind(value) for kind, value in zip(_PLAIN_ARGUMENTS[method], values, strict=True))
