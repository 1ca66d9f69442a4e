"""What PX4's estimator is told of VINS or FAST-LIO."""

import math
from typing import Any

import numpy as np

from policy_trt.flight.monitors.continuity import Continuity, OdometrySample, StateEstimate
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.flight.monitors.odometry_frames import OdometryFrames, UprightMonitor
from policy_trt.geometry.frames import rotation_from_quaternion
from policy_trt.vehicle import inputs
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.twist import TwistReader

# PX4's numbers for a level frame with any heading, and for the body's.
_ANY_HEADING, _BODY = 2, 3
# EKF2 gains nothing from more than 50 messages a second, and a serial link would fill up.
_LEAST_GAP_S = 0.019
# After so long a silence the source may have started again, at any origin.
_RESTART_S = 1.0
_TO_FORWARD_RIGHT_DOWN = np.array([1, -1, -1])
_UNKNOWN = np.full(3, np.nan)


class VisionRelay:
    """Its conversion is the inverse of the one for PX4's odometry. So once EKF2 follows it, the
    two show the same numbers, and goals and the fence are in the source's frame.
    """

    def __init__(self, settings: NodeSettings, shares_px4s_clock: bool) -> None:
        self.problem = ""
        self._settings, self._shares_px4s_clock = settings, shares_px4s_clock
        self._twist, self._continuity = TwistReader(settings.twist_frame), Continuity(settings)
        self._frames, self._upright = OdometryFrames(settings), UprightMonitor(settings)
        self._heard_at = self._sent_at = -math.inf
        self._stamp, self._resets = math.nan, 0

    @property
    def twist_warning(self) -> str:
        return self._twist.warning()

    def fields_for(self, now: float, message: Any) -> dict[str, Any] | None:
        """Those of a px4_msgs/VehicleOdometry, if this nav_msgs/Odometry is to be passed on."""
        odometry = self._frames.converted(inputs.odometry_from(message, self._twist))
        settings = self._settings
        self.problem = why_unusable(odometry) or self._why_misstamped(now, odometry.stamp)
        if self.problem:
            return None
        rotation = rotation_from_quaternion(odometry.orientation_xyzw)
        sample = OdometrySample(StateEstimate.of(odometry, odometry.stamp), odometry, now)
        if askew := self._upright.add(now, sample.estimate, odometry.frame_id):
            self.problem = askew.reason
            return None
        has_jumped = self._continuity.follow(sample, not settings.use_stamps, None) is not None
        self._resets += has_jumped or _RESTART_S < now - self._heard_at < math.inf
        self._heard_at, self._stamp = now, odometry.stamp
        if 0 <= now - self._sent_at < _LEAST_GAP_S:
            return None
        self._sent_at = now

        pose, twist = _variances(message.pose), _variances(message.twist)
        if self._frames.changes_anything:
            # Their axes are no longer ours, so each takes the greatest of its kind.
            pose, twist = (each.reshape(2, 3).max(axis=1).repeat(3) for each in (pose, twist))
        # A velocity that was only worked out from the positions would count them twice.
        velocity = (
            _UNKNOWN if settings.twist_frame == "none" else odometry.velocity_world @ rotation
        )
        vectors = {
            "position": inputs.swap_enu_and_ned(odometry.position),
            "q": inputs.attitude_for_px4(odometry.orientation_xyzw),
            "velocity": velocity * _TO_FORWARD_RIGHT_DOWN,
            "angular_velocity": _UNKNOWN,
            "position_variance": pose[[1, 0, 2]],
            "orientation_variance": pose[3:],
            "velocity_variance": (
                twist[:3] if settings.twist_frame == "body" else np.full(3, twist[:3].max())
            ),
        }
        # PX4 takes a time of 0 for its own present.
        microseconds = 1e6 * (settings.use_stamps and self._shares_px4s_clock)
        return {
            **{name: vector.tolist() for name, vector in vectors.items()},
            "timestamp": round(now * microseconds),
            "timestamp_sample": round(odometry.stamp * microseconds),
            "pose_frame": _ANY_HEADING,
            "velocity_frame": _BODY,
            "reset_counter": self._resets % 256,
        }

    def _why_misstamped(self, now: float, stamp: float) -> str:
        if not self._settings.use_stamps:
            return ""
        if abs(now - stamp) > self._settings.max_stamp_offset:
            return (
                "odometry's stamps are beyond max_stamp_offset; "
                "synchronise the clocks, or set use_stamps to false"
            )
        return "odometry repeats the same stamp" if stamp == self._stamp else ""


def _variances(measured: Any) -> np.ndarray:
    """NaN where the source gives none, so that EKF2 takes its own parameters."""
    diagonal = np.asarray(measured.covariance, float)[::7]
    return np.where((diagonal > 0) & (diagonal < 1e30), diagonal, np.nan)
