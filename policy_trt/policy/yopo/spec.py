"""The numbers that give a YOPO network's inputs and outputs their meaning."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from policy_trt.documents import Document, Real, Whole
from policy_trt.errors import InputError
from policy_trt.policy.proposal import Proposer
from policy_trt.policy.spec import FieldOfView, Pixels, PolicySpec, Positive, Training
from policy_trt.runtime.runner import Runner, TensorSpec
from policy_trt.runtime.shapes import Shape
from policy_trt.storage import sha256

Generation = Literal[1, 2]
Cells = Annotated[Whole, Field(ge=1, le=64)]
Degrees = Annotated[Real, Field(ge=0, lt=180)]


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

    @classmethod
    def of_generation(
        cls,
        generation: Generation,
        geometry: Geometry,
        configured_speed: float,
        training_speed: float,
        training_acceleration: float,
    ) -> "YopoSpec":
        return cls(
            generation=generation,
            geometry=geometry,
            depth_range_m=20,
            configured_speed=configured_speed,
            training_speed=training_speed,
            training_acceleration=training_acceleration,
            goal_shrinks_within_reach=generation == 2,
            score_is_separate_output=generation == 2,
            upstream=UPSTREAM_HABITS[generation],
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
        if self.score_is_separate_output:
            return {"end_state": (1, 9, *grid), "score": (1, *grid)}
        return {"prediction": (1, 10, *grid)}

    @property
    def joined_shapes(self) -> tuple[Shape, Shape]:
        return self.input_shapes["state"], (-1, self.geometry.rows * self.geometry.columns)

    def tensor_names(self, runner: Runner, source: str) -> tuple[list[str], list[str]]:
        return (
            self._match(runner.inputs, self.input_shapes, f"{source} takes"),
            self._match(runner.outputs, self.output_shapes, f"{source} gives"),
        )

    def _match(
        self, tensors: Sequence[TensorSpec], shapes: dict[str, Shape], lead: str
    ) -> list[str]:
        """The name of the tensor with each shape. Upstream names none, and no two are alike."""
        names = {tensor.shape: tensor.name for tensor in tensors if tensor.dtype.kind == "f"}
        if len(tensors) != len(shapes) or set(names) != set(shapes.values()):
            wanted = ", ".join(f"{role} float{list(shape)}" for role, shape in shapes.items())
            raise InputError(
                f"{lead} {', '.join(map(str, tensors))}, but generation {self.generation} with "
                f"this config has {wanted}. Check the generation and the config."
            )
        return [names[shape] for shape in shapes.values()]

    def proposer(self) -> Proposer:
        from policy_trt.policy.yopo.proposer import LatticeProposer

        return LatticeProposer(self)

    def checksum(self) -> str:
        numbers = [*dict(self.geometry).values(), self.depth_range_m]
        numbers += [self.training_speed, self.training_acceleration, self.goal_shrinks_within_reach]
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
