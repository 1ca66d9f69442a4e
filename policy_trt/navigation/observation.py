"""The map as a policy may look at it, from the place where its path will start."""

from dataclasses import dataclass

import numpy as np

from policy_trt.geometry.frames import Triple
from policy_trt.kernel import kernel
from policy_trt.navigation.ground import ground_at
from policy_trt.navigation.map import Surroundings


@dataclass(frozen=True)
class MapFrom:
    around: Surroundings
    position: Triple
    attitude: np.ndarray
    time: float

    def cast(self, ways: np.ndarray, farthest: float) -> np.ndarray:
        into_map, ranges = self.around.map_from_world, np.empty(len(ways), np.float32)
        start, turned = into_map.place(self.position), ways @ into_map.rotation.T
        return kernel.cast_rays(self.around.voxels, start, turned, farthest, ranges)

    def movers(self) -> np.ndarray:
        tracks = self.around.tracker.moving
        motion = self.around.movers_in_the_world(self.time)
        motion[:, :3] -= self.position
        sizes = np.reshape([(kernel.MOVER_RADIUS_M, track.height) for track in tracks], (-1, 2))
        rows: np.ndarray = np.hstack([motion, sizes])[np.hypot(*motion[:, :2].T).argsort()]
        return rows

    def height_above_ground(self) -> float:
        """Until some ground has been seen, that is taken to be at z = 0."""
        ground = ground_at(self.around, self.position)
        return self.position[2] - (ground.height if ground else 0.0)
