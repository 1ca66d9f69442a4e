"""Getting out of the way, for when stopping would not be enough."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from policy_trt.flight.planner.jobs import EvasionState, PlanRequest
from policy_trt.geometry.frames import left_and_up, norm
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Guard, Response, Verdict
from policy_trt.navigation.limits import Limits
from policy_trt.navigation.selection import Selector
from policy_trt.policy.proposal import Proposal
from policy_trt.settings import PilotSettings

# Slower than this, the vehicle stops at once, and a swerve gains nothing.
_SWERVES_FROM_M_S = 1.0
_LINGERS_S = 0.5
# To the left and up, and the time that it takes.
_SWERVES = (
    *((0.3 * math.cos(i * math.pi / 4), 0.3 * math.sin(i * math.pi / 4), 0.65) for i in range(8)),
    *((side * left, 0, time) for left, time in ((0.7, 1.0), (1.4, 1.4)) for side in (1, -1)),
)
# Level steps away from a place of rest, the shortest first.
STEPS = [
    length * np.array([math.cos(turn), math.sin(turn), 0])
    for length in (0.25, 0.7, 1.4, 2.2)
    for turn in np.linspace(0, math.tau, 24 if length > 1 else 12, endpoint=False)
]
# The miss distance that a metre of retreat must gain.
_RETREAT_PRICE = 0.1


def escape(
    request: PlanRequest, guard: Guard, settings: PilotSettings
) -> tuple[Trajectory | None, EvasionState]:
    """Looks at the stop that would be flown now, and offers something better if that is hit."""
    time, state, limits = request.time, request.evasion, request.own_limits
    if limits is None or settings.shadow:
        return None, state
    is_fast = math.hypot(*request.start[1]) > _SWERVES_FROM_M_S
    if limits.speeding_up < math.inf:
        # That limit is for the node's death, which is less likely than the collision at hand.
        limits = replace(limits, speeding_up=math.inf)
    stop, is_giving_way = limits.braked(request.trajectory, time), time < state.gives_way_until
    # Once it has begun to give way, it goes on until there is room to spare.
    needed = guard.preferred_clearance if is_giving_way else guard.radius
    if guard.movers and settings.give_way and guard.miss_distance(stop, time, braked=True) < needed:
        # A swerve keeps the speed up, which suits a cruise and not a step aside.
        is_retreating = (state.is_retreating and is_giving_way) or not is_fast
        move = None if is_retreating else _swerve(request, limits, guard)
        if not (move and _is_no_worse(guard, move, stop, time)):
            move = _retreat(
                limits, guard, np.array(request.start), stop, time, _best_seen_slopes(settings)
            )
        has_moved_aside = state.has_moved_aside or (move is not None and request.leg is None)
        return move, EvasionState(time + _LINGERS_S, is_retreating, has_moved_aside)
    # A thin or misplaced obstacle can turn up on the very path that the vehicle brakes on.
    if is_fast and settings.assist != "none":
        verdict = replace(guard, movers=b"").judge(stop, lookahead=0).verdict
        return _swerve(request, limits, guard) if verdict is Verdict.TOO_NEAR else None, state
    return None if is_fast else _back_off(request, limits, guard, stop), state


def _best_seen_slopes(settings: PilotSettings) -> list[float]:
    """A lidar whose band lies mostly to one side of the horizon shows no level way from rest."""
    middles = (band.field_of_view(0, 0).middle for band in settings.bands().values())
    return [math.tan(share * middle) for middle in middles for share in (0.7, 1.4)]


def _back_off(
    request: PlanRequest, limits: Limits, guard: Guard, stop: Trajectory
) -> Trajectory | None:
    """A vehicle that lags has yet to reach its stop. If it would touch something there, the
    setpoint goes back to meet it.
    """
    behind = Response(*guard.response).offset
    if math.hypot(*behind) < guard.radius - guard.body_radius:
        return None
    rest, start = stop.stop, np.array(request.start)
    if guard.clearance_at(rest) > guard.body_radius + kernel.ALLOWANCE_M:
        return None
    back = limits.arrival(start, start[0] + behind, 0, request.time)
    return back if back and guard.room(back) is not None else None


def mover_to_watch(request: PlanRequest, guard: Guard) -> np.ndarray | None:
    """Where the nearest is. A fast vehicle must look where it flies instead."""
    here, velocity, _ = request.start
    if math.hypot(*velocity) >= 2 * _SWERVES_FROM_M_S:
        return None
    in_the_map = request.surroundings.tracker.movers(request.time)[:, :3]
    places = map(guard.map_from_world.inverse().place, in_the_map)
    return min(places, key=lambda place: math.dist(place[:2], here[:2]), default=None)


def _swerve(request: PlanRequest, limits: Limits, guard: Guard) -> Trajectory | None:
    """The smallest clear step aside, for a vehicle that is too fast to stop short."""
    start, swerves = np.array(request.start), np.array(_SWERVES)
    velocity, limits = start[1], replace(limits, cruise=request.limits.cruise)
    durations = np.column_stack([swerves[:, 2], np.full(len(swerves), kernel.FORESEEN_S / 2)])
    knots = np.zeros((len(swerves), 2, 3, 3))
    aside = swerves[:, :2] @ left_and_up(velocity)
    knots[:, :, 0] = aside[:, None] + durations.cumsum(axis=1)[:, :, None] * 0.9 * velocity
    knots[:, :, 1] = 0.85 * velocity
    proposal = Proposal.by_cost(start, knots, durations, swerves[:, 2])
    return Selector(limits, guard).best_clear(proposal, start, request.time).trajectory


def _misses(guard: Guard, trajectory: Trajectory, time: float, braked: bool) -> np.ndarray:
    """The miss distance if the movers halt at each of several times, and last if they go on."""
    halts = [*np.linspace(0, kernel.FORESEEN_S, 7).tolist(), math.inf]
    return np.array([guard.miss_distance(trajectory, time, braked, halt) for halt in halts])


def _is_no_worse(guard: Guard, move: Trajectory, stop: Trajectory, time: float) -> bool:
    """Than `stop`, wherever on its course a mover may halt."""
    needed = _misses(guard, stop, time, braked=True).clip(max=guard.radius)
    return bool((_misses(guard, move, time, braked=False).clip(min=0) >= needed).all())


def _retreat(
    limits: Limits,
    guard: Guard,
    start: np.ndarray,
    stop: Trajectory,
    time: float,
    slopes: list[float],
) -> Trajectory | None:
    """The move through free space that keeps farthest from the movers, if any beats `stop`.

    Where a level one is not clear, it is tried at each of the `slopes`.
    """
    enough, rest = 1.5 * guard.preferred_clearance, stop.stop

    def worth(move: Trajectory, end: np.ndarray, braked: bool) -> float:
        *halting, going_on = _misses(guard, move, time, braked).clip(0, enough).tolist()
        # Backing off along a mover's course only puts the meeting off, so leaving it counts too.
        aside = min(guard.distance_from_courses(end), enough)
        return float(going_on + np.mean(halting) + aside)

    to_beat, moves = worth(stop, rest, braked=True), []
    for step in STEPS:
        if move := limits.arrival(start, rest + step, 0, time):
            gain = worth(move, rest + step, braked=False) - to_beat - _RETREAT_PRICE * norm(step)
            if gain > 0:
                moves.append((gain, move))
    among_still_things = replace(guard, movers=b"")
    moves.sort(key=lambda scored: -scored[0])

    def sloped(move: Trajectory) -> Iterator[Trajectory | None]:
        yield move
        for slope in slopes:
            end = np.add(move.stop, (0, 0, slope * math.dist(move.stop, rest)))
            yield limits.arrival(start, end, 0, time)

    tried = (each for _, move in moves for each in sloped(move) if each)
    clear = (move for move in tried if among_still_things.room(move) is not None)
    return next((move for move in clear if _is_no_worse(guard, move, stop, time)), None)
