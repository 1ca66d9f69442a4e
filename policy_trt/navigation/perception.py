"""One depth image, read twice: for the network, and for what is known to be empty."""

import math
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import UNMOVED, Pose
from policy_trt.geometry.lens import undistortion_table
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
    mounting: Pose  # the camera's, in the body's frame
    body_radius: float
    mask: np.ndarray | None = None
    open_air_height: float = math.inf  # above this z, no reading means nothing in range
    min_valid_fraction: float = 0.0


class Reading(NamedTuple):
    network_input: np.ndarray
    valid_fraction: float


def upright(mounting: Pose) -> Pose:
    """The network and the rules for holes expect the ground at the bottom of the image."""
    is_upside_down = mounting.rotation[2, 2] < 0
    return Pose(mounting.position, mounting.rotation * (1, -1, -1)) if is_upside_down else mounting


def pose_at(bracket: Any, mounting: Pose) -> Pose:
    """Of a sensor, from the estimates before and after a time, and that time."""
    rows = kernel.camera_at(bracket, mounting, np.empty((4, 3)))
    return Pose(rows[0], rows[1:])


class DepthReader:
    """Gives the kernel the index tables for one camera. It reads an upright pinhole's image."""

    def __init__(self, spec: PolicySpec, camera: Camera, rules: DepthRules) -> None:
        self.camera, self._training, self._shape = camera, spec.training, spec.depth_shape
        self.open_air_height = rules.open_air_height
        mask, source, mounting = self._fitted_mask(rules.mask), None, upright(rules.mounting)
        if table := undistortion_table(camera):
            source, is_seen = table
            mask = mask[source[..., 0], source[..., 1]] | ~is_seen
        # Such an image is given to the kernel turned, unless the lens's table turns it.
        self.wants_it_turned = mounting is not rules.mounting and source is None
        if mounting is not rules.mounting:
            cx, cy = camera.width - 1 - camera.cx, camera.height - 1 - camera.cy
            camera = self.camera = replace(camera, cx=cx, cy=cy)
            mask = mask[::-1, ::-1].copy()
            source = None if source is None else source[::-1, ::-1].copy()
        cell = max(1, round(CELL_RAD * min(camera.fx, camera.fy)))
        tops, lefts = np.arange(0, camera.height, cell), np.arange(0, camera.width, cell)
        masked_cells = np.logical_and.reduceat(np.logical_and.reduceat(mask, tops), lefts, axis=1)
        rows, columns, self.coverage = self._trained_view()
        # The network waits for these, so its holes are filled from the rows that it is shown, and
        # one more through each cell that those miss.
        rows_read = np.isin(np.arange(camera.height), rows) | (mask.size <= _READ_WHOLE_PIXELS)
        missed = tops[~np.logical_or.reduceat(rows_read, tops)]
        rows_read[np.minimum(missed + cell // 2, camera.height - 1)] = True
        self._unmasked_samples = max(1, int((~mask[np.ix_(rows, columns)]).sum()))
        # Image, DepthRules, Grid and Reader in the kernel's headers explain each of these.
        numbers = SimpleNamespace(
            **vars(rules),
            **vars(replace(camera.binned(cell), height=camera.height, width=camera.width)),
            cell=cell,
            policy_range=self._training.depth_range_m,
            small_hole_cells=int(math.radians(rules.max_hole_deg) / CELL_RAD),
            body_centre=mounting.inverse().position,
            least_readings=math.ceil(rules.min_valid_fraction * self._unmasked_samples),
        )
        tables = source, mask if mask.any() else None, masked_cells, rows_read, rows, columns
        self.native = kernel.new_reader(numbers, mounting, *tables)

    def read(self, pixels: np.ndarray) -> Reading:
        """For the network. In flight, `plan_frame` does this and the next itself."""
        network_input = np.empty(self._shape, np.float32)
        readings = kernel.network_input(self.native, self._prepared(pixels), network_input)
        return Reading(network_input, readings / self._unmasked_samples)

    def view(self, pixels: np.ndarray, pose: Pose, map_from_world: Pose = UNMOVED) -> View:
        """For the guard, from every pixel. `pose` is that of the upright camera."""
        return kernel.view(self.native, self._prepared(pixels), pose, map_from_world)

    def _prepared(self, pixels: np.ndarray) -> np.ndarray:
        return np.require(pixels[::-1, ::-1] if self.wants_it_turned else pixels, None, "A")

    def _fitted_mask(self, mask: np.ndarray | None) -> np.ndarray:
        height, width = self.camera.height, self.camera.width
        if mask is None:
            return np.zeros((height, width), bool)
        rows = np.arange(height) * mask.shape[0] // height
        return np.ascontiguousarray(mask[np.ix_(rows, np.arange(width) * mask.shape[1] // width)])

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
