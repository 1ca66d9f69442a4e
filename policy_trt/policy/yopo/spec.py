"""The numbers that give a YOPO network's inputs and outputs their meaning."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field, model_validator

from policy_trt.documents import Document, Real, Whole
from policy_trt.errors import InputError
from policy_trt.policy.spec import FieldOfView, Pixels, PolicySpec, Positive, Training
from policy_trt.runtime.runner import Runner, TensorSpec
from policy_trt.runtime.shapes import Shape
from policy_trt.storage import sha256

Generation = Literal[1, 2, 3]
GENERATIONS: tuple[Generation, ...] = get_args(Generation)
Cells = Annotated[Whole, Field(ge=1, le=64)]
Degrees = Annotated[Real, Field(ge=0, lt=180)]
CorridorSamples = Annotated[Whole, Field(ge=1, le=1024)]
Doubt = Annotated[Real, Field(ge=0, le=1000)]
Continuity = Annotated[Whole, Field(ge=1, le=4096)]

# What generation 3's first output is called here, by torch2trt, and in upstream's source.
_PATH_NAMES = ("path", "output_0", "endstate")


class UpstreamHabits(Document):
    """How a generation's own node flies. Only the `upstream` profile reads these."""

    invalid_below: Positive  # a fraction of the depth range
    divides_millimetres: bool
    yaw_goal_weight_grows: bool
    yaw_dead_zone_m: Positive
    max_yaw_rate_deg: Positive
    reports_full_yaw_rate_across_pi: bool
    arrival_radius_m: Positive
    repeats_command_on_arrival: bool
    # The defaults are those of generations 1 and 2, whose older bundles lack these.
    most_yaw_goal_weight: Positive = 6
    runs_past_plan_end: bool = True
    # Of this many best paths, the one flown has its waypoint nearest to the last plan's.
    continuity: Continuity = 1


UPSTREAM_HABITS: dict[Generation, UpstreamHabits] = {
    1: UpstreamHabits(
        invalid_below=0.03,
        divides_millimetres=False,
        yaw_goal_weight_grows=False,
        yaw_dead_zone_m=0.2,
        max_yaw_rate_deg=54,
        reports_full_yaw_rate_across_pi=True,
        arrival_radius_m=4,
        repeats_command_on_arrival=False,
    ),
    2: UpstreamHabits(
        invalid_below=0.002,
        divides_millimetres=True,
        yaw_goal_weight_grows=True,
        yaw_dead_zone_m=0.5,
        max_yaw_rate_deg=90,
        reports_full_yaw_rate_across_pi=False,
        arrival_radius_m=5,
        repeats_command_on_arrival=True,
    ),
}
UPSTREAM_HABITS[3] = UPSTREAM_HABITS[2].model_copy(
    update={"most_yaw_goal_weight": 2.0, "runs_past_plan_end": False}
)


class Geometry(Document):
    image_height: Pixels
    image_width: Pixels
    rows: Cells
    columns: Cells
    horizontal_fov_deg: FieldOfView
    vertical_fov_deg: FieldOfView
    horizontal_steering_deg: Degrees
    vertical_steering_deg: Degrees
    reach_m: Positive


class Corridor(Document):
    """How generation 3 predicts clearance: as 1 - exp(-metres / warp_m), with a doubt in each."""

    samples: CorridorSamples
    warp_m: Positive
    least_doubt: Doubt
    most_doubt: Doubt


