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
_NEEDED_FOR = {
    contract.DEPTH: ("horizontal_fov_deg", "vertical_fov_deg", "max_depth"),
    contract.RAYS: ("ray_elevations_deg", "ray_range"),
}
# The guard reads the camera all the same, so a policy without `depth` is given this unread image.
_UNREAD, _UNREAD_FOV_DEG, _UNREAD_RANGE_M = (18, 32), (60.0, 36.0), 20.0


class _AsTrained(Document):
    rate: Annotated[Real, Field(ge=2, le=1000)]
    horizontal_fov_deg: Degrees | None = None
    vertical_fov_deg: Degrees | None = None
    max_depth: Annotated[Real, Field(ge=2, le=200)] | None = None
    ray_elevations_deg: tuple[Annotated[Real, Field(ge=-90, le=90)], ...] | None = None
    ray_range: Annotated[Real, Field(ge=0.5, le=25)] | None = None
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
        for name, shape in self.inputs.items():
            for key in _NEEDED_FOR.get(name.partition("_")[0], ()):
                if getattr(self, key) is None:
                    raise InputError(
                        f"The model takes `{name}`, and in its config `{key}` is missing. Add it."
                    )
            if name.startswith(contract.RAYS) and shape[1:2] != (
                len(self.ray_elevations_deg or ()),
            ):
                raise InputError(
                    f"`{name}` should have a row for each of `ray_elevations_deg`. Correct that."
                )
        return self

    @property
    def command(self) -> str:
        return next(iter(self.output_shapes))

    @cached_property
    def training(self) -> Training:
        *_, height, width = self.inputs.get(contract.DEPTH, _UNREAD)
        return Training(
            image_height=height,
            image_width=width,
            horizontal_fov_deg=self.horizontal_fov_deg or _UNREAD_FOV_DEG[0],
            vertical_fov_deg=self.vertical_fov_deg or _UNREAD_FOV_DEG[1],
            depth_range_m=self.max_depth or _UNREAD_RANGE_M,
            speed=self.max_speed,
            # The config does not say, so it is taken to reach its speed in a second.
            acceleration=self.max_speed,
            default_speed=self.max_speed,
            reach_m=_REACH_M,
            rate_hz=self.rate,
            depth_scale=self.max_depth or _UNREAD_RANGE_M,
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
