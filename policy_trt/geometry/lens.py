"""Where a lens puts each pixel of the pinhole image with the same intrinsics."""

import numpy as np

from policy_trt.geometry.camera import Camera

_NEGLIGIBLE_PX = 1.0


def undistortion_table(camera: Camera) -> tuple[np.ndarray, np.ndarray] | None:
    """[row, column, 2] of the row and column to read, and whether the image has such a pixel.

    None for a lens that moves no pixel farther than its neighbour.
    """
    if not (any(camera.distortion) or camera.is_fisheye):
        return None
    rows, columns = np.ogrid[: camera.height, : camera.width]
    x, y = (columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy
    with np.errstate(all="ignore"):
        x, y = (_fisheye if camera.is_fisheye else _rational)(x, y, camera.distortion)
        found = np.stack([camera.cy + camera.fy * y, camera.cx + camera.fx * x], axis=-1)
        if (
            max(abs(found[..., 0] - rows).max(), abs(found[..., 1] - columns).max())
            < _NEGLIGIBLE_PX
        ):
            return None
        # Beyond where it was calibrated, a polynomial may turn back into the image.
        is_unfolded = (np.gradient(y, axis=0) > 0) & (np.gradient(x, axis=1) > 0)
        found = np.rint(found)
        is_inside = ((found >= 0) & (found < (camera.height, camera.width))).all(axis=-1)
    is_seen = is_inside & is_unfolded
    return np.where(is_seen[..., None], found, 0).astype(np.uint16), is_seen


def _rational(x: np.ndarray, y: np.ndarray, given: tuple[float, ...]) -> tuple[np.ndarray, ...]:
    k1, k2, p1, p2, k3, k4, k5, k6 = (*given, *[0.0] * 8)[:8]
    r2 = x * x + y * y
    scale = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    return (
        x * scale + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
        y * scale + 2 * p2 * x * y + p1 * (r2 + 2 * y * y),
    )


def _fisheye(x: np.ndarray, y: np.ndarray, given: tuple[float, ...]) -> tuple[np.ndarray, ...]:
    radius = np.maximum(np.hypot(x, y), 1e-9)
    angle = np.arctan(radius)
    scale = angle * np.polyval([*reversed(given[:4]), 1], angle * angle) / radius
    return x * scale, y * scale
