"""A Pilot that records every call to another, so that the flight can be recomputed."""

import base64
import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from policy_trt import __version__
from policy_trt.errors import InputError
from policy_trt.flight.control.offboard import (
    Command,
    Handover,
    Instant,
    Mode,
    Terms,
    make_handover,
)
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import (
    DepthFrame,
    Errand,
    FlightPlan,
    Footing,
    Odometry,
    Scan,
    Setpoint,
    Status,
    Task,
    as_points,
)
from policy_trt.flight.monitors.other_sensors import span_of
from policy_trt.flight.planner.jobs import Job, PlanRequest
from policy_trt.geometry.depth_image import MAX_FILE_BYTES, check_image
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.limits import VehicleLimits
from policy_trt.navigation.selection import Plan
from policy_trt.navigation.sight import Sight
from policy_trt.recordings.black_box import BlackBox
from policy_trt.recordings.calls import FORMAT_VERSION, SHOW, Call, Choice
from policy_trt.recordings.log_thread import LogThread
from policy_trt.recordings.log_topics import LogTopics
from policy_trt.recordings.ros_messages import Message
from policy_trt.settings import PilotSettings
from policy_trt.storage import read_bytes

# Drawing every frame would cost more than recording it.
_DRAWING_PERIOD_S = 0.5
# A status is published with each setpoint, so a change that these bring is noted there.
_FREQUENT = {"receive_odometry", "hear_odometry", "receive_depth", "receive_scan", "take_job"}


class _RecordingHandover(Handover):
    def __init__(self, handover: Handover, at: Instant, record: Callable[[Call], None]) -> None:
        self._handover, self.last_called_at, self._record_call = handover, at, record

    @property
    def has_control(self) -> bool:
        return self._handover.has_control

    def status(self, at: Instant) -> Status:
        return self._handover.status(at)

    def tick(self, at: Instant) -> Command | None:
        command = self._handover.tick(at)
        self._record("setpoint", at, (), command and command.flown)
        return command

    def hear_odometry(self, at: Instant, speed: float) -> None:
        self._handover.hear_odometry(at, speed)
        self._record("hear_odometry", at, (speed,))

    def hear_mode(self, at: Instant, mode: Mode) -> None:
        self._handover.hear_mode(at, mode)
        self._record("hear_mode", at, (mode.name,))

    def hear_terms(self, at: Instant, terms: Terms) -> None:
        self._handover.hear_terms(at, terms)
        self._record("hear_terms", at, (terms,))

    def last_command(self, at: Instant) -> Command | None:
        return self._handover.last_command(at)

    def brake(self, at: Instant) -> bool:
        is_braking = self._handover.brake(at)
        self._record("brake", at)
        return is_braking

    def abandon_pilot(self) -> None:
        self._handover.abandon_pilot()
        self._record("abandon_pilot", self.last_called_at)

    def _record(
        self,
        method: str,
        at: Instant,
        arguments: tuple[Any, ...] = (),
        sent: Setpoint | None = None,
    ) -> None:
        self.last_called_at = at
        self._record_call(Call(method, at.now, arguments, sent, steady=at.steady))


class Log(Protocol):
    path: Path
    lost_calls: int
    lost_frames: int

    @property
    def is_recording(self) -> bool: ...

    def offer(self, call: Call) -> bool: ...

    def close(self) -> None: ...


def opening_of(
    settings: PilotSettings,
    parameters: dict[str, Any],
    policy_checksum: str,
    vehicle_name: str = "",
) -> dict[str, str]:
    """The metadata that a log begins with. `parameters` are those besides the Pilot's."""
    opening = {
        "format_version": str(FORMAT_VERSION),
        "release": __version__,
        "policy_checksum": policy_checksum,
        "vehicle_name": vehicle_name,
        "parameters": json.dumps({**parameters, **settings.model_dump()}, default=str),
    }
    if settings.depth_mask:
        # The log is read on another computer, which lacks the file.
        mask = read_bytes(Path(settings.depth_mask).expanduser(), MAX_FILE_BYTES)
        opening["depth_mask_base64"] = base64.b64encode(mask).decode()
    return opening


