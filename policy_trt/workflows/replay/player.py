"""Makes recorded calls to a Pilot, and notes what comes of them."""

import math
from collections.abc import Callable

import numpy as np

from policy_trt.flight.control.offboard import Handover, Instant, Mode, make_handover
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import Odometry, Setpoint, State
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.flight.monitors.mounting import PARAMETERS, advice_on
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.flight.monitors.odometry_frames import OdometryFrames
from policy_trt.flight.planner.jobs import Findings, Job, PlanRequest
from policy_trt.geometry.frames import Pose, norm
from policy_trt.kernel import kernel
from policy_trt.navigation.selection import Plan
from policy_trt.recordings.calls import READINGS, Call
from policy_trt.workflows.replay.summary import (
    MAX_PICTURES,
    Arrivals,
    History,
    Picture,
    Sample,
    Summary,
)

# They happened to the vehicle's GPU, and no input would bring them about again.
_BACKEND_FAULTS = (State.INFERENCE_ERROR, State.INFERENCE_NAN)
_OF_THE_HANDOVER = (
    "setpoint",
    "begin_handover",
    "hear_odometry",
    "hear_mode",
    "hear_terms",
    "brake",
    "abandon_pilot",
)
_NO_MOTION = (math.nan,) * 4


class Player:
    def __init__(self, pilot: Pilot, is_flight_log: bool) -> None:
        self.pilot = pilot
        self.summary = Summary(
            Arrivals(pilot.settings.depth_timeout),
            Arrivals(pilot.settings.odometry_timeout),
            History() if is_flight_log else None,
        )
        self.odometry: Odometry | None = None
        self._handover, self._at = Handover(pilot), Instant(0.0, 0.0)
        self._frames = OdometryFrames(pilot.settings)
        self._job: Job | None = None
        # Searches for a route, held back for as long as they took in flight.
        self._searches: list[Callable[[], None]] = []
        self._now, self._was_blocked = math.nan, False

    def play(self, call: Call) -> None:
        summary = self.summary
        if math.isfinite(call.now):
            if call.now > self._now:
                summary.duration += call.now - self._now
            self._now = call.now

        if call.method in _OF_THE_HANDOVER:
            self._at = Instant(call.now, call.steady)
            self._hand_over(call)
        elif call.method == "take_job":
            while self._searches and not call.awaits_route:
                self._searches.pop(0)()
            self._job = self.pilot.take_job(call.now) or self._job
        elif call.method == "finish_job":
            self._finish_job(call)
        else:
            self._count_input(call)
            if call.arguments or call.method not in READINGS:
                getattr(self.pilot, call.method)(call.now, *call.arguments)

        summary.recomputed.note(summary.duration, self._handover.status(self._at))
        if summary.flown:
            summary.flown.note(summary.duration, call.new_status)
            summary.flown.setpoints += call.setpoint is not None
            if call.choice:
                summary.flown.count_plan(call.choice.path is not None)

    def finish(self) -> Summary:
        for arrivals in (self.summary.depth, self.summary.odometry):
            arrivals.end(self.summary.duration)
        figures = self.pilot.measurements()
        self.summary.measured = {
            n: figures[f"measured_{n}"] for n in PARAMETERS if f"measured_{n}" in figures
        }
        self.summary.advice = advice_on(self.summary.measured, self.pilot.settings)
        return self.summary

    def _hand_over(self, call: Call) -> None:
        handover, at = self._handover, self._at
        match call.method, call.arguments:
            case "begin_handover", (report_period,):
                self._handover = make_handover(self.pilot, report_period, at)
            case "hear_odometry", (speed,):
                handover.hear_odometry(at, speed)
            case "hear_mode", (mode,):
                handover.hear_mode(at, Mode[mode])
            case "hear_terms", (terms,):
                handover.hear_terms(at, terms)
            case "brake", _:
                handover.brake(at)
            case "abandon_pilot", _:
                handover.abandon_pilot()
            case _:
                command = handover.tick(at)
                self._note_setpoint(call, command and command.flown)

    def _count_input(self, call: Call) -> None:
        summary = self.summary
        if call.method == "receive_odometry":
            odometry = call.arguments[0]
            summary.odometry.add(summary.duration, call.now - odometry.stamp)
            if not why_unusable(odometry):
                self.odometry = self._frames.converted(odometry)
        elif call.method == "receive_scan":
            if call.arguments and not self.pilot.settings.use_camera:
                summary.depth.add(summary.duration, call.now - call.arguments[1].stamp)
        elif call.method.endswith("depth") and any(call.arguments[1:]):
            return
        elif call.method == "receive_depth" and call.arguments:
            summary.depth.add(summary.duration, call.now - call.arguments[0].stamp)
        elif call.method in ("receive_depth", "receive_bad_depth"):
            summary.depth.add(summary.duration)

    def _finish_job(self, call: Call) -> None:
        job, self._job = self._job, None
        if job is None:
            return
        # A job holds its own inputs, so it gives the same whenever it is run.
        if call.failure and call.failure.state in _BACKEND_FAULTS:
            job.findings = Findings(failure=call.failure)
        else:
            job.run()
        plan = self.pilot.finish_job(call.now, job)
        if plan is not None:
            self.summary.recomputed.count_plan(plan.trajectory is not None)
            self._keep_picture(job, plan)
        job.follow_up(self._searches.append)

    def _keep_picture(self, job: Job, plan: Plan) -> None:
        goal, odometry, mounting = (
            self.pilot.goal,
            self.odometry,
            self.pilot.settings.body_from_camera(),
        )
        if goal is None or odometry is None:
            return
        latest = StateEstimate.of(odometry, 0)
        poses = job.request.poses if isinstance(job.request, PlanRequest) else (latest, latest, 0)
        rows = kernel.camera_at(poses, mounting, np.empty((4, 3)))
        pose = Pose(rows[0], rows[1:])
        summary, is_blocked = self.summary, self.pilot.status.state is State.BLOCKED
        frame = job.request.frame if isinstance(job.request, PlanRequest) else job.frame
        picture = Picture(summary.duration, plan, frame, pose, goal, self.pilot.sight())
        summary.pictures.add(picture)
        if is_blocked and not self._was_blocked and len(summary.stop_pictures) < MAX_PICTURES:
            summary.stop_pictures.append(picture)
        self._was_blocked = is_blocked

    def _note_setpoint(self, call: Call, setpoint: Setpoint | None) -> None:
        summary, odometry = self.summary, self.odometry
        summary.recomputed.setpoints += setpoint is not None
        if summary.flown:
            summary.difference.add(summary.duration, call.setpoint, setpoint)
        vehicle = _motion(odometry.position, odometry.velocity_world) if odometry else _NO_MOTION
        commanded = (_commanded(call.setpoint), _commanded(setpoint))
        summary.samples.add(Sample(summary.duration, vehicle, *commanded))


def _motion(position: np.ndarray, velocity: np.ndarray) -> tuple[float, ...]:
    return (*position.tolist(), norm(velocity))


def _commanded(setpoint: Setpoint | None) -> tuple[float, ...]:
    return _motion(setpoint.position, setpoint.velocity) if setpoint else _NO_MOTION
