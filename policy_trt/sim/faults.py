"""Faults to inject into a simulated flight. Each one bends signals once it has begun."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from policy_trt.flight.messages import DepthFrame, Odometry, Setpoint, State
from policy_trt.geometry.depth_image import MAX_SIDE
from policy_trt.geometry.frames import (
    Pose,
    heading,
    quaternion_from_rotation,
    rotation_from_euler,
    rotation_from_quaternion,
    shortened,
)
from policy_trt.policy.model import Policy
from policy_trt.runtime.runner import Runner


class Fault:
    """The sound case, which passes every signal through.

    `expected` is the state that names the fault, or `ARRIVED` if none should be reported.
    """

    passes = False  # whether the flight should go on to arrive
    watch_s = 4.0  # long enough to stop, and to show that it stays stopped

    def __init__(self, expected: State = State.ARRIVED) -> None:
        self.expected = expected
        self.began: float | None = None

    @property
    def active(self) -> bool:
        return self.began is not None

    @property
    def hangs(self) -> bool:
        return False

    def clock(self, time: float) -> float:
        return time

    def depth(self, frame: DepthFrame) -> DepthFrame | None:
        return frame

    def odometry(self, odometry: Odometry) -> Odometry | None:
        return odometry

    def goal(self) -> tuple[np.ndarray, str] | None:
        return None

    def sabotaged(self, policy: Policy) -> Policy:
        return policy

    def as_obeyed(self, command: Setpoint, position: np.ndarray) -> Setpoint:
        return command


class _BadDepth(Fault):
    def __init__(self, expected: State, spoil: Callable[[DepthFrame], DepthFrame | None]) -> None:
        super().__init__(expected)
        self._spoil = spoil

    def depth(self, frame: DepthFrame) -> DepthFrame | None:
        return self._spoil(frame) if self.active else frame


class _DepthGap(Fault):
    passes = True

    def depth(self, frame: DepthFrame) -> DepthFrame | None:
        return None if self.began is not None and frame.stamp < self.began + 0.6 else frame


class _FrozenDepth(Fault):
    _last: DepthFrame | None = None

    def depth(self, frame: DepthFrame) -> DepthFrame | None:
        if not self.active:
            self._last = frame
        return self._last


class _BadOdometry(Fault):
    def __init__(self, expected: State, spoil: Callable[[Odometry], Odometry | None]) -> None:
        super().__init__(expected)
        self._spoil = spoil

    def odometry(self, odometry: Odometry) -> Odometry | None:
        return self._spoil(odometry) if self.active else odometry


class _OdometryJump(Fault):
    _OFFSET = np.array([1.5, -2.0, 0.5])

    def odometry(self, odometry: Odometry) -> Odometry | None:
        return replace(odometry, position=odometry.position + self.active * self._OFFSET)

    def as_obeyed(self, command: Setpoint, position: np.ndarray) -> Setpoint:
        # The controller steers by the same odometry.
        return replace(command, position=command.position - self.active * self._OFFSET)


class _EstimatorResets(Fault):
    """The estimator reports resets. Each moves its frame, and turns it about the vehicle."""

    _EVERY_S = 0.3

    def __init__(
        self, expected: State, count: int, offset: tuple[float, float, float], turn_deg: float
    ) -> None:
        super().__init__(expected)
        self.passes = expected is State.ARRIVED
        self._count, self._offset = count, np.array(offset)
        self._turn = rotation_from_euler(yaw=math.radians(turn_deg))
        self._resets, self._world = 0, Pose(np.zeros(3), np.eye(3))

    def odometry(self, odometry: Odometry) -> Odometry | None:
        due_at = math.inf if self.began is None else self.began + self._resets * self._EVERY_S
        if self._resets < self._count and odometry.stamp >= due_at:
            here = self._world.place(odometry.position)
            shift = Pose(here + self._offset - self._turn @ here, self._turn)
            self._resets, self._world = self._resets + 1, shift.compose(self._world)
        turn = self._world.rotation
        attitude = turn @ rotation_from_quaternion(odometry.orientation_xyzw)
        return replace(
            odometry,
            position=self._world.place(odometry.position),
            orientation_xyzw=quaternion_from_rotation(attitude),
            velocity_world=turn @ odometry.velocity_world,
            resets=self._resets,
        )

    def as_obeyed(self, command: Setpoint, position: np.ndarray) -> Setpoint:
        turn = self._world.rotation
        return Setpoint(
            (command.position - self._world.position) @ turn,
            command.velocity @ turn,
            command.acceleration @ turn,
            command.yaw - heading(turn),
            command.yaw_rate,
        )


class _FrozenAttitude(Fault):
    """MAVROS goes on reporting the last attitude that it heard."""

    watch_s = 15.0  # It shows only once the motion disagrees with the tilt.
    _last: np.ndarray | None = None

    def odometry(self, odometry: Odometry) -> Odometry | None:
        if not self.active or self._last is None:
            self._last = odometry.orientation_xyzw
        return replace(odometry, orientation_xyzw=self._last)


class _VelocityBias(Fault):
    """The autopilot's velocity estimate drifts sideways, as that of PX4's own simulator does."""

    passes = True
    _MOST_M_S, _RISE_S = 1.1, 6.0
    _bias = np.zeros(3)

    def odometry(self, odometry: Odometry) -> Odometry | None:
        since = 0.0 if self.began is None else odometry.stamp - self.began
        self._bias = np.array([0, self._MOST_M_S * min(since / self._RISE_S, 1), 0])
        return replace(
            odometry,
            velocity_world=odometry.velocity_world + self._bias,
            prompt=True,
            is_steered_by=True,
        )

    def as_obeyed(self, command: Setpoint, position: np.ndarray) -> Setpoint:
        return replace(command, velocity=command.velocity - self._bias)


class _StampStep(Fault):
    """Odometry's clock is set, and the camera's is not."""

    passes = True

    def __init__(self, step: float) -> None:
        super().__init__()
        self._step = step

    def odometry(self, odometry: Odometry) -> Odometry | None:
        return replace(odometry, stamp=odometry.stamp + self.active * self._step)


class _SpoiltRunner(Runner):
    def __init__(self, sound: Runner, fault: Fault) -> None:
        self._sound, self._fault = sound, fault
        self.description, self.inputs, self.outputs = sound.description, sound.inputs, sound.outputs

    def _run(self, feeds: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        results = self._sound.run(feeds)
        if not self._fault.active:
            return results
        if self._fault.expected is State.INFERENCE_ERROR:
            raise RuntimeError("an injected fault")
        return {name: array * math.nan for name, array in results.items()}


class _BadInference(Fault):
    def sabotaged(self, policy: Policy) -> Policy:
        return Policy(policy.spec, _SpoiltRunner(policy.runner, self))


class _HungInference(Fault):
    @property
    def hangs(self) -> bool:
        return self.active


class _SnaggedVehicle(Fault):
    """Something slows the vehicle to a halt along its course, and holds it."""

    watch_s = 15.0  # The Pilot first tries a lower speed.
    _held: Setpoint | None = None

    def as_obeyed(self, command: Setpoint, position: np.ndarray) -> Setpoint:
        if not self.active or self._held is None:
            self._held = command
            return command
        velocity = self._held.velocity - shortened(self._held.velocity, 0.4)
        self._held = Setpoint(position, velocity, np.zeros(3), self._held.yaw, 0.0)
        return self._held


class _BadClock(Fault):
    def __init__(self, expected: State, spoil: Callable[[float, float], float]) -> None:
        super().__init__(expected)
        self._spoil = spoil

    def clock(self, time: float) -> float:
        return time if self.began is None or time < self.began else self._spoil(time, self.began)


class _BadGoal(Fault):
    def __init__(self, position: tuple[float, float, float], frame_id: str) -> None:
        super().__init__(State.GOAL_REJECTED)
        self._unsent = [(np.array(position), frame_id)]

    def goal(self) -> tuple[np.ndarray, str] | None:
        return self._unsent.pop() if self.active and self._unsent else None


def _with_pixels(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[DepthFrame], DepthFrame]:
    return lambda frame: replace(frame, pixels=change(frame.pixels))


FAULTS: dict[str, Callable[[], Fault]] = {
    "depth-late": partial(_BadDepth, State.DEPTH_LATE, lambda _: None),
    "depth-gap": partial(_DepthGap, State.DEPTH_LATE),
    "depth-frozen": partial(_FrozenDepth, State.DEPTH_FROZEN),
    "depth-invalid": partial(_BadDepth, State.DEPTH_INVALID, _with_pixels(np.zeros_like)),
    "depth-malformed": partial(_BadDepth, State.DEPTH_MALFORMED, _with_pixels(np.ravel)),
    "depth-huge": partial(
        _BadDepth,
        State.DEPTH_MALFORMED,
        _with_pixels(lambda pixels: np.broadcast_to(pixels[0, 0], (4 * MAX_SIDE,) * 2)),
    ),
    "depth-stamp-past": partial(
        _BadDepth, State.DEPTH_STAMP, lambda frame: replace(frame, stamp=frame.stamp - 4200)
    ),
    "depth-stamp-future": partial(
        _BadDepth, State.DEPTH_STAMP, lambda frame: replace(frame, stamp=frame.stamp + 1.6e9)
    ),
    "odometry-late": partial(_BadOdometry, State.ODOMETRY_LATE, lambda _: None),
    "odometry-nan": partial(
        _BadOdometry,
        State.ODOMETRY_INVALID,
        lambda o: replace(o, velocity_world=np.full(3, np.nan)),
    ),
    "odometry-zero-quaternion": partial(
        _BadOdometry, State.ODOMETRY_INVALID, lambda o: replace(o, orientation_xyzw=np.zeros(4))
    ),
    "odometry-jump": partial(_OdometryJump, State.ODOMETRY_JUMP),
    "odometry-stamp": partial(
        _BadOdometry, State.ODOMETRY_STAMP, lambda o: replace(o, stamp=o.stamp + 4200)
    ),
    "odometry-stamp-ahead": partial(_StampStep, 0.5),
    "odometry-stamp-back": partial(_StampStep, -0.5),
    "odometry-reset": partial(_EstimatorResets, State.ARRIVED, 1, (0.1, -0.3, 0.2), 4),
    "odometry-reset-large": partial(_EstimatorResets, State.ODOMETRY_JUMP, 1, (0, 1, 0), 30),
    "odometry-resets": partial(_EstimatorResets, State.ODOMETRY_JUMP, 3, (0, 0.2, 0), 1),
    "velocity-bias": _VelocityBias,
    "attitude-frozen": partial(_FrozenAttitude, State.ATTITUDE_FROZEN),
    "inference-error": partial(_BadInference, State.INFERENCE_ERROR),
    "inference-nan": partial(_BadInference, State.INFERENCE_NAN),
    "inference-hang": partial(_HungInference, State.INFERENCE_LATE),
    "tracking-error": partial(_SnaggedVehicle, State.TRACKING_ERROR),
    "clock-jump": partial(_BadClock, State.CLOCK_JUMP, lambda time, _: time + 3600),
    "clock-jump-back": partial(_BadClock, State.CLOCK_JUMP, lambda time, _: time - 3600),
    "clock-pause": partial(_BadClock, State.CLOCK_PAUSED, lambda _, began: began),
    "goal-nan": partial(_BadGoal, (math.nan, 0, 2), ""),
    "goal-frame": partial(_BadGoal, (10, 0, 2), "another_frame"),
}
