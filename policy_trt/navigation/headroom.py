"""How high the camera lets the vehicle go."""

import math

from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.navigation.perception import CELL_RAD, Outlook

_ROOF_REMEMBERED_S, _SMOOTHING_S = 10.0, 0.5


class Headroom:
    """Under the sky, all that a camera reads is the ground, and that is lost beyond its range. The
    vehicle would be stranded there, so `ceiling` keeps a row of cells on the ground in a hover.
    """

    def __init__(self, trusted_range: float, open_air_height: float) -> None:
        self._ceiling, self._allowed = math.inf, -math.inf
        self._open_air_height, self._farthest, self._range = open_air_height, 0.0, trusted_range
        self._time = self._roofed_until = -math.inf

    @property
    def ceiling(self) -> float:
        # The estimate errs low, by less than this. Beyond it, the ground has fallen away.
        is_over_that_ground = self._allowed - self._ceiling < 3 * CELL_RAD * self._range
        return max(self._ceiling, self._allowed) if is_over_that_ground else self._ceiling

    def allow(self, height: float) -> None:
        """The camera has served at this height, whatever the estimate says."""
        self._allowed = height

    def add(self, time: float, height: float, outlook: Outlook, sight: FieldOfView) -> None:
        """`height` is the camera's."""
        if outlook.walled_share > 0.4:
            self._roofed_until = time + _ROOF_REMEMBERED_S
        if not outlook.farthest:
            return
        share = 1 - 1 / (1 + max(time - self._time, 0) / _SMOOTHING_S)
        self._farthest += (outlook.farthest - self._farthest) * share
        self._range = max(self._farthest, self._range)
        reach = max(outlook.farthest, self._range)
        ceiling = (
            height - outlook.greatest_drop + reach * (math.tan(min(sight.down, 1)) - CELL_RAD / 2)
        )
        sees_things_overhead = outlook.sky_share + outlook.walled_share < 0.5
        if sees_things_overhead or max(height, ceiling) > self._open_air_height:
            ceiling = math.inf
        if math.isfinite(ceiling + self._ceiling):
            ceiling += (self._ceiling - ceiling) * (1 - share)
        if self._allowed + CELL_RAD * self._range < ceiling < math.inf:
            # The vehicle began well below the limit, and needs no benefit of the doubt.
            self._allowed = -math.inf
        self._ceiling, self._time = ceiling, time

    def may_be_roofed(self, time: float) -> bool:
        """Among blank walls, what looks like sky is as likely to be a ceiling or a lintel."""
        return time < self._roofed_until
