"""What is known of the space round the vehicle: the newest view, a map, and what moves."""

import math
from collections import deque
from collections.abc import Callable
from functools import cached_property
from threading import Lock
from time import perf_counter
from typing import Any

import numpy as np

from policy_trt.geometry.frames import UNMOVED, Pose
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.moving_obstacles import MoverTracker
from policy_trt.navigation.perception import View


class Surroundings:
    """The map keeps a frame of its own, so a correction of odometry changes only one pose.

    The guard reads the newest view itself. Adding it to the map can therefore wait until the plan
    has been made, and so can all that reads the map at length.
    """

    def __init__(self) -> None:
        self.view: View | None = None
        self.frames = 0
        # What each chore last took. It is only reported, and decides nothing.
        self.spent_ms = {"map": 0.0, "route": 0.0}
        self._map_lock = Lock()
        self.forget()

    def forget(self) -> None:
        self.map, self.tracker = kernel.new_map(), MoverTracker()
        self.map_from_world = self.world_from_map = UNMOVED
        self._captured_at = math.inf
        self._chores: deque[tuple[str, Callable[[], None]]] = deque()

    @cached_property
    def grid(self) -> Any:
        """The memory that route searches work in."""
        return kernel.new_search_grid()

    def shift(self, shift: Pose) -> None:
        self.world_from_map = shift.compose(self.world_from_map)
        self.map_from_world = self.world_from_map.inverse()

    def update(self, view: View, captured_at: float = 0.0, path: Trajectory | None = None) -> None:
        """Takes `view` over, and changes it. `path` is the one in force."""
        self.flush()
        if self.map_from_world is not UNMOVED:
            kernel.move_view(view, self.map_from_world)
        previous = self.view if captured_at > self._captured_at else None
        if previous is not None:
            kernel.note_motion(view, previous, captured_at - self._captured_at)
        self.view, self._captured_at = view, captured_at
        self.frames += 1
        voxels, traffic, map_from_world = self.map, self.tracker, self.map_from_world

        def remember() -> None:
            if previous is not None:
                traffic.watch(view, captured_at)
            stop = map_from_world.place(path.stop) if path else None
            kernel.remember(voxels, view, previous, traffic.movers(captured_at).tobytes(), stop)

        self.later("map", remember)

    def vouch(self, centre: np.ndarray, radius: float, unless_in_view: bool = False) -> None:
        """Write a ball into the map as free, on the user's word. Obstacles in it still count."""
        with self._map_lock:
            view = self.view if unless_in_view else None
            kernel.vouch(self.map, self.map_from_world.place(centre), radius, view)

    def obstacle_blocks(self) -> tuple[tuple[float, float, float], bytes]:
        """The measured obstacles round the vehicle, as the kernel keeps them."""
        with self._map_lock:
            return kernel.remembered_obstacles(self.map)

    def later(self, name: str, chore: Callable[[], None]) -> None:
        self._chores.append((name, chore))

    def flush(self) -> None:
        """Do what was left for later. Another thread may `shift` or `forget` meanwhile."""
        with self._map_lock:
            chores = self._chores
            while chores:
                (name, chore), began = chores.popleft(), perf_counter()
                chore()
                self.spent_ms[name] = 1000 * (perf_counter() - began)
