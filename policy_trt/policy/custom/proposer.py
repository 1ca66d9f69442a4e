"""What the kernel needs to know of a custom policy. kernel/rollout.c turns commands into paths."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from policy_trt.kernel import kernel
from policy_trt.policy.custom import contract
from policy_trt.policy.custom.observer import Observer
from policy_trt.policy.custom.spec import CustomSpec
from policy_trt.policy.proposal import NativeProposer, Proposal, Situation

# Two runs are compared by where this long of their commands would lead.
COMPARED_S = 1.0
# In units of the pieces' duration: enough to settle what few waypoints leave open.
_SMOOTHING = 0.03


class _Contract(NamedTuple):
    command: int  # its place in contract.COMMANDS
    paths: int
    waypoints: int
    costs_at: int  # the place in the joined outputs, or -1 for none
    yaw_rate_at: int
    waypoint_period: float


def _waypoint_fit(points: int) -> np.ndarray:
    """Weights that give each piece's last acceleration, from the waypoints and then the start's.

    They fit by least squares. A path through every point would turn a few centimetres of noise into
    more acceleration than a vehicle has.
    """
    pieces = kernel.WAYPOINT_PIECES
    # Time is counted in pieces. Each column is one knot's acceleration, a sum of three ramps.
    times = np.arange(1, points + 1)[:, None] * pieces / points
    offsets = np.diff(np.maximum(times - np.arange(-1, pieces + 2), 0) ** 3 / 6, 2)
    # The first knot has no ramp up to it.
    offsets[:, :1] -= times / 2 + 1 / 6
    changes = _SMOOTHING * np.diff(np.eye(pieces + 1), axis=0)
    system = np.vstack([offsets / math.sqrt(points), changes])
    inverse = np.linalg.pinv(system[:, 1:])
    return np.hstack([inverse[:, :points] / math.sqrt(points), -inverse @ system[:, :1]])


class CustomProposer(NativeProposer):
    def __init__(self, spec: CustomSpec) -> None:
        self._training, self._period = spec.training, spec.waypoint_period or COMPARED_S
        self._places, self._name = contract.places(spec.output_shapes), spec.command
        self._kind, self._shape = self._name.rpartition("_")[0], spec.outputs[self._name]
        self.uses_rates = "angular_velocity_body" in spec.inputs
        paths, waypoints = self._shape[1:3] if self._kind == contract.WAYPOINTS else (1, 1)
        costs_at, yaw_rate_at = (
            self._places[name].start if name in self._places else -1
            for name in (contract.COSTS, contract.YAW_RATE)
        )
        command, known = contract.COMMANDS.index(self._name), list(contract.QUANTITIES)
        self._observer, self._rng = Observer(spec), np.random.default_rng(0)
        self.observe = self._observer.observe if self._observer.size else None
        state_shape, (output_size,) = spec.joined_shapes
        made = kernel.new_contract(
            _Contract(command, paths, waypoints, costs_at, yaw_rate_at, self._period),
            bytes(known.index(name) for name in spec.input_shapes if name in known),
            _waypoint_fit(waypoints),
            self._observer.size,
            spec.memory_size,
            output_size,
        )
        super().__init__(made, state_shape, spec.memory_size)

    def for_comparison(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        """The command alone. Limits would hide an error, and the way on beyond it would add one."""
        command = outputs[self._places[self._name]].reshape(self._shape[1:])
        if self._kind == contract.WAYPOINTS:
            knots = np.zeros((*command.shape[:2], 3, 3))
            knots[:, :, 0] = command
        else:
            is_velocity = self._kind == contract.VELOCITY
            gains = (COMPARED_S, 1, 0) if is_velocity else (COMPARED_S**2 / 2, COMPARED_S, 1)
            knots = np.outer(gains, command)[None, None]
        durations = np.full(knots.shape[:2], self._period)
        costs_place = self._places.get(contract.COSTS)
        costs = outputs[costs_place] if costs_place else np.zeros(1)
        return Proposal.by_cost(situation.start, knots, durations, costs)

    def other_errors_m(self, expected: np.ndarray, actual: np.ndarray) -> dict[str, float]:
        if not (column := self._places.get(contract.YAW_RATE)):
            return {}
        turn = float(np.abs(actual[:, column] - expected[:, column]).max()) * COMPARED_S
        sideways = turn * self._training.speed * COMPARED_S / 2
        return {"the sideways error from its yaw rate": sideways}

    def case(self, pixels: np.ndarray, situation: Situation) -> tuple[np.ndarray, np.ndarray]:
        training = self._training
        metres = pixels / 1000 if pixels.dtype == np.uint16 else pixels
        rows = np.arange(training.image_height) * len(pixels) // training.image_height
        columns = np.arange(training.image_width) * pixels.shape[1] // training.image_width
        share = metres[np.ix_(rows, columns)] / training.depth_range_m
        # In flight a network is shown no depth of zero, and may divide by it.
        levels = np.where(share > 0, np.ceil(255 * share.clip(max=1)), 255)
        if self.observe:
            given = self._observer.plausible(self._rng) + bytes(4 * self._memory_size)
            situation = replace(situation, memory=given)
        return levels.astype(np.uint8), self.state(situation)[0]
