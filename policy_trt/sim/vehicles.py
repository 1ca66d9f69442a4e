"""Vehicles that follow setpoints: one perfectly, and the others as quadrotors do."""

import math
from abc import ABC, abstractmethod
from typing import Literal

import numpy as np

from policy_trt.flight.control.offboard import Mode
from policy_trt.flight.messages import Setpoint
from policy_trt.geometry.frames import Pose, clamp, norm, shortened, wrap
from policy_trt.navigation.limits import UNLIMITED
from policy_trt.vehicle.firmware.ardupilot import ArduPilot

VehicleKind = Literal["ideal", "realistic", "sluggish", "guided"]

_GRAVITY = np.array([0, 0, 9.81])


def attitude(thrust_direction: np.ndarray, yaw: float) -> np.ndarray:
    """The rotation with its z along the thrust and its x over the heading `yaw`."""
    length = norm(thrust_direction)
    ux, uy, uz = (thrust_direction / length).tolist() if length > 1e-6 else (0.0, 0.0, 1.0)
    cosine, sine = math.cos(yaw), math.sin(yaw)
    forward = np.array([cosine * uz, sine * uz, -sine * uy - cosine * ux])
    fx, fy, fz = (forward / max(norm(forward), 1e-9)).tolist()
    return np.array(
        [[fx, uy * fz - uz * fy, ux], [fy, uz * fx - ux * fz, uy], [fz, ux * fy - uy * fx, uz]]
    )


class Vehicle(ABC):
    camera_delay = 0.0
    has_stereo_camera = False
    limits = UNLIMITED  # as its autopilot makes them known
    mode: Mode | None = None  # that its autopilot reports, if it has one

    def __init__(self, position: np.ndarray, yaw: float) -> None:
        self.position = position.astype(float)
        self.velocity, self.wind = np.zeros(3), np.zeros(3)
        self.yaw = yaw
        self._thrust = _GRAVITY

    @property
    def pose(self) -> Pose:
        return Pose(self.position, attitude(self._thrust, self.yaw))

    @classmethod
    def offset_in_wind(cls) -> float:
        """How far each m/s of a sudden wind moves it from its setpoint, in metres."""
        return 0.0

    def trim(self, wind: np.ndarray) -> None:
        """Be as after a long hover in that wind."""
        self.wind = wind

    def stand_at(self, place: np.ndarray) -> None:
        """The ground holds it there, and upright."""
        self.position, self.velocity = place, np.zeros(3)
        self._thrust = np.array([0, 0, max(self._thrust[2], 1.0)])

    @abstractmethod
    def follow(self, setpoint: Setpoint, duration: float) -> None: ...


class IdealVehicle(Vehicle):
    """Exactly where it was told to be, tilted as the commanded acceleration demands."""

    def follow(self, setpoint: Setpoint, duration: float) -> None:
        self.position, self.velocity, self.yaw = setpoint.position, setpoint.velocity, setpoint.yaw
        self._thrust = setpoint.acceleration + _GRAVITY


