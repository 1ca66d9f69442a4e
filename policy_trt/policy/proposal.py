"""The seam between a policy and the flight: a situation goes in, and ranked paths come out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from policy_trt.geometry.path import Path, at_rest
from policy_trt.kernel import kernel
from policy_trt.runtime.shapes import Shape

RATE_SPAN_S = kernel.RATE_SPAN_S


@dataclass(slots=True)
class Situation:
    """All that a policy may be told besides the image. Vectors are in the world frame."""

    start: np.ndarray  # the state that its paths begin in
    goal: np.ndarray
    world_from_camera: np.ndarray
    earlier_world_from_camera: np.ndarray  # by RATE_SPAN_S
    body_from_camera: np.ndarray
    radius: float
    speed: float
    max_acceleration: float = math.inf
    max_jerk: float = math.inf
    memory: Any = None  # from the last proposal that was acted on; None for a new flight

    @classmethod
    def level(cls, start: np.ndarray, goal: np.ndarray, speed: float) -> "Situation":
        """Looking along x, and not turning."""
        return cls(start, goal, np.eye(3), np.eye(3), np.eye(3), 0.25, speed)

    @classmethod
    def unpacked(cls, packed: bytes, memory: Any = None) -> "Situation":
        """From the kernel's struct, whose members are in the same order."""
        values = np.frombuffer(packed)
        rows, (radius, speed, acceleration, jerk) = values[:-4].reshape(-1, 3), values[-4:].tolist()
        rotations = rows[4:7], rows[7:10], rows[10:]
        return cls(rows[:3], rows[3], *rotations, radius, speed, acceleration, jerk, memory)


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


class Observable(Protocol):
    """The map, from where a policy's path starts. Directions are in the world's frame."""

    @property
    def attitude(self) -> np.ndarray: ...

    def cast(self, ways: np.ndarray, farthest: float) -> np.ndarray:
        """How far the first obstacle is along each unit vector."""

    def movers(self) -> np.ndarray:
        """A row of offset, velocity, radius and height for each, the nearest first."""

    def height_above_ground(self) -> float: ...


class Proposer(ABC):
    """Puts a situation to one kind of network, and reads its answer.

    It keeps nothing from call to call. Memory travels in situations and proposals, so a result
    that is dropped leaves no trace.
    """

    # Whether it reads a situation's `earlier_world_from_camera`, which takes time to look up.
    uses_rates = True
    # With one, the kernel asks the network itself, and a frame is a single native call.
    native: Any = None
    pieces = 1
    # For a policy that looks at the map: what it sees there, which goes in front of its memory.
    observe: Callable[[Observable], bytes] | None = None

    @abstractmethod
    def state(self, situation: Situation) -> np.ndarray:
        """The second argument of `Policy.infer`."""

    @abstractmethod
    def proposal(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        """From the result of `Policy.infer`, which is finite."""

    def for_comparison(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        """The paths by which two runs of the network are compared."""
        return self.proposal(outputs, situation)

    def other_errors_m(self, expected: np.ndarray, actual: np.ndarray) -> dict[str, float]:
        """How far two runs, [frame, ...outputs], differ in whatever their paths do not show."""
        return {}

    @abstractmethod
    def case(self, pixels: np.ndarray, situation: Situation) -> tuple[np.ndarray, np.ndarray]:
        """One row of `Cases`, for checking and timing the network."""


class NativeProposer(Proposer):
    """One that the kernel implements. Its memory is the bytes at the end of the outputs."""

    def __init__(self, made: tuple[Any, int, int], state_shape: Shape, memory_size: int) -> None:
        self.native, self._candidates, self.pieces = made
        self._state_shape, self._memory_size = state_shape, memory_size

    def state(self, situation: Situation) -> np.ndarray:
        state = np.zeros(self._state_shape, np.float32)
        kernel.encode(self.native, situation, state)
        if situation.memory:
            state[0, -len(situation.memory) // 4 :] = np.frombuffer(situation.memory, np.float32)
        return state

    def proposal(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        count, flat = self._candidates, np.ascontiguousarray(outputs, np.float32).ravel()
        knots, durations = np.empty((count, self.pieces, 3, 3)), np.empty((count, self.pieces))
        costs, order = np.empty(count), np.empty(count, np.intc)
        accepted, rate = kernel.decode(self.native, situation, flat, knots, durations, costs, order)
        proposal = Proposal(situation.start, knots, durations, costs, order.tolist(), accepted)
        proposal.yaw_rate = None if math.isnan(rate) else rate
        proposal.memory = flat[len(flat) - self._memory_size :].tobytes()
        return proposal


class DeferredProposal(Proposal):
    """What the kernel has chosen from. Its paths are decoded again only if someone looks."""

    __slots__ = ("_source",)

    def __init__(
        self, proposer: Proposer, situation: bytes, outputs: bytes, memory: bytes, yaw_rate: float
    ) -> None:
        self._source = proposer, situation, outputs
        self.memory, self.yaw_rate = memory, None if math.isnan(yaw_rate) else yaw_rate

    def __getattr__(self, name: str) -> Any:
        if name not in Proposal.__slots__:
            raise AttributeError(name)
        proposer, situation, outputs = self._source
        whole = proposer.proposal(np.frombuffer(outputs, np.float32), Situation.unpacked(situation))
        for field in Proposal.__slots__:
            setattr(self, field, getattr(whole, field))
        return getattr(whole, name)
