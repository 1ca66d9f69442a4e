"""What a replay found, kept in memory that does not grow with the recording."""

import math
from collections import Counter
from dataclasses import dataclass, field
from statistics import median
from typing import Any, Generic, TypeVar

import numpy as np

from policy_trt.flight.messages import DepthFrame, Setpoint, State, Status
from policy_trt.geometry.frames import Pose, norm, wrap
from policy_trt.geometry.path import Path
from policy_trt.navigation.selection import Plan
from policy_trt.navigation.sight import Sight
from policy_trt.workflows.replay.timeline import Timeline

Item = TypeVar("Item")

MAX_EVENTS = 200
# Far below what a vehicle can follow, and above the rounding of another CPU.
SAME_SETPOINT = 1e-3
# Two plans are compared by where they lead this soon. A backend's rounding is no difference.
COMPARED_AHEAD_S, SAME_PLAN_M = 1.0, 0.01
_MAX_SAMPLES, _MAX_FRAMES, MAX_PICTURES = 2000, 20_000, 12
_STOPS = (State.BRAKING, State.BLOCKED, State.PAUSED, State.STOPPED, State.ARRIVED)

_AIM = ("camera_pitch_deg", "camera_yaw_deg")
_STAMPS = ("max_stamp_offset", "use_stamps")
_SETTINGS = {
    State.BRAKING: ("clearance_margin", "speed"),
    State.BLOCKED: ("clearance_margin", "blocked_timeout"),
    State.PAUSED: ("speed",),
    State.DEPTH_LATE: ("depth_timeout", "resume_time"),
    State.DEPTH_FROZEN: ("use_stamps",),
    State.DEPTH_INVALID: ("min_valid_fraction", "open_air_height", "depth_scale"),
    State.DEPTH_STAMP: _STAMPS,
    State.ODOMETRY_LATE: ("odometry_timeout",),
    State.ODOMETRY_JUMP: ("max_odometry_jump", "max_odometry_reset"),
    State.ODOMETRY_STAMP: _STAMPS,
    State.INFERENCE_LATE: ("inference_timeout",),
    State.TRACKING_ERROR: ("max_tracking_error", "max_acceleration", "speed"),
    State.CLOCK_JUMP: ("clock_timeout",),
    State.CLOCK_PAUSED: ("clock_timeout",),
    State.FRAME_MISMATCH: ("odometry_source", "max_frame_offset", "max_frame_yaw_deg"),
    State.GOAL_REJECTED: ("min_height", "max_height", "flat_goals"),
}


class Thinned(Generic[Item]):
    """Evenly spaced items of a stream of unknown length."""

    def __init__(self, most: int) -> None:
        self.items: list[Item] = []
        self._most, self._stride, self._seen = most, 1, 0

    def add(self, item: Item) -> None:
        if self._seen % self._stride == 0:
            self.items.append(item)
            if len(self.items) > self._most:
                del self.items[1::2]
                self._stride *= 2
        self._seen += 1


@dataclass
class Arrivals:
    """The rate of one input. A gap is a silence longer than its timeout."""

    timeout: float
    count: int = 0
    gap_count: int = 0
    gaps: list[tuple[float, float]] = field(default_factory=list)  # start and length
    longest_gap: float = 0.0
    _first: float = 0.0
    _last: float = 0.0
    _ages: Thinned[float] = field(default_factory=lambda: Thinned(_MAX_SAMPLES))

    def add(self, time: float, age: float = math.nan) -> None:
        if not self.count:
            self._first = self._last = time
        self._note_silence(time)
        self.count, self._last = self.count + 1, time
        if math.isfinite(age):
            self._ages.add(age)

    def end(self, time: float) -> None:
        if self.count:
            self._note_silence(time)

    def _note_silence(self, time: float) -> None:
        silence = time - self._last
        self.longest_gap = max(self.longest_gap, silence)
        if silence > self.timeout:
            self.gap_count += 1
            if len(self.gaps) < MAX_EVENTS:
                self.gaps.append((self._last, silence))

    def as_json(self) -> dict[str, Any]:
        span, ages = self._last - self._first, self._ages.items
        return {
            "messages": self.count,
            "rate_hz": (self.count - 1) / span if span > 0 else None,
            "gaps": self.gap_count,
            "longest_gap_s": self.longest_gap,
            "median_age_s": float(np.median(ages)) if ages else None,
        }


class History:
    """One Pilot's decisions: the one that flew, or the one that recomputes."""

    def __init__(self) -> None:
        self.plans = self.blocked_plans = self.setpoints = 0
        self.status: Status | None = None
        self.seconds: dict[State, float] = {}
        self.stop_counts: Counter[State] = Counter()
        self.stops: list[tuple[float, Status]] = []
        self.changes: list[tuple[float, State]] = []
        self._time = 0.0

    @property
    def has_every_change(self) -> bool:
        return len(self.changes) < _MAX_SAMPLES

    def count_plan(self, is_clear: bool) -> None:
        self.plans += 1
        self.blocked_plans += not is_clear

    def note(self, time: float, status: Status | None) -> None:
        """None leaves the status as it is."""
        before = self.status.state if self.status else None
        if before:
            self.seconds[before] = self.seconds.get(before, 0.0) + time - self._time
        self._time, self.status = time, status or self.status
        if status is None or status.state is before:
            return
        if self.has_every_change:
            self.changes.append((time, status.state))
        if status.state.is_fault or status.state in _STOPS:
            self.stop_counts[status.state] += 1
            # A state that flickers must not crowd out the one fault that matters.
            if len(self.stops) < MAX_EVENTS or self.stop_counts[status.state] == 1:
                self.stops.append((time, status))

    def as_json(self, suspects: list[str]) -> dict[str, Any]:
        return {
            "plans": self.plans,
            "blocked_plans": self.blocked_plans,
            "setpoints": self.setpoints,
            "final_state": self.status.state.value if self.status else None,
            "seconds_in_state": {state.value: time for state, time in self.seconds.items()},
            "stop_counts": {state.value: count for state, count in self.stop_counts.items()},
            "stops": [
                {
                    "time_s": time,
                    "state": status.state.value,
                    "reason": status.reason,
                    "settings": settings_behind(status, suspects),
                }
                for time, status in self.stops
            ],
        }


