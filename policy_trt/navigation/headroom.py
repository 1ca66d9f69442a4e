"""How high the camera lets the vehicle go."""

import math

from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.navigation.perception import CELL_RAD

_ROOF_REMEMBERED_S, _SMOOTHING_S = 10.0, 0.5


class Headroom:
    """Under the sky, all that a camera reads is the ground, and that is lost beyond its range. The
    vehicle would be stranded there, so `ceiling` keeps a row of cells on the ground in a hover.
    """

    def __init__(self, trusted_range: float, open_air_height: float) -> None:
        self.ceiling, self._estimate, self._allowed = math.inf, math.inf, -math.inf
        # Among blank walls, what looks like sky is as likely to be a ceiling or a lintel.
        self.roofed_until = self._time = -math.inf
        self._open_air_height, self._farthest, self._range = open_air_height, 0.0, trusted_range

    def allow(self, height: float) -> None:
        """The camera has served at this height, whatever the estimate says."""
        self._allowed = height

    def add(self, time: float, outlook: tuple[float, ...], sight: FieldOfView) -> None:
        """An outlook has the share of a view's cells that are open, and those of its top row that
        seem to be a blank wall and the sky. Then come the drop from the camera to the lowest
        reading, the greatest depth that was read or 0, and the camera's height.
        """
        _, walled_share, sky_share, greatest_drop, farthest, height = outlook
        if walled_share > 0.4:
            self.roofed_until = time + _ROOF_REMEMBERED_S
        if not farthest:
            return
        share = 1 - 1 / (1 + max(time - self._time, 0) / _SMOOTHING_S)
        self._farthest += (farthest - self._farthest) * share
        self._range = max(self._farthest, self._range)
        slope = math.tan(min(sight.down, 1)) - CELL_RAD / 2
        ceiling = height - greatest_drop + max(farthest, self._range) * slope
        sees_things_overhead = sky_share + walled_share < 0.5
        if sees_things_overhead or max(height, ceiling) > self._open_air_height:
            ceiling = math.inf
        if math.isfinite(ceiling + self._estimate):
            ceiling += (self._estimate - ceiling) * (1 - share)
        if self._allowed + CELL_RAD * self._range < ceiling < math.inf:
            # The vehicle began well below the limit, and needs no benefit of the doubt.
            self._allowed = -math.inf
        self._estimate, self._time = ceiling, time
        # The estimate errs low, by less than this. Beyond it, the ground has fallen away.
        is_over_that_ground = self._allowed - self._estimate < 3 * CELL_RAD * self._range
        self.ceiling = max(self._estimate, self._allowed) if is_over_that_ground else self._estimate