def with_a_black_box(
    pilot: Pilot, folder: Path, max_mb: int, opening: dict[str, str]
) -> "RecordingPilot":
    """Its methods only queue, and a thread writes."""
    box, topics = (
        BlackBox(folder, max_mb, opening),
        LogTopics(opening["vehicle_name"], pilot.settings),
    )
    return RecordingPilot(pilot, LogThread(box, topics))


class RecordingPilot(Pilot):
    def __init__(self, pilot: Pilot, log: Log) -> None:
        self.settings, self.path, self._pilot, self._log = pilot.settings, log.path, pilot, log
        self._logged_status: Status | None = None
        self._drawn_at = self._remembered_at = -math.inf
        self._handover: _RecordingHandover | None = None

    def close(self) -> None:
        """Write what is queued and the index. Waits for the disk, so hold no lock."""
        self._log.close()

    def show(self, now: float, topic: str, message: Message) -> None:
        """Add a message for viewers."""
        self._log.offer(Call(SHOW, now, (topic, message)))

    @property
    def status(self) -> Status:
        return self._pilot.status

    @property
    def goal(self) -> np.ndarray | None:
        return self._pilot.goal

    @property
    def is_moving(self) -> bool:
        return self._pilot.is_moving

    def measurements(self) -> dict[str, float]:
        return {
            **self._pilot.measurements(),
            "log_recording": int(self._log.is_recording),
            "log_lost_frames": self._log.lost_frames,
            "log_lost_calls": self._log.lost_calls,
        }

    def receive_odometry(self, now: float, odometry: Odometry) -> None:
        self._pilot.receive_odometry(now, odometry)
        self._record(Call("receive_odometry", now, (odometry,)))

    def receive_depth(self, now: float, frame: DepthFrame, sensor: str = "") -> None:
        self._pilot.receive_depth(now, frame, sensor)
        try:
            check_image(frame.pixels)
        except InputError as error:
            # No Image could hold it.
            self._record(Call("receive_bad_depth", now, (str(error), sensor)))
        else:
            self._record(Call("receive_depth", now, (frame, sensor)))

    def receive_scan(self, now: float, sensor: str, scan: Scan) -> None:
        self._pilot.receive_scan(now, sensor, scan)
        try:
            span_of(scan)
        except InputError as error:
            self._record(Call("receive_bad_depth", now, (str(error), sensor)))
        else:
            self._record(Call("receive_scan", now, (sensor, scan)))

    def receive_bad_depth(self, now: float, reason: str, sensor: str = "") -> None:
        self._pilot.receive_bad_depth(now, reason, sensor)
        self._record(Call("receive_bad_depth", now, (reason, sensor)))

    def set_goal(self, now: float, position: np.ndarray, frame_id: str = "") -> None:
        self._pilot.set_goal(now, position, frame_id)
        self._record(Call("set_goal", now, (np.array(position, float), frame_id)))

    def set_waypoints(
        self, now: float, positions: ArrayLike, frame_id: str = "", final_yaw: float | None = None
    ) -> None:
        self._pilot.set_waypoints(now, positions, frame_id, final_yaw)
        self._record(Call("set_waypoints", now, (as_points(positions), frame_id, final_yaw)))

    def start_mission(
        self, now: float, positions: ArrayLike, frame_id: str = "", final_yaw: float | None = None
    ) -> Task:
        task = self._pilot.start_mission(now, positions, frame_id, final_yaw)
        self._record(Call("start_mission", now, (as_points(positions), frame_id, final_yaw)))
        return task

    def return_home(self, now: float) -> Task:
        return self._recorded(self._pilot.return_home(now), Call("return_home", now))

    def take_off(self, now: float, height: float) -> Task:
        return self._recorded(self._pilot.take_off(now, height), Call("take_off", now, (height,)))

    def land(self, now: float) -> Task:
        return self._recorded(self._pilot.land(now), Call("land", now))

    def fly_plan(self, now: float, plan: FlightPlan) -> Task:
        return self._recorded(self._pilot.fly_plan(now, plan), Call("fly_plan", now, (plan,)))

    def _recorded(self, task: Task, call: Call) -> Task:
        self._record(call)
        return task

    def set_bounds(self, now: float, bounds: Mapping[str, float]) -> None:
        self._pilot.set_bounds(now, bounds)
        self.settings = self._pilot.settings
        self._record(Call("set_bounds", now, (dict(bounds),)))

    def set_footing(self, now: float, footing: Footing) -> None:
        self._pilot.set_footing(now, footing)
        self._record(Call("set_footing", now, (footing,)))

    def take_errand(self) -> Errand | None:
        return self._pilot.take_errand()

    @property
    def is_on_the_ground(self) -> bool:
        return self._pilot.is_on_the_ground

    @property
    def is_busy(self) -> bool:
        return self._pilot.is_busy

    def set_frame(
        self, now: float, frame_id: str, position: np.ndarray, orientation_xyzw: np.ndarray
    ) -> None:
        self._pilot.set_frame(now, frame_id, position, orientation_xyzw)
        self._record(Call("set_frame", now, (frame_id, position.copy(), orientation_xyzw.copy())))

    def sight(self) -> Sight | None:
        return self._pilot.sight()

    def set_speed(self, now: float, speed: float) -> None:
        self._pilot.set_speed(now, speed)
        self._record(Call("set_speed", now, (speed,)))

    def stop(self, now: float) -> None:
        self._pilot.stop(now)
        self._record(Call("stop", now))

    def set_control(self, now: float, granted: bool) -> None:
        self._pilot.set_control(now, granted)
        self._record(Call("set_control", now, (granted,)))

    def set_vehicle_limits(self, now: float, limits: VehicleLimits) -> None:
        self._pilot.set_vehicle_limits(now, limits)
        self._record(Call("set_vehicle_limits", now, (limits,)))

    def distrust_odometry(self, now: float, reason: str) -> None:
        self._pilot.distrust_odometry(now, reason)
        self._record(Call("distrust_odometry", now, (reason,)))

    def standby_setpoint(self) -> Setpoint | None:
        return self._pilot.standby_setpoint()

    @property
    def view_coverage(self) -> float | None:
        return self._pilot.view_coverage

    def path_ahead(self) -> tuple[Trajectory, float] | None:
        return self._pilot.path_ahead()

    def take_job(self, now: float) -> Job | None:
        job = self._pilot.take_job(now)
        # Even without a job, the call moves the Pilot's clock.
        call = Call("take_job", now, awaits_route=bool(job and job.awaits_route))
        if job and isinstance(job.request, PlanRequest):
            call.request, memory = job.request, job.request.memory or b""
            if not (memory and 0 <= now - self._remembered_at < _DRAWING_PERIOD_S):
                call.memory, self._remembered_at = memory, now
        self._record(call)
        return job

    def finish_job(self, now: float, job: Job) -> Plan | None:
        plan = self._pilot.finish_job(now, job)
        choice = Choice.of(plan) if plan else None
        call = Call("finish_job", now, choice=choice, failure=job.findings.failure)
        if not 0 <= now - self._drawn_at < _DRAWING_PERIOD_S:
            self._drawn_at, call.plan, call.sight = now, plan, self._pilot.sight()
        self._record(call)
        return plan

    def setpoint(self, now: float) -> Setpoint | None:
        setpoint = self._pilot.setpoint(now)
        self._record(Call("setpoint", now, setpoint=setpoint))
        return setpoint

    def handover(self, report_period: float | None, at: Instant) -> Handover:
        """As `make_handover`. Its own calls are recorded, in place of those that it makes."""
        handover = make_handover(self._pilot, report_period, at)
        self._handover = _RecordingHandover(handover, at, self._record)
        self._record(Call("begin_handover", at.now, (report_period or 0,), steady=at.steady))
        return self._handover

    def _record(self, call: Call) -> None:
        status = self._logged_status
        if call.method not in _FREQUENT:
            handover = self._handover
            status = handover.status(handover.last_called_at) if handover else self._pilot.status
            if status is not self._logged_status and status != self._logged_status:
                call.new_status = status
        if self._log.offer(call):
            self._logged_status = status
