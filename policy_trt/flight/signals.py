"""What goes into and comes out of a Pilot. SI units, in the z-up odometry frame."""

from dataclasses import dataclass

import numpy as np

from policy_trt.geometry.camera import Camera


@dataclass(frozen=True)
class Odometry:
    stamp: float
    position: np.ndarray
    orientation_xyzw: np.ndarray
    velocity_world: np.ndarray
    frame_id: str = ""
    resets: int = 0  # changes when the estimator reports a reset
    prompt: bool = False  # straight from the autopilot, which drops messages and queues none


@dataclass(frozen=True)
class DepthFrame:
    """`pixels` is uint16 millimetres or float32 metres, and must not change afterwards."""

    stamp: float
    pixels: np.ndarray
    camera: Camera | None = None


@dataclass(frozen=True)
class Setpoint:
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    yaw: float
    yaw_rate: float
    # Upstream's brake: the last command again, with a flag that tells its controller to hold.
    frozen: bool = False

    @classmethod
    def from_vector(cls, vector: np.ndarray) -> "Setpoint":
        return cls(vector[0:3], vector[3:6], vector[6:9], float(vector[9]), float(vector[10]))

    def as_vector(self) -> np.ndarray:
        angles = [self.yaw, self.yaw_rate]
        return np.concatenate([self.position, self.velocity, self.acceleration, angles])
