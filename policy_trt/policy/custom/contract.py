"""The names and shapes of a custom policy's tensors. docs/custom-policies.md lists them."""

import logging
import math
import re
from collections.abc import Collection, Mapping
from itertools import accumulate

from policy_trt.documents import nearest
from policy_trt.errors import InputError
from policy_trt.runtime.shapes import Shape

log = logging.getLogger(__name__)

Shapes = Mapping[str, Shape]

DEPTH, COSTS, YAW_RATE = "depth", "costs", "command_yaw_rate"
VELOCITY, ACCELERATION, WAYPOINTS = "command_velocity", "command_acceleration", "waypoints"
FRAMES = ("world", "level", "body", "camera")
MAX_IMAGE_SIDE, MAX_PATHS, MAX_WAYPOINTS = 2048, 64, 256
MAX_MEMORY, MAX_RAYS, MAX_MOVERS, MOVER_SIZE = 1 << 18, 4096, 64, 8
RAYS, MOVERS, HEIGHT = "rays", "movers", "height_above_ground"
# The inputs that are read from the map.
OBSERVED = [HEIGHT, *(f"{name}_{frame}" for name in (RAYS, MOVERS) for frame in FRAMES[:3])]

# The inputs whose shape is the same for every policy.
QUANTITIES: Shapes = {
    **{f"{name}_{f}": (1, 3) for name in ("velocity", "acceleration", "goal") for f in FRAMES},
    "level_from_body": (1, 3, 3),
    "world_from_body": (1, 3, 3),
    "angular_velocity_body": (1, 3),
    "speed": (1, 1),
    "vehicle_radius": (1, 1),
}
COMMANDS = [f"{name}_{frame}" for name in (VELOCITY, ACCELERATION, WAYPOINTS) for frame in FRAMES]


def is_memory(name: str) -> bool:
    return bool(re.fullmatch(r"memory(_.+)?", name))


def is_observed(name: str) -> bool:
    return name in OBSERVED


def next_of(memory: str) -> str:
    return f"next_{memory}"


def memory_size(inputs: Shapes) -> int:
    return sum(math.prod(shape) for name, shape in inputs.items() if is_memory(name))


def places(shapes: Shapes) -> dict[str, slice]:
    """Where each tensor lies once they are joined."""
    ends = [0, *accumulate(map(math.prod, shapes.values()))]
    return dict(zip(shapes, map(slice, ends, ends[1:]), strict=True))


def require_known_inputs(names: Collection[str], source: str) -> None:
    known = [DEPTH, *QUANTITIES, *OBSERVED, "memory"]
    for name in names:
        if name not in known and not is_memory(name):
            raise InputError(
                f"{source} takes `{name}`, which is not an input that a policy can be given. "
                f"Did you mean `{nearest(name, known)}`? docs/custom-policies.md lists them all."
            )
    if not any(name == DEPTH or name.startswith(RAYS) for name in names):
        raise InputError(
            f"{source} has no input `{DEPTH}` or `{RAYS}_F`, so it sees nothing. Add one; "
            "an exporter may have dropped it if no output depends on it."
        )


def checked_inputs(shapes: Shapes, source: str) -> dict[str, Shape]:
    """In the order in which they are stored: depth first, and memory last."""
    require_known_inputs(shapes, source)
    depth = shapes.get(DEPTH, (1, 1, 1, 1))
    if len(depth) != 4 or depth[:2] != (1, 1) or max(depth) > MAX_IMAGE_SIDE:
        expected = f"[1, 1, height, width], up to {MAX_IMAGE_SIDE} a side"
        raise wrong_shape(source, DEPTH, depth, expected)
    for name in QUANTITIES:
        _require_shape(source, shapes, name, QUANTITIES[name])
    _require_shape(source, shapes, HEIGHT, (1, 1))
    for name, shape in shapes.items():
        is_a_table = len(shape) == 3 and shape[0] == 1
        if name.startswith(RAYS) and not (is_a_table and math.prod(shape) <= MAX_RAYS):
            raise wrong_shape(
                source, name, shape, f"[1, elevations, bearings], up to {MAX_RAYS} rays"
            )
        if name.startswith(MOVERS) and not (
            is_a_table and shape[1] <= MAX_MOVERS and shape[2] == MOVER_SIZE
        ):
            raise wrong_shape(source, name, shape, f"[1, count, {MOVER_SIZE}], up to {MAX_MOVERS}")
    if memory_size(shapes) > MAX_MEMORY:
        raise InputError(
            f"{source} has a memory of {memory_size(shapes)} numbers, over the limit of "
            f"{MAX_MEMORY}. Remember earlier frames after they have been pooled or encoded."
        )
    order = sorted(
        shapes, key=lambda name: (name != DEPTH, is_memory(name), is_observed(name), name)
    )
    return {name: shapes[name] for name in order}


