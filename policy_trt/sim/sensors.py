"""The simulator's readings, in the frames and units that the settings give the real ones."""

import numpy as np

from policy_trt.flight.messages import Odometry
from policy_trt.flight.monitors.odometry_frames import OdometryFrames
from policy_trt.geometry.depth_image import to_metres
from policy_trt.settings import PilotSettings


class UsersSensors:
    def __init__(self, settings: PilotSettings) -> None:
        self._frames, self._scale = OdometryFrames(settings, backwards=True), settings.depth_scale

    def odometry(self, of_the_centre: Odometry) -> Odometry:
        return self._frames.converted(of_the_centre)

    def pixels(self, depth: np.ndarray) -> np.ndarray:
        return to_metres(depth) / np.float32(self._scale) if self._scale else depth
