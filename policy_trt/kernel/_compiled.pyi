# Arrays are float64 unless stated, and a vector or a state may be a tuple instead.
# The kernel reads each object's attributes by the names of its own structs' members (arguments.h).
# Their classes live in the layers above, so they are named here and not imported.

from typing import Any, NewType, TypeAlias

from numpy import ndarray

ALLOWANCE_M: float
BORDER_RAD: float
BRAKE_RAMP_S: float
BLOCK_POINTS: int
FORESEEN_S: float
HORIZON_M: float
MAX_PIECES: int
RATE_SPAN_S: float
RESPONSE_TIME_S: float
RESTING_M_S: float
SHORTEST_PIECE_S: float
STEADY_S: float
SURFACE_RANGE_M: float
MOVER_RADIUS_M: float
VOXEL_M: float
WAYPOINT_PIECES: int

_Landmarks = NewType("_Landmarks", object)
_Reader = NewType("_Reader", object)
_View = NewType("_View", object)
_Map = NewType("_Map", object)
_SearchGrid = NewType("_SearchGrid", object)
_Proposer = NewType("_Proposer", object)
_Network = NewType("_Network", object)
_Camera: TypeAlias = object
_Pose: TypeAlias = object
_Trajectory: TypeAlias = object
_Limits: TypeAlias = object
_Guard: TypeAlias = object
_Situation: TypeAlias = object
_Proposal: TypeAlias = object
_PlanRequest: TypeAlias = object
_RouteRequest: TypeAlias = object
_Stereo: TypeAlias = object
_StateEstimate: TypeAlias = tuple[Any, ...]
_Triple: TypeAlias = tuple[float, ...]
_Vector: TypeAlias = _Triple | ndarray
_State: TypeAlias = tuple[_Triple, ...] | ndarray
# Of a path whose coefficients were written to `out`: its durations, and its brake's three times.
_Timing: TypeAlias = tuple[tuple[float, ...], float, float, float]

# Paths.
def join(start: _State, end: _State, duration: float, out: ndarray, /) -> ndarray: ...
def state_at(trajectory: _Trajectory, time: float, /) -> tuple[_Triple, _Triple, _Triple]: ...
def offset_ahead(trajectory: _Trajectory, far_enough: float, /) -> _Triple: ...
def depth_in_zones(zones: bytes, x: float, y: float, /) -> float: ...
def brake_times(limits: _Limits, speed: float, /) -> tuple[float, float]: ...  # whole, and its ramp
def brake_sooner(limits: _Limits, trajectory: _Trajectory, elapsed: float, /) -> float | None: ...
def arrive(
    limits: _Limits, start: _State, goal: _Vector, kept_duration: float, out: ndarray, /
) -> _Timing | None: ...

# The vehicle. `poses` are the estimates before and after a time, and that time.
def position_at(estimate: _StateEstimate, time: float, /) -> _Triple: ...
def camera_at(poses: tuple[Any, ...], mounting: _Pose, out: ndarray, /) -> ndarray: ...

class ResponseEstimator:  # response.h explains it
    lag: float
    worst_error: float
    offset: _Triple
    drift: _Triple
    gusts: tuple[float, float]

    def __new__(cls, control_rate: float, /) -> ResponseEstimator: ...
    def forget(self) -> None: ...
    def add(
        self, time: float, trajectory: _Trajectory, vehicle: _StateEstimate, /
    ) -> _Triple: ...  # the setpoint's velocity
    def response(
        self, time: float, trajectory: _Trajectory, vehicle: _StateEstimate, /
    ) -> tuple[Any, ...]: ...  # the fields of a Response
    def has_settled(self, strictly: bool, /) -> bool: ...
    def is_finding_its_place(self) -> bool: ...

# Images. `out` is float32, and `network_input` returns how many of its pixels have a reading.
def new_reader(
    numbers: object,
    mounting: _Pose,
    source: ndarray | None,
    mask: ndarray | None,
    masked_cells: ndarray,
    rows_read: ndarray,
    rows: ndarray,
    columns: ndarray,
    /,
) -> _Reader: ...
def has_wrong_unit(pixels: ndarray, /) -> bool: ...
def network_input(reader: _Reader, pixels: ndarray, out: ndarray, /) -> int: ...
def view(reader: _Reader, pixels: ndarray, camera: _Pose, map_from_world: _Pose, /) -> _View: ...
def note_motion(view: _View, previous: _View, elapsed: float, /) -> None: ...
def share_gone_missing(earlier: _View, view: _View, /) -> float: ...

# Landmarks come with their `ground` and `upright`. `align` returns landmarks.h's Alignment.
def landmarks(view: _View, /) -> tuple[_Landmarks, _Triple, _Triple]: ...
def align(first: _Landmarks, second: _Landmarks, guess: _Pose, /) -> bytes: ...

