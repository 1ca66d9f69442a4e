"""What was heard while the vehicle was carried. It is judged afterwards, so none is missed."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace

from policy_trt.errors import InputError
from policy_trt.flight.messages import DepthFrame, Odometry, Scan
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.flight.monitors.other_sensors import span_of
from policy_trt.geometry.camera import Camera, camera_of
from policy_trt.geometry.depth_image import rescaled
from policy_trt.vehicle.firmware.base import Firmware
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.tf_tree import TfTree
from policy_trt.vehicle.twist import TwistFrame, TwistReader

_FRAMES_KEPT, _SCANS_KEPT = 150, 10


@dataclass(frozen=True)
class Arrival:
    time: float  # on a steady clock
    now: float  # on the clock that stamps should follow


@dataclass
class Stream:
    name: str
    times: list[float] = field(default_factory=list)
    stamps: list[float] = field(default_factory=list)
    ages: list[float] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    why_silent: str = ""
    prompt: bool = False  # as in Odometry

    def add(self, arrival: Arrival, stamp: float) -> None:
        self.times.append(arrival.time)
        self.stamps.append(stamp)
        self.ages.append(arrival.now - stamp)


class Survey:
    def __init__(self, settings: NodeSettings, began: float, seconds: float) -> None:
        self.settings = settings
        self.began, self.ended = began, began + seconds
        self.depth, self.odometry = Stream("depth"), Stream("odometry")
        self.camera_info = Stream("CameraInfo")
        self.others = {name: Stream(name) for name in settings.sensors}
        self.scans: dict[str, deque[Scan]] = defaultdict(lambda: deque(maxlen=_SCANS_KEPT))
        # Only for a vehicle that reports its mode: those reports, and how often they should come.
        self.mode: Stream | None = None
        self.mode_period = math.inf
        self.frames: list[tuple[float, DepthFrame]] = []
        self.poses: list[tuple[float, Odometry]] = []
        self.firmware: Firmware | None = None
        self.from_autopilot = settings.plans_on_the_autopilots_odometry
        # A link has already turned the autopilot's velocity into the world's frame.
        self.twist_frame: TwistFrame = "world" if self.from_autopilot else settings.twist_frame
        self.twist = TwistReader(self.twist_frame)
        self.tf, self.image_frame = TfTree(), ""
        # For each message on `odom`, its metres and degrees from the autopilot's odometry.
        self.offsets: list[tuple[float, float]] = []
        self.is_relayed = False
        self._frame_spacing, self._kept_at = seconds / _FRAMES_KEPT, -math.inf

    def add_depth(self, arrival: Arrival, frame: DepthFrame) -> None:
        """Raises InputError."""
        self.camera_of(frame)
        self.depth.add(arrival, frame.stamp)
        if arrival.time - self._kept_at >= self._frame_spacing:
            self._kept_at = arrival.time
            frame = replace(frame, pixels=rescaled(frame.pixels, self.settings.depth_scale))
            time = self._measured_at(arrival, frame.stamp) - self.settings.depth_stamp_delay
            self.frames.append((time, frame))

    def add_other(self, arrival: Arrival, name: str, reading: DepthFrame | Scan | str) -> None:
        try:
            if isinstance(reading, str):
                raise InputError(reading)
            if isinstance(reading, Scan):
                self.others[name].add(arrival, reading.stamp + span_of(reading)[1])
                self.scans[name].append(reading)
            else:
                camera_of(reading.pixels.shape, reading.camera, self.settings.sensors[name].fov_deg)
                self.others[name].add(arrival, reading.stamp)
        except InputError as error:
            self.others[name].refusals.append(str(error))

    def add_odometry(self, arrival: Arrival, odometry: Odometry) -> None:
        if reason := why_unusable(odometry):
            self.odometry.refusals.append(reason)
            return
        self.odometry.add(arrival, odometry.stamp)
        self.odometry.prompt = odometry.prompt
        time = arrival.time if odometry.prompt else self._measured_at(arrival, odometry.stamp)
        self.poses.append((time, odometry))

    def camera_of(self, frame: DepthFrame) -> Camera:
        return camera_of(frame.pixels.shape, frame.camera, self.settings.camera_fov_deg)

    def _measured_at(self, arrival: Arrival, stamp: float) -> float:
        age = arrival.now - stamp
        believed = self.settings.use_stamps and abs(age) <= self.settings.max_stamp_offset
        return arrival.time - age if believed else arrival.time