@dataclass
class Difference:
    """Between the setpoints that were flown and those recomputed."""

    differing_setpoints: int = 0
    first_at_s: float | None = None
    position_m: float = 0.0
    velocity_m_s: float = 0.0
    acceleration_m_s2: float = 0.0
    yaw_rad: float = 0.0

    def add(self, time: float, flown: Setpoint | None, ours: Setpoint | None) -> None:
        differs = (flown is None) != (ours is None)
        if flown and ours:
            position = norm(flown.position - ours.position)
            velocity = norm(flown.velocity - ours.velocity)
            acceleration = norm(flown.acceleration - ours.acceleration)
            yaw = abs(wrap(flown.yaw - ours.yaw))
            self.position_m = max(self.position_m, position)
            self.velocity_m_s = max(self.velocity_m_s, velocity)
            self.acceleration_m_s2 = max(self.acceleration_m_s2, acceleration)
            self.yaw_rad = max(self.yaw_rad, yaw)
            differs = not position + velocity + acceleration + yaw <= SAME_SETPOINT
        if differs:
            self.differing_setpoints += 1
            if self.first_at_s is None:
                self.first_at_s = time


@dataclass
class PlanComparison:
    """Between the plans that were flown and those recomputed, frame by frame."""

    frames: int = 0
    same: int = 0
    only_flown: int = 0  # frames in which that side alone had a path
    only_recomputed: int = 0
    each: Thinned[tuple[float, float]] = field(default_factory=lambda: Thinned(_MAX_FRAMES))

    def add(self, time: float, flown: Path | None, ours: Path | None) -> float | None:
        """Returns how far apart they lead."""
        self.frames += 1
        if flown is None or ours is None:
            self.same += flown is ours
            self.only_flown += flown is not None
            self.only_recomputed += ours is not None
            return None
        ahead = np.array([min(flown.duration, ours.duration, COMPARED_AHEAD_S)])
        apart = norm((flown.states(ahead) - ours.states(ahead))[0, 0])
        self.same += apart <= SAME_PLAN_M
        self.each.add((time, apart))
        return apart

    def as_json(self) -> dict[str, Any]:
        apart = [metres for _, metres in self.each.items]
        return {**vars(self), "each": self.each.items, "median_m": median(apart) if apart else None}


@dataclass(frozen=True)
class Sample:
    """Each motion is x, y, z and speed; NaN where there is none."""

    time: float
    vehicle: tuple[float, ...]
    flown: tuple[float, ...]
    recomputed: tuple[float, ...]


@dataclass(frozen=True)
class Picture:
    time: float
    plan: Plan | None
    frame: DepthFrame
    camera_pose: Pose
    goal: np.ndarray | None
    sight: Sight | None
    movers: np.ndarray  # a row of position and velocity for each
    speed: float
    status: Status | None


@dataclass
class Summary:
    """Times are seconds from the start of the recording. Only a flight log has `flown`."""

    depth: Arrivals
    odometry: Arrivals
    flown: History | None
    recomputed: History = field(default_factory=History)
    difference: Difference = field(default_factory=Difference)
    plan_comparison: PlanComparison = field(default_factory=PlanComparison)
    timeline: Timeline = field(default_factory=Timeline)
    # Whether each frame was planned by itself, so that no state was recomputed.
    is_frame_by_frame: bool = False
    duration: float = 0.0
    samples: Thinned[Sample] = field(default_factory=lambda: Thinned(_MAX_SAMPLES))
    pictures: Thinned[Picture] = field(default_factory=lambda: Thinned(MAX_PICTURES))
    stop_pictures: list[Picture] = field(default_factory=list)
    # By the parameter's name: what the mounting was measured to be, and what to change.
    measured: dict[str, float] = field(default_factory=dict)
    advice: dict[str, str] = field(default_factory=dict)

    @property
    def suspects(self) -> list[str]:
        """What could have misplaced obstacles: it is wrong, or else was never seen to be right."""
        stops = [
            status for side in (self.recomputed, self.flown) if side for _, status in side.stops
        ]
        named = [
            name for each in stops if each.state is State.WRONG_MOUNTING for name in each.bears_on
        ]
        unchecked = [name for name in _AIM if name not in self.measured]
        return list(dict.fromkeys([*named, *self.advice])) or unchecked

    def as_json(self) -> dict[str, Any]:
        result = {
            "frames": self.depth.count,
            **self.recomputed.as_json(self.suspects),
            "measured": self.measured,
            "duration_s": self.duration,
            "depth": self.depth.as_json(),
            "odometry": self.odometry.as_json(),
            **self.timeline.as_json(),
        }
        if self.flown:
            result.update(flown=self.flown.as_json(self.suspects), difference=vars(self.difference))
            result["plan_comparison"] = self.plan_comparison.as_json()
            result["frame_by_frame"] = self.is_frame_by_frame
        return result


def settings_behind(status: Status, suspects: list[str]) -> list[str]:
    """None for a stop that was asked for, or that no setting would have prevented."""
    names = list(status.bears_on or _SETTINGS.get(status.state, ()))
    # A smaller margin would only let the vehicle nearer to what the set-up has misplaced.
    return suspects if suspects and "clearance_margin" in names else names
