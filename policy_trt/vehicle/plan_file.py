"""QGroundControl's .plan files, as steps that the Pilot can fly."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from policy_trt.documents import Document, Real, Whole, parse_json, validate
from policy_trt.errors import InputError
from policy_trt.file_kinds import refuse_other_kinds
from policy_trt.flight.messages import FlightPlan, Step
from policy_trt.flight.mission.waypoints import MOST_WAYPOINTS
from policy_trt.storage import read_bytes
from policy_trt.vehicle.firmware.fence import zone
from policy_trt.vehicle.geodesy import Home, is_on_earth

_MOST_BYTES, _MOST_CORNERS, _MOST_NAMED = 8 << 20, 500, 6
_FENCE_MARGIN_M, _LONGEST_WAIT_S = 0.5, 3600
# MAVLink's commands.
_WAYPOINT, _LOITER, _LOITER_FOR, _RETURN, _LAND, _TAKE_OFF, _SPLINE = 16, 17, 19, 20, 21, 22, 82
_DELAY, _SPEED, _LANDING_MARK = 93, 178, 189
_OTHERS = {
    **dict.fromkeys((18, 31), "circling"),
    **dict.fromkeys((84, 85, 3000), "a VTOL's manoeuvre"),
    **dict.fromkeys((112, 113, 114), "a condition"),
    115: "a turn of the nose, which must face the way",
    177: "a jump",
    **dict.fromkeys((181, 182, 183, 184, 211), "a servo's or a relay's command"),
    **dict.fromkeys((195, 196, 197, 201), "a region of interest"),
    **dict.fromkeys((202, 203, 206, 214, 530, 2000, 2001, 2500, 2501), "a camera's command"),
    **dict.fromkeys((204, 205, 1000, 1001), "a gimbal's command"),
}
Altitude = Literal["sea", "home", "ground"]
_FRAMES: dict[int, Altitude] = {
    0: "sea",
    5: "sea",
    3: "home",
    6: "home",
    10: "ground",
    11: "ground",
}

_Place = tuple[Annotated[Real, Field(ge=-90, le=90)], Annotated[Real, Field(ge=-180, le=180)]]


class _Part(Document):
    """The file holds much that only QGroundControl's own display needs."""

    model_config = ConfigDict(extra="ignore")


class _Item(_Part):
    command: Whole
    frame: Whole
    params: list[Real | None] = Field(min_length=4, max_length=7)
    coordinate: list[Real] = Field([], max_length=3)  # Older files keep the last three here.
    goes_on: bool = Field(True, alias="autoContinue")


class _Mission(_Part):
    version: Literal[2]
    home: tuple[Real, Real, Real | None] = Field(alias="plannedHomePosition")
    items: list[dict[str, Any]] = Field(min_length=1, max_length=MOST_WAYPOINTS)


class _Round(_Part):
    center: _Place
    radius: Real = Field(gt=0, le=1e6)


class _Circle(_Part):
    circle: _Round
    inclusion: bool


class _Polygon(_Part):
    polygon: list[_Place] = Field(min_length=3, max_length=_MOST_CORNERS)
    inclusion: bool


class _Fence(Document):
    """A key that is misspelt here would lose a fence, so none may be unknown."""

    version: Literal[1, 2]
    circles: list[_Circle] = Field([], max_length=_MOST_CORNERS)
    polygons: list[_Polygon] = Field([], max_length=_MOST_CORNERS)
    polygon: list[_Place] = Field([], max_length=_MOST_CORNERS)  # version 1's
    breach_return: Any = Field(None, alias="breachReturn")


class _File(Document):
    kind: Literal["Plan"] = Field(alias="fileType")
    version: Literal[1]
    mission: _Mission
    fence: _Fence = Field({"version": 2}, validate_default=True, alias="geoFence")
    station: Any = Field(None, alias="groundStation")
    rally_points: Any = Field(None, alias="rallyPoints")
    uuid: Any = Field(None, alias="UUID")


class _Stop(NamedTuple):
    """A step that is still in latitude and longitude."""

    step: Step
    place: tuple[float, float] | None = None
    altitude: Altitude = "home"


