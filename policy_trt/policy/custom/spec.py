"""A custom policy's config, and with its tensors what a bundle stores of it."""

import json
import math
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field, model_validator

from policy_trt.documents import Document, Real, Whole
from policy_trt.errors import InputError
from policy_trt.policy.custom import contract
from policy_trt.policy.spec import PolicySpec, Training
from policy_trt.runtime.runner import Runner
from policy_trt.runtime.shapes import Shape
from policy_trt.storage import sha256

# The lower bounds refuse radians, a period for a rate, and the upper ones millimetres and
# milliseconds.
Degrees = Annotated[Real, Field(ge=10, le=170)]
Sizes = Annotated[tuple[Annotated[Whole, Field(ge=1)], ...], Field(min_length=1, max_length=8)]

# About as far as a rolled path leads.
_REACH_M = 10.0


class _AsTrained(Document):
    rate: Annotated[Real, Field(ge=2, le=1000)]
    horizontal_fov_deg: Degrees
    vertical_fov_deg: Degrees
    max_depth: Annotated[Real, Field(ge=2, le=200)]
    max_speed: Annotated[Real, Field(ge=0.1, le=100)]
    waypoint_period: Annotated[Real, Field(ge=0.01, le=5)] | None = None
    camera_pitch_deg: Annotated[Real, Field(ge=-60, le=60)] | None = None


class CustomConfig(_AsTrained):
    """What the user writes."""

    policy: Literal["custom"]
    # Of the inputs whose shape neither their name nor the model settles.
    shapes: dict[str, Sizes] = Field(default_factory=dict)

    def spec(self, inputs: contract.Shapes, outputs: contract.Shapes) -> "CustomSpec":
        values = self.model_dump(exclude={"shapes"})
        return CustomSpec(**values, inputs=dict(inputs), outputs=dict(outputs))


class CustomSpec(_AsTrained, PolicySpec):
    policy: Literal["custom"]
    inputs: dict[str, Sizes]
    outputs: dict[str, Sizes]

    @model_validator(mode="after")
    def _keeps_the_contract(self) -> "CustomSpec":
        if self.command.startswith(contract.WAYPOINTS) and self.waypoint_period is None:
            raise InputError(
                f"The model gives `{self.command}`, and its config has no `waypoint_period`. "
                "Add it: the seconds from one waypoint to the next."
            )
        return self

    @property
    def command(self) -> str:
        return next(iter(self.output_shapes))

    @cached_property
    def training(self) -> Training:
        *_, height, width = self.inputs[contract.DEPTH]
        return Training(
            image_height=height,
            image_width=width,
            horizontal_fov_deg=self.horizontal_fov_deg,
            vertical_fov_deg=self.vertical_fov_deg,
            depth_range_m=self.max_depth,
            speed=self.max_speed,
            # The config does not say, so it is taken to reach its speed in a second.
            acceleration=self.max_speed,
            default_speed=self.max_speed,
            reach_m=_REACH_M,
            rate_hz=self.rate,
            depth_scale=self.max_depth,
            camera_pitch_deg=self.camera_pitch_deg,
        )

    @property
    def input_shapes(self) -> dict[str, Shape]:
        return contract.checked_inputs(self.inputs, "The bundle")

    @property
    def output_shapes(self) -> dict[str, Shape]:
        return contract.checked_outputs(self.outputs, self.input_shapes, "The bundle")

    @property
    def joined_shapes(self) -> tuple[Shape, Shape]:
        state = [shape for name, shape in self.inputs.items() if name != contract.DEPTH]
        return (1, sum(map(math.prod, state))), (sum(map(math.prod, self.outputs.values())),)

    @property
    def memory_size(self) -> int:
        return contract.memory_size(self.inputs)

    def tensor_names(self, runner: Runner, source: str) -> tuple[list[str], list[str]]:
        inputs, outputs = ({t.name: t.shape for t in ts} for ts in (runner.inputs, runner.outputs))
        if inputs != self.inputs or not self.outputs.items() <= outputs.items():
            tensors = ", ".join(map(str, runner.inputs + runner.outputs))
            raise InputError(
                f"{source} has {tensors}, which are not the tensors that it was converted with. "
                "Convert it again."
            )
        return list(self.input_shapes), list(self.output_shapes)

    def checksum(self) -> str:
        # Keys that a later release adds are left out while they are unset.
        return sha256(json.dumps(self.model_dump(exclude_none=True), sort_keys=True).encode())
