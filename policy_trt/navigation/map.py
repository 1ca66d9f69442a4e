"""What is known of the space round the vehicle: the newest view, a map, and what moves."""

import math
from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from threading import Lock
from time import perf_counter
from typing import Any

import numpy as np

from policy_trt.geometry.frames import UNMOVED, Pose, Vector
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.moving_obstacles import MoverTracker
from policy_trt.navigation.perception import View

# Runs a function, now or on another thread.
Submit = Callable[[Callable[[], None]], object]


class Surroundings:
    """The map keeps a frame of its own, so a correction of odometry changes only one pose.

    The guard reads the newest view itself, so adding that to the map waits until the plan is made.
    A route is searched on a copy of the map, so no frame waits for it.
    """

    def __init__(self) -> None:
        self.voxels, self.tracker = kernel.new_map(), MoverTracker()
        self.map_from_world = self.world_from_map = UNMOVED
        self.view: View | None = None
        self.frames, self.is_searching = 0, False
        # When each source's last views were captured, and those. Source 0 is flown by.
        self._last: dict[int, tuple[float, tuple[View, ...]]] = {}
        # What each last took. It is only reported, and decides nothing.
        self.spent_ms = {"map_ms": 0.0, "route_ms": 0.0}
        self.deferred_updates: deque[Callable[[Submit | None], None]] = deque()
        self._map_lock = Lock()

    @cached_property
    def search_grid(self) -> Any:
        """The memory that route searches work in."""
        return kernel.new_search_grid()

    def shift(self, shift: Pose) -> None:
        self.world_from_map = shift.compose(self.world_from_map)
        self.map_from_world = self.world_from_map.inverse()

    def update(self, view: View, captured_at: float = 0.0, path: Trajectory | None = None) -> None:
        """`view` is in the map's frame, and `path` is the one in force."""
        self.view, self.frames, into_map = view, self.frames + 1, self.map_from_world
        self.deferred_updates.append(lambda _: self._add(0, (view,), captured_at, path, into_map))

    def note(self, view: View) -> None:
        """The newest view, where that is in the map already."""
        self.view, self.frames = view, self.frames + 1

    def update_from(
        self,
        source: int,
        viewer: Callable[[Pose], tuple[View, ...]],
        captured_at: float,
        path: Trajectory,
        on_added: Callable[[tuple[View, ...]], object] = len,
    ) -> None:
        """Even the making of another sensor's views is deferred."""
        into_map = self.map_from_world

        def add(_: Submit | None) -> None:
            began = perf_counter()
            if views := viewer(into_map):
                self._add(source, views, captured_at, path, into_map)
            on_added(views)
            self.spent_ms["sensor_ms"] = 1000 * (perf_counter() - began)

        self.deferred_updates.append(add)

    def forget(self, source: int, time: float) -> None:
        def forget(_: Submit | None) -> None:
            kernel.forget_source(self.voxels, source)
            self.tracker.forget(source, time)

        self.deferred_updates.append(forget)

    def _add(
        self,
        source: int,
        views: tuple[View, ...],
        captured_at: float,
        path: Trajectory | None,
        into_map: Pose,
    ) -> None:
        began, (before, earlier) = perf_counter(), self._last.get(source, (math.inf, ()))
        self._last[source], previous = (captured_at, views), None
        if captured_at > before and len(earlier) == len(views):
            for view, other in zip(views, earlier, strict=True):
                kernel.note_motion(view, other, captured_at - before)
            self.tracker.watch(views, captured_at, source)
            # Between two scans a far surface comes and goes with the rays.
            previous = earlier[0] if len(views) == 1 else None
        stop: Vector | None = kernel.state_at(path, path.rest_time)[0] if path else None
        if stop is not None and into_map is not UNMOVED:
            stop = into_map.place(stop)
        movers = self.tracker.movers(captured_at).tobytes() if self.tracker.moving else b""
        kernel.remember(self.voxels, views, source, previous, movers, stop)
        self.spent_ms["map_ms"] = 1000 * (perf_counter() - began)

    def search(self, work: Callable[[Any], None]) -> None:
        """Have `work` called with the search grid. Ask only while `is_searching` is false."""
        self.is_searching = True
        self.deferred_updates.append(partial(self._start_search, work))

    def _start_search(self, work: Callable[[Any], None], submit: Submit | None) -> None:
        def run() -> None:
            began = perf_counter()
            work(self.search_grid)
            self.spent_ms["route_ms"], self.is_searching = 1000 * (perf_counter() - began), False

        kernel.copy_map(self.search_grid, self.voxels)
        submit(run) if submit else run()

    def flush(self, submit: Submit | None = None) -> None:
        """Do what was deferred. A search is given to `submit`, or else done here."""
        with self._map_lock:
            while self.deferred_updates:
                try:
                    self.deferred_updates[0](submit)
                finally:
                    # Until now, another thread that is about to plan must still find it and wait.
                    self.deferred_updates.popleft()

    def vouch(self, centre: Vector, radius: float, except_in: View | None = None) -> None:
        """Write a ball of the map's frame as free, on the user's word. Obstacles still count."""
        with self._map_lock:
            kernel.vouch(self.voxels, centre, radius, except_in)

    def movers_in_the_world(self, time: float) -> np.ndarray:
        """A row of position and velocity for each."""
        into_world = self.world_from_map
        turned = self.tracker.movers(time)[:, :6].reshape(-1, 2, 3) @ into_world.rotation.T
        return np.hstack([turned[:, 0] + into_world.position, turned[:, 1]])

    def obstacle_blocks(self) -> tuple[Vector, bytes]:
        """The measured obstacles round the vehicle, as the kernel keeps them."""
        with self._map_lock:
            return kernel.remembered_obstacles(self.voxels)
