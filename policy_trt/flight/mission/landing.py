"""Landing where the ground was seen to be level and clear, or where the vehicle took off."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator

import numpy as np

from policy_trt.flight.messages import (
    ABOVE_GROUND,
    LANDED,
    Column,
    Errand,
    Footing,
    Request,
    State,
    Status,
    Task,
    as_points,
)
from policy_trt.flight.mission.procedures import AbandonedError, Cockpit, Steps
from policy_trt.flight.mission.waypoints import why_goals_are_out_of_bounds
from policy_trt.geometry.frames import bearing_between
from policy_trt.geometry.route import BESIDE_M
from policy_trt.navigation.ground import NOT_IN_VIEW, Inspection, Site

# A place this near to that of the take-off means that one.
SAME_PLACE_M = 1.0
# The site reaches this far beyond the guard's radius, and the guard lets go this far above it.
_SITE_MARGIN_M, _LAST_STRETCH_M = 0.2, 0.3
_LOWEST_LOOK_M, _USED_VIEW, _MOST_LOOKS = 1.0, 0.8, 3
_FRAMES_INSPECTED, _PATIENCE_S = 12, 8.0
_TOUCHDOWN_M_S, _DEEPEST_M = 0.4, 1.0
# The ground holds a vehicle that stays this far above its setpoint, and sinks less than the second
# in the time of the third.
_HELD_UP_M, _STILL_M, _STILL_S = 0.15, 0.03, 0.5

_LOOKING = Status(State.LANDING, "going to look at the place")
_APPROACHING = Status(State.LANDING, "flying over the place")
_DESCENDING = Status(State.LANDING, "sinking straight down")
_BY_THE_AUTOPILOT = Status(State.LANDING, "the autopilot sets the vehicle down")
_NO_GROUND = Status(State.TRACKING_ERROR, "the ground was not met where it was expected")
_NOT_OBEYED = Status(State.STOPPED, "the autopilot did not begin the landing that it was asked for")
_TAKEN_OVER = Status(State.STANDBY, "the landing was not completed; the autopilot has control")

Place = tuple[float, float]


def land(cockpit: Cockpit, place: Place | None = None) -> Steps[Status]:
    """Without a `place`, it lands where it comes to rest."""
    if cockpit.ground.is_on_the_ground:
        return LANDED
    reference, home = cockpit.reference, cockpit.ground.took_off_at
    cockpit.status = _LOOKING
    yield from cockpit.until(lambda: cockpit.time >= reference.trajectory.rest_time)
    x, y, z = reference.trajectory.stop.tolist()
    place = place or (x, y)
    if home and math.dist(place, home[:2]) < SAME_PLACE_M:
        place, floor, column = (home[0], home[1]), home[2], Column.VOUCHED
    else:
        floor, column = (yield from _look_at(cockpit, place)), Column.SEEN
        z = reference.trajectory.stop.item(2)
    cockpit.status = _APPROACHING
    if math.dist(place, reference.trajectory.stop[:2]) > BESIDE_M:
        yield from cockpit.fly(Request(as_points((*place, z)), task=Task(), is_way_home=True))

    cockpit.status, cockpit.is_committed = _DESCENDING, True
    last = floor + cockpit.envelope.settings.guard_radius + _LAST_STRETCH_M + cockpit.stray
    last = min(last, reference.trajectory.stop.item(2))
    yield from cockpit.fly(Request(as_points((*place, last)), task=Task(), column=column))
    yield from (
        _hand_to_the_autopilot(cockpit) if cockpit.ground.footing else _touch_down(cockpit, floor)
    )
    cockpit.ground.stands_at = cockpit.vehicle.position
    return LANDED


def _look_at(cockpit: Cockpit, place: Place) -> Steps[float]:
    """No camera sees straight down, so it looks from aside. Returns the ground's height."""
    settings, objection, looks = cockpit.envelope.settings, "the place cannot be looked at", 0
    if not settings.guard:
        reason = "without the guard nothing is looked at, so it lands only where it took off"
        raise AbandonedError(Status(State.GOAL_REJECTED, reason, ("guard",)))
    radius = settings.guard_radius + max(_SITE_MARGIN_M, cockpit.stray)
    for viewpoint in _viewpoints(cockpit, place, radius):
        yaw = bearing_between(viewpoint, place) - math.radians(settings.camera_yaw_deg)
        outcome = yield from cockpit.attempt(Request(viewpoint[None], ABOVE_GROUND, yaw, Task()))
        if outcome.state is State.ARRIVED:
            top = cockpit.vehicle.position[2] + settings.vehicle_radius
            cockpit.site, cockpit.inspections = Site(place, radius, top), ()
            yield from cockpit.until(
                lambda: len(cockpit.inspections) >= _FRAMES_INSPECTED, _PATIENCE_S
            )
            seen: tuple[Inspection, ...] = cockpit.inspections
            cockpit.site, counts = None, Counter(each.objection for each in seen)
            # A hole in a frame hides the site, but nothing in a frame makes it seem clear.
            hidden = counts.pop(NOT_IN_VIEW, 0)
            if counts[""] >= max(_FRAMES_INSPECTED / 3, 3 * (counts.total() - counts[""])):
                return statistics.median(e.height for e in seen if not e.objection)
            del counts[""]
            objection = max(counts, key=counts.__getitem__, default=NOT_IN_VIEW)
            if counts.total() > hidden:
                break
        if (looks := looks + 1) == _MOST_LOOKS:
            break
    reason = f"no landing: {objection}, at ({place[0]:.1f}, {place[1]:.1f})"
    raise AbandonedError(Status(State.GOAL_REJECTED, reason))


