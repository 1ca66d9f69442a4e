"""YOPO's grid of cells, and its answer to a situation: one path for each of them.

Cells are in image order. The camera frame has x forward, y left and z up.
"""

import math
from typing import NamedTuple

import numpy as np

from policy_trt.kernel import kernel
from policy_trt.policy.proposal import NativeProposer, Situation
from policy_trt.policy.yopo.spec import YopoSpec
from policy_trt.policy.yopo.upstream import upstream_depth_u8

_REQUIRED_CLEARANCE_M = 0.05


class Lattice:
    def __init__(self, spec: YopoSpec) -> None:
        geometry = spec.geometry

        def anchors(cells: int, fov_deg: float) -> np.ndarray:
            return np.radians(fov_deg) / cells * ((cells - 1) / 2 - np.arange(cells))

        azimuth = np.tile(anchors(geometry.columns, geometry.horizontal_fov_deg), geometry.rows)
        elevation = np.repeat(anchors(geometry.rows, geometry.vertical_fov_deg), geometry.columns)
        self.anchors = np.stack([azimuth, elevation])
        steering_deg = [[geometry.horizontal_steering_deg], [geometry.vertical_steering_deg]]
        self.half_steering = np.radians(steering_deg) / 2
        level = np.cos(elevation)
        forward = np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)]).T
        left = np.stack([-np.sin(azimuth), np.cos(azimuth), np.zeros_like(azimuth)], axis=1)
        self.camera_from_cell = np.stack([forward, left, np.cross(forward, left)], axis=2)

    def cells(self) -> np.ndarray:
        """A row for each, as Cell in kernel/proposer.h."""
        steering = np.broadcast_to(self.half_steering, self.anchors.shape)
        return np.hstack([self.anchors.T, steering.T, self.camera_from_cell.reshape(-1, 9)])


class _LatticeNumbers(NamedTuple):
    reach: float
    full_goal: float  # A goal nearer than this reads as shorter.
    training_speed: float
    training_acceleration: float
    half_view: np.ndarray
    least_eligible: float  # the coded clearance from which generation 3 calls a path clear
    corridor_samples: int
    as_upstream: bool


class LatticeProposer(NativeProposer):
    """With `as_upstream`, the network is told the situation as it is, however unfamiliar."""

    uses_rates = False

    def __init__(self, spec: YopoSpec, as_upstream: bool = False) -> None:
        geometry, corridor = spec.geometry, spec.corridor
        numbers = _LatticeNumbers(
            geometry.reach_m,
            geometry.reach_m if spec.goal_shrinks_within_reach else 1e-9,
            spec.training_speed,
            spec.training_acceleration,
            np.radians([geometry.horizontal_fov_deg, geometry.vertical_fov_deg]) / 2,
            -math.expm1(-_REQUIRED_CLEARANCE_M / corridor.warp_m) if corridor else 0,
            corridor.samples if corridor else 0,
            as_upstream,
        )
        made = kernel.new_lattice(numbers, Lattice(spec).cells())
        super().__init__(made, spec.input_shapes["state"], memory_size=0)
        self._spec = spec
        self._as_upstream = self if as_upstream else LatticeProposer(spec, as_upstream=True)

    def case(self, pixels: np.ndarray, situation: Situation) -> tuple[np.ndarray, np.ndarray]:
        return upstream_depth_u8(pixels, self._spec), self._as_upstream.state(situation)[0]
