# Arrays are float64 unless stated. A function that finds nothing returns None.

from typing import NewType, TypeAlias

from numpy import ndarray

BRAKE_RAMP_S: float
MIN_LOOKAHEAD_M: float
HORIZON_M: float

_View = NewType("_View", object)
# Coefficients, duration, when it brakes, and for how long.
_Path: TypeAlias = tuple[ndarray, float, float, float]
# Speed, acceleration, reaction time, lowest corner, highest corner.
_Limits: TypeAlias = ndarray
# Duration and brake time.
_Timing: TypeAlias = tuple[float, float]

def join(start: ndarray, end: ndarray, duration: float, out: ndarray, /) -> ndarray: ...
def flown_state(path: _Path, elapsed: float, out: ndarray, /) -> ndarray: ...
def fit(
    limits: _Limits, start: ndarray, end: ndarray, duration: float, brake: float, out: ndarray, /
) -> _Timing | None: ...
def arrive(
    limits: _Limits, start: ndarray, goal: ndarray, duration: float, brake: float, out: ndarray, /
) -> _Timing | None: ...
def brake_sooner(
    limits: _Limits, path: _Path, elapsed: float, quickest: float, /
) -> float | None: ...
def read_depth(
    pixels: ndarray,
    rules: tuple[float, float, float, int, bool],  # as DepthRules in kernel.h
    grid: tuple[int, int, int, float, float, float, float],  # as Grid in kernel.h
    tables: tuple[ndarray | None, ndarray, ndarray, ndarray],  # masked pixels and cells; sampling
    position: ndarray,
    rotation: ndarray,
    network_input: ndarray,
    /,
) -> tuple[int, _View]: ...
def dismiss_suspects(views: list[_View], /) -> None: ...
def judge(
    radius: float,
    preferred_clearance: float,
    blind_radius: float,
    reaction_time: float,
    views: list[_View],
    path: _Path,
    lookahead: float,
    /,
) -> tuple[float, tuple[float, float, float]] | None: ...
