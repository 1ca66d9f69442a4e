"""Upstream's traj_opt.yaml: finding it, and reading the keys that flight depends on."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, ConfigDict, Field

from policy_trt.documents import Document, Whole, read_yaml, validate
from policy_trt.errors import InputError
from policy_trt.policy.spec import FieldOfView, Pixels, Positive
from policy_trt.policy.yopo.spec import Cells, Degrees, Generation, Geometry, YopoSpec

GENERATION_1_STRIDE = 32
ExactlyOne = Annotated[Whole, Field(ge=1, le=1)]


class LatticeKeys(Document):
    """The keys that both generations' files and generation 1's pickle share."""

    # The rest of the file is for training.
    model_config = ConfigDict(extra="ignore")

    horizon_num: Cells
    vertical_num: Cells
    horizon_anchor_fov: Degrees
    vertical_anchor_fov: Degrees
    radio_range: Annotated[Positive, Field(le=500)]
    radio_num: ExactlyOne = 1
    vel_num: ExactlyOne = 1

    def geometry(self, image: tuple[int, int], fov_deg: tuple[float, float]) -> Geometry:
        values = {
            "image_height": image[0],
            "image_width": image[1],
            "rows": self.vertical_num,
            "columns": self.horizon_num,
            "horizontal_fov_deg": fov_deg[0],
            "vertical_fov_deg": fov_deg[1],
            "horizontal_steering_deg": self.horizon_anchor_fov,
            "vertical_steering_deg": self.vertical_anchor_fov,
            "reach_m": 2 * self.radio_range,
        }
        return validate(Geometry, values, "The policy's geometry")

    def generation_1_spec(self, fov_deg: tuple[float, float], speed: float) -> YopoSpec:
        image = (GENERATION_1_STRIDE * self.vertical_num, GENERATION_1_STRIDE * self.horizon_num)
        geometry = self.geometry(image, fov_deg)
        return YopoSpec.of_generation(1, geometry, speed, speed, speed**2 / geometry.reach_m)


class _Config(LatticeKeys):
    horizon_camera_fov: FieldOfView
    vertical_camera_fov: FieldOfView


class _Generation1Config(_Config):
    vel_max: Positive


class _Generation2Config(_Config):
    velocity: Positive
    image_height: Pixels
    image_width: Pixels
    vel_max_train: Positive = Field(validation_alias=AliasChoices("vel_max_train", "vel_align"))
    acc_max_train: Positive = Field(validation_alias=AliasChoices("acc_max_train", "acc_align"))


def read_config(path: Path, generation: Generation) -> YopoSpec:
    values = read_yaml(path)
    _refuse_other_generation(path, values, generation)
    if generation == 1:
        first = validate(_Generation1Config, values, str(path))
        fov_deg = (first.horizon_camera_fov, first.vertical_camera_fov)
        return first.generation_1_spec(fov_deg, first.vel_max)
    second = validate(_Generation2Config, values, str(path))
    geometry = second.geometry(
        (second.image_height, second.image_width),
        (second.horizon_camera_fov, second.vertical_camera_fov),
    )
    return YopoSpec.of_generation(
        2, geometry, second.velocity, second.vel_max_train, second.acc_max_train
    )


def _refuse_other_generation(path: Path, values: dict[Any, Any], generation: Generation) -> None:
    speed_key = {1: "vel_max", 2: "velocity"}
    if "tail_radio_max" in values:
        found = 3
    elif speed_key[generation] not in values and speed_key[3 - generation] in values:
        found = 3 - generation
    else:
        return
    raise InputError(
        f"{path} is a generation {found} config, but the policy is generation {generation}. "
        "Give the traj_opt.yaml that it was trained with."
    )


def find_config(checkpoint: Path) -> Path:
    """The config beside a generation 2 checkpoint, or else in upstream's usual place."""
    places = [
        checkpoint.with_suffix(".yaml"),
        checkpoint.with_suffix(".yml"),
        checkpoint.absolute().parent.parent.parent / "config" / "traj_opt.yaml",
    ]
    for place in places:
        if place.is_file():
            return place
    raise InputError(
        f"{checkpoint} is generation 2, which stores no geometry, and neither {places[0]} nor "
        f"{places[-1]} exists. Pass --config with the traj_opt.yaml that it was trained with."
    )
