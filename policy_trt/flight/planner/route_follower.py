"""The route's part in a mission: when the policy's path will do, and the slow way on if not."""

import math
from dataclasses import replace
from operator import add

import numpy as np

from policy_trt.flight.planner.jobs import FollowerState, Leg, PlanRequest
from policy_trt.flight.planner.manoeuvres import along_the_route, viewpoint
from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import Triple, bearing_between, norm, wrap
from policy_trt.geometry.gaze import ASTRAY_RAD, FACING_RAD, has_turned
from policy_trt.geometry.route import LOOK_AHEAD_M, STRAIGHT_M, Route
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Guard, Verdict
from policy_trt.navigation.selection import Author
from policy_trt.settings import PilotSettings

# After the route has had to step in, the policy's paths must keep to it for LOOK_AHEAD_M. So far
# along its path, the policy may then be so far from the route.
_CORRIDOR_M = ((1.0, 0.35), (2.5, 0.7))
# A vehicle that has faced a place for this long has seen all that it will see of it.
_LOOKED_S = 0.6


def approves(
    request: PlanRequest, leg: Leg, trajectory: Trajectory, course: float | None, reach: float
) -> tuple[bool, FollowerState]:
    """Whether a clear path of the policy's may be flown.

    Each time that the route has to take over again, the policy must offer a way on for longer
    before it gets the vehicle back. So the two do not swap back and forth.
    """
    state, here, time = leg.follower, request.start[0], request.time
    # A policy turns wide, and would circle a goal that is close beside it or overrun it.
    distance, near = math.dist(leg.aim, here), 0.8 * reach
    most = ASTRAY_RAD if distance > near / 2 else 3 * FACING_RAD
    is_astray = (
        course is None
        or abs(math.remainder(course - bearing_between(here, leg.aim), math.tau)) > most
    )
    overruns = distance < near and math.dist(trajectory.stop, here) > distance
    if state.viewpoint is not None or is_astray or overruns:
        return False, state._replace(approved_since=math.inf)
    if state.stepped_in_at is None:
        return True, state
    if math.dist(here, state.stepped_in_at) > LOOK_AHEAD_M:
        return True, state._replace(stepped_in_at=None, handbacks=0)
    if leg.route and not _keeps_to(leg.route, here, trajectory):
        return False, state._replace(approved_since=math.inf)
    if request.author is not Author.ROUTE:
        return True, state
    since = min(state.approved_since, time)
    if time - since < min(state.handbacks / 2, 2) * _LOOKED_S:
        return False, state._replace(approved_since=since)
    return True, state._replace(approved_since=math.inf, handbacks=state.handbacks + 1)


def _onward_from(route: Route, here: Triple) -> Route:
    return route.after(route.nearest(here, LOOK_AHEAD_M)[0])


def _keeps_to(whole: Route, here: Triple, trajectory: Trajectory) -> bool:
    route = _onward_from(whole, here)
    for ahead, width in _CORRIDOR_M:
        point = tuple(map(add, here, kernel.offset_ahead(trajectory, ahead)))
        along, miss = route.nearest(point, 2 * ahead)
        if miss > width or along < min(ahead / 2, route.length):
            return False
    return True


def way_on(
    request: PlanRequest,
    whole: Route | None,
    state: FollowerState,
    guard: Guard,
    sight: FieldOfView,
    settings: PilotSettings,
) -> tuple[Trajectory | None, FollowerState, np.ndarray | None]:
    """A slow path along the route, and any place on it that has proved impassable.

    A faster vehicle must brake first.
    """
    time, start, state = (
        request.time,
        np.array(request.start),
        state._replace(waits_for_a_mover=False),
    )
    limits = replace(request.limits, speed=min(settings.assist_speed, request.limits.cruise))
    here = start[0]
    if state.viewpoint is not None:
        has_looked = norm(state.viewpoint - here) < kernel.ALLOWANCE_M and has_turned(
            request.yaw, request.wanted_yaw
        )
        trajectory = limits.arrival(start, state.viewpoint, 0, time)
        if trajectory and not has_looked and guard.room(trajectory) is not None:
            return trajectory, state, None
    route = whole and _onward_from(whole, request.start[0])
    state = state._replace(viewpoint=None, look_at=route.point_at(LOOK_AHEAD_M) if route else None)
    if route is None or norm(start[1]) > limits.speed:
        return None, state, None

    trajectory, unseen, ruling = along_the_route(route, limits, guard, sight, start, time)
    is_crossed = ruling is not None and ruling.verdict is Verdict.CROSSED
    state = state._replace(stepped_in_at=request.start[0], waits_for_a_mover=is_crossed)
    if unseen is not None:
        state = state._replace(look_at=unseen)
        # From nearer, that place may be too steep to see, so the camera turns to it first.
        off_view = abs(wrap(bearing_between(here, unseen) - request.yaw))
        if off_view > ASTRAY_RAD and sight.shows(unseen - here):
            trajectory = None
    # A vehicle that is still settling on its setpoint may yet have room.
    is_waiting = is_crossed or not request.has_settled or trajectory is not None
    is_stuck, state = _is_stuck(request, state, is_waiting, math.pi / limits.yaw_rate)
    if not is_stuck:
        return trajectory, state, None
    # If three viewpoints have not helped, the route is wrong.
    state = state._replace(viewpoints=state.viewpoints + 1)
    if unseen is not None and not sight.shows(unseen - here) and state.viewpoints % 4:
        state = state._replace(viewpoint=viewpoint(unseen, limits, guard, sight, start, time))
    # Refusing the goal itself would make it seem to be in an obstacle.
    beyond = sight.room + guard.body_radius
    is_refused = state.viewpoint is None and route.length > beyond + guard.radius
    return None, state, route.point_at(beyond) if is_refused else None


def _is_stuck(
    request: PlanRequest, state: FollowerState, is_waiting: bool, half_turn_s: float
) -> tuple[bool, FollowerState]:
    time, here = request.time, request.start[0]
    facing_since = state.facing_since if has_turned(request.yaw, request.wanted_yaw) else time
    has_looked = (
        time - facing_since > _LOOKED_S or time - state.stuck_since > half_turn_s + 2 * _LOOKED_S
    )
    is_moving = is_waiting or math.dist(here, state.stuck_at) > STRAIGHT_M
    is_still = not is_moving and time >= request.trajectory.rest_time
    if is_still and not has_looked:
        return False, state._replace(facing_since=facing_since)
    return is_still, state._replace(stuck_at=here, stuck_since=time, facing_since=time)
