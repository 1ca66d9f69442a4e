"""Upstream's exact arithmetic for depth and yaw, kept for parity and comparison."""

import math

import numpy as np

from policy_trt.extras import require
from policy_trt.geometry.frames import bearing, clamp, norm, wrap
from policy_trt.policy.yopo.spec import UpstreamHabits, YopoSpec


def upstream_depth_u8(pixels: np.ndarray, spec: YopoSpec) -> np.ndarray:
    """The network's depth input, times 255."""
    cv2 = require("cv2", "The upstream profile")
    size = (spec.geometry.image_width, spec.geometry.image_height)
    depth = cv2.resize(np.ascontiguousarray(pixels), size, interpolation=cv2.INTER_NEAREST)
    if depth.dtype == np.uint16:
        depth = depth.astype(np.float32)
        # The two ways to reach metres round differently, which truncation below can show.
        divides = spec.upstream.divides_millimetres
        depth = depth / np.float32(1000) if divides else depth * np.float32(0.001)
    depth_range = np.float32(spec.depth_range_m)
    fraction = np.minimum(depth, depth_range) / depth_range
    invalid = ~(fraction >= np.float32(spec.upstream.invalid_below))
    with np.errstate(invalid="ignore", over="ignore"):
        levels = (fraction * np.float32(255)).astype(np.uint8)
    filled: np.ndarray = cv2.inpaint(levels, invalid.view(np.uint8), 1, cv2.INPAINT_NS)
    return filled


def upstream_yaw(
    velocity: np.ndarray, goal_offset: np.ndarray, yaw: float, period: float, habits: UpstreamHabits
) -> tuple[float, float]:
    """The next yaw and its rate."""
    distance = norm(goal_offset)
    weight = 1.0
    if habits.yaw_goal_weight_grows:
        weight = habits.most_yaw_goal_weight * abs(wrap(bearing(goal_offset) - yaw)) / math.pi
    direction = velocity / (norm(velocity) + 1e-5) + weight * goal_offset / (distance + 1e-5)
    wanted = bearing(direction) if distance > habits.yaw_dead_zone_m else yaw
    max_rate = math.radians(habits.max_yaw_rate_deg)
    step = clamp(wrap(wanted - yaw), max_rate * period)
    if habits.reports_full_yaw_rate_across_pi and abs(wanted - yaw) > math.pi:
        return wrap(yaw + step), math.copysign(max_rate, step)
    return wrap(yaw + step), step / period
