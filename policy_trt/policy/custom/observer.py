"""A custom policy's inputs that are read from the map: rays, things that move, and its height."""

import math

import numpy as np

from policy_trt.geometry.frames import heading, rotation_from_euler
from policy_trt.policy.custom import contract
from policy_trt.policy.custom.spec import CustomSpec
from policy_trt.policy.proposal import Observable


class Observer:
    def __init__(self, spec: CustomSpec) -> None:
        self._shapes = {n: s for n, s in spec.input_shapes.items() if contract.is_observed(n)}
        self.size, self._range = sum(map(math.prod, self._shapes.values())), spec.ray_range or 0.0
        up = np.radians(spec.ray_elevations_deg or ())[:, None]
        self._ways = {}
        for name, shape in self._shapes.items():
            if name.startswith(contract.RAYS):
                round_ = np.arange(shape[2]) * math.tau / shape[2]
                axes = (
                    np.cos(up) * np.cos(round_),
                    np.cos(up) * np.sin(round_),
                    np.sin(up) + 0 * round_,
                )
                self._ways[name] = np.stack(axes, axis=-1).reshape(-1, 3)

    def observe(self, scene: Observable) -> bytes:
        parts = []
        for name, shape in self._shapes.items():
            kind, _, frame = name.rpartition("_")
            if name == contract.HEIGHT:
                parts.append(np.array([scene.height_above_ground()]))
                continue
            axes = scene.attitude
            if frame != "body":
                axes = rotation_from_euler(yaw=heading(axes) * (frame == "level"))
            if kind == contract.RAYS:
                parts.append(scene.cast(self._ways[name] @ axes.T, self._range))
            else:
                movers, rows = scene.movers()[: shape[1]], np.zeros(shape[1:])
                rows[: len(movers)] = np.hstack(
                    [movers[:, :3] @ axes, movers[:, 3:6] @ axes, movers[:, 6:]]
                )
                parts.append(rows)
        return np.concatenate(parts, axis=None, dtype=np.float32).tobytes()

    def plausible(self, rng: np.random.Generator) -> bytes:
        """For checking a network, where there is no map."""
        return self.observe(_Imagined(rng))


class _Imagined:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self.attitude = rng, np.eye(3)

    def cast(self, ways: np.ndarray, farthest: float) -> np.ndarray:
        """Among a few trunks."""
        trunks, level = self._rng.uniform(-farthest, farthest, (8, 2)), ways[:, :2]
        along = level @ trunks.T
        is_hit = (along > 0.5) & ((trunks**2).sum(axis=1) - along**2 < 0.3**2)
        ranges: np.ndarray = np.where(is_hit, along, farthest).min(axis=1).clip(max=farthest)
        return ranges

    def movers(self) -> np.ndarray:
        least, most = (-4, -4, 0, -1.5, -1.5, 0, 0.35, 1.5), (4, 4, 0, 1.5, 1.5, 0, 0.35, 1.9)
        return self._rng.uniform(least, most, (self._rng.integers(4), contract.MOVER_SIZE))

    def height_above_ground(self) -> float:
        return self._rng.uniform(0.5, 4)
