"""Makes recorded calls to a Pilot, and notes what comes of them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from policy_trt.flight.control.offboard import Handover, Instant, Mode, make_handover
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import Odometry, Setpoint, State, Status
from policy_trt.flight.monitors.continuity import StateEstimate
from policy_trt.flight.monitors.mounting import PARAMETERS, advice_on
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.flight.monitors.odometry_frames import OdometryFrames
from policy_trt.flight.planner.jobs import Findings, Job, PlanRequest
from policy_trt.geometry.frames import Pose, norm
from policy_trt.geometry.path import Path
from policy_trt.kernel import kernel
from policy_trt.navigation.selection import Author, Plan
from policy_trt.recordings.calls import READINGS, SHOW, Call
from policy_trt.workflows.replay.summary import (
    MAX_PICTURES,
    Arrivals,
    History,
    Picture,
    Sample,
    Summary,
)
from policy_trt.workflows.replay.understudy import Understudy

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
_OF_THE_SENSORS = (*READINGS, "receive_odometry", "receive_bad_depth", "take_job", "finish_job")
_NO_MOTION = (math.nan,) * 4
CLEARANCE_UP_TO_M = 3.0

Watch = Callable[[Picture], None]


class Player:
    def __init__(self, pilot: Pilot, is_flight_log: bool, watch: Watch | None = None) -> None:
        self.pilot, self._watch, self._author = pilot, watch, Author.POLICY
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

        self._call(call)
        summary.recomputed.note(summary.duration, self._status())
        if summary.flown:
            summary.flown.note(summary.duration, call.new_status)
            summary.flown.setpoints += call.setpoint is not None
            if call.choice:
                summary.flown.count_plan(call.choice.path is not None)

    def _call(self, call: Call) -> None:
        if call.method in _OF_THE_HANDOVER:
            self._at = Instant(call.now, call.steady)
            self._hand_over(call)
        elif call.method == "take_job":
            self._job = self._take_job(call) or self._job
        elif call.method == "finish_job":
            self._finish_job(call)
        elif call.method != SHOW:
            self._count_input(call)
            if call.arguments or call.method not in READINGS:
                getattr(self.pilot, call.method)(call.now, *call.arguments)

    def _status(self) -> Status | None:
        return self._handover.status(self._at)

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

    def _take_job(self, call: Call) -> Job | None:
        while self._searches and not call.awaits_route:
            self._searches.pop(0)()
        return self.pilot.take_job(call.now)

    def _finish_job(self, call: Call) -> None:
        job, self._job, summary = self._job, None, self.summary
        if job is None:
            return
        # A job holds its own inputs, so it gives the same whenever it is run.
        if call.failure and call.failure.state in _BACKEND_FAULTS:
            job.findings = Findings(failure=call.failure)
        else:
            job.run()
        plan = self.pilot.finish_job(call.now, job)
        if plan is not None:
            summary.recomputed.count_plan(plan.trajectory is not None)
        self._compare(call, plan)
        if call.choice and call.choice.author:
            self._author = call.choice.author if call.choice.path else self._author
        elif plan and plan.trajectory:
            self._author = plan.author
        if self.pilot.settings.use_stamps:
            summary.timeline.add(summary.duration, "latency_s", call.now - job.frame.stamp)
        if self.odometry and (plan or job.findings.view is not None):
            self._look_round(job, plan, self.odometry)
        job.follow_up(self._searches.append)

    def _compare(self, call: Call, plan: Plan | None) -> None:
        if call.choice:
            ours, time = _path_of(plan), self.summary.duration
            if (
                apart := self.summary.plan_comparison.add(time, call.choice.path, ours)
            ) is not None:
                self.summary.timeline.add(time, "plan_difference_m", apart)

    def _look_round(self, job: Job, plan: Plan | None, odometry: Odometry) -> None:
        summary, request, movers = self.summary, job.request, np.empty((0, 6))
        latest, frame, goal = StateEstimate.of(odometry, 0), job.frame, self.pilot.goal
        poses: tuple[Any, ...] = latest, latest, 0
        if isinstance(request, PlanRequest):
            poses, frame = request.poses, request.frame
            goal = np.array(request.leg.goal) if request.leg else None
            if request.guard:
                wide = replace(request.guard, preferred_clearance=CLEARANCE_UP_TO_M)
                clearance = wide.clearance_at(odometry.position)
                movers = request.surroundings.movers_in_the_world(request.asked_at)
                gaps = np.hypot(*(movers[:, :2] - odometry.position[:2]).T) - kernel.MOVER_RADIUS_M
                least = float(gaps.clip(min=0).min(initial=clearance))
                summary.timeline.add(summary.duration, "least_clearance_m", least)
                summary.timeline.add(summary.duration, "movers", movers.round(2).tolist())
        if not (self._watch or (plan and goal is not None)):
            return
        rows = kernel.camera_at(poses, self.pilot.settings.body_from_camera(), np.empty((4, 3)))
        status = (summary.flown or summary.recomputed).status
        seen = frame, Pose(rows[0], rows[1:]), goal, self.pilot.sight(), movers
        picture = Picture(summary.duration, plan, *seen, norm(odometry.velocity_world), status)
        if self._watch:
            self._watch(picture)
        if plan and goal is not None:
            summary.pictures.add(picture)
            is_blocked = bool(status and status.state is State.BLOCKED)
            if is_blocked and not self._was_blocked and len(summary.stop_pictures) < MAX_PICTURES:
                summary.stop_pictures.append(picture)
            self._was_blocked = is_blocked

    def _note_setpoint(self, call: Call, setpoint: Setpoint | None) -> None:
        summary, odometry = self.summary, self.odometry
        summary.recomputed.setpoints += setpoint is not None
        if summary.flown and not summary.is_frame_by_frame:
            summary.difference.add(summary.duration, call.setpoint, setpoint)
        vehicle = _motion(odometry.position, odometry.velocity_world) if odometry else _NO_MOTION
        commanded = (_commanded(call.setpoint), _commanded(setpoint))
        summary.samples.add(Sample(summary.duration, vehicle, *commanded))
        flier = "someone else"
        if sent := call.setpoint:
            flier = self._author.value if sent.velocity.any() else "hold"
        summary.timeline.add(summary.duration, "flown_by", flier)
        if sent and odometry:
            age = min(max(call.now - odometry.stamp, 0), self.pilot.settings.odometry_timeout)
            error = norm(sent.position - odometry.position - age * odometry.velocity_world)
            summary.timeline.add(summary.duration, "tracking_error_m", error)


class FramePlayer(Player):
    """Plans each frame as the flight was told to, and leaves its setpoints and states as flown."""

    def __init__(self, pilot: Understudy, has_its_beginning: bool, watch: Watch | None) -> None:
        super().__init__(pilot, True, watch)
        self.summary.is_frame_by_frame = True
        self._understudy, self._has_joined = pilot, has_its_beginning
        self._takeover = 0.0
        # Two plans of one frame, and the time from which they would be flown.
        self._rivals: tuple[Path, Path, float] | None = None

    def _call(self, call: Call) -> None:
        if call.method == "setpoint":
            self._note_setpoint(call, self._as_recomputed(call))
        elif not self._has_joined:
            self._count_input(call)
            if call.brief:
                self._understudy.join_at(call)
                self._has_joined = True
        elif call.method in _OF_THE_SENSORS:
            super()._call(call)

    def _take_job(self, call: Call) -> Job | None:
        if call.brief:
            self._takeover = call.now + call.brief["time"] - call.brief["clock"]
        return self._understudy.take_job_of(call)

    def _compare(self, call: Call, plan: Plan | None) -> None:
        if self._understudy.is_warm and call.choice:
            super()._compare(call, plan)
            flown, ours = call.choice.path, _path_of(plan)
            self._rivals = (flown, ours, self._takeover) if flown and ours else None

    def _as_recomputed(self, call: Call) -> Setpoint | None:
        """The flown setpoint, moved by as much as the newest two plans differ at its time."""
        if not (self._rivals and (sent := call.setpoint)):
            return None
        flown, ours, began = self._rivals
        at = np.array([min(call.now - began, flown.duration, ours.duration)])
        moved = sent.as_vector()
        moved[:9] += (ours.states(at) - flown.states(at)).ravel()
        self.summary.difference.add(self.summary.duration, sent, Setpoint.from_vector(moved))
        return Setpoint.from_vector(moved)

    def _status(self) -> Status | None:
        return None


def _path_of(plan: Plan | None) -> Path | None:
    return plan.trajectory.path if plan and plan.trajectory else None


def _motion(position: np.ndarray, velocity: np.ndarray) -> tuple[float, ...]:
    return (*position.tolist(), norm(velocity))


def _commanded(setpoint: Setpoint | None) -> tuple[float, ...]:
    return _motion(setpoint.position, setpoint.velocity) if setpoint else _NO_MOTION
