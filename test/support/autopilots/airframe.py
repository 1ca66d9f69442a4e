"""The simulated truth under a stand-in, and the frames in which estimators report it."""

import math
from dataclasses import dataclass

import numpy as np

from policy_trt.flight.messages import Setpoint
from policy_trt.geometry.camera import Camera
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.vehicles import VEHICLES
from policy_trt.sim.world import World

# No two axes are alike and the goal is higher, so that a swap or a sign cannot go unseen.
START, GOAL = np.array([3.0, -2.0, 2.0]), np.array([14.0, -6.0, 3.0])
# Measured from north this is 210 degrees, which has to be wrapped.
START_YAW = math.radians(-120)
NED_FROM_ENU = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
FLU_FROM_FRD = np.diag([1, -1, -1])
_TREE_IN_THE_WAY = [*(START + GOAL)[:2] / 2, 0.3]


def quaternion_wxyz(rotation):
    """Hamilton's, by way of the aerospace angles: yaw, then pitch, then roll."""
    roll = math.atan2(rotation[2, 1], rotation[2, 2])
    pitch, yaw = -math.asin(rotation[2, 0]), math.atan2(rotation[1, 0], rotation[0, 0])
    halves = np.array([roll, pitch, yaw]) / 2
    (cr, cp, cy), (sr, sp, sy) = np.cos(halves).tolist(), np.sin(halves).tolist()
    return [
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    ]


@dataclass(frozen=True)
class Estimate:
    """East-north-up, of a forward-left-up body."""

    position: np.ndarray
    velocity: np.ndarray
    rotation: np.ndarray


@dataclass(frozen=True)
class EstimatorFrame:
    """An estimator reports the truth turned by `yaw` and then moved by `offset`."""

    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)
    yaw: float = 0.0

    @property
    def _turn(self):
        cosine, sine = math.cos(self.yaw), math.sin(self.yaw)
        return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])

    def place(self, true_position):
        return self._turn @ true_position + self.offset

    def estimate(self, vehicle):
        velocity, rotation = self._turn @ vehicle.velocity, self._turn @ vehicle.pose.rotation
        return Estimate(self.place(vehicle.position), velocity, rotation)

    def in_estimate(self, command):
        velocity, acceleration = self._turn @ command.velocity, self._turn @ command.acceleration
        place = self.place(command.position)
        return Setpoint(place, velocity, acceleration, command.yaw + self.yaw, command.yaw_rate)

    def in_truth(self, command):
        return Setpoint(
            (command.position - self.offset) @ self._turn,
            command.velocity @ self._turn,
            command.acceleration @ self._turn,
            command.yaw - self.yaw,
            command.yaw_rate,
        )


class Airframe:
    def __init__(self, kind):
        self.vehicle = VEHICLES[kind](START, START_YAW)
        self.least_clearance = math.inf
        self._world = World(START, GOAL, np.array([_TREE_IN_THE_WAY]))
        self._camera = DepthCamera(Camera.from_fov(96, 54, 90))

    def follow(self, setpoint, duration):
        self.vehicle.follow(setpoint, duration)
        clearance = self._world.clearance(self.vehicle.position)
        self.least_clearance = min(self.least_clearance, clearance)

    def depth_in_metres(self):
        return self._camera.render(self._world, self.vehicle.pose)