# Policies. A new one comes with how many candidates it gives, of how many pieces.
def new_lattice(numbers: object, cells: ndarray, /) -> tuple[_Proposer, int, int]: ...
def new_contract(
    numbers: object,
    quantities: bytes,
    fit: ndarray,
    observed_size: int,
    memory_size: int,
    output_size: int,
    /,
) -> tuple[_Proposer, int, int]: ...
def encode(proposer: _Proposer, situation: _Situation, state: ndarray, /) -> None: ...
def decode(
    proposer: _Proposer,
    situation: _Situation,
    outputs: ndarray,
    knots: ndarray,
    durations: ndarray,
    costs: ndarray,
    order: ndarray,
    /,
) -> tuple[int, float]: ...  # how many it accepts, and the yaw rate or NaN

# One frame. Without a proposer, `plan_frame` only reads the image.
def new_network(
    proposer: _Proposer | None,
    depth: ndarray,  # These are the engine's own, in float32.
    states: tuple[ndarray, ...],
    outputs: tuple[ndarray, ...],
    depth_scale: float,
    runs: object,  # a function, or a CUDA graph's handles
    /,
) -> _Network: ...
def plan_frame(
    reader: _Reader,
    network: _Network,
    pixels: ndarray,
    request: _PlanRequest,
    out: ndarray,
    view: _View | None,
    /,
) -> tuple[
    int,  # the Outcome
    _View,
    tuple[float, ...],  # its Outlook
    bytes,  # the Situation
    bytes,  # the clock at five moments
    # The outputs, the memory, the yaw rate, the Rulings, and the chosen rank, candidate and path.
    tuple[bytes, bytes, float, bytes, int, int, _Timing | None] | None,
]: ...

# The map, and things that move.
def new_map() -> _Map: ...
def remember(
    voxels: _Map,
    views: tuple[_View, ...],
    source: int,
    previous: _View | None,
    movers: bytes,
    stop: _Vector | None,
    /,
) -> None: ...
def forget_source(voxels: _Map, source: int, /) -> None: ...
def cast_rays(
    voxels: _Map, start: _Vector, ways: ndarray, farthest: float, out: ndarray, /
) -> ndarray: ...
def scan_views(
    reader: _Reader,
    points: ndarray,
    shares: ndarray | None,
    first: _Pose,
    last: _Pose,
    ahead: _Pose,
    map_from_world: _Pose,
    /,
) -> tuple[tuple[_View, ...], int]: ...
def outlook(view: _View, /) -> tuple[float, ...]: ...
def draw_surroundings(
    camera: object,
    pose: _Pose,
    views: tuple[_View, ...],
    voxels: _Map,
    ground: float,
    farthest: float,
    out: ndarray,
    /,
) -> ndarray: ...
def vouch(voxels: _Map, centre: _Vector, radius: float, except_in: _View | None, /) -> None: ...
def occupancy(voxels: _Map, point: _Vector, /) -> int: ...
def remembered_obstacles(voxels: _Map, /) -> tuple[_Triple, bytes]: ...  # an origin, and Blocks
def ground_at(voxels: _Map, place: _Vector, /) -> tuple[float, ...] | None: ...
def readings_round(view: _View, place: _Vector, radius: float, /) -> bytes: ...
def newcomers(view: _View, widest: float, earlier: list[_View], /) -> bytes: ...
def looks_through(view: _View, point: _Vector, /) -> bool: ...

# The route. A search reads only the grid's own copy of the map.
def new_search_grid() -> _SearchGrid: ...
def copy_map(grid: _SearchGrid, voxels: _Map, /) -> None: ...
def find_route(
    grid: _SearchGrid, request: _RouteRequest, world_from_map: _Pose, refusals: ndarray, /
) -> tuple[bytes, int]: ...  # the corners, and the Bounds that it met

# The guard.
def miss_distance(
    guard: _Guard, trajectory: _Trajectory, elapsed: float, braked: bool, stops_after: float, /
) -> float: ...
def clearance_at(guard: _Guard, place: _Vector, /) -> float: ...
def judge(
    guard: _Guard, trajectory: _Trajectory, lookahead: float, /
) -> tuple[int, float, _Triple]: ...  # a Ruling
def best_clear(
    limits: _Limits,
    guard: _Guard | None,
    proposal: _Proposal,
    order: list[int],
    start: _State,
    out: ndarray,
    /,
) -> tuple[bytes, int, _Timing | None]: ...  # a Ruling for each of `order`, and the chosen rank

# The simulator. It draws into `depth`, which is float32, as Canvas in kernel.h says.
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
def draw_hills(camera: object, pose: _Pose, hills: object, out: ndarray, /) -> None: ...
