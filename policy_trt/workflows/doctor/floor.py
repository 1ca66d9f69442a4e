"""The camera's roll and pitch on the body, from how the floor lies in a depth image."""

import math

import numpy as np

from policy_trt.geometry.camera import Camera
from policy_trt.geometry.depth_image import to_metres

_COLUMNS = 64
_FARTHEST_M = 6.0
_LOWEST_M = 0.1
_THICKNESS_M = 0.03
_TRIALS = 200
_LEAST_SHARE = 0.08
# A level slice through walls and trunks is a plane too, but only a thin band of the image.
_LEAST_SPREAD_M = 0.15
_MOST_BENEATH = 0.1
# Any wider, and a wall could pass for the floor.
_MOST_TILT_RAD = math.radians(44)


def floor_normal(pixels: np.ndarray, camera: Camera, expected_up: np.ndarray) -> np.ndarray | None:
    """Which way is up, in the camera's frame, or None if no floor is in view."""
    step = max(1, camera.width // _COLUMNS)
    depth = to_metres(pixels[::step, ::step]).ravel()
    rays = camera.rays()[:, ::step, ::step].reshape(3, -1).T
    near = (depth > 0) & (depth < _FARTHEST_M)
    points = (rays[near] * depth[near, None]).astype(float)
    needed = max(_LEAST_SHARE * len(depth), 20)
    if len(points) < needed:
        return None

    # RANSAC, among the planes that lie below the camera and face roughly up.
    first, second, third = np.random.default_rng(0).choice(points, (3, _TRIALS))
    normals = np.cross(second - first, third - first)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    normals *= np.sign(normals @ expected_up)[:, None]
    heights = -(normals * first).sum(axis=1)
    above = normals @ points.T + heights[:, None]
    support = (np.abs(above) < _THICKNESS_M).sum(axis=1)
    possible = (normals @ expected_up > math.cos(_MOST_TILT_RAD)) & (heights > _LOWEST_M)
    # Nothing is seen through a floor.
    possible &= (above < -5 * _THICKNESS_M).sum(axis=1) < _MOST_BENEATH * support
    best = np.argmax(support * possible)
    if not possible[best] or support[best] < needed:
        return None

    floor = points[np.abs(above[best]) < _THICKNESS_M]
    variances, axes = np.linalg.eigh(np.cov(floor.T))
    if variances[1] < _LEAST_SPREAD_M**2:
        return None
    normal: np.ndarray = axes[:, 0] * np.sign(axes[:, 0] @ expected_up)
    return normal
