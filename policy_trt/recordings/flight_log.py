"""A Pilot that records every call to another, so that the flight can be recomputed."""

import base64
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from policy_trt.errors import InputError
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import DepthFrame, Odometry, Setpoint, Status, Task, as_points
from policy_trt.flight.planner.jobs import Job
from policy_trt.geometry.depth_image import MAX_FILE_BYTES, check_image
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.selection import Plan
from policy_trt.navigation.sight import Sight
from policy_trt.recordings.calls import FORMAT_VERSION, Call, Choice
from policy_trt.recordings.log_file import LogFile
from policy_trt.recordings.log_thread import LogThread
from policy_trt.storage import read_bytes

# Drawing every frame would cost more than recording it.
_DRAWING_PERIOD_S = 0.25


class RecordingPilot(Pilot):
    """Its methods only queue; a thread writes. Once `max_mb` is reached, recording stops."""

    def __init__(
        self,
        pilot: Pilot,
        folder: Path,
        max_mb: int,
        parameters: dict[str, Any],
        policy_checksum: str,
        vehicle_name: str = "",
    ) -> None:
        # The base class would make a second worker.
        self.settings, self.worker = pilot.settings, pilot.worker
        self._pilot = pilot
        self._logged_status: Status | None = None
        self._drawn_at = -math.inf
        opening = {
            "format_version": str(FORMAT_VERSION),
            "policy_checksum": policy_checksum,
            "vehicle_name": vehicle_name,
            "parameters": json.dumps({**parameters, **pilot.settings.model_dump()}, default=str),
        }
        if pilot.settings.depth_mask:
            # The log is read on another computer, which lacks the file.
            mask = read_bytes(Path(pilot.settings.depth_mask).expanduser(), MAX_FILE_BYTES)
            opening["depth_mask_base64"] = base64.b64encode(mask).decode()
        file = LogFile(folder, max_mb * 10**6, opening, pilot.settings.body_from_camera())
        self.path = file.path
        self._log = LogThread(file)

    def close(self) -> None:
        """Write what is queued and the index. Waits for the disk, so hold no lock."""
        self._log.close()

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

    def receive_depth(self, now: float, frame: DepthFrame) -> None:
        self._pilot.receive_depth(now, frame)
        try:
            check_image(frame.pixels)
        except InputError as error:
            # No Image could hold it.
            self._record(Call("receive_bad_depth", now, (str(error),)))
        else:
            self._record(Call("receive_depth", now, (frame,)))

    def receive_bad_depth(self, now: float, reason: str) -> None:
        self._pilot.receive_bad_depth(now, reason)
        self._record(Call("receive_bad_depth", now, (reason,)))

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
        task = self._pilot.return_home(now)
        self._record(Call("return_home", now))
        return task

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

    def set_vehicle_jerk(self, now: float, jerk: float) -> None:
        self._pilot.set_vehicle_jerk(now, jerk)
        self._record(Call("set_vehicle_jerk", now, (jerk,)))

    def distrust_odometry(self, now: float, reason: str) -> None:
        self._pilot.distrust_odometry(now, reason)
        self._record(Call("distrust_odometry", now, (reason,)))

    def standby_setpoint(self) -> Setpoint | None:
        return self._pilot.standby_setpoint()

    def path_ahead(self, time: float) -> Trajectory | None:
        return self._pilot.path_ahead(time)

    def take_job(self, now: float) -> Job | None:
        job = self._pilot.take_job(now)
        # Even without a job, the call moves the Pilot's clock.
        self._record(Call("take_job", now))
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

    def _record(self, call: Call) -> None:
        status, lost = self._pilot.status, self._log.lost_calls
        if status != self._logged_status:
            call.new_status = status
        self._log.offer(call)
        if self._log.lost_calls == lost:
            self._logged_status = status
