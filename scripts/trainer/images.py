"""Batches of depth images as a policy is shown them, in metres, with 0 for a hole.

These mirror the simulator's stereo camera and the two profiles' ways of filling its holes.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from policy_trt.navigation.perception import UNRELIABLE_EDGE
from policy_trt.policy.yopo.spec import YopoSpec

_BASELINE_M = 0.05
_NOISE_PER_M2 = 0.1 / (424 * _BASELINE_M)
_STEREO_MIN_M, _STEREO_MAX_M = 0.3, 16.0
# The default profile's rules, for a camera with a focal length of about 80 pixels.
_CELL_PIXELS, _SHADOW_CASTER_M, _OPEN_BEYOND_M = 4, 2.0, 6.0


def _count(size: int, like: Tensor) -> Tensor:
    return torch.arange(size, device=like.device, dtype=torch.float32)


def as_stereo(depth: Tensor, focal: Tensor) -> Tensor:
    """Noise that grows with distance, shadows beside near edges, and holes small and large."""
    images, height, width = depth.shape
    noisy = torch.addcmul(depth, torch.randn_like(depth), depth.square(), value=_NOISE_PER_M2)
    hole = (noisy < _STEREO_MIN_M) | (depth > _STEREO_MAX_M) | (torch.rand_like(depth) < 0.02)

    seen_at = _count(width, depth) - (focal * _BASELINE_M)[:, None, None] / depth
    hole |= (seen_at > seen_at.flip(2).cummin(2).values.flip(2)) | (seen_at < -0.5)

    top, left, size = torch.rand(3, images, 6, 1, device=depth.device)

    def covered(start: Tensor, pixels: int) -> Tensor:
        place = _count(pixels, depth)
        end = start * pixels + size * 0.06 * width
        return ((place >= (start * pixels).floor()) & (place < end.floor())).float()

    hole |= covered(top, height).mT @ covered(left, width) > 0
    return noisy.masked_fill(hole, 0)


def _least_around(cells: Tensor, rows: int, columns: int) -> Tensor:
    return -functional.max_pool2d(-cells, (rows, columns), 1, (rows // 2, columns // 2))


def _cell_fill(depth: Tensor, depth_range: float) -> Tensor:
    readings = depth.masked_fill(depth == 0, math.inf)
    nearest = -functional.max_pool2d(-readings, _CELL_PIXELS, ceil_mode=True)
    hole = nearest.isinf()

    def in_run_of_three(rows: int, columns: int) -> Tensor:
        padded = functional.pad(hole.float(), (columns // 2,) * 2 + (rows // 2,) * 2)
        gaps = functional.max_pool2d(1 - padded, (rows, columns), 1)
        return _least_around(gaps, rows, columns) == 0

    small = hole & ~in_run_of_three(1, 3) & ~in_run_of_three(3, 1)
    beside = _least_around(nearest, 1, 3)
    known = torch.where(hole & (beside < _SHADOW_CASTER_M), beside, nearest)
    known = torch.where(small, _least_around(nearest, 3, 3), known)
    large = known.isinf()
    beneath = known.masked_fill(large, 0).flip(1).cummax(1).values.flip(1)
    # Flight also asks whether a large hole joins the sky. Here every one is taken to.
    guess = beneath.masked_fill((beneath == 0) | (beneath > _OPEN_BEYOND_M), depth_range)
    return torch.where(large, guess, known)


def _sampled(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    pixels = rows[:, :, None] * images.shape[2] + columns[:, None]
    return images.flatten(1).gather(1, pixels.flatten(1)).view_as(pixels)


def default_input(depth: Tensor, focal: Tensor, spec: YopoSpec) -> Tensor:
    """As `DepthReader`: resampled by intrinsics, extended sideways, holes filled cell by cell."""

    def behind(pixels: int, fov_deg: float, size: int) -> Tensor:
        slopes = (2 * _count(pixels, depth) + 1 - pixels) / pixels
        place = (size - 1) / 2 + focal[:, None] * slopes * math.tan(math.radians(fov_deg) / 2)
        place = place.round()
        inset = (-place[:, :1]).clamp(0, UNRELIABLE_EDGE * size).floor()
        is_covered = (place >= 0) & (place < size)
        return torch.where(is_covered, place, place.clamp(inset, size - 1 - inset)).long()

    geometry, depth_range = spec.geometry, spec.depth_range_m
    rows = behind(geometry.image_height, geometry.vertical_fov_deg, depth.shape[1])
    columns = behind(geometry.image_width, geometry.horizontal_fov_deg, depth.shape[2])
    fill = _sampled(_cell_fill(depth, depth_range), rows // _CELL_PIXELS, columns // _CELL_PIXELS)
    sampled = _sampled(depth, rows, columns)
    return torch.where(sampled > 0, sampled, fill) / depth_range


def upstream_input(depth: Tensor, spec: YopoSpec) -> Tensor:
    """As `upstream_depth_u8` over 255, with a likeness of its inpainting.

    That is serial, and too slow to train with. It spreads each hole's rim inwards, so here a
    hole takes the closest reading in its row or column.
    """
    size = (spec.geometry.image_height, spec.geometry.image_width)
    levels = (functional.interpolate(depth[:, None], size)[:, 0] / spec.depth_range_m * 255).floor()
    filled, least_gap = levels, torch.full_like(levels, math.inf)
    for axis in (1, 2):
        place = _count(levels.shape[axis], depth).view(-1, *[1] * (2 - axis))
        for turned in ([], [axis]):
            seen = levels.flip(turned)
            found, source = torch.where(seen > 0, place, -math.inf).cummax(axis)
            gap = (place - found).flip(turned)
            filled = torch.where(gap < least_gap, seen.gather(axis, source).flip(turned), filled)
            least_gap = torch.minimum(gap, least_gap)
    return filled / 255
