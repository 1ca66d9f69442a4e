"""What a path costs. Its gradient trains the path, and its value trains the score."""

import torch
from torch import Tensor
from torch.nn import functional

from policy_trt.policy.yopo.spec import YopoSpec
from trainer.paths import SAMPLES

_JERK, _ACCELERATION, _SPEEDING = 5e-4, 2.5e-3, 0.3
_GOAL, _PROGRESS, _HEIGHT = 0.1, 0.15, 0.2
_CROWDING, _CROWDING_M, _CROWDING_FADE_M = 11.0, 0.1, 0.33
_COLLISION, _COLLISION_M, _COLLISION_FADE_M = 10.0, 0.3, 0.08
# Only the start of a path is ever flown, so danger and lag fade along it by e to this power.
_DISCOUNT = 2.2


def _huber(error: Tensor, knee: float) -> Tensor:
    return (error.square() + knee**2).sqrt() - knee


def path_cost(samples: Tensor, clearance: Tensor, goal: Tensor, spec: YopoSpec) -> Tensor:
    """From `Paths.sampled`, the clearance at each sample, and goal offsets [..., 1, xyz]."""
    position, velocity, acceleration, jerk = samples
    reach, cruise = spec.geometry.reach_m, spec.training_speed
    duration = spec.duration(cruise)
    share = torch.arange(1, SAMPLES + 1) / SAMPLES
    soon = torch.softmax(-_DISCOUNT * share, dim=0)
    speed = velocity.norm(dim=-1)

    effort = _JERK * jerk.square().sum(-1) + _ACCELERATION * acceleration.square().sum(-1)
    effort = effort * duration + _SPEEDING * functional.relu(speed - cruise).square()

    distance = goal.norm(dim=-1, keepdim=True).clamp(min=1e-3)
    toward, distance = goal / distance, distance.clamp(max=reach)
    miss = position[..., -1:, :] - toward * distance
    along = (miss * toward).sum(-1, keepdim=True)
    astray = _huber(along[..., 0], 0.5) + 0.5 * _huber((miss - along * toward).norm(dim=-1), 0.5)
    # Without this, a path that dawdles now and hurries later would win at every frame.
    lag = _huber((velocity * toward).sum(-1) - distance[..., 0] / duration, 0.5)
    height_error = _huber(position[..., 2] - (toward * distance)[..., 2] * share, 0.1)

    crowding = functional.softplus((_CROWDING_M - clearance) / _CROWDING_FADE_M)
    # All that follows a collision counts as one, or a thin trunk or wall would be cheap to cross.
    collided = torch.sigmoid((_COLLISION_M - clearance.cummin(-1).values) / _COLLISION_FADE_M)
    # By the metre and not the second, so that the way out of danger is never to hurry through it.
    danger = (_CROWDING * crowding + _COLLISION * collided) * speed / cruise

    steady = (effort + _HEIGHT * height_error).mean(-1) + _GOAL * astray[..., 0]
    return steady + ((danger + _PROGRESS * lag) * soon).sum(-1)
