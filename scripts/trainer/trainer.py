"""Training a policy of generation 2 or 3 on its own flights, with no expert and no stored data."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from policy_trt.errors import CheckError
from policy_trt.policy.yopo.architecture import Architecture
from policy_trt.policy.yopo.network import PolicyNetwork
from policy_trt.policy.yopo.spec import YopoSpec
from policy_trt.sim.layouts import Layout
from trainer.cost import path_cost
from trainer.courses import Courses
from trainer.flights import Flights
from trainer.minco_paths import MincoPaths
from trainer.optimiser import Optimiser, half_precision
from trainer.paths import Paths
from trainer.worlds import direction, uniform

ARCHITECTURE = Architecture(2, 16, (16, 32, 64, 128), features=64, head_widths=(256, 256))

_PEAK_RATE, _WARM_UP_SHARE = 4e-3, 0.03
# The head is cheap beside the backbone, so each image serves several.
_SITUATIONS = 4
_CHOICE_SOFTNESS, _UNCHOSEN_SHARE, _RANKING = 0.2, 0.4, 0.5
_STEADINESS, _TWIN_EVERY = 3.0, 8
# The ground never comes as a surprise, and a trunk's margin from it would forbid low flight.
_GROUND_LENIENCE = 1.6
_STEPS_BEFORE_GRAPH = 3


class Trainer:
    """Create and use it inside `with torch.device(...)`.

    Given a `parent`, it keeps that network's backbone and trains only a head, which a CPU can do.
    """

    def __init__(
        self,
        spec: YopoSpec,
        batch: int,
        seed: int,
        parent: PolicyNetwork | None = None,
        layouts: Sequence[Layout] = (),
    ) -> None:
        torch.manual_seed(seed)
        torch.backends.cudnn.benchmark = True
        self._spec = spec
        if spec.corridor:
            self._paths: Paths = MincoPaths(spec)
            architecture = replace(
                ARCHITECTURE, generation=3, corridor_samples=spec.corridor.samples
            )
        else:
            self._paths, architecture = Paths(spec), ARCHITECTURE
        self.network = PolicyNetwork(architecture, spec)
        if parent is not None:
            self.network.backbone.load_state_dict(parent.backbone.state_dict())
            self.network.backbone.eval().requires_grad_(False)
            self.network.head[:-1].load_state_dict(parent.head[:-1].state_dict())
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._courses = Courses(layouts, seed) if layouts else None
        self._flights = Flights.random(batch, spec, self._courses)
        self._optimiser = Optimiser(self.network if parent is None else self.network.head)

    def run(self, steps: int) -> Iterator[float]:
        """Yields, after each step, the mean cost of the paths that the network chose."""
        step: Callable[[], Tensor] = self._step
        for index in range(steps):
            if index == _STEPS_BEFORE_GRAPH and self._optimiser.rate.is_cuda:
                step = _as_cuda_graph(step)
            done = (index + 0.5) / steps
            self._optimiser.rate.fill_(_PEAK_RATE * min(done / _WARM_UP_SHARE, 1 - done))
            cost = step().item()
            if not np.isfinite(cost):
                raise CheckError(f"Training diverged at step {index + 1}. Try another seed.")
            yield cost

    def checkpoint(self) -> bytes:
        """An ordinary checkpoint, in FP16 to halve its size."""
        tensors = {
            name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
            for name, tensor in self.network.checkpoint_tensors(self._spec.generation).items()
        }
        saved = io.BytesIO()
        torch.save(tensors, saved)
        return saved.getvalue()

    def _step(self) -> Tensor:
        flights, paths = self._flights, self._paths
        depth, rotation = flights.look(self._spec)
        situations = flights.situations(_SITUATIONS, self._spec)
        state = paths.state_input(situations, rotation)
        outputs, unsteadiness = self._propose(depth, state)
        samples, next_states, scores = paths.proposed(outputs, situations, rotation)
        clearance = self._clearance(samples[0], rotation)
        costs = path_cost(samples, clearance, situations[:, :, None, 2:], self._spec)

        # Cells that may be flown matter most. The rest must be fit for the guard to fall back on.
        choice = torch.softmax(-scores / _CHOICE_SOFTNESS, dim=2)
        attention = (1 - _UNCHOSEN_SHARE) * choice.detach() + _UNCHOSEN_SHARE / costs.shape[2]
        # Least at the mean cost. A loss that finds the median would overlook a rare collision.
        misjudged = scores - costs.detach() * (scores + 1e-3).log()
        losses = attention * (costs + misjudged) + _RANKING * choice * costs.detach()
        losses = losses + attention * paths.other_losses(outputs, clearance)
        clear = flights.is_clear()[:, None]
        self._optimiser.descend((losses.sum(2) * clear).mean() + _STEADINESS * unsteadiness)

        with torch.no_grad():
            rows, best = torch.arange(len(depth)), scores.argmin(dim=2)
            cost = (costs.gather(2, best[..., None])[..., 0] * clear).mean()
            flights.advance(next_states[rows, 0, best[:, 0]], self._spec, self._courses)
        return cost

    def _propose(self, depth: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs [image, situation, cell, channel], and how far nudging an image moves a path.

        Keeping that small keeps plans steady between frames, and under rounding to FP16 or INT8.
        """
        count, twins = len(depth), depth[::_TWIN_EVERY]
        twins = twins * uniform(0.97, 1.03, len(twins), 1, 1, 1)
        depth = torch.cat([depth, torch.cat([twins[..., :1], twins[..., :-1]], dim=3)])
        state = state.unflatten(0, (count, -1))
        state = torch.cat([state, state[::_TWIN_EVERY]]).flatten(0, 1)
        with half_precision(depth):
            features = self.network.backbone(depth)
        features = features.float()[:, None].expand(-1, _SITUATIONS, -1, -1, -1).flatten(0, 1)
        path, score, *corridor = self.network.decide(features, state)
        outputs = torch.cat([path, score[:, None], *corridor], dim=1)
        outputs = outputs.flatten(2).mT.unflatten(0, (-1, _SITUATIONS))
        moved = (outputs[:count:_TWIN_EVERY] - outputs[count:])[..., : path.shape[1]]
        return outputs[:count], moved.square().sum(3).mean()

    def _clearance(self, offsets: Tensor, rotation: Tensor) -> Tensor:
        flights = self._flights
        facing = direction(torch.atan2(rotation[:, 1, 0], rotation[:, 0, 0]))
        nearby = flights.worlds.around(0.45 * self._spec.geometry.reach_m * facing, 32, 5)
        points = offsets.flatten(1, 3) + flights.height[:, None, None] * torch.eye(3)[2]
        return nearby.clearance(points, _GROUND_LENIENCE).view(offsets.shape[:4])


def _as_cuda_graph(step: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """A step is over a thousand small kernels, and launching each from Python is slow."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        cost = step()

    def replay() -> Tensor:
        graph.replay()
        return cost

    return replay
