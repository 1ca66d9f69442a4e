"""From depth frames to planning jobs: the newest frame, and one job at a time."""

import math
from collections import deque

from policy_trt.errors import InputError
from policy_trt.flight.messages import DepthFrame, State, Status
from policy_trt.flight.monitors.sensors import StreamMonitor
from policy_trt.flight.monitors.timing import Refusal
from policy_trt.flight.planner.jobs import Findings, Job
from policy_trt.geometry.camera import camera_of
from policy_trt.geometry.depth_image import check_image
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import View
from policy_trt.settings import PilotSettings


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
        self.captured_at = self._arrived_at = self._taken_at = 0.0  # of the job's frame
        # How long a job is expected to take: the middle one of the last few.
        self.latency, self._latencies = 0.0, deque([0.0], maxlen=3)
        self._settings, self._timeout = settings, settings.inference_timeout
        self._period = 1 / min(settings.max_planning_rate, policy_rate_hz)
        # The frame, when it arrived and when it was captured.
        self._newest: tuple[DepthFrame, float, float] | None = None
        self._next_frame_time = 0.0
        self._checked_kind: tuple[object, ...] = ()

    def receive(self, time: float, now: float, frame: DepthFrame) -> None:
        if (kind := (frame.pixels.shape, frame.pixels.dtype, frame.camera)) != self._checked_kind:
            try:
                check_image(frame.pixels)
                camera_of(frame.pixels.shape, frame.camera, self._settings.camera_fov_deg)
            except InputError as error:
                self.receive_malformed(time, str(error))
                return
            self._checked_kind = kind
        timing = self.watch.read_stamp(time, now, frame.stamp)
        if not isinstance(timing, Refusal):
            self.offer(time, frame, time - timing.age - self._settings.depth_stamp_delay)

    def offer(self, time: float, frame: DepthFrame, captured_at: float) -> None:
        too_soon, period = time < self._next_frame_time, self._period
        self.skipped += too_soon or self._newest is not None
        if not too_soon or self._newest is not None:
            self._newest = frame, time, captured_at
        if not too_soon:
            self._next_frame_time = max(self._next_frame_time + period, time + period / 2)

    def receive_malformed(self, time: float, reason: str) -> None:
        self.watch.received += 1
        self.watch.refuse(time, Status(State.DEPTH_MALFORMED, reason))

    def take_frame(self, time: float) -> DepthFrame | None:
        """The newest, unless a job is under way. The caller then sets `job`."""
        if self._newest is None or self.job is not None:
            return None
        (frame, self._arrived_at, self.captured_at), self._newest = self._newest, None
        self._taken_at = time
        return frame

    def finish_job(
        self, time: float, findings: Findings, is_under_way: bool | None
    ) -> Status | None:
        """Why the findings may not be acted on, if there is a reason."""
        failure, took = findings.failure, time - self._taken_at
        if self.blank_views.explain(time, findings, is_under_way):
            failure = None
        failure, self.job = self.lateness(time) if took > self._timeout else failure, None
        if failure is None:
            self.watch.accept(self._arrived_at)
        elif failure.state is State.DEPTH_INVALID:
            self.watch.refuse(time, failure)
        self._latencies.append(min(took, self._timeout))
        self.latency = sorted(self._latencies)[len(self._latencies) // 2]
        return failure

    def take_every_frame(self) -> None:
        self._period = 0.0

    def drop_frames(self) -> None:
        self._newest = None

    def lateness(self, time: float) -> Status | None:
        if self.job is None or time - self._taken_at <= self._timeout:
            return None
        reason = f"a plan took over {self._timeout:g} s; use a faster backend"
        return Status(State.INFERENCE_LATE, reason)

    def problem(self, time: float) -> Status | None:
        # If the frame came in time, it is the plan that may be late. Meanwhile the last trajectory
        # brakes by itself.
        is_awaited = self.job is not None and self._arrived_at <= self.watch.usable_until
        return None if is_awaited or time <= self.watch.usable_until else self.watch.problem(time)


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

    def explain(self, time: float, findings: Findings, is_under_way: bool | None) -> bool:
        """Whether this frame failed only for want of readings, and may be flown by all the same.

        `is_under_way` is None without a mission, and false while that is held up.
        """
        if findings.view is None:
            return False
        was_blank, self._is_blank = self._is_blank, findings.failure is not None
        self._is_retracing &= self._is_blank and is_under_way is not None
        if not self._is_blank:
            self._last_sound, self._trying_since = findings.view, math.inf
            return False
        if not was_blank:
            # A covered lens fails before the brake that it causes, so the first frame decides.
            self._is_explained = self._last_sound is not None and (
                kernel.share_gone_missing(self._last_sound, findings.view) < 2 * self._few
            )
        is_held_up = is_under_way is False
        self._trying_since = min(self._trying_since, time) if is_held_up else math.inf
        is_brief = time - self._trying_since < self._longest
        return self._is_retracing or (self._is_explained and is_brief)