def checked_outputs(shapes: Shapes, inputs: Shapes, source: str) -> dict[str, Shape]:
    """Those that are flown, in the order in which they are stored: command first, memory last."""
    command = _only_command(shapes, source)
    expected: dict[str, Shape] = {command: (1, 3)}
    required: dict[str, str] = {}
    if command.startswith(WAYPOINTS):
        expected[command] = _waypoint_shape(source, command, shapes[command])
        paths = expected[command][1]
        if paths > 1:
            expected[COSTS], required[COSTS] = (1, paths), f"to rank its {paths} paths"
    expected[YAW_RATE] = (1, 1)
    for name in filter(is_memory, inputs):
        expected[next_of(name)], required[next_of(name)] = inputs[name], f"to follow `{name}`"

    others = [name for name in shapes if name not in expected]
    for name, purpose in required.items():
        if name not in shapes:
            hint = f"Is it `{nearest(name, others)}`? Rename it." if others else "Add it."
            raise InputError(
                f"{source} has no output `{name}` {purpose}, "
                f"of shape {list(expected[name])}. {hint}"
            )
    for name, shape in expected.items():
        _require_shape(source, shapes, name, shape)
    return {name: shape for name, shape in expected.items() if name in shapes}


def warn_of_ignored(given: Collection[str], flown: Collection[str], source: str) -> None:
    """A mistyped yaw rate would otherwise go unnoticed."""
    for name in given:
        if name not in flown:
            hint = f" Did you mean `{YAW_RATE}`?" if "yaw" in name and YAW_RATE not in flown else ""
            log.warning("%s gives `%s`, which is ignored.%s", source, name, hint)


def _only_command(shapes: Shapes, source: str) -> str:
    commands = [name for name in shapes if name in COMMANDS]
    if len(commands) > 1:
        raise InputError(
            f"{source} gives both `{commands[0]}` and `{commands[1]}`. Keep the one to be flown, "
            "and rename the other."
        )
    if not commands:
        first = next((name for name in shapes if not name.startswith(next_of(""))), None)
        hint = f" Should `{first}` be `{nearest(first, COMMANDS)}`?" if first else ""
        raise InputError(
            f"{source} gives no command. One output should be {VELOCITY}_F, {ACCELERATION}_F or "
            f"{WAYPOINTS}_F, where F is one of {', '.join(FRAMES)}.{hint}"
        )
    return commands[0]


def _waypoint_shape(source: str, name: str, shape: Shape) -> Shape:
    fits = len(shape) == 4 and (shape[0], shape[3]) == (1, 3)
    if not (fits and 0 < shape[1] <= MAX_PATHS and 0 < shape[2] <= MAX_WAYPOINTS):
        expected = f"[1, paths, points, 3], up to {MAX_PATHS} paths of {MAX_WAYPOINTS} points"
        raise wrong_shape(source, name, shape, expected)
    return shape


def _require_shape(source: str, shapes: Shapes, name: str, expected: Shape) -> None:
    if shapes.get(name, expected) != expected:
        raise wrong_shape(source, name, shapes[name], str(list(expected)))


def wrong_shape(source: str, name: str, shape: Shape, expected: str) -> InputError:
    return InputError(
        f"{source} has `{name}` of shape {list(shape)}, and it should be {expected}. "
        "Reshape it inside the model."
    )