class PlanFile:
    """Raises InputError, which names each item that cannot be flown."""

    def __init__(self, path: Path) -> None:
        refuse_other_kinds(path, "a QGroundControl plan")
        content = read_bytes(path, _MOST_BYTES)
        if content.lstrip(b"\xef\xbb\xbf").startswith(b"QGC WPL"):
            raise InputError(
                f"{path} is a list of waypoints. Open it in QGroundControl, and save it as a .plan."
            )
        file = validate(
            _File, parse_json(content, str(path)), f"{path} is no plan that can be read"
        )
        self._fence, self._home, self._stops = file.fence, file.mission.home, list[_Stop]()
        refusals, items = [], file.mission.items
        for number, item in enumerate(items, 1):
            try:
                self._stops += _stops_of(number, item, is_last=number == len(items))
            except InputError as error:
                refusals.append(str(error).removesuffix("."))
        if not (refusals or any(stop.step.kind != "speed" for stop in self._stops)):
            refusals.append("it has nothing to fly")
        if refusals:
            more = f"; and {len(refusals) - _MOST_NAMED} more" * (len(refusals) > _MOST_NAMED)
            raise InputError(
                f"{path} cannot be flown: {'; '.join(refusals[:_MOST_NAMED])}{more}. Keep to "
                "take-offs, waypoints, changes of speed, waits, a return and landings."
            )

    @property
    def begins_on_the_ground(self) -> bool:
        kinds = (stop.step.kind for stop in self._stops)
        return next((kind for kind in kinds if kind not in ("speed", "wait")), None) == "take_off"

    @property
    def items_above_the_sea(self) -> list[int]:
        return [stop.step.item for stop in self._stops if stop.altitude == "sea"]

    def home_at(self, position: tuple[float, float, float]) -> Home:
        """For a vehicle with no origin of its own: the plan's home is there, and x is east."""
        latitude, longitude, altitude = self._home
        if not is_on_earth(latitude, longitude) or (altitude is None and self.items_above_the_sea):
            raise InputError("The plan has no home position. Set its launch position, and save it.")
        return Home(latitude, longitude, position, altitude or 0.0)

    def placed(self, home: Home) -> FlightPlan:
        zero = {"sea": home.position[2] - home.altitude, "home": home.position[2], "ground": 0.0}
        steps = []
        for step, place, altitude in self._stops:
            x, y = home.place(*place) if place else (None, None)
            value = step.value + zero[altitude] * (step.kind in ("take_off", "waypoint"))
            steps.append(step._replace(x=x, y=y, value=value, is_above_ground=altitude == "ground"))
        fence = self._fence
        shapes = [
            ([each.circle.center], each.circle.radius, each.inclusion) for each in fence.circles
        ]
        shapes += [(each.polygon, 0, each.inclusion) for each in fence.polygons]
        shapes += [(fence.polygon, 0, True)] * bool(fence.polygon)
        zones = (
            zone([home.place(*corner) for corner in corners], radius, is_allowed, _FENCE_MARGIN_M)
            for corners, radius, is_allowed in shapes
        )
        return FlightPlan(tuple(steps), tuple(zones))


def _stops_of(number: int, stored: dict[str, Any], is_last: bool) -> list[_Stop]:
    name = f"item {number}"
    if stored.get("type") != "SimpleItem":
        kind = str(stored.get("complexItemType") or stored.get("type"))[:40]
        raise InputError(f"{name} is a pattern ({kind!r})")
    item = validate(_Item, stored, name)
    command, numbers = item.command, [*item.params, *item.coordinate]
    if len(numbers) != 7:
        raise InputError(f"{name} has {len(numbers)} numbers, and not 7")
    first, second = numbers[0] or 0.0, numbers[1] or 0.0
    if not item.goes_on or (command == _LOITER and not is_last):
        raise InputError(f"{name} waits for an operator, so what follows would never be flown")
    if command == _SPEED and first not in (0, 1):
        raise InputError(f"{name} sets a speed of climb or descent")
    if command in (_WAYPOINT, _SPLINE, _LOITER_FOR, _DELAY) and not 0 <= first <= _LONGEST_WAIT_S:
        raise InputError(f"{name} waits until a time of day, or for over an hour")
    wait = [_Stop(Step("wait", number, value=first))] * (first > 0)

    if command == _SPEED:
        # -1 is no change, and -2 the vehicle's own speed.
        is_a_change = second > 0 or second == -2
        return [_Stop(Step("speed", number, value=max(second, 0)))] * is_a_change
    if command in (_DELAY, _LANDING_MARK, _RETURN):
        return {_DELAY: wait, _LANDING_MARK: [], _RETURN: [_Stop(Step("return", number))]}[command]
    if command == _LAND:
        return [_Stop(Step("land", number), _place_of(name, numbers))]
    if command not in (_WAYPOINT, _SPLINE, _LOITER, _LOITER_FOR, _TAKE_OFF):
        raise InputError(f"{name} is {_OTHERS.get(command, 'unknown')} (command {command})")
    if item.frame not in _FRAMES or numbers[6] is None:
        raise InputError(
            f"{name} has no altitude above the sea, home or the ground (frame {item.frame})"
        )
    if command == _TAKE_OFF:
        return [_Stop(Step("take_off", number, value=numbers[6]), None, _FRAMES[item.frame])]
    there = _Stop(
        Step("waypoint", number, value=numbers[6]), _place_of(name, numbers), _FRAMES[item.frame]
    )
    return [there, *wait * (command != _LOITER)]


def _place_of(name: str, numbers: list[float | None]) -> tuple[float, float] | None:
    """None for an item that stays where it is."""
    latitude, longitude = numbers[4:6]
    if not (latitude or longitude):
        return None
    if latitude is None or longitude is None or not is_on_earth(latitude, longitude):
        raise InputError(f"{name} has no latitude and longitude in degrees")
    return latitude, longitude
