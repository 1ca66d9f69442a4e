"""The sensors that `sensors` names: their newest readings, and which of them are lost."""

import math

import numpy as np

from policy_trt.documents import nearest
from policy_trt.errors import InputError
from policy_trt.flight.messages import MOST_POINTS, DepthFrame, Reading, Scan, State, Status
from policy_trt.flight.monitors.sensors import StreamMonitor
from policy_trt.flight.monitors.timing import Refusal
from policy_trt.geometry.camera import camera_of
from policy_trt.geometry.depth_image import check_image
from policy_trt.settings import PilotSettings

_LONGEST_SCAN_S = 0.5
# A scan's times are judged by about this many of them, which spares the Pilot's lock.
_TIMES_SAMPLED = 256


def span_of(scan: Scan) -> tuple[float, float]:
    """Raises InputError for a scan that cannot be read."""
    points, times = scan.points, scan.times
    if not (isinstance(points, np.ndarray) and points.ndim == 2 and points.shape[1] == 3):
        raise InputError(
            f"its points have the shape {list(np.shape(points))}; give rows of x, y, z"
        )
    if points.dtype.kind != "f":
        raise InputError(f"its points are of {points.dtype}; give floats, in metres")
    if len(points) > MOST_POINTS:
        raise InputError(f"it has {len(points)} points, over the limit of {MOST_POINTS}; thin it")
    if times is None or not len(points):
        return 0.0, 0.0
    if np.shape(times) != (len(points),):
        raise InputError("its times are not one for each point")
    # An odd stride does not keep to one column of an organised cloud.
    sample = np.append(times[:: len(times) // _TIMES_SAMPLED | 1], times[-1])
    first, last = float(sample.min()), float(sample.max())
    if not (max(-first, last) < _LONGEST_SCAN_S and last - first < _LONGEST_SCAN_S):
        raise InputError(
            f"its points' times run from {first:.3g} to {last:.3g} s after its stamp, and a scan "
            f"may last {_LONGEST_SCAN_S:g} s; check its driver's clock and rate"
        )
    return first, last


class OtherSensors:
    def __init__(self, settings: PilotSettings) -> None:
        self._sensors = settings.sensors
        states = State.DEPTH_LATE, State.DEPTH_FROZEN, State.DEPTH_STAMP
        self._watches = {
            name: StreamMonitor(name, sensor.timeout, settings, *states)
            for name, sensor in self._sensors.items()
        }
        self._lidar, self._patience = settings.first_lidar, settings.depth_timeout
        # The lidar that the policy's image is drawn from, if any, and from when on it would be.
        self.stand_in = "" if settings.use_camera else self._lidar
        self._stands_in_at, self._awaits_the_camera = math.inf, settings.use_camera
        self._waiting: dict[str, Reading] = {}
        self._in_the_map: set[str] = set()

    def hear_the_camera(self) -> None:
        """A camera that has once been heard is relied on, and its loss is a fault."""
        self.stand_in, self._awaits_the_camera = "", False

    def require(self, name: str, kind: str) -> None:
        if name not in self._sensors or self._sensors[name].kind != kind:
            fitting = [each for each, sensor in self._sensors.items() if sensor.kind == kind]
            hint = f"Did you mean `{nearest(name, fitting)}`?" if fitting else "Add it there."
            raise InputError(f"`sensors` has none of the kind {kind} named `{name}`. {hint}")

    def receive(
        self, time: float, now: float, name: str, data: DepthFrame | Scan
    ) -> Reading | None:
        self.require(name, "lidar" if isinstance(data, Scan) else "depth")
        span = 0.0, 0.0
        try:
            if isinstance(data, Scan):
                span = span_of(data)
            else:
                check_image(data.pixels)
                camera_of(data.pixels.shape, data.camera, self._sensors[name].fov_deg)
        except InputError as error:
            self.refuse(time, name, str(error))
            return None
        timing = self._watches[name].read_stamp(time, now, data.stamp + span[1])
        if isinstance(timing, Refusal):
            return None
        self._watches[name].accept(time)
        if self._awaits_the_camera and name == self._lidar:
            self._stands_in_at = min(self._stands_in_at, time + self._patience)
            self.stand_in = name if time >= self._stands_in_at else ""
        self._waiting[name] = Reading(name, data, time - timing.age - (span[1] - span[0]) / 2, span)
        return self._waiting[name]

    def refuse(self, time: float, name: str, reason: str) -> None:
        self._watches[name].received += 1
        self._watches[name].refuse(
            time, Status(State.DEPTH_MALFORMED, f"{name} is refused: {reason}")
        )

    def take(self, name: str) -> Reading | None:
        self._in_the_map.add(name)
        return self._waiting.pop(name, None)

    def take_all(self) -> list[Reading]:
        """Every camera's, but only the scan that has waited longest, since scans take longer."""
        names = [name for name in self._waiting if name != self.stand_in]
        later = [name for name in names if self._sensors[name].kind == "lidar"][1:]
        return [reading for name in names if name not in later and (reading := self.take(name))]

    def drop_readings(self) -> None:
        self._waiting.clear()

    def newly_lost(self, time: float) -> list[str]:
        lost = [name for name in sorted(self._in_the_map) if self._watches[name].problem(time)]
        self._in_the_map.difference_update(lost)
        return lost

    def cautions(self, time: float) -> list[str]:
        problems = (watch.problem(time) for watch in self._watches.values())
        notes = [problem.reason.removesuffix(".") for problem in problems if problem]
        if self.stand_in and self._awaits_the_camera:
            notes.append(f"no camera is heard, so the policy's image is drawn from {self.stand_in}")
        return notes

    def measurements(self, time: float) -> dict[str, float]:
        figures = (watch.measurements(time) for watch in self._watches.values())
        return {name: value for each in figures for name, value in each.items()}
