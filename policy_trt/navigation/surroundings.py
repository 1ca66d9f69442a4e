"""What is known of the space round the vehicle: the newest view, a map, and what moves."""

import math
from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from time import perf_counter
from typing import Any

from policy_trt.geometry.frames import UNMOVED, Pose
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View
from policy_trt.navigation.traffic import Traffic

_ROOF_REMEMBERED_S = 10.0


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
        self._roofed_until = -math.inf
        self.forget()

    def forget(self) -> None:
        self.map, self.traffic = kernel.new_map(), Traffic()
        self.map_from_world = self.world_from_map = UNMOVED
        self._chores: deque[tuple[str, Callable[[], None]]] = deque()

    @cached_property
    def chart(self) -> Any:
        """The memory that route searches work in."""
        return kernel.new_chart()

    def shift(self, shift: Pose) -> None:
        self.world_from_map = shift.compose(self.world_from_map)
        self.map_from_world = self.world_from_map.inverse()

    def update(self, view: View, captured_at: float = 0.0) -> None:
        """Takes `view` over, and changes it."""
        self.catch_up()
        if self.map_from_world is not UNMOVED:
            kernel.move_view(view, self.map_from_world)
        kernel.dismiss_suspects(self.map, view)
        self.view = view
        self.frames += 1
        if kernel.is_among_blank_walls(view):
            self._roofed_until = captured_at + _ROOF_REMEMBERED_S
        self.later("map", partial(_remember, self.map, self.traffic, view, captured_at))

    def may_be_roofed(self, time: float) -> bool:
        """Among blank walls, what looks like sky is as likely to be a ceiling or a lintel."""
        return time < self._roofed_until

    def later(self, name: str, chore: Callable[[], None]) -> None:
        self._chores.append((name, chore))

    def catch_up(self) -> None:
        """Do what was left for later. Another thread may `shift` or `forget` meanwhile."""
        chores = self._chores
        while chores:
            (name, chore), began = chores.popleft(), perf_counter()
            chore()
            self.spent_ms[name] = 1000 * (perf_counter() - began)


def _remember(voxels: Any, traffic: Traffic, view: View, captured_at: float) -> None:
    traffic.watch(view, captured_at)
    kernel.remember(voxels, view, list(traffic.movers(captured_at)))
