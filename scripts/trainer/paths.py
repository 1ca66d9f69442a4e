"""The lattice and its quintics for whole batches, with gradients, at the training speed.

A *situation* is [..., (velocity, acceleration, goal offset), xyz], in the world frame.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from policy_trt.geometry.path import quintic
from policy_trt.policy.yopo.lattice import Lattice
from policy_trt.policy.yopo.spec import YopoSpec

# About 0.3 m apart, so that no trunk fits between two of them.
SAMPLES = 32
FLOWN_PER_STEP_S = 0.08


def _tensor(values: object) -> Tensor:
    return torch.tensor(np.array(values), dtype=torch.float32)


def headings(angles: Tensor) -> Tensor:
    """Unit vectors from [..., (azimuth, elevation)]."""
    azimuth, elevation = angles.unbind(-1)
    level = elevation.cos()
    return torch.stack([level * azimuth.cos(), level * azimuth.sin(), elevation.sin()], -1)


class Proposed(NamedTuple):
    """What the network's outputs mean, for each [image, situation, cell]."""

    samples: Tensor  # [position to jerk, ..., sample, xyz], evenly spaced in time
    next_states: Tensor  # [..., position to acceleration, xyz], one step of training later
    guessed_costs: Tensor


class Paths:
    """Generation 2: one quintic of a fixed duration, and a score that guesses its cost."""

    def __init__(self, spec: YopoSpec) -> None:
        self._spec, lattice = spec, Lattice(spec)
        self.duration = spec.duration(spec.training_speed)
        self._anchors = _tensor(lattice.anchors.T)
        self._half_steering = _tensor(lattice.half_steering.T)
        self._camera_from_cell = _tensor(lattice.camera_from_cell)
        self._scales = _tensor([[spec.training_speed], [spec.training_acceleration]])
        self._basis = self.basis(np.arange(1, SAMPLES + 1) / SAMPLES * self.duration)
        self._step_basis = self.basis(np.array([FLOWN_PER_STEP_S]))[:3, 0]

    def basis(self, times: np.ndarray) -> Tensor:
        """[position to jerk, time, term]. A quintic is linear in the five terms of `boundaries`."""
        units = np.eye(6)[1:, :, None].repeat(3, axis=2)
        terms = np.array([quintic(unit[:3], unit[3:], self.duration)[0] for unit in units]).T
        polynomial = np.polynomial.polynomial
        return _tensor(
            [polynomial.polyval(times, polynomial.polyder(terms, k)).T for k in range(4)]
        )

    def state_input(self, situations: Tensor, world_from_camera: Tensor) -> Tensor:
        """As `Lattice.state_input`, from [image, situation, 3, xyz], with those two axes merged."""
        geometry = self._spec.geometry
        motion, goal = situations[:, :, :2], self._shown_goal(situations[:, :, 2:])
        vectors = torch.cat([motion / self._scales, goal], dim=2)
        in_cells = torch.einsum("isvw,icwx->iscvx", vectors, self._cell_frames(world_from_camera))
        return in_cells.reshape(-1, geometry.rows, geometry.columns, 9).permute(0, 3, 1, 2)

    def proposed(self, outputs: Tensor, situations: Tensor, world_from_camera: Tensor) -> Proposed:
        """From the network's outputs as [image, situation, cell, channel]."""
        boundaries = self.boundaries(outputs[..., :9], situations, world_from_camera)
        return Proposed(self.sampled(boundaries), self._step_basis @ boundaries, outputs[..., 9])

    def other_losses(self, outputs: Tensor, clearance: Tensor) -> Tensor | float:
        """For the outputs that neither the path's cost nor the score's error can teach."""
        return 0.0

    def boundaries(self, outputs: Tensor, situations: Tensor, world_from_camera: Tensor) -> Tensor:
        """[image, situation, cell, term, xyz] in the world frame, from [image, situation, cell, 9].

        The terms are the starting velocity and acceleration, then `Lattice.end_states`.
        """
        offset = self._steered(outputs)
        offset = torch.einsum("iscx,iwx->iscw", offset, world_from_camera)
        motion = outputs[..., 3:].unflatten(-1, (2, 3)) * self._scales
        motion = torch.einsum("iscvx,icwx->iscvw", motion, self._cell_frames(world_from_camera))
        start = situations[:, :, None, :2].expand_as(motion)
        return torch.cat([start, offset[..., None, :], motion], dim=3)

    def sampled(self, boundaries: Tensor) -> Tensor:
        """[position to jerk, ..., sample, xyz], with positions as offsets from the start."""
        return torch.einsum("dtk,...kx->d...tx", self._basis, boundaries)

    def _shown_goal(self, goal: Tensor) -> Tensor:
        shown: Tensor = goal / goal.norm(dim=3, keepdim=True).clamp(min=self._spec.geometry.reach_m)
        return shown

    def _steered(self, outputs: Tensor) -> Tensor:
        """The point that each cell steers with its first three outputs, in the camera's frame."""
        heading = headings(self._anchors + outputs[..., :2] * self._half_steering)
        return heading * (1 + outputs[..., 2:3]) * (self._spec.geometry.reach_m / 2)

    def _cell_frames(self, world_from_camera: Tensor) -> Tensor:
        return torch.einsum("iwy,cyx->icwx", world_from_camera, self._camera_from_cell)
