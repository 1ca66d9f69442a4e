"""From depth frames to planning jobs: the newest frame, and one job at a time."""

import math
from collections.abc import Callable
from dataclasses import replace

from policy_trt.errors import InputError
from policy_trt.flight.messages import DepthFrame, State, Status
from policy_trt.flight.monitors.sensors import StreamMonitor
from policy_trt.flight.monitors.timing import Refusal
from policy_trt.flight.planner.jobs import Findings, Job
from policy_trt.geometry.depth_image import check_image
from policy_trt.geometry.frames import Pose
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View
from policy_trt.settings import PilotSettings

# Given a frame and the flight time of its capture, the work to do on it.
WorkFor = Callable[[DepthFrame, float], Callable[[], Findings]]


class DepthMonitor:
    """A frame counts as usable only once its job has come back sound and in time."""

    def __init__(self, settings: PilotSettings, policy_rate_hz: float) -> None:
        if policy_rate_hz * settings.depth_timeout < 2:
            raise InputError(
                f"The policy runs at {policy_rate_hz:g} Hz, so not twice within depth_timeout. "
                f"Raise depth_timeout to {2 / policy_rate_hz + 0.01:.2f} s."
            )
        self.watch = StreamMonitor(
            "depth",
            settings.depth_timeout,
            settings,
            late=State.DEPTH_LATE,
            repeated=State.DEPTH_FROZEN,
            misstamped=State.DEPTH_STAMP,
        )
        self.skipped = 0
        self.blank_views = BlankViews(settings)
        self.job: Job | None = None
        self._settings = settings
        self._period = 1 / min(settings.max_planning_rate, policy_rate_hz)
        # The frame, when it arrived and when it was captured.
        self._newest: tuple[DepthFrame, float, float] | None = None
        self._next_frame_time = 0.0
        self._job_is_wanted = False
        self._shifts_since_job: list[Pose] = []

    def receive(self, time: float, now: float, frame: DepthFrame) -> None:
        try:
            check_image(frame.pixels)
        except InputError as error:
            self.receive_malformed(time, str(error))
            return
        timing = self.watch.read_stamp(time, now, frame.stamp)
        if isinstance(timing, Refusal):
            return
        too_soon, period = time < self._next_frame_time, self._period
        self.skipped += too_soon or self._newest is not None
        if not too_soon or self._newest is not None:
            self._newest = (frame, time, time - timing.age)
        if not too_soon:
            self._next_frame_time = max(self._next_frame_time + period, time + period / 2)

    def receive_malformed(self, time: float, reason: str) -> None:
        self.watch.received += 1
        self.watch.refuse(time, Status(State.DEPTH_MALFORMED, reason))

    def start_job(self, time: float, work_for: WorkFor, wanted: bool) -> Job | None:
        if self._newest is None or self.job is not None:
            return None
        (frame, arrived_at, captured_at), self._newest = self._newest, None
        self.job = Job(frame, work_for(frame, captured_at), captured_at, arrived_at, time)
        self._job_is_wanted, self._shifts_since_job = wanted, []
        return self.job

    def finish_job(self, time: float, job: Job, mission_state: State | None) -> Findings:
        """What may be acted on, in the present odometry frame."""
        is_excused = self.blank_views.explain(time, job.findings, mission_state)
        failure = self.lateness(time) or (None if is_excused else job.findings.failure)
        self.job = None
        if failure:
            if failure.state is State.DEPTH_INVALID:
                self.watch.refuse(time, failure)
            return Findings(failure=failure)
        self.watch.accept(job.arrived_at)
        for shift in self._shifts_since_job:
            job.findings = job.findings.moved(shift)
        if not self._job_is_wanted:
            return Findings()
        return replace(job.findings, failure=None) if is_excused else job.findings

    def disown_job(self) -> None:
        """The job under way still shows that the camera works, but answers an old question."""
        self._job_is_wanted = False

    def drop_frames(self) -> None:
        self._newest, self._job_is_wanted = None, False

    def shift(self, shift: Pose) -> None:
        if self.job is not None and self._job_is_wanted:
            self._shifts_since_job.append(shift)

    def lateness(self, time: float) -> Status | None:
        timeout = self._settings.inference_timeout
        if self.job is None or time - self.job.taken_at <= timeout:
            return None
        return Status(State.INFERENCE_LATE, f"a plan took over {timeout:g} s; use a faster backend")

    def problem(self, time: float) -> Status | None:
        problem = self.watch.problem(time)
        if problem and self.job and self.watch.problem(self.job.arrived_at) is None:
            # The frame came in time, so it is the plan that may be late. Meanwhile the last
            # trajectory brakes by itself.
            problem = None
        return self.lateness(time) or problem


class BlankViews:
    """A blank frame is explained if what the camera last read has since left its view, as when the
    vehicle leans back or turns. Such a frame shows no space to be free, so accepting it lets the
    vehicle move only where it has looked before. Two whole turns without a reading are too many.
    """

    def __init__(self, settings: PilotSettings) -> None:
        self._longest, self._few = 720 / settings.max_yaw_rate_deg, settings.min_valid_fraction
        self._last_sound: View | None = None
        self._trying_since, self._is_explained = math.inf, False
        self._is_blank = self._is_retracing = False

    def retrace(self) -> None:
        """The way back is known, so a camera that is blank now need not show it."""
        self._is_retracing = self._is_blank

    def explain(self, time: float, findings: Findings, state: State | None) -> bool:
        """Whether this frame failed only for want of readings, and may be flown by all the same.

        `state` is that of the mission, if there is one.
        """
        if findings.view is None:
            return False
        was_blank, self._is_blank = self._is_blank, findings.failure is not None
        self._is_retracing &= self._is_blank and state is not None
        if not self._is_blank:
            self._last_sound, self._trying_since = findings.view, math.inf
            return False
        if not was_blank:
            # A covered lens fails before the brake that it causes, so the first frame decides.
            self._is_explained = self._last_sound is not None and (
                kernel.share_gone_missing(self._last_sound, findings.view) < 2 * self._few
            )
        is_held_up = state not in (None, State.FLYING, State.ASSISTED)
        self._trying_since = min(self._trying_since, time) if is_held_up else math.inf
        is_brief = time - self._trying_since < self._longest
        return self._is_retracing or (self._is_explained and is_brief)
