"""Whether the odometry that is planned on is in the frame that the autopilot flies in."""

import math

from policy_trt.flight.messages import Odometry
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.geometry.frames import clamp, heading, norm, rotation_from_quaternion, wrap
from policy_trt.vehicle.node_settings import NodeSettings

_MAX_ALIGNMENT_S = 0.2


class FrameCheck:
    def __init__(self, settings: NodeSettings) -> None:
        self._settings = settings
        self._theirs: Odometry | None = None
        self._heard_at = -math.inf

    @property
    def has_heard_the_autopilot(self) -> bool:
        return self._theirs is not None

    def hear_autopilot(self, now: float, odometry: Odometry) -> None:
        if not why_unusable(odometry):
            self._theirs, self._heard_at = odometry, now

    def difference(self, now: float, ours: Odometry) -> tuple[float, float] | None:
        """In metres and degrees, if the autopilot has just been heard."""
        settings, theirs = self._settings, self._theirs
        if theirs is None or abs(now - self._heard_at) > settings.odometry_timeout:
            return None
        lead = ours.stamp - theirs.stamp if settings.use_stamps else now - self._heard_at
        expected = theirs.position + theirs.velocity_world * clamp(lead, _MAX_ALIGNMENT_S)
        yaws = [heading(rotation_from_quaternion(o.orientation_xyzw)) for o in (ours, theirs)]
        return norm(ours.position - expected), abs(math.degrees(wrap(yaws[0] - yaws[1])))

    def disagreement(self, now: float, ours: Odometry) -> str:
        if why_unusable(ours):
            return ""
        if (difference := self.difference(now, ours)) is None:
            return "the autopilot sends no odometry to check `odom` against"
        (offset, turn_deg), settings = difference, self._settings
        if offset <= settings.max_frame_offset and turn_deg <= settings.max_frame_yaw_deg:
            return ""
        return (
            f"`odom` is {offset:.1f} m and {turn_deg:.0f} degrees from the autopilot's odometry; "
            "feed it to the autopilot's estimator, as px4_relay does, "
            "or set odometry_source to autopilot"
        )
