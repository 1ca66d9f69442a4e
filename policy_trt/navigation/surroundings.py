"""The newest view and a short memory of earlier ones."""

from collections import deque

from policy_trt.geometry.frames import Pose
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View

_KEPT_VIEWS = 10


class Surroundings:
    def __init__(self, memory_time: float) -> None:
        self.views: list[View] = []  # the newest first
        self._memory_time = memory_time
        self._earlier: deque[tuple[float, View]] = deque(maxlen=_KEPT_VIEWS)

    def forget(self) -> None:
        self._earlier.clear()

    def shift(self, shift: Pose) -> None:
        # Every view that is remembered is among these.
        for view in self.views:
            kernel.move_view(view, shift)

    def update(self, time: float, view: View) -> None:
        while self._earlier and time - self._earlier[0][0] > self._memory_time:
            self._earlier.popleft()
        self.views = [view] + [earlier for _, earlier in reversed(self._earlier)]
        kernel.dismiss_suspects(self.views)
        if not self._earlier or time - self._earlier[-1][0] >= self._memory_time / _KEPT_VIEWS:
            self._earlier.append((time, view))
