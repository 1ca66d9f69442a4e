"""What is known of the space round the vehicle: the newest view, and a map of all before it."""

from typing import Any

import numpy as np

from policy_trt.geometry.frames import Pose
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View

_UNMOVED = Pose(np.zeros(3), np.eye(3))


class Surroundings:
    """The map keeps a frame of its own, so a correction of odometry changes only one pose.

    The guard reads the newest view itself. Adding it to the map can therefore wait until the plan
    has been made.
    """

    def __init__(self) -> None:
        self.view: View | None = None
        self.forget()

    def forget(self) -> None:
        self.map = kernel.new_map()
        self.map_from_world = _UNMOVED
        self._unremembered: list[tuple[Any, View]] = []

    def shift(self, shift: Pose) -> None:
        self.map_from_world = self.map_from_world.compose(shift.inverse())

    def update(self, view: View) -> None:
        """Takes `view` over, and changes it."""
        self.remember()
        if self.map_from_world is not _UNMOVED:
            kernel.move_view(view, self.map_from_world)
        kernel.dismiss_suspects(self.map, view)
        self.view = view
        self._unremembered.append((self.map, view))

    def remember(self) -> None:
        """Add the newest view to the map. Another thread may `shift` or `forget` meanwhile."""
        unremembered = self._unremembered
        if unremembered:
            kernel.remember(*unremembered.pop())
