"""Many simulated flights, spread over the cores, and the figures that sum them up."""

import logging
import math
import multiprocessing
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from policy_trt.navigation.selection import Author
from policy_trt.policy.loading import Backend, load_policy
from policy_trt.policy.model import Policy
from policy_trt.runtime.devices import use_one_thread
from policy_trt.settings import PilotSettings
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.operators import PlanFlier
from policy_trt.sim.vehicles import VehicleKind
from policy_trt.sim.world import World
from policy_trt.vehicle.plan_file import PlanFile
from policy_trt.workflows.fly.acceptance import policy_share
from policy_trt.workflows.fly.episode import Episode, Outcome, fly_episode
from policy_trt.workflows.fly.rehearsal import placed_in

_Z_95 = 1.96


@dataclass(frozen=True)
class PolicyChoice:
    """How each worker process loads the policy."""

    location: str
    backend: Backend = "auto"
    config: Path | None = None
    generation: int | None = None

    def load(self, threads: int = 1) -> Policy:
        return load_policy(
            self.location,
            self.backend,
            config=self.config,
            generation=self.generation,
            threads=threads,
        )


@dataclass(frozen=True)
class Trial:
    policy: PolicyChoice
    settings: PilotSettings
    vehicle: VehicleKind
    fault: str | None
    seed: int
    conditions: Conditions
    mission: PlanFile | None = None

    def fly(self, policy: Policy, index: int, world: World) -> Episode:
        return fly_episode(
            policy,
            self.settings,
            world,
            self.vehicle,
            self.fault,
            self.seed + index,
            self.conditions,
            PlanFlier(placed_in(world, self.mission)) if self.mission else None,
        )


def _start_worker() -> None:
    # The parent has already said what loading has to say, and it alone answers Ctrl-C.
    logging.disable(logging.WARNING)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    use_one_thread()


_loaded_once = cache(PolicyChoice.load)


def _fly_in_worker(trial: Trial, index: int, world: World) -> Episode:
    return trial.fly(_loaded_once(trial.policy), index, world)


def fly_worlds(
    trial: Trial, policy: Policy, worlds: Sequence[World], jobs: int
) -> Iterator[Episode]:
    """Each world's episode, in order. The results do not depend on `jobs`."""
    jobs = min(jobs, len(worlds))
    if jobs == 1:
        yield from (trial.fly(policy, index, world) for index, world in enumerate(worlds))
        return
    # A CUDA context does not survive a fork.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield from pool.map(partial(_fly_in_worker, trial), range(len(worlds)), worlds)
    finally:
        pool.shutdown(cancel_futures=True)


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95 % interval of a rate; unlike the usual one, it is not empty for a count of 0."""
    centre = count + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(count * (total - count) / total + _Z_95**2 / 4)
    low, high = ((centre + sign * spread) / (total + _Z_95**2) for sign in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def _median(values: Sequence[float]) -> dict[str, Any] | None:
    """With its 95 % bootstrap interval."""
    if not values:
        return None
    medians = np.median(np.random.default_rng(0).choice(values, (1000, len(values))), axis=1)
    return {
        "median": float(np.median(values)),
        "interval": np.percentile(medians, [2.5, 97.5]).tolist(),
        "least": float(min(values)),
        "most": float(max(values)),
    }


def summarise(trial: Trial, episodes: Sequence[Episode]) -> dict[str, Any]:
    outcomes = Counter(episode.outcome for episode in episodes)
    arrivals = [episode for episode in episodes if episode.outcome == "arrived"]

    def median_of(flights: Sequence[Episode], figure: Callable[[Episode], float | None]) -> Any:
        return _median([value for value in map(figure, flights) if value is not None])

    def peak(columns: slice) -> float:
        sent = np.nan_to_num(np.concatenate([episode.commands[:, columns] for episode in episodes]))
        return float(np.linalg.norm(sent, axis=1).max())

    return {
        "episodes": len(episodes),
        **{outcome: outcomes[outcome] for outcome in get_args(Outcome)},
        "blind": sum(bool(episode.blind_m) for episode in episodes),
        "intervals": {
            outcome: wilson_interval(outcomes[outcome], len(episodes))
            for outcome in get_args(Outcome)
        },
        "least_clearance_m": median_of(episodes, lambda e: e.least_clearance),
        "time_s": median_of(arrivals, lambda e: e.time),
        "time_to_upstream_radius_s": median_of(arrivals, lambda e: e.time_to_upstream_radius),
        "rms_jerk_m_s3": median_of(episodes, lambda e: e.rms_jerk(trial.settings.control_period)),
        "policy_share": policy_share(episodes),
        "flown_m": {author.value: sum(e.flown_m[author] for e in episodes) for author in Author},
        "peak_speed_m_s": peak(slice(3, 6)),
        "peak_acceleration_m_s2": peak(slice(6, 9)),
        "non_finite_commands": sum(episode.non_finite_commands for episode in episodes),
        "flights": [
            {
                "outcome": episode.outcome,
                "time_s": episode.time,
                "least_clearance_m": episode.least_clearance,
                "blind_m": episode.blind_m,
                "goal_distance_m": episode.goal_distance,
                "policy_share": policy_share([episode]),
                "state": str(episode.statuses[-1][1]),
            }
            for episode in episodes
        ],
    }
