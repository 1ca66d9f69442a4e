"""Generation 3's paths for whole batches, with gradients, at the training speed."""

import numpy as np
import torch
from torch import Tensor

from policy_trt.kernel import kernel
from policy_trt.policy.yopo.minco import (
    CORRIDOR,
    DURATIONS,
    SCORE,
)
from policy_trt.policy.yopo.spec import YopoSpec
from trainer.paths import FLOWN_PER_STEP_S, SAMPLES, Paths, Proposed, headings

# The highest score must win, so it is taught as this number less the logarithm of the cost.
_SCORE_OF_UNIT_COST = 3.0
# The cost takes every path to be equally long, so a short one would hide from danger unpunished.
_TOTAL_TIME, _PIECE_TIME = 3.0, 0.5
_CORRIDOR_WEIGHT, _OVERESTIMATE = 0.15, 3.0

# Jerk and snap are continuous at the waypoint, which gives two linear equations for each axis. The
# columns are their terms: on the left the velocity and acceleration there, and on the right the
# start's velocity and acceleration, the two pieces' displacements, and the end's velocity and
# acceleration. Each term is the sum, over the two pieces, of a factor times duration ** -power.
JOINT_POWERS = np.array([[2, 1, 2, 1, 3, 3, 2, 1], [3, 2, 3, 2, 4, 4, 3, 2]], float)
JOINT_FACTORS = np.array(
    [
        [[-12, 3, 8, 1, -20, 0, 0, 0], [16, -3, -14, -2, 30, 0, 0, 0]],
        [[12, 3, 0, 0, 0, 20, -8, 1], [16, 3, 0, 0, 0, 30, -14, 2]],
    ],
    float,
)


class MincoPaths(Paths):
    """Two quintics that meet at a waypoint, with their durations and predicted clearance."""

    def __init__(self, spec: YopoSpec) -> None:
        super().__init__(spec)
        assert spec.corridor is not None
        self._joint_factors = torch.tensor(JOINT_FACTORS, dtype=torch.float32)
        self._joint_powers = torch.tensor(JOINT_POWERS, dtype=torch.float32)
        self._corridor, geometry = spec.corridor, spec.geometry
        view_deg = torch.tensor([geometry.horizontal_fov_deg, geometry.vertical_fov_deg])
        self._half_view = view_deg.deg2rad() / 2
        self._shares = torch.arange(1, SAMPLES + 1) / SAMPLES
        # [position to jerk, power of time, coefficient]
        differentiate = torch.diag(torch.arange(1.0, 6), 1)
        self._derivatives = torch.stack([differentiate.matrix_power(k) for k in range(4)])
        places = torch.arange(1, spec.corridor.samples + 1) / spec.corridor.samples
        gaps = (self._shares[:, None] - places.clamp(min=1 / SAMPLES)).abs()
        self._corridor_from_samples = (1 - SAMPLES * gaps).clamp(min=0)

    def proposed(self, outputs: Tensor, situations: Tensor, world_from_camera: Tensor) -> Proposed:
        """As `MincoProposer`, from outputs [image, situation, cell, channel]."""
        end = headings(outputs[..., 3:5] * self._half_view)
        end = end * (1 + outputs[..., 5:6]) * (self._spec.geometry.reach_m / 2)
        motion = outputs[..., 6:12].unflatten(-1, (2, 3)) * self._scales
        vectors = torch.cat([torch.stack([self._steered(outputs), end], dim=3), motion], dim=3)
        waypoint, *end_state = torch.einsum("iscvx,iwx->viscw", vectors, world_from_camera)
        durations = (1 + outputs[..., DURATIONS]) * (self.duration / 2)
        durations = durations.clamp(min=kernel.SHORTEST_PIECE_S)
        first, second = durations.split(1, dim=-1)

        start = [torch.zeros_like(waypoint), *situations[:, :, None, :2].unbind(3)]
        known = [*start[1:], waypoint, end_state[0] - waypoint, *end_state[1:]]
        middle = [waypoint, *self._smoothest_joint(known, durations)]
        pieces = [_quintic(start, middle, first), _quintic(middle, end_state, second)]

        times = torch.cat(
            [torch.full_like(first, FLOWN_PER_STEP_S), self._shares * (first + second)], dim=-1
        )
        is_second = (times >= first)[..., None]
        own_time = times[..., None] - is_second * first[..., None]
        powers = [torch.ones_like(own_time)]
        for _ in range(5):
            powers.append(powers[-1] * own_time)
        stacked = torch.cat(powers, dim=-1)
        basis = torch.cat([stacked * ~is_second, stacked * is_second], dim=-1)
        terms = torch.einsum("dpc,...ncx->...npdx", self._derivatives, torch.stack(pieces, dim=-3))
        states = (basis @ terms.flatten(-4, -3).flatten(-2)).unflatten(-1, (4, 3))
        guessed_costs = (_SCORE_OF_UNIT_COST - outputs[..., SCORE]).exp()
        return Proposed(states[..., 1:, :, :].movedim(-2, 0), states[..., 0, :3, :], guessed_costs)

    def other_losses(self, outputs: Tensor, clearance: Tensor) -> Tensor:
        stretch = outputs[..., DURATIONS]
        timing = _TOTAL_TIME * stretch.mean(-1).square() + _PIECE_TIME * stretch.square().sum(-1)

        true_m = clearance.detach().clamp(min=0) @ self._corridor_from_samples
        predicted, doubt = outputs[..., CORRIDOR].chunk(2, dim=-1)
        error = predicted - (1 - (-true_m / self._corridor.warp_m).exp())
        # The likelihood of a Laplace distribution, whose width is the doubt.
        unlikely = torch.maximum(_OVERESTIMATE * error, -error) / doubt + doubt.log()
        return timing + _CORRIDOR_WEIGHT * unlikely.mean(-1)

    def _smoothest_joint(self, known: list[Tensor], durations: Tensor) -> tuple[Tensor, Tensor]:
        terms = (self._joint_factors * durations[..., None, None] ** -self._joint_powers).sum(-3)
        jerk, snap = (terms[..., 2:] @ torch.stack(torch.broadcast_tensors(*known), -2)).unbind(-2)
        # By Cramer's rule, because a CUDA graph cannot hold torch's solver.
        a, b, c, d = terms[..., :2].flatten(-2).split(1, dim=-1)
        determinant = a * d - b * c
        return (d * jerk - b * snap) / determinant, (a * snap - c * jerk) / determinant

    def _shown_goal(self, goal: Tensor) -> Tensor:
        level, rise = (goal / self._spec.geometry.reach_m).split([2, 1], dim=-1)
        rise = rise.clamp(-1, 1)
        shrink = (1 - rise.square()).sqrt() / (level.norm(dim=-1, keepdim=True) + 1e-9)
        return torch.cat([level * shrink.clamp(max=1), rise], dim=-1)


def _quintic(start: list[Tensor], end: list[Tensor], duration: Tensor) -> Tensor:
    """Coefficients [..., rising power, xyz]."""
    (p0, v0, a0), (p1, v1, a1) = start, end
    step = p1 - p0 - v0 * duration - a0 * duration**2 / 2
    faster, harder = (v1 - v0 - a0 * duration) * duration, (a1 - a0) * duration**2
    high = [
        (10 * step - 4 * faster + harder / 2) / duration**3,
        (-15 * step + 7 * faster - harder) / duration**4,
        (6 * step - 3 * faster + harder / 2) / duration**5,
    ]
    return torch.stack(torch.broadcast_tensors(p0, v0, a0 / 2, *high), dim=-2)
