"""One policy under one set of settings, and the figures of each of its flights."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from policy_trt.navigation.selection import Author
from policy_trt.policy.custom import contract
from policy_trt.policy.model import Policy
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.operators import PlanFlier
from policy_trt.sim.vehicles import VehicleKind
from policy_trt.sim.world import World
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.plan_file import PlanFile
from policy_trt.workflows.fly.acceptance import Record, is_handled, is_passable, policy_share
from policy_trt.workflows.fly.episode import Episode, fly_episode
from policy_trt.workflows.fly.rehearsal import placed_in
from policy_trt.workflows.fly.run import Contender
from policy_trt.workflows.fly.world_log import logging_to


@dataclass(frozen=True)
class Trial:
    contender: Contender
    values: dict[str, Any]  # those that are swept
    settings: NodeSettings
    vehicle: VehicleKind
    fault: str | None
    seed: int
    conditions: Conditions
    mission: PlanFile | None
    also_alone: bool

    def fly(
        self, policy: Policy, index: int, world: World, log: Path | None
    ) -> tuple[Record, np.ndarray]:
        """The flight's figures, and its path."""
        seed, settings = self.seed + index, self.settings
        fly = partial(
            fly_episode,
            policy,
            world=world,
            vehicle=self.vehicle,
            seed=seed,
            conditions=self.conditions,
        )
        operator = PlanFlier(placed_in(world, self.mission)) if self.mission else None
        with ExitStack() as stack:
            recording = (
                stack.enter_context(logging_to(log, self.contender.checksum, world))
                if log
                else None
            )
            episode = fly(settings, fault_name=self.fault, operator=operator, recording=recording)
        record = self._figures(episode, world)
        if alone := self._without_the_guard(policy):
            record["outcome_alone"] = fly(alone).outcome
        return record | ({"log": str(log)} if log else {}), episode.path

    def _without_the_guard(self, policy: Policy) -> NodeSettings | None:
        """None where the flight is unguarded already, or could not be made without the map."""
        reads_the_map = any(map(contract.is_observed, policy.spec.input_shapes))
        is_wanted = self.also_alone and self.settings.is_guarded
        if not is_wanted or reads_the_map or self.fault or self.mission:
            return None
        try:
            return NodeSettings.model_validate(
                dict(self.settings) | {"guard": False, "sensors": {}}
            )
        except ValidationError:
            return None

    def _figures(self, episode: Episode, world: World) -> Record:
        def peak(columns: slice) -> float:
            return float(np.linalg.norm(np.nan_to_num(episode.commands[:, columns]), axis=1).max())

        flown_m = {author.value: episode.flown_m[author] for author in Author}
        has_arrived, has_collided = (episode.outcome == each for each in ("arrived", "collided"))
        return {
            "outcome": episode.outcome,
            "time_s": episode.time,
            "path_length_m": float(np.linalg.norm(np.diff(episode.path, axis=0), axis=1).sum()),
            "rms_jerk_m_s3": episode.rms_jerk(self.settings.control_period),
            "least_clearance_m": episode.least_clearance,
            "collided_at": episode.path[-1].tolist() if has_collided else None,
            "blind_m": episode.blind_m,
            "goal_distance_m": episode.goal_distance,
            "time_to_upstream_radius_s": episode.time_to_upstream_radius,
            "peak_speed_m_s": peak(slice(3, 6)),
            "peak_acceleration_m_s2": peak(slice(6, 9)),
            "non_finite_commands": int(episode.non_finite_commands),
            "policy_share": policy_share([{"flown_m": flown_m}]),
            "flown_m": flown_m,
            "has_a_way": has_arrived or bool(self.fault or is_passable(world, self.settings)),
            "fault_handled": is_handled(episode, self.fault) if self.fault else None,
            "state": str(episode.statuses[-1][1]),
        }
