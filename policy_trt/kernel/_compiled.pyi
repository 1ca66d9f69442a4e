# Arrays are float64 unless stated. A function that finds nothing returns None.
# The kernel reads each object's attributes by the names of its own structs' members (arguments.h).
# Their classes live in the layers above, so they are named here and not imported.

from typing import NewType, TypeAlias

from numpy import ndarray

ALLOWANCE_M: float
BORDER_RAD: float
BRAKE_RAMP_S: float
BLOCK_POINTS: int
FORESEEN_S: float
HORIZON_M: float
MAX_PIECES: int
SURFACE_RANGE_M: float
VOXEL_M: float

_View = NewType("_View", object)
_Map = NewType("_Map", object)
_SearchGrid = NewType("_SearchGrid", object)
_Camera: TypeAlias = object
_Pose: TypeAlias = object
_Trajectory: TypeAlias = object
_Limits: TypeAlias = object
_Guard: TypeAlias = object
_CameraTables: TypeAlias = object
_Proposal: TypeAlias = object
_RouteRequest: TypeAlias = object
_Stereo: TypeAlias = object
_Scales: TypeAlias = object
_TrainedRange: TypeAlias = object
_Point: TypeAlias = tuple[float, float, float]
_Durations: TypeAlias = tuple[float, ...]

def are_finite(values: ndarray, /) -> bool: ...  # of float32
def join(start: ndarray, end: ndarray, duration: float, out: ndarray, /) -> ndarray: ...
def flown_state(trajectory: _Trajectory, elapsed: float, out: ndarray, /) -> ndarray: ...
def arrive(
    limits: _Limits, start: ndarray, goal: ndarray, duration: float, brake: float, out: ndarray, /
) -> tuple[_Durations, float] | None: ...  # with the brake time
def brake_sooner(
    limits: _Limits, trajectory: _Trajectory, elapsed: float, quickest: float, /
) -> float | None: ...

# `out` is float32. The result is how many of its pixels have a reading.
def network_input(pixels: ndarray, tables: _CameraTables, out: ndarray, /) -> int: ...
def view(
    pixels: ndarray, tables: _CameraTables, camera: _Pose, is_in_open_air: bool, /
) -> _View: ...
def move_view(view: _View, shift: _Pose, /) -> None: ...
def note_motion(view: _View, previous: _View, elapsed: float, /) -> None: ...
def outlook(view: _View, /) -> tuple[float, float, float, float, float]: ...
def share_gone_missing(earlier: _View, view: _View, /) -> float: ...
def new_map() -> _Map: ...
def remember(
    voxels: _Map, view: _View, previous: _View | None, movers: bytes, stop: ndarray | None, /
) -> None: ...
def vouch(voxels: _Map, centre: ndarray, radius: float, except_in: _View | None, /) -> None: ...
def occupancy(voxels: _Map, point: ndarray, /) -> int: ...
def remembered_obstacles(voxels: _Map, /) -> tuple[_Point, bytes]: ...  # an origin, and Blocks
def newcomers(view: _View, earlier: list[_View], /) -> bytes: ...
def looks_through(view: _View, point: ndarray, /) -> bool: ...
def miss_distance(
    guard: _Guard, trajectory: _Trajectory, elapsed: float, braked: bool, stops_after: float, /
) -> float: ...
def new_search_grid() -> _SearchGrid: ...
def find_route(
    grid: _SearchGrid,
    voxels: _Map,
    request: _RouteRequest,
    world_from_map: _Pose,
    refusals: ndarray,
    /,
) -> tuple[bytes, int]: ...  # the corners, and the Bounds that it met
def judge(
    guard: _Guard, trajectory: _Trajectory, lookahead: float, /
) -> tuple[int, float, _Point]: ...  # a Ruling
def camera_between(
    before: tuple[float, ...],  # a position and a quaternion
    after: tuple[float, ...],
    share: float,
    mounting: _Pose,
    out: ndarray,  # a position above a rotation
    /,
) -> ndarray: ...
def offset_ahead(trajectory: _Trajectory, far_enough: float, /) -> _Point: ...
def best_clear(
    limits: _Limits,
    guard: _Guard | None,
    proposal: _Proposal,
    order: list[int],
    start: ndarray,
    brake_time: float,
    out: ndarray,
    rulings: ndarray,  # a verdict and a place for each of `order`
    /,
) -> tuple[int, _Durations, float] | None: ...  # the candidate first, and the brake time last

# A situation is a velocity, an acceleration and the offset of the goal, one to a row. `cells` has
# one row for each, as Cell in kernel.h. The network's inputs and outputs are float32 [9, cell].
def familiar_situation(
    trained: _TrainedRange, start: ndarray, goal: ndarray, facing: float, out: ndarray, /
) -> ndarray: ...
def state_input(
    cells: ndarray, situation: ndarray, scales: _Scales, rotation: ndarray, out: ndarray, /
) -> ndarray: ...
def end_states(
    cells: ndarray, outputs: ndarray, scales: _Scales, rotation: ndarray, out: ndarray, /
) -> ndarray: ...

# Draws into `depth`, which is float32, as Canvas in kernel.h says.
def draw(
    camera: _Camera,
    pose: _Pose,
    things: tuple[ndarray, ...],  # a World's trees, walls, boxes and capsules
    farthest: float,
    thinnest: float,
    depth: ndarray,
    /,
) -> ndarray: ...

# `depth` and `noise` are float32, and `pixels` is uint16.
def measure(stereo: _Stereo, depth: ndarray, noise: ndarray, pixels: ndarray, /) -> ndarray: ...
