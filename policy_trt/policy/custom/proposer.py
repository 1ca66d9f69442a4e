"""A situation as the quantities that a custom policy names, and its command as candidate paths."""

import numpy as np

from policy_trt.geometry.frames import heading, rotation_from_euler
from policy_trt.policy.custom import contract, rollout
from policy_trt.policy.proposal import Proposal, Proposer, Situation
from policy_trt.policy.spec import Training

# Two runs are compared by where this long of their commands would lead.
COMPARED_S = 1.0


def _world_from(frame: str, situation: Situation) -> np.ndarray:
    if frame == "world":
        return np.eye(3)
    if frame == "camera":
        return situation.world_from_camera
    body = situation.world_from_body
    return body if frame == "body" else rotation_from_euler(yaw=heading(body))


def _quantity(name: str, situation: Situation) -> np.ndarray:
    quantity, _, frame = name.rpartition("_")
    match quantity, frame:
        case "velocity", _:
            vector = situation.start[1]
        case "acceleration", _:
            vector = situation.start[2]
        case "goal", _:
            vector = situation.goal - situation.start[0]
        case "world_from" | "level_from", _:
            parent = _world_from(quantity.removesuffix("_from"), situation)
            return np.ravel(parent.T @ situation.world_from_body)
        case "angular_velocity", _:
            return situation.angular_velocity_body
        case _, "speed":
            return np.array([situation.speed])
        case _:
            return np.array([situation.airframe.radius])
    return np.ravel(vector @ _world_from(frame, situation))


class CustomProposer(Proposer):
    def __init__(
        self,
        inputs: contract.Shapes,
        outputs: contract.Shapes,
        training: Training,
        waypoint_period: float | None,
    ) -> None:
        self._training, self._period = training, waypoint_period or COMPARED_S
        self._quantities = [name for name in inputs if name in contract.QUANTITIES]
        self._no_memory = np.zeros(contract.memory_size(inputs), np.float32)
        self._places = contract.places(outputs)
        self._name, self._shape = next(iter(outputs.items()))
        self._kind, _, self._frame = self._name.rpartition("_")
        if self._kind == contract.WAYPOINTS:
            self._fit = rollout.WaypointFit(self._shape[2], self._period)

    def state(self, situation: Situation) -> np.ndarray:
        parts = [_quantity(name, situation) for name in self._quantities]
        parts.append(self._no_memory if situation.memory is None else situation.memory)
        return np.concatenate(parts, dtype=np.float32)[None]

    def proposal(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        start, command = situation.start, self._command(outputs, situation)
        envelope = rollout.Envelope.within(
            situation.speed, situation.max_acceleration, situation.max_jerk
        )
        if self._kind == contract.WAYPOINTS:
            course, costs = self._fit.course(start, command, envelope), self._costs(outputs)
        else:
            is_velocity = self._kind == contract.VELOCITY
            after = rollout.after_velocity if is_velocity else rollout.after_acceleration
            course, costs = after(start, command, envelope), np.zeros(len(rollout.HOLDS_S))
        order, facing = costs.argsort(kind="stable").tolist(), heading(situation.world_from_camera)
        course = rollout.with_detours(course, order[0], facing)
        knots, durations = rollout.rolled(start, course, envelope, facing)
        detours = range(len(costs), len(knots))
        costs = np.append(costs, np.full(len(detours), costs.max()))
        proposal = Proposal(start, knots, durations, costs, [*order, *detours], len(order))
        if contract.YAW_RATE in self._places:
            proposal.yaw_rate = outputs[self._places[contract.YAW_RATE]].item()
        proposal.memory = outputs[len(outputs) - len(self._no_memory) :]
        return proposal

    def for_comparison(self, outputs: np.ndarray, situation: Situation) -> Proposal:
        """The command alone. Limits would hide an error, and the way on beyond it would add one."""
        command = self._command(outputs, situation)
        if self._kind == contract.WAYPOINTS:
            knots = np.zeros((*command.shape[:2], 3, 3))
            knots[:, :, 0] = command
        else:
            is_velocity = self._kind == contract.VELOCITY
            gains = (COMPARED_S, 1, 0) if is_velocity else (COMPARED_S**2 / 2, COMPARED_S, 1)
            knots = np.outer(gains, command)[None, None]
        durations = np.full(knots.shape[:2], self._period)
        return Proposal.by_cost(situation.start, knots, durations, self._costs(outputs))

    def case(self, pixels: np.ndarray, situation: Situation) -> tuple[np.ndarray, np.ndarray]:
        training = self._training
        metres = pixels / 1000 if pixels.dtype == np.uint16 else pixels
        rows = np.arange(training.image_height) * len(pixels) // training.image_height
        columns = np.arange(training.image_width) * pixels.shape[1] // training.image_width
        share = metres[np.ix_(rows, columns)] / training.depth_range_m
        # In flight a network is shown no depth of zero, and may divide by it.
        levels = np.where(share > 0, np.ceil(255 * share.clip(max=1)), 255)
        return levels.astype(np.uint8), self.state(situation)[0]

    def _command(self, outputs: np.ndarray, situation: Situation) -> np.ndarray:
        """In the world frame."""
        command = outputs[self._places[self._name]].reshape(self._shape[1:])
        in_world: np.ndarray = command @ _world_from(self._frame, situation).T
        return in_world

    def _costs(self, outputs: np.ndarray) -> np.ndarray:
        place = self._places.get(contract.COSTS)
        return outputs[place] if place else np.zeros(1)
