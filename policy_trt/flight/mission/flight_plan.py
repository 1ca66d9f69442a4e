"""A whole mission, from the ground to the ground, as steps in odometry's frame."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from policy_trt.flight.messages import (
    ABOVE_GROUND,
    LANDED,
    TAKE_OFF_FIRST,
    FlightPlan,
    Request,
    State,
    Status,
    Step,
    Task,
)
from policy_trt.flight.mission.landing import land
from policy_trt.flight.mission.procedures import AbandonedError, Cockpit, Steps
from policy_trt.flight.mission.take_off import take_off, why_not_take_off
from policy_trt.flight.mission.waypoints import why_goals_are_out_of_bounds

# A plan that begins farther off is likely to be another field's.
_FARTHEST_FIRST_M = 1000.0
# No depth image that a policy reads shows the ground from farther.
_LONGEST_SIGHT_M = 20.0
_DONE = Status(State.ARRIVED, "the plan is flown; holding")


def fly_plan(cockpit: Cockpit, plan: FlightPlan) -> Steps[Status]:
    kinds = (step.kind for step in plan.steps if step.kind not in ("speed", "wait"))
    if next(kinds, None) == "take_off" and cockpit.ground.may_take_off:
        cockpit.ground.stands_at = cockpit.vehicle.position
    envelope, steps, outcome = cockpit.envelope, list(_spelt_out(cockpit, plan.steps)), _DONE
    envelope.plans_zones = plan.zones
    cockpit.renew_limits()
    try:
        _refuse_what_cannot_be_flown(cockpit, steps)
        for run in _runs(steps):
            outcome = yield from _fly_run(cockpit, run)
            if outcome.state not in (State.ARRIVED, State.LANDED):
                raise AbandonedError(_of_item(run[0], outcome))
    finally:
        envelope.plans_zones, envelope.plans_speed = (), math.inf
        cockpit.renew_limits()
    return LANDED if cockpit.ground.is_on_the_ground else _DONE


def _of_item(step: Step, status: Status) -> Status:
    return Status(status.state, f"item {step.item} of the plan: {status.reason}", status.bears_on)


def _spelt_out(cockpit: Cockpit, steps: Sequence[Step]) -> Iterator[Step]:
    """With a place for every waypoint, and a return as the way home and a landing."""
    x, y, z = cockpit.vehicle.position
    home = (not cockpit.ground.is_on_the_ground and cockpit.ground.took_off_at) or (x, y)
    last = Step("waypoint", 0, x, y, z)
    for step in steps:
        if step.kind == "take_off":
            last = step._replace(kind="waypoint", x=last.x, y=last.y)
        elif step.kind == "waypoint":
            last = step if step.x is not None else step._replace(x=last.x, y=last.y)
        elif step.kind == "return":
            last = last._replace(item=step.item, x=home[0], y=home[1])
            yield last
        elif step.kind == "land" and step.x is not None:
            last = last._replace(x=step.x, y=step.y)
        if step.kind in ("return", "land"):
            yield Step("land", step.item, last.x, last.y)
        else:
            yield last._replace(kind=step.kind) if step.kind in ("take_off", "waypoint") else step


def _refuse_what_cannot_be_flown(cockpit: Cockpit, steps: list[Step]) -> None:
    envelope, start, below = cockpit.envelope, cockpit.vehicle.position, cockpit.ground.below
    is_down, settings = cockpit.ground.is_on_the_ground, envelope.settings
    floor = start[2] if is_down else below.height if below else math.inf
    highest = _LONGEST_SIGHT_M * math.tan(min(cockpit.sight.down, 1))
    placed = [step for step in steps if step.x is not None]
    for step in placed:
        is_a_landing, reason = step.kind == "land", ""
        limits = envelope.for_goals(step.is_above_ground)
        z = limits.inside(np.zeros(3)).item(2) if is_a_landing else step.value
        height = 0 if is_a_landing else z if step.is_above_ground else z - floor
        if is_down and step.kind != "take_off":
            raise AbandonedError(_of_item(step, TAKE_OFF_FIRST))
        if (
            math.dist((step.x or 0, step.y or 0), start[:2]) > _FARTHEST_FIRST_M
            and step in placed[:2]
        ):
            reason = f"it is over {_FARTHEST_FIRST_M:g} m away; is this the right plan?"
        elif (
            height > highest
            and floor + highest < settings.open_air_height
            and not envelope.follows_the_ground
        ):
            reason = (
                f"from {height:.0f} m up no ground is in view; lower it, or set open_air_height"
            )
        if reason := reason or why_goals_are_out_of_bounds(np.array([[step.x, step.y, z]]), limits):
            raise AbandonedError(_of_item(step, Status(State.GOAL_REJECTED, reason)))
        is_down = is_a_landing
    lifts = placed and placed[0].kind == "take_off" and cockpit.ground.is_on_the_ground
    if lifts and (refusal := why_not_take_off(cockpit, _rise(cockpit, placed[0]))):
        raise AbandonedError(_of_item(placed[0], refusal))


def _rise(cockpit: Cockpit, step: Step) -> float:
    return round(step.value - (0 if step.is_above_ground else cockpit.vehicle.position[2]), 2)


def _runs(steps: list[Step]) -> Iterator[list[Step]]:
    """Waypoints of one kind are flown without a stop, through any changes of speed among them."""
    kind: object = None

    def kind_of(step: Step) -> object:
        nonlocal kind
        if step.kind != "speed" or not isinstance(kind, bool):
            kind = step.is_above_ground if step.kind == "waypoint" else object()
        return kind

    return (list(run) for _, run in groupby(steps, kind_of))


def _fly_run(cockpit: Cockpit, run: list[Step]) -> Steps[Status]:
    first = run[0]
    if first.kind == "take_off" and cockpit.ground.is_on_the_ground:
        return (yield from take_off(cockpit, _rise(cockpit, first)))
    if first.kind == "land":
        outcome = yield from land(cockpit, (first.x or 0.0, first.y or 0.0))
        cockpit.status, cockpit.is_committed, cockpit.is_touching = None, False, False
        return outcome
    if first.kind == "wait":
        cockpit.status = Status(State.PAUSED, f"waiting for {first.value:g} s, as the plan says")
        yield from cockpit.until(bool, first.value)
        cockpit.status = None
        return _DONE

    waypoints, due = [step for step in run if step.kind == "waypoint"], list(run)

    def keep_up(task: Task) -> None:
        while due and (
            due[0].kind != "waypoint" or due[0] in waypoints[: -task.waypoints_left or None]
        ):
            if (step := due.pop(0)).kind == "speed":
                cockpit.envelope.plans_speed = step.value or math.inf
                cockpit.renew_limits()
        if cockpit.task:
            cockpit.task.waypoints_left = task.waypoints_left
            cockpit.task.distance_left = task.distance_left

    if waypoints:
        points = np.array([(step.x, step.y, step.value) for step in waypoints], float)
        frame, task = ABOVE_GROUND * first.is_above_ground, Task(None, len(waypoints))
        outcome = yield from cockpit.attempt(Request(points, frame, task=task), keep_up)
        if outcome.state is not State.ARRIVED:
            raise AbandonedError(_of_item(waypoints[-task.waypoints_left], outcome))
    keep_up(Task())
    return _DONE
