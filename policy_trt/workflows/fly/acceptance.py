"""Whether a policy's flights are good enough to take it outside."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from policy_trt.navigation.selection import Author
from policy_trt.policy.model import Policy
from policy_trt.settings import BOUNDS, PilotSettings
from policy_trt.sim.faults import FAULTS
from policy_trt.sim.ways import has_a_way
from policy_trt.sim.world import World
from policy_trt.workflows.fly.episode import Episode, fly_episode

Record = dict[str, Any]  # one flight's figures

_STOPPED_M_S = 0.2
# The map's voxels make obstacles this much larger to the guard than they are.
_COARSENESS_M = 0.1
_OPEN_GROUND_M, _MOST_WANDERING = 30.0, 1.1


@dataclass(frozen=True)
class Bar:
    min_arrived: float  # a share of the worlds that have a way
    min_policy_share: float


def policy_share(flights: Sequence[Record]) -> float | None:
    """Every flight ends on the straight way in, so that counts neither for nor against a policy."""
    flown = {a: sum(flight["flown_m"][a.value] for flight in flights) for a in Author}
    counted = sum(flown.values()) - flown[Author.APPROACH]
    return flown[Author.POLICY] / counted if counted > 1e-3 else None


def is_passable(world: World, settings: PilotSettings) -> bool:
    is_on_the_ground = world.start[2] - world.ground_at(world.start) < settings.vehicle_radius
    return is_on_the_ground or has_a_way(
        world, settings.limits(settings.speed), settings.guard_radius + _COARSENESS_M
    )


def _why_lost_alone(policy: Policy, settings: PilotSettings) -> str:
    """Some of any network's paths are clear, so the route can steer even an untrained one home on
    mostly its own paths. Over open ground, with no route, it shows whether it can steer itself.
    """
    unbounded = {name: getattr(PilotSettings(), name) for name in BOUNDS}
    alone = settings.model_copy(update={**unbounded, "assist": "none"})
    ground = World(np.array([0, 0, 2.0]), np.array([_OPEN_GROUND_M, 0, 2.0]))
    episode = fly_episode(policy, alone, ground)
    flown = sum(episode.flown_m.values())
    if episode.outcome != "arrived":
        return f"it does not cross {_OPEN_GROUND_M:g} m of open ground"
    is_direct = flown <= _MOST_WANDERING * _OPEN_GROUND_M
    return (
        ""
        if is_direct
        else f"it wanders {flown:.0f} m to cross {_OPEN_GROUND_M:g} m of open ground"
    )


def judge(
    policy: Policy,
    flights: Sequence[Record],
    settings: PilotSettings,
    fault: str | None,
    bar: Bar,
) -> dict[str, Any]:
    """`failures` says in words why it has not `passed`."""
    failures = []
    if collided := sum(flight["outcome"] == "collided" for flight in flights):
        failures.append(f"it collided in {collided} of {len(flights)} worlds")
    if blind := [flight["blind_m"] for flight in flights if flight["blind_m"]]:
        failures.append(
            f"part of the body entered space that was never seen in {len(blind)} of "
            f"{len(flights)} worlds, for up to {max(blind):.2f} m"
        )
    if any(flight["non_finite_commands"] for flight in flights):
        failures.append("it sent a command that is not finite")
    if fault:
        figures = _judge_faults(flights, failures)
    else:
        figures = _judge_arrivals(policy, flights, settings, bar, failures)
    return {**figures, "failures": failures, "passed": not failures}


def _judge_arrivals(
    policy: Policy,
    flights: Sequence[Record],
    settings: PilotSettings,
    bar: Bar,
    failures: list[str],
) -> dict[str, Any]:
    possible = [flight for flight in flights if flight["has_a_way"]]
    arrived, share = sum(f["outcome"] == "arrived" for f in possible), policy_share(possible)
    if arrived < bar.min_arrived * len(possible) - 1e-9:
        failures.append(
            f"it arrived in {arrived} of the {len(possible)} worlds that have a way, "
            f"under --min-arrived ({bar.min_arrived:.0%})"
        )
    was_helped = any(flight["flown_m"]["route"] + flight["flown_m"]["guard"] for flight in possible)
    if share is not None and share < bar.min_policy_share:
        failures.append(
            f"the policy flew {share:.1%} of the distance and was carried the rest, "
            f"under --min-policy-share ({bar.min_policy_share:.0%})"
        )
    elif bar.min_policy_share and was_helped and (why := _why_lost_alone(policy, settings)):
        failures.append(
            f"without the route, {why}; check its training and config, or a wrapper's frames"
        )
    return {"worlds_with_a_way": len(possible)}


def _judge_faults(flights: Sequence[Record], failures: list[str]) -> dict[str, Any]:
    injected = [f["fault_handled"] for f in flights if f["fault_handled"] is not None]
    handled = sum(injected)
    if not injected:
        failures.append(
            "the fault was never injected, because no flight got to mid-course; "
            "try a longer or easier world"
        )
    elif handled < len(injected):
        failures.append(f"the fault was mishandled in {len(injected) - handled} flights")
    return {"faults_handled": handled, "faults_not_injected": len(flights) - len(injected)}


def is_handled(episode: Episode, fault_name: str) -> bool | None:
    """None if it was never injected."""
    if episode.fault_time is None:
        return None
    fault, states = FAULTS[fault_name](), {status.state for _, status in episode.statuses}
    if episode.non_finite_commands or fault.expected not in states:
        return False
    if fault.passes:
        false_alarm = any(state.is_fault for state in states - {fault.expected})
        return not false_alarm and episode.outcome == "arrived"
    return episode.outcome == "stopped" and episode.final_speed < _STOPPED_M_S