class Quadrotor(Vehicle):
    """Lagging thrust and attitude, and drag that its position controller does not know of."""

    camera_delay = 0.06
    has_stereo_camera = True

    _POSITION_GAIN, _VELOCITY_GAIN = 8.0, 5.0
    _THRUST_LAG_S, _ATTITUDE_LAG_S, _YAW_LAG_S = 0.04, 0.08, 0.15
    _DRAG_PER_S = 0.25
    _MAX_TILT_RAD, _MAX_THRUST, _MAX_YAW_RATE = math.radians(45), 2.2 * 9.81, 3.0
    _STEP_S = 0.01

    @classmethod
    def offset_in_wind(cls) -> float:
        return cls._DRAG_PER_S / cls._POSITION_GAIN

    @property
    def _acceleration(self) -> np.ndarray:
        return self._thrust - _GRAVITY - self._DRAG_PER_S * (self.velocity - self.wind)

    def follow(self, setpoint: Setpoint, duration: float) -> None:
        steps = math.ceil(duration / self._STEP_S - 1e-9)
        for index in range(steps):
            # A controller carries a setpoint forward until the next one comes.
            self._step(setpoint, index * duration / steps, duration / steps)

    def _wanted_acceleration(self, setpoint: Setpoint, age: float, duration: float) -> np.ndarray:
        wanted: np.ndarray = (
            self._POSITION_GAIN * (setpoint.position + age * setpoint.velocity - self.position)
            + self._VELOCITY_GAIN * (setpoint.velocity - self.velocity)
            + setpoint.acceleration
        )
        return wanted

    def _step(self, setpoint: Setpoint, age: float, duration: float) -> None:
        wanted = self._wanted_acceleration(setpoint, age, duration) + _GRAVITY
        wanted[2] = max(wanted[2], 1.0)
        wanted[:2] = shortened(wanted[:2], wanted[2] * math.tan(self._MAX_TILT_RAD))

        force = norm(self._thrust)
        axis = self._thrust / force
        axis = axis + (wanted / norm(wanted) - axis) * duration / self._ATTITUDE_LAG_S
        axis /= norm(axis)
        wanted_force = min(max(float(wanted @ axis), 1.0), self._MAX_THRUST)
        self._thrust = axis * (force + (wanted_force - force) * duration / self._THRUST_LAG_S)

        acceleration = self._acceleration
        self.position = self.position + (self.velocity + acceleration * duration / 2) * duration
        self.velocity = self.velocity + acceleration * duration
        yaw_rate = clamp(wrap(setpoint.yaw - self.yaw) / self._YAW_LAG_S, self._MAX_YAW_RATE)
        self.yaw = wrap(self.yaw + yaw_rate * duration)


class SluggishQuadrotor(Quadrotor):
    """PX4's default gains on an airframe with as much drag as PX4's built-in simulator has.

    Only the controller's integral makes up for the drag. So the vehicle falls behind as it sets
    off, and runs past its setpoint as it stops.
    """

    _DRAG_PER_S, _ATTITUDE_LAG_S, _POSITION_GAIN = 1.0, 0.15, 0.95 * 1.8
    # For each axis: on the position's error; and on the velocity's, its integral and its rate.
    _GAINS = np.array([(0.95, 0.95, 1.0), (1.8, 1.8, 4.0), (0.4, 0.4, 2.0), (0.2, 0.2, 0.0)])

    def __init__(self, position: np.ndarray, yaw: float) -> None:
        super().__init__(position, yaw)
        self._integral = np.zeros(3)

    def trim(self, wind: np.ndarray) -> None:
        self.wind, self._integral = wind, -self._DRAG_PER_S * wind
        self._thrust = _GRAVITY + self._integral

    def _wanted_acceleration(self, setpoint: Setpoint, age: float, duration: float) -> np.ndarray:
        on_position, on_velocity, on_integral, on_rate = self._GAINS
        offset = setpoint.position + age * setpoint.velocity - self.position
        error = setpoint.velocity + on_position * offset - self.velocity
        self._integral += on_integral * error * duration
        wanted: np.ndarray = setpoint.acceleration + on_velocity * error + self._integral
        return wanted - on_rate * self._acceleration


class GuidedQuadrotor(Quadrotor):
    """Follows a target of its own, which chases the setpoints within a jerk limit."""

    limits, mode = ArduPilot().limits(), Mode.GUIDED
    _CHASE_POSITION_GAIN, _CHASE_VELOCITY_GAIN = 1.0, 2.0

    def __init__(self, position: np.ndarray, yaw: float) -> None:
        super().__init__(position, yaw)
        self._target = Setpoint(self.position, np.zeros(3), np.zeros(3), yaw, 0.0)

    def _wanted_acceleration(self, setpoint: Setpoint, age: float, duration: float) -> np.ndarray:
        target = self._target
        offset = setpoint.position + age * setpoint.velocity - target.position
        error = setpoint.velocity + self._CHASE_POSITION_GAIN * offset - target.velocity
        change = setpoint.acceleration + self._CHASE_VELOCITY_GAIN * error - target.acceleration
        acceleration = target.acceleration + shortened(change, self.limits.jerk * duration)
        velocity = target.velocity + acceleration * duration
        self._target = Setpoint(target.position + velocity * duration, velocity, acceleration, 0, 0)
        return super()._wanted_acceleration(self._target, -duration, duration)


VEHICLES: dict[VehicleKind, type[Vehicle]] = {
    "ideal": IdealVehicle,
    "realistic": Quadrotor,
    "sluggish": SluggishQuadrotor,
    "guided": GuidedQuadrotor,
}
