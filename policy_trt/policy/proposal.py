"""The seam between a policy and the flight: a situation goes in, and ranked paths come out."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from policy_trt.geometry.path import Path, at_rest

# Rates are measured over this long, which is several odometry messages at any usual rate.
RATE_SPAN_S = 0.05


@dataclass(frozen=True)
class Airframe:
    """What stays the same throughout a flight."""

    body_from_camera: np.ndarray
    radius: float


@dataclass(slots=True)
class Situation:
    """All that a policy may be told besides the image. Vectors are in the world frame."""

    start: np.ndarray  # the state that its paths begin in
    goal: np.ndarray
    speed: float
    world_from_camera: np.ndarray
    earlier_world_from_camera: np.ndarray  # by RATE_SPAN_S
    airframe: Airframe
    memory: Any = None  # from the last proposal that was acted on; None for a new flight
    max_acceleration: float = math.inf
    max_jerk: float = math.inf

    @classmethod
    def level(cls, start: np.ndarray, goal: np.ndarray, speed: float) -> "Situation":
        """Looking along x, and not turning."""
        return cls(start, goal, speed, np.eye(3), np.eye(3), Airframe(np.eye(3), radius=0.25))

    @property
    def world_from_body(self) -> np.ndarray:
        rotation: np.ndarray = self.world_from_camera @ self.airframe.body_from_camera.T
        return rotation

    @property
    def angular_velocity_body(self) -> np.ndarray:
        turn = self.earlier_world_from_camera.T @ self.world_from_camera
        # The antisymmetric part of a rotation is its axis times the sine of its angle.
        axis = (turn - turn.T)[(2, 0, 1), (1, 2, 0)] / 2
        sine = math.hypot(*axis)
        angle = math.atan2(sine, (turn.trace() - 1) / 2)
        rates: np.ndarray = self.airframe.body_from_camera @ axis * (angle / sine if sine else 1)
        return rates / RATE_SPAN_S


@dataclass(slots=True)
class Proposal:
    """A policy's candidate paths from `start`, in the world frame.

    Each is given by its knots, the states in which its pieces end, so that the limits can join it
    to wherever the vehicle has got to since.
    """

    start: np.ndarray
    knots: np.ndarray  # [candidate, piece, 3, 3], with positions as offsets from the start
    durations: np.ndarray  # [candidate, piece]
    costs: np.ndarray  # the policy's own, of which the lowest is best
    order: list[int]  # the candidates, most wanted first
    accepted: int  # how many of those the policy would fly; a guard may clear the others too
    yaw_rate: float | None = None  # without one, the Pilot looks where it flies
    memory: Any = None
    own_figures: dict[str, np.ndarray] | None = None  # for each candidate, shown by `plan --json`

    @classmethod
    def by_cost(
        cls, start: np.ndarray, knots: np.ndarray, durations: np.ndarray, costs: np.ndarray
    ) -> "Proposal":
        return cls(
            start, knots, durations, costs, costs.argsort(kind="stable").tolist(), len(costs)
        )

    @classmethod
    def empty(cls, start: np.ndarray) -> "Proposal":
        """For a frame on which the policy was not asked."""
        return cls(start, np.empty((0, 1, 3, 3)), np.empty((0, 1)), np.empty(0), [], 0)

    def path(self, candidate: int) -> Path:
        knots = self.knots[candidate] + at_rest(self.start[0])
        return Path.through([self.start, *knots], self.durations[candidate].tolist())

    def moved(self, rotation: np.ndarray, translation: np.ndarray) -> "Proposal":
        start = self.start @ rotation.T + at_rest(translation)
        return replace(self, start=start, knots=self.knots @ rotation.T)


class Proposer(ABC):
    """Puts a situation to one kind of network, and reads its answer.

    It keeps nothing from call to call. Memory travels in situations and proposals, so a result
    that is dropped leaves no trace.
    """

    # Whether it reads a situation's `earlier_world_from_camera`, which takes time to look up.
    uses_rates = True

    @abstractmethod
    def state(self, situation: Situation) -> np.ndarray:
        """The second argument of `Policy.infer`."""

    @abstractmethod
    def proposal(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        """From the result of `Policy.infer`, which is finite."""

    def for_comparison(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        """The paths by which two runs of the network are compared."""
        return self.proposal(outputs, situation)

    @abstractmethod
    def case(self, pixels: np.ndarray, situation: Situation) -> tuple[np.ndarray, np.ndarray]:
        """One row of `Cases`, for checking and timing the network."""
