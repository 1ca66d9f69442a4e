"""What each kind of policy must say about itself."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from policy_trt.documents import Document, Real, Whole
from policy_trt.runtime.runner import Runner
from policy_trt.runtime.shapes import Shape

Pixels = Annotated[Whole, Field(ge=1, le=2048)]
FieldOfView = Annotated[Real, Field(gt=0, lt=180)]
Positive = Annotated[Real, Field(gt=0, le=1000)]


@dataclass(frozen=True)
class Training:
    """The camera and the flight that a network was made for."""

    image_height: int
    image_width: int
    horizontal_fov_deg: float
    vertical_fov_deg: float
    depth_range_m: float
    speed: float
    acceleration: float
    default_speed: float  # what its own configuration flies at
    reach_m: float  # how far its paths lead
    arrival_radius_m: float = 5.0  # where its authors stop the clock, for comparing times
    rate_hz: float = math.inf  # it is never stepped faster
    depth_scale: float = 1.0  # what its depth input is at the end of the range
    camera_pitch_deg: float | None = None  # if it knows only one mounting


class PolicySpec(Document):
    """Everything about a policy but its weights, as a bundle stores it.

    Every policy is a function from a depth image and one array of state to one array of outputs.
    Only its own kind knows what those hold. A spec is plain data: kinds.py ties it to its code.
    """

    policy: str  # the kind's name in kinds.py

    @property
    @abstractmethod
    def training(self) -> Training: ...

    @property
    @abstractmethod
    def input_shapes(self) -> dict[str, Shape]:
        """Any `depth`, and then the tensors that the state is cut into."""

    @property
    @abstractmethod
    def output_shapes(self) -> dict[str, Shape]:
        """The tensors that are joined into the outputs."""

    @property
    @abstractmethod
    def joined_shapes(self) -> tuple[Shape, Shape]:
        """Of the state, with a batch of 1 in front, and of the outputs."""

    @property
    def depth_shape(self) -> Shape:
        """Of the image that it is given, whether or not the network reads it."""
        return 1, 1, self.training.image_height, self.training.image_width

    @property
    def memory_size(self) -> int:
        """So many numbers at the end of the outputs come back at the end of the next state."""
        return 0

    @abstractmethod
    def tensor_names(self, runner: Runner, source: str) -> tuple[list[str], list[str]]:
        """What `runner` calls the inputs and the outputs. Raises InputError if it does not fit."""

    @abstractmethod
    def checksum(self) -> str:
        """Ties the reference cases to the numbers that no run of the network could check."""