class YopoSpec(PolicySpec):
    """Generations differ only in these values."""

    policy: Literal["yopo"] = "yopo"
    generation: Generation
    geometry: Geometry
    depth_range_m: Positive
    configured_speed: Positive
    training_speed: Positive
    training_acceleration: Positive
    goal_shrinks_within_reach: bool
    score_is_separate_output: bool
    upstream: UpstreamHabits
    corridor: Corridor | None = None

    @model_validator(mode="after")
    def _check_corridor(self) -> "YopoSpec":
        if (self.corridor is not None) != (self.generation == 3):
            raise ValueError("`corridor` should be given for generation 3, and for no other")
        return self

    @classmethod
    def of_generation(
        cls,
        generation: Generation,
        geometry: Geometry,
        configured_speed: float,
        training_speed: float,
        training_acceleration: float,
        corridor: Corridor | None = None,
    ) -> "YopoSpec":
        return cls(
            generation=generation,
            geometry=geometry,
            depth_range_m=20,
            configured_speed=configured_speed,
            training_speed=training_speed,
            training_acceleration=training_acceleration,
            goal_shrinks_within_reach=generation != 1,
            score_is_separate_output=generation != 1,
            upstream=UPSTREAM_HABITS[generation],
            corridor=corridor,
        )

    @property
    def training(self) -> Training:
        geometry = self.geometry
        return Training(
            geometry.image_height,
            geometry.image_width,
            geometry.horizontal_fov_deg,
            geometry.vertical_fov_deg,
            self.depth_range_m,
            self.training_speed,
            self.training_acceleration,
            self.configured_speed,
            geometry.reach_m,
            self.upstream.arrival_radius_m,
        )

    @property
    def input_shapes(self) -> dict[str, Shape]:
        geometry = self.geometry
        return {
            "depth": (1, 1, geometry.image_height, geometry.image_width),
            "state": (1, 9, geometry.rows, geometry.columns),
        }

    @property
    def output_shapes(self) -> dict[str, Shape]:
        """The outputs that this generation's own node expects, in order."""
        grid = (self.geometry.rows, self.geometry.columns)
        if self.corridor:
            corridor = (1, 2 * self.corridor.samples, *grid)
            return {"path": (1, 14, *grid), "score": (1, *grid), "corridor": corridor}
        if self.score_is_separate_output:
            return {"end_state": (1, 9, *grid), "score": (1, *grid)}
        return {"prediction": (1, 10, *grid)}

    @property
    def joined_shapes(self) -> tuple[Shape, Shape]:
        return self.input_shapes["state"], (-1, self.geometry.rows * self.geometry.columns)

    def tensor_names(self, runner: Runner, source: str) -> tuple[list[str], list[str]]:
        return (
            self._match(runner.inputs, self.input_shapes, f"{source} takes"),
            self._match(self._flown(runner.outputs, source), self.output_shapes, f"{source} gives"),
        )

    def _flown(self, outputs: Sequence[TensorSpec], source: str) -> Sequence[TensorSpec]:
        """Without the outputs that a changed network has added, if it still has YOPO's own."""
        flown, roles = [], self.output_shapes
        for shape, count in Counter(roles.values()).items():
            alike = [t for t in outputs if t.shape == shape and t.dtype.kind == "f"]
            named = [tensor for tensor in alike if roles.get(tensor.name) == shape]
            if len(alike) > count > len(named):
                names = " and ".join(f"`{role}`" for role in roles if roles[role] == shape)
                raise InputError(
                    f"{source} gives {', '.join(map(str, alike))}, which cannot be told apart by "
                    f"shape. Export it with YOPO's own named {names}."
                )
            flown += named if len(alike) > count else alike
        return flown if len(flown) == len(roles) else outputs

    def _match(
        self, tensors: Sequence[TensorSpec], shapes: dict[str, Shape], lead: str
    ) -> list[str]:
        """The name of the tensor with each shape, since upstream names none."""
        floats = [tensor for tensor in tensors if tensor.dtype.kind == "f"]
        found = Counter(tensor.shape for tensor in floats)
        if len(tensors) != len(shapes) or found != Counter(shapes.values()):
            wanted = ", ".join(f"{role} float{list(shape)}" for role, shape in shapes.items())
            raise InputError(
                f"{lead} {', '.join(map(str, tensors))}, but generation {self.generation} with "
                f"this config has {wanted}. Check the generation and the config."
            )
        # A corridor of seven samples has the shape of the path, and an engine may reorder them.
        floats.sort(key=lambda tensor: tensor.name not in _PATH_NAMES)
        if len(found) < len(shapes) and floats[0].name not in _PATH_NAMES:
            raise InputError(
                f"{lead} {', '.join(map(str, tensors))}, so its path cannot be told from its "
                "corridor by shape. Export it with the first output named `path`."
            )
        names = {shape: [t.name for t in floats if t.shape == shape] for shape in found}
        return [names[shape].pop(0) for shape in shapes.values()]

    def checksum(self) -> str:
        numbers = [*dict(self.geometry).values(), self.depth_range_m]
        numbers += [self.training_speed, self.training_acceleration, self.goal_shrinks_within_reach]
        numbers += dict(self.corridor or {}).values()
        return sha256(np.array(numbers, "<f8").tobytes())

    def duration(self, speed: float) -> float:
        return self.geometry.reach_m / speed

    def acceleration_scale(self, speed: float) -> float:
        return self.training_acceleration * (speed / self.training_speed) ** 2


def require_yopo(spec: PolicySpec, purpose: str) -> YopoSpec:
    if not isinstance(spec, YopoSpec):
        raise InputError(
            f"{purpose} is for YOPO, and this is a {spec.policy} policy. Leave it out."
        )
    return spec