def _viewpoints(cockpit: Cockpit, place: Place, radius: float) -> Iterator[np.ndarray]:
    """With z above the ground. The first is on the way to the place, or on the way that it came."""
    envelope, sight, vehicle = cockpit.envelope, cockpit.sight, cockpit.vehicle
    floor = envelope.limits.lowest[2] - below.height if (below := cockpit.ground.below) else 0
    height = max(
        _LOWEST_LOOK_M, sight.room + _LAST_STRETCH_M + cockpit.stray, floor + _SITE_MARGIN_M
    )
    away = max(height / math.tan(_USED_VIEW * min(sight.down, 1)), sight.blind_distance) + radius
    is_there = math.dist(place, vehicle.position[:2]) < BESIDE_M
    first = vehicle.yaw + math.pi if is_there else bearing_between(place, vehicle.position)
    for eighths in (0, 2, -2, 4, 1, -1, 3, -3):
        bearing = first + eighths * math.pi / 4
        x, y = place[0] + away * math.cos(bearing), place[1] + away * math.sin(bearing)
        if not why_goals_are_out_of_bounds(
            point := np.array([[x, y, height]]), envelope.for_goals(True)
        ):
            yield point[0]


def _touch_down(cockpit: Cockpit, floor: float) -> Steps[None]:
    reference, cockpit.is_touching = cockpit.reference, True
    reference.creep_to(floor - _DEEPEST_M, _TOUCHDOWN_M_S, cockpit.time)
    while cockpit.time < reference.trajectory.rest_time + _STILL_S:
        before = cockpit.vehicle.position[2]
        yield from cockpit.until(bool, _STILL_S)
        height = cockpit.vehicle.position[2]
        if height > reference.position[2] + _HELD_UP_M and before - height < _STILL_M:
            if height < floor + _DEEPEST_M / 2:
                return
            break
    raise AbandonedError(_NO_GROUND)


def _hand_to_the_autopilot(cockpit: Cockpit) -> Steps[None]:
    """It is asked once only, since a second request could undo a safety pilot's takeover."""
    cockpit.status, cockpit.errand, cockpit.is_delegated = _BY_THE_AUTOPILOT, Errand(None), True
    if not (yield from cockpit.until(lambda: not cockpit.has_control, _PATIENCE_S)):
        raise AbandonedError(_NOT_OBEYED)
    yield from cockpit.until(
        lambda: cockpit.ground.footing is not Footing.AIRBORNE or cockpit.has_control,
        3 * _PATIENCE_S,
    )
    if cockpit.ground.footing is Footing.AIRBORNE:
        raise AbandonedError(_TAKEN_OVER)
