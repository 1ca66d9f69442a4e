"""A fleet that flies the policy while it learns, so that it meets the states that it causes.

All fly at the training speed. Another speed gives the same paths in another time, so a flight's
`pace` shows only in how far it tilts and how stale its images are.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from policy_trt.policy.yopo.spec import YopoSpec
from policy_trt.sim.depth_camera import DEFAULT_CAMERA
from trainer.courses import Courses
from trainer.images import as_stereo, default_input, upstream_input
from trainer.worlds import Worlds, direction, uniform

_GRAVITY, _DRAG_PER_S = 9.81, 0.25
_LONGEST_DELAY_S = 0.08
_LEAST_CLEARANCE_M, _ARRIVAL_M = 0.25, 1.5
_RESTART_CHANCE = 0.03


def _vectors(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    return torch.stack([x, y, z], dim=-1)


def _noise(level: float, upright: float, *shape: int) -> Tensor:
    return torch.cat([torch.randn(*shape, 2) * level, torch.randn(*shape, 1) * upright], dim=-1)


def attitude(thrust: Tensor, yaw: Tensor, pitch: Tensor) -> Tensor:
    """As the simulator's `attitude`, for a camera that is mounted to look down by `pitch`."""
    up = functional.normalize(thrust, dim=1)
    beside = _vectors(-yaw.sin(), yaw.cos(), torch.zeros_like(yaw))
    forward = functional.normalize(torch.linalg.cross(beside, up), dim=1)
    cosine, sine = pitch.cos()[:, None], pitch.sin()[:, None]
    axes = [
        cosine * forward - sine * up,
        torch.linalg.cross(up, forward),
        sine * forward + cosine * up,
    ]
    return torch.stack(axes, dim=2)


@dataclass(frozen=True)
class Flights:
    """Its tensors are only ever changed in place, as a CUDA graph requires."""

    worlds: Worlds
    height: Tensor
    situation: Tensor
    pace: Tensor
    glance: Tensor  # how strongly the goal draws the camera away from the direction of travel
    pitch: Tensor
    focal: Tensor

    @classmethod
    def random(cls, count: int, spec: YopoSpec, courses: Courses | None = None) -> "Flights":
        """On `courses`, or else in endless forests."""
        worlds, cruise = Worlds.random(count), spec.training_speed
        height = torch.where(
            torch.rand(count) < 0.9, uniform(0.8, 3.5, count), uniform(3.5, 10, count)
        )
        underway = uniform(-0.4, 1.4, count, 1).clamp(0, 1)
        velocity = underway * cruise * (torch.eye(3)[0] + _noise(0.1, 0.05, count))
        acceleration = underway * spec.training_acceleration * _noise(0.2, 0.1, count)
        distance = uniform(3, 45, count, 1)
        goal_height = (height + torch.randn(count) * torch.rand(count) * 2).clamp(min=1)
        rise = (goal_height - height)[:, None].clamp(-distance / 2, distance / 2)
        goal = torch.cat([distance * direction(0.4 * torch.randn(count)), rise], dim=1)
        if courses:
            worlds, height, goal = courses.draw(count)
        # Down to 65 degrees wide. Upstream ignores intrinsics, so its half keeps to 90.
        zoom = uniform(0.4, 1.57, count).clamp(min=1)
        zoom = torch.where(torch.arange(count) < count // 2, 1.0, zoom)
        return cls(
            worlds,
            height,
            torch.stack([velocity, acceleration, goal], dim=1),
            pace=uniform(0.2, 1.1, count),
            glance=uniform(0.05, 0.8, count),
            pitch=math.radians(4) * torch.randn(count),
            focal=DEFAULT_CAMERA.fx * zoom,
        )

    def _tensors(self) -> list[Tensor]:
        worlds, *own = vars(self).values()
        return [*vars(worlds).values(), *own]

    def is_clear(self) -> Tensor:
        here = functional.pad(self.height[:, None, None], (2, 0))
        return self.worlds.clearance(here)[:, 0] > _LEAST_CLEARANCE_M

    def look(self, spec: YopoSpec) -> tuple[Tensor, Tensor]:
        """The network's depth input, and the rotation of the camera that took it.

        The first half are as upstream would show them, and two in three come from a stereo camera.
        """
        count, pace = len(self.height), self.pace[:, None]
        velocity, acceleration, goal = self.situation.unbind(1)
        stereo = torch.arange(count)[:, None] % 3 > 0

        gaze = velocity / spec.training_speed + self.glance[:, None] * functional.normalize(goal)
        yaw = torch.atan2(gaze[:, 1], gaze[:, 0]) + math.radians(5) * torch.randn(count)
        thrust = acceleration * pace**2 + stereo * _DRAG_PER_S * velocity * pace
        thrust = torch.cat([thrust[:, :2], (thrust[:, 2:] + _GRAVITY).clamp(min=5)], dim=1)
        rotation = attitude(thrust, yaw, self.pitch)

        # A real camera is late, and a real vehicle is not quite on its reference.
        delay = uniform(0, _LONGEST_DELAY_S, count, 1)
        offset = stereo * pace * (_noise(0.04, 0.02, count) - velocity * delay)
        worlds = self.worlds.seen_from(offset)
        depth = worlds.render(self.height + offset[:, 2], rotation, self.focal)
        has_texture, depth = depth > 0, depth.abs()
        depth = torch.where(stereo[:, :, None], as_stereo(depth, self.focal) * has_texture, depth)
        half = count // 2
        shown = [
            upstream_input(depth[:half], spec),
            default_input(depth[half:], self.focal[half:], spec),
        ]
        return torch.cat(shown)[:, None], rotation

    def situations(self, count: int, spec: YopoSpec) -> Tensor:
        """Each flight's own situation, then ever wilder ones, for it to learn to recover from."""
        shape, spread = (len(self.height), count), torch.linspace(0, 1, count)[:, None]
        velocity, acceleration, goal = self.situation[:, None].unbind(2)
        slower = 1 - spread**2 * uniform(-0.2, 1, *shape, 1)
        velocity = slower * (velocity + spread * spec.training_speed * _noise(0.18, 0.1, *shape))
        push = spread * spec.training_acceleration * _noise(0.35, 0.2, *shape)
        distance = goal.norm(dim=2, keepdim=True)
        toward = functional.normalize(goal / distance + spread * _noise(0.4, 0.12, *shape), dim=2)
        return torch.stack([velocity, acceleration + push, distance * toward], dim=2)

    def advance(self, state: Tensor, spec: YopoSpec, courses: Courses | None = None) -> None:
        """Move on to an offset, velocity and acceleration. A flight that is over starts afresh."""
        offset = state[:, 0]
        worlds, goal = self.worlds.seen_from(offset), self.situation[:, 2] - offset
        over = ~self.is_clear() | (goal.norm(dim=1) < _ARRIVAL_M)
        over |= torch.rand(len(over)) < _RESTART_CHANCE
        for name, table in vars(self.worlds).items():
            table.copy_(getattr(worlds, name))
        self.height.add_(offset[:, 2])
        self.situation.copy_(torch.cat([state[:, 1:], goal[:, None]], dim=1))

        fresh = Flights.random(len(over), spec, courses)
        for old, new in zip(self._tensors(), fresh._tensors(), strict=True):
            old.copy_(torch.where(over.view(-1, *[1] * (old.dim() - 1)), new, old))
