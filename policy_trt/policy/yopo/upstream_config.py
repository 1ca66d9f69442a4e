"""Upstream's traj_opt.yaml: finding it, and reading the keys that flight depends on."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, ConfigDict, Field, model_validator

from policy_trt.documents import Document, Whole, read_yaml, validate
from policy_trt.errors import InputError
from policy_trt.policy.spec import FieldOfView, Pixels, Positive
from policy_trt.policy.yopo.spec import (
    Cells,
    Continuity,
    Corridor,
    CorridorSamples,
    Degrees,
    Doubt,
    Geometry,
    YopoSpec,
)

GENERATION_1_STRIDE = 32
ExactlyOne = Annotated[Whole, Field(ge=1, le=1)]


class _Grid(Document):
    """The keys that every generation's file and generation 1's pickle share."""

    # The rest of the file is for training.
    model_config = ConfigDict(extra="ignore")

    horizon_num: Cells
    vertical_num: Cells
    horizon_anchor_fov: Degrees
    vertical_anchor_fov: Degrees

    def geometry(
        self, image: tuple[int, int], fov_deg: tuple[float, float], reach_m: float
    ) -> Geometry:
        values = {
            "image_height": image[0],
            "image_width": image[1],
            "rows": self.vertical_num,
            "columns": self.horizon_num,
            "horizontal_fov_deg": fov_deg[0],
            "vertical_fov_deg": fov_deg[1],
            "horizontal_steering_deg": self.horizon_anchor_fov,
            "vertical_steering_deg": self.vertical_anchor_fov,
            "reach_m": reach_m,
        }
        return validate(Geometry, values, "The policy's geometry")


class LatticeKeys(_Grid):
    """Generations 1 and 2 give half of the reach."""

    radio_range: Annotated[Positive, Field(le=500)]
    radio_num: ExactlyOne = 1
    vel_num: ExactlyOne = 1

    def generation_1_spec(self, fov_deg: tuple[float, float], speed: float) -> YopoSpec:
        image = (GENERATION_1_STRIDE * self.vertical_num, GENERATION_1_STRIDE * self.horizon_num)
        geometry = self.geometry(image, fov_deg, 2 * self.radio_range)
        return YopoSpec.of_generation(1, geometry, speed, speed, speed**2 / geometry.reach_m)


class _Config(_Grid):
    horizon_camera_fov: FieldOfView
    vertical_camera_fov: FieldOfView

    @property
    def fov_deg(self) -> tuple[float, float]:
        return self.horizon_camera_fov, self.vertical_camera_fov

    @abstractmethod
    def spec(self) -> YopoSpec: ...


class _Generation1Config(_Config, LatticeKeys):
    vel_max: Positive

    def spec(self) -> YopoSpec:
        return self.generation_1_spec(self.fov_deg, self.vel_max)


class _Generation2Config(_Config, LatticeKeys):
    velocity: Positive
    image_height: Pixels
    image_width: Pixels
    vel_max_train: Positive = Field(validation_alias=AliasChoices("vel_max_train", "vel_align"))
    acc_max_train: Positive = Field(validation_alias=AliasChoices("acc_max_train", "acc_align"))

    def spec(self) -> YopoSpec:
        image = (self.image_height, self.image_width)
        geometry = self.geometry(image, self.fov_deg, 2 * self.radio_range)
        return YopoSpec.of_generation(
            2, geometry, self.velocity, self.vel_max_train, self.acc_max_train
        )


class _Generation3Config(_Config):
    velocity: Positive
    vel_max_train: Positive
    acc_max_train: Positive
    tail_radio_max: Positive
    downsample_factor: Pixels
    radius_num: CorridorSamples
    radius_warp_lambda: Positive
    radius_b_min: Doubt
    radius_b_max: Doubt
    # Upstream keeps this one in its node's source.
    topk: Continuity = 1

    @model_validator(mode="after")
    def _check_together(self) -> "_Generation3Config":
        if self.radius_b_min > self.radius_b_max:
            raise ValueError("`radius_b_max` should be at least `radius_b_min`")
        return self

    def spec(self) -> YopoSpec:
        stride = self.downsample_factor
        image = (stride * self.vertical_num, stride * self.horizon_num)
        geometry = self.geometry(image, self.fov_deg, self.tail_radio_max)
        corridor = Corridor(
            samples=self.radius_num,
            warp_m=self.radius_warp_lambda,
            least_doubt=self.radius_b_min,
            most_doubt=self.radius_b_max,
        )
        spec = YopoSpec.of_generation(
            3, geometry, self.velocity, self.vel_max_train, self.acc_max_train, corridor
        )
        habits = spec.upstream.model_copy(update={"continuity": self.topk})
        return spec.model_copy(update={"upstream": habits})


_CONFIGS: dict[int, type[_Config]] = {
    1: _Generation1Config,
    2: _Generation2Config,
    3: _Generation3Config,
}


def read_config(path: Path, generation: int) -> YopoSpec:
    values = read_yaml(path)
    _refuse_other_generation(path, values, generation)
    return validate(_CONFIGS[generation], values, str(path)).spec()


def _refuse_other_generation(path: Path, values: dict[Any, Any], generation: int) -> None:
    speed_keys = {1: "vel_max", 2: "velocity"}
    if "tail_radio_max" in values:
        possible = [3]
    elif generation == 3 and "radio_range" not in values:
        # With neither key for the reach, the missing key is the better thing to report.
        return
    else:
        possible = [number for number, key in speed_keys.items() if key in values]
    if possible and generation not in possible:
        raise InputError(
            f"{path} is a generation {possible[0]} config, but the policy is generation "
            f"{generation}. Give the traj_opt.yaml that it was trained with."
        )


def find_config(checkpoint: Path) -> Path:
    """The config beside a checkpoint, or else in upstream's usual place."""
    places = [
        checkpoint.with_suffix(".yaml"),
        checkpoint.with_suffix(".yml"),
        checkpoint.absolute().parent.parent.parent / "config" / "traj_opt.yaml",
    ]
    for place in places:
        if place.is_file():
            return place
    raise InputError(
        f"{checkpoint} stores no geometry, and neither {places[0]} nor "
        f"{places[-1]} exists. Pass --config with the traj_opt.yaml that it was trained with."
    )
