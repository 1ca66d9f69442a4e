"""One depth image, read twice: for the network, and for what is known to be empty."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose
from policy_trt.kernel import kernel
from policy_trt.policy.spec import PolicySpec

CELL_RAD = 0.05
# In an image this small, leaving out rows saves nothing.
_READ_WHOLE_PIXELS = 160 * 120
UNRELIABLE_EDGE = 0.1

# What one frame says of the space in front of it. Only the kernel looks inside.
View: TypeAlias = Any


@dataclass(frozen=True)
class DepthRules:
    min_range: float
    trusted_range: float
    max_hole_deg: float
    trust_enclosed_holes: bool
    body_centre: np.ndarray  # in the camera's frame
    body_radius: float
    mask: np.ndarray | None = None
    open_air_height: float = math.inf  # above this z, no reading means nothing in range


class Outlook(NamedTuple):
    """What a view shows, in a few figures."""

    open_share: float  # of its cells, which are empty for half the trusted range
    walled_share: float  # of its top row, which has no reading and seems to be a blank wall
    sky_share: float  # of its top row, which has no reading otherwise
    greatest_drop: float  # from the camera to the lowest reading
    farthest: float  # the greatest depth that was read, or 0


class Reading(NamedTuple):
    network_input: np.ndarray
    valid_fraction: float


@dataclass(frozen=True, slots=True)
class _CameraTables:
    """What the kernel reads a frame by. Image, DepthRules, Grid and Sampling there explain each."""

    height: int
    width: int
    min_range: float
    trusted_range: float
    policy_range: float
    small_hole_cells: int
    trust_enclosed_holes: bool
    body_centre: np.ndarray
    body_radius: float
    cell: int
    fx: float
    fy: float
    cx: float
    cy: float
    mask: np.ndarray | None
    masked_cells: np.ndarray
    rows_read: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


class DepthReader:
    """Holds the index tables for one camera."""

    def __init__(self, spec: PolicySpec, camera: Camera, rules: DepthRules) -> None:
        self.camera, self._open_air_height = camera, rules.open_air_height
        self._training, self._shape = spec.training, spec.input_shapes["depth"]
        cell = max(1, round(CELL_RAD * min(camera.fx, camera.fy)))
        cells, mask = camera.binned(cell), self._fitted_mask(rules.mask)
        tops, lefts = np.arange(0, camera.height, cell), np.arange(0, camera.width, cell)
        rows, columns, self.coverage = self._trained_view()
        # The network waits for these, so its holes are filled from the rows that it is shown, and
        # one more through each cell that those miss.
        rows_read = np.isin(np.arange(camera.height), rows) | (mask.size <= _READ_WHOLE_PIXELS)
        missed = tops[~np.logical_or.reduceat(rows_read, tops)]
        rows_read[np.minimum(missed + cell // 2, camera.height - 1)] = True
        self._unmasked_samples = max(1, int((~mask[np.ix_(rows, columns)]).sum()))
        self._tables = _CameraTables(
            height=camera.height,
            width=camera.width,
            min_range=rules.min_range,
            trusted_range=rules.trusted_range,
            policy_range=self._training.depth_range_m,
            small_hole_cells=int(math.radians(rules.max_hole_deg) / CELL_RAD),
            trust_enclosed_holes=rules.trust_enclosed_holes,
            body_centre=rules.body_centre,
            body_radius=rules.body_radius,
            cell=cell,
            fx=cells.fx,
            fy=cells.fy,
            cx=cells.cx,
            cy=cells.cy,
            mask=mask if mask.any() else None,
            masked_cells=np.logical_and.reduceat(
                np.logical_and.reduceat(mask, tops), lefts, axis=1
            ),
            rows_read=rows_read,
            rows=rows,
            columns=columns,
        )

    def read(self, pixels: np.ndarray) -> Reading:
        """For the network."""
        network_input = np.empty(self._shape, np.float32)
        readings = kernel.network_input(_aligned(pixels), self._tables, network_input)
        return Reading(network_input, readings / self._unmasked_samples)

    def view(self, pixels: np.ndarray, pose: Pose) -> View:
        """For the guard, from every pixel."""
        is_in_open_air = pose.position.item(2) > self._open_air_height
        return kernel.view(_aligned(pixels), self._tables, pose, is_in_open_air)

    def _fitted_mask(self, mask: np.ndarray | None) -> np.ndarray:
        height, width = self.camera.height, self.camera.width
        if mask is None:
            return np.zeros((height, width), bool)
        rows = np.arange(height) * mask.shape[0] // height
        return mask[np.ix_(rows, np.arange(width) * mask.shape[1] // width)]

    def _trained_view(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The row and column behind each network pixel, and the share that the camera covers."""
        trained, camera = self._training, self.camera
        rays = Camera.from_fov(
            trained.image_width,
            trained.image_height,
            trained.horizontal_fov_deg,
            trained.vertical_fov_deg,
        ).rays()
        rows = np.rint(camera.cy - camera.fy * rays[2, :, 0]).astype(np.intp)
        columns = np.rint(camera.cx - camera.fx * rays[1, 0]).astype(np.intp)
        seen_rows, seen_columns = _within(rows, camera.height), _within(columns, camera.width)
        coverage = np.mean(seen_rows == rows) * np.mean(seen_columns == columns)
        return seen_rows, seen_columns, float(coverage)


def _within(indices: np.ndarray, size: int) -> np.ndarray:
    """What the camera does not cover repeats a line near its edge. The edge itself is where most
    false readings lie, and repeating one would show the network a wall.
    """
    inset = int(min(max(-indices.min(), indices.max() - size + 1, 0), UNRELIABLE_EDGE * size))
    is_covered = (indices >= 0) & (indices < size)
    return np.where(is_covered, indices, indices.clip(inset, size - 1 - inset)).astype(np.int32)


def _aligned(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.flags.aligned else pixels.copy()
