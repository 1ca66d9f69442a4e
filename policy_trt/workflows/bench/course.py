"""The inputs of a flight, made ahead of the timing so that nothing is drawn between two frames.

A Pilot does the same whenever it is given the same, so each lap over them is the same flight.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import cycle, islice

import numpy as np

from policy_trt.errors import CheckError
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import DepthFrame, Odometry, Setpoint
from policy_trt.flight.planner.jobs import Job
from policy_trt.geometry.frames import (
    Pose,
    heading,
    quaternion_from_rotation,
    rotation_from_quaternion,
    wrap,
)
from policy_trt.policy.model import Policy
from policy_trt.profiles import make_pilot
from policy_trt.settings import ODOMETRY_FRAMES, PilotSettings
from policy_trt.sim.depth_camera import FAIR
from policy_trt.sim.rig import Readings, Rig, deliver
from policy_trt.sim.vehicles import attitude
from policy_trt.workflows.bench.scene import CAMERA_RATE_HZ, Scene

# Of a flight through a forest, the first frames are spent on setting off, and are not timed.
_SETTING_OFF, _FLOWN = 60, 90
_AHEAD_M, _FACING_RAD = 1000.0, math.radians(20)
# A goal beyond the fence would be rejected, and nothing planned.
_NO_FENCE = {
    **dict.fromkeys(("fence_min_x", "fence_min_y"), -1e4),
    **dict.fromkeys(("fence_max_x", "fence_max_y"), 1e4),
    "shadow": False,
    # The course's poses are of the body's centre, and its stamps are true.
    **{name: PilotSettings.model_fields[name].default for name in ODOMETRY_FRAMES},
    "depth_stamp_delay": 0.0,
    "max_planning_rate": 200.0,
}
# A recorded camera goes its own way, so each plan starts from where it is, and it cannot be lost.
_RECORDED = {
    "plan_from": "odometry",
    "max_tracking_error": 100.0,
    "slow_when_lagging": False,
    "min_height": -1e4,
    "max_height": 1e4,
    "camera_x": 0.0,
    "camera_y": 0.0,
    "camera_z": 0.0,
    "camera_roll_deg": 0.0,
    "camera_pitch_deg": 0.0,
    "camera_yaw_deg": 0.0,
    "sensors": {},
    "use_camera": True,
}


@dataclass(frozen=True)
class Step:
    odometry: Odometry
    frame: DepthFrame
    goal: np.ndarray | None
    is_timed: bool = False
    readings: Readings = field(default_factory=list)  # of the further sensors

    def begin(self, pilot: Pilot) -> Setpoint | None:
        """All that comes before the frame."""
        now = self.odometry.stamp
        pilot.receive_odometry(now, self.odometry)
        if self.goal is not None:
            pilot.set_goal(now, self.goal)
        return pilot.setpoint(now)

    def show(self, pilot: Pilot) -> None:
        pilot.receive_depth(self.odometry.stamp, self.frame)
        if self.readings and pilot.settings.profile == "default":
            deliver(pilot, self.odometry.stamp, self.readings)

    def plan(self, pilot: Pilot) -> Job | None:
        self.show(pilot)
        if job := pilot.take_job(self.odometry.stamp):
            job.run()
            pilot.finish_job(self.odometry.stamp, job)
            job.follow_up()
        return job


@dataclass(frozen=True)
class Course:
    settings: PilotSettings
    steps: list[Step]

    @classmethod
    def flown(cls, policy: Policy, settings: PilotSettings, scene: Scene) -> "Course":
        """Only the frames on which the policy is asked are timed."""
        changes = {**_NO_FENCE, **({} if scene.world else _RECORDED), "profile": "default"}
        settings = settings.model_copy(update=changes)
        pilot, failure = make_pilot(policy, settings), None
        steps: list[Step] = []
        untimed = _SETTING_OFF if scene.world else 0
        sent: list[Setpoint | None] = []
        for step in _obeying(pilot, scene, sent) if scene.world else _as_recorded(scene):
            sent.append(step.begin(pilot))
            job = step.plan(pilot)
            failure = job.findings.failure if job else failure
            is_asked = job is not None and job.findings.plan is not None
            steps.append(replace(step, is_timed=is_asked and len(steps) >= untimed))
        if not any(step.is_timed for step in steps):
            why = failure or pilot.status
            raise CheckError(f"The Pilot made no plan ({why}). Give other frames or parameters.")
        return cls(settings, steps)


def _obeying(pilot: Pilot, scene: Scene, sent: list[Setpoint | None]) -> Iterator[Step]:
    """A vehicle that is always on its setpoint. A frame arrives half a period after its stamp."""
    rng, mounting = np.random.default_rng(0), pilot.settings.body_from_camera()
    state, yaw = np.array([scene.start, np.zeros(3), np.zeros(3)]), -heading(mounting.rotation)

    rig = Rig(pilot.settings, FAIR, is_stereo=True, seed=0)

    def body_at(time: float) -> tuple[Pose, np.ndarray]:
        ahead = pilot.path_ahead() if sent and sent[-1] else None
        at = ahead[0].state(ahead[1] + time - before) if ahead else state
        return Pose(at[0], attitude(at[2] + (0, 0, 9.81), yaw)), at

    for index in range(_SETTING_OFF + _FLOWN):
        before, stamp, now = ((index - ago) / CAMERA_RATE_HZ for ago in (1, 0.5, 0))
        pixels = scene.photograph(body_at(stamp)[0].compose(mounting), rng)
        body, state = body_at(now)
        odometry = Odometry(now, body.position, quaternion_from_rotation(body.rotation), state[1])
        assert scene.world
        readings = rig.step(scene.world, body, now)
        yield Step(
            odometry, DepthFrame(stamp, pixels), None if index else scene.goal, False, readings
        )
        yaw = sent[-1].yaw if sent[-1] else yaw


def _as_recorded(scene: Scene) -> Iterator[Step]:
    """The goal is kept ahead of the camera. Frames without poses are shown in a hover."""
    level, count = np.array([0, 0, 0, 1.0]), max(len(scene.frames), 10)
    still = [Odometry(i / CAMERA_RATE_HZ, scene.start, level, np.zeros(3)) for i in range(count)]
    aimed = math.inf
    for odometry, pixels in zip(
        scene.poses or still, islice(cycle(scene.frames), count), strict=False
    ):
        yaw, goal = heading(rotation_from_quaternion(odometry.orientation_xyzw)), None
        if aimed == math.inf or abs(wrap(yaw - aimed)) > _FACING_RAD:
            aimed, goal = (
                yaw,
                odometry.position + _AHEAD_M * np.array([math.cos(yaw), math.sin(yaw), 0]),
            )
        yield Step(odometry, DepthFrame(odometry.stamp, pixels, scene.camera), goal)
