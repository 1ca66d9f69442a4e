# Arrays are float64 unless stated. A function that finds nothing returns None.

from collections.abc import Sequence
from typing import NewType, TypeAlias

from numpy import ndarray

BRAKE_RAMP_S: float
MIN_LOOKAHEAD_M: float
HORIZON_M: float

_View = NewType("_View", object)
_Vector: TypeAlias = Sequence[float] | ndarray
# Coefficients, duration, when it brakes, for how long, and the brake's longest ramp.
_Path: TypeAlias = tuple[ndarray, float, float, float, float]
# Speed, acceleration, jerk, brake ramp, reaction time, lowest corner, highest corner.
_Limits: TypeAlias = ndarray
# Radius, preferred clearance, blind radius, reaction time, and views from the newest back.
_Guard: TypeAlias = tuple[float, float, float, float, list[_View]]
# The image's shape; DepthRules and the rest of Grid in kernel.h; bool masks of pixels and cells.
_Reader: TypeAlias = tuple[
    tuple[int, int],
    tuple[float, float, float, int, bool],
    tuple[int, float, float, float, float],
    ndarray | None,
    ndarray,
]

def join(start: ndarray, end: ndarray, duration: float, out: ndarray, /) -> ndarray: ...
def flown_state(path: _Path, elapsed: float, out: ndarray, /) -> ndarray: ...
def arrive(
    limits: _Limits, start: ndarray, goal: ndarray, duration: float, brake: float, out: ndarray, /
) -> tuple[float, float] | None: ...  # duration and brake time
def brake_sooner(
    limits: _Limits, path: _Path, elapsed: float, quickest: float, /
) -> float | None: ...
def network_input(
    pixels: ndarray,
    reader: _Reader,
    sampling: tuple[ndarray, ndarray, ndarray],  # bool rows read; int32 rows and columns shown
    out: ndarray,  # float32
    /,
) -> int: ...  # how many of its pixels have a reading
def view(pixels: ndarray, reader: _Reader, position: ndarray, rotation: ndarray, /) -> _View: ...
def move_view(view: _View, position: ndarray, rotation: ndarray, /) -> None: ...
def dismiss_suspects(views: list[_View], /) -> None: ...
def judge(guard: _Guard, path: _Path, lookahead: float, /) -> float | None: ...
def camera_between(
    before: tuple[float, ...],  # a position and a quaternion
    after: tuple[float, ...],
    share: float,
    mounting: ndarray,  # a position above a rotation, as `out` is
    out: ndarray,
    /,
) -> ndarray: ...
def familiar_situation(
    trained: tuple[float, float, float, float, float],  # as TrainedRange in kernel.h
    start: ndarray,
    goal: ndarray,
    facing: float,
    /,
) -> tuple[_Vector, _Vector, _Vector]: ...
def level_offset_ahead(path: _Path, far_enough: float, /) -> tuple[float, float]: ...
def state_input(
    cells: ndarray,
    situation: tuple[_Vector, _Vector, _Vector],
    reach: float,
    speed: float,
    acceleration: float,
    rotation: ndarray,
    out: ndarray,  # float32
    /,
) -> ndarray: ...
def end_states(
    cells: ndarray,  # one row for each, as Cell in kernel.h
    outputs: ndarray,  # float32 [9, cell]
    reach: float,
    speed: float,
    acceleration: float,
    rotation: ndarray,
    out: ndarray,
    /,
) -> ndarray: ...
def best_clear(
    limits: _Limits,
    guard: _Guard | None,
    scores: ndarray,  # float32
    end_states: ndarray,
    start: ndarray,
    duration: float,
    brake_time: float,
    demand: tuple[float, ndarray, float],  # as Demand in kernel.h
    out: ndarray,
    /,
) -> tuple[int, float, float] | None: ...  # cell, duration and brake time
