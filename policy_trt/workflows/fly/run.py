"""All that decides an experiment's results, as plain data that its result carries."""

import itertools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from policy_trt.documents import Document, Real, Whole, nearest, parse_json, validate
from policy_trt.errors import InputError
from policy_trt.flight.interface import MIN_SPEED_M_S
from policy_trt.policy.loading import Backend, load_policy, policy_checksum
from policy_trt.policy.model import Policy
from policy_trt.sensor_settings import as_ros_parameters
from policy_trt.settings import PilotSettings
from policy_trt.sim.conditions import NOT_FOR_THE_IDEAL, Conditions
from policy_trt.sim.faults import FAULTS
from policy_trt.sim.layouts import AREA_PER_TREE, Layout
from policy_trt.sim.vehicles import VehicleKind
from policy_trt.storage import read_bytes
from policy_trt.vehicle.migration import migrated
from policy_trt.vehicle.node_settings import NodeSettings

MOST_CELLS, MOST_EPISODES, _MOST_RESULT_BYTES = 1000, 10_000, 256 << 20
PARAMETERS = (*PilotSettings.model_fields, "backend", "mission")
# What --set and --sweep take besides parameters and conditions.
OWN_NAMES = ("density", "layout", "vehicle", "fault", "seed")

Share = Annotated[Real, Field(ge=0, le=1)]
Value = bool | int | float | str | None


@dataclass(frozen=True)
class Contender:
    """How each worker process loads a policy."""

    name: str
    location: str
    config: Path | None = None
    generation: int | None = None

    def load(self, backend: Backend) -> Policy:
        return load_policy(
            self.location, backend, config=self.config, generation=self.generation, threads=1
        )

    @property
    def checksum(self) -> str:
        return policy_checksum(self.location)


class Run(Document):
    release: str = ""
    policies: list[str] = Field(min_length=1, max_length=MOST_CELLS)
    model: str | None = None
    config: str | None = None
    generation: Whole | None = None
    weights_key: str | None = None
    leave_out: list[str] = Field(default=[])
    checksums: dict[str, str] = Field(default={})  # of each policy and each file that is read
    parameters: dict[str, Any] = Field(default={})
    conditions: dict[str, Any] = Field(
        default={}
    )  # only those that were given, as the rest follow the settings
    worlds: str | None = None
    layout: Layout | None = None
    density: Annotated[Real, Field(ge=0, le=0.5)] | None = None  # trees to the square metre
    episodes: Annotated[Whole, Field(ge=1, le=MOST_EPISODES)] | None = None
    seed: Annotated[Whole, Field(ge=0)] = 0
    vehicle: VehicleKind = "ideal"
    fault: str | None = None
    sweep: dict[str, Annotated[list[Value], Field(min_length=1)]] = Field(default={})
    alone: bool = True
    min_arrived: Share = 0.9
    min_policy_share: Share = 0.25

    @classmethod
    def in_result(cls, path: Path) -> "Run":
        """`path` is what --json printed, or a table, or the file that is written beside one."""
        path = beside(path) if path.suffix.lower() == ".csv" else path
        result = parse_json(read_bytes(path, _MOST_RESULT_BYTES), str(path))
        if not (isinstance(result, dict) and isinstance(result.get("run"), dict)):
            raise InputError(f"{path} has no `run`. Give what `policy-trt fly --json` printed.")
        run = validate(cls, result["run"], str(path))
        return run.model_copy(update={"parameters": migrated(run.parameters, str(path))})

    def settings(self) -> NodeSettings:
        return validate(NodeSettings, self.parameters, "In the parameters")

    def weather(self) -> Conditions:
        return validate(Conditions, self.conditions, "In the conditions")

    def changed(self, values: dict[str, Any]) -> "Run":
        """With parameters, conditions or its own fields set by name, as typed or as read."""
        fields = self.model_dump()
        for name, value in values.items():
            if name in OWN_NAMES:
                fields[name] = _own_value(name, value)
            elif name in Conditions.model_fields:
                fields["conditions"][name] = value
            elif name in PARAMETERS or "." in name:
                fields["parameters"][name] = value
            else:
                raise _unknown(name)
        run = validate(Run, fields, "On the command line")
        settings, conditions = run.settings(), run.weather()
        tidied = {
            "parameters": settings.model_dump(include=set(PARAMETERS)),
            "conditions": conditions.model_dump(exclude_unset=True),
        }
        return run.model_copy(update=tidied)

    def value_of(self, name: str) -> Any:
        own = {name: getattr(self, name) for name in OWN_NAMES}
        sensors = as_ros_parameters(self.settings().sensors)
        return (self.parameters | sensors | self.conditions | own)[name.removeprefix("sensors.")]

    def cells(self) -> list[tuple[dict[str, Any], "Run"]]:
        """Each combination of the swept values, and the run that has them."""
        if (count := math.prod(map(len, self.sweep.values())) * len(self.policies)) > MOST_CELLS:
            raise InputError(f"That is {count} combinations, over {MOST_CELLS}. Sweep fewer.")
        cells: list[tuple[dict[str, Any], Run]] = []
        for typed in itertools.product(*self.sweep.values()):
            cell = self.changed(dict(zip(self.sweep, typed, strict=True)))
            cell._refuse_what_cannot_be_flown()
            values = {name: cell.value_of(name) for name in self.sweep}
            if any(values == other for other, _ in cells):
                raise InputError("--sweep has one value twice. Leave one out.")
            cells.append((values, cell))
        return cells

    def _refuse_what_cannot_be_flown(self) -> None:
        settings = self.settings()
        if self.fault is not None and self.fault not in FAULTS:
            hint = nearest(self.fault, FAULTS)
            raise InputError(f"There is no fault {self.fault!r}. Did you mean {hint}?")
        if settings.speed < MIN_SPEED_M_S or settings.shadow:
            raise InputError(
                "Nothing flies at a speed of zero or in shadow mode. Change that setting."
            )
        if self.layout and self.worlds:
            raise InputError("--layout and --worlds both give the worlds. Leave one out.")
        if self.density is not None and (self.worlds or self.layout not in (None, *AREA_PER_TREE)):
            raise InputError("`density` is that of a plain forest. Leave out --layout or --worlds.")
        if settings.mission and self.fault:
            raise InputError("A fault is injected on the way to one goal. Leave out the mission.")
        if self.vehicle == "ideal" and (idle := sorted(NOT_FOR_THE_IDEAL & set(self.conditions))):
            raise InputError(f"The ideal vehicle knows no `{idle[0]}`. Add --vehicle realistic.")


def beside(table: Path) -> Path:
    return table.with_suffix(".run.json")


def _own_value(name: str, value: Any) -> Any:
    if name == "density" and value in AREA_PER_TREE:
        return 1 / AREA_PER_TREE[value]
    if name == "fault" and isinstance(value, str):
        return None if value == "none" else value.replace("_", "-")
    return value


def _unknown(name: str) -> InputError:
    if name in NodeSettings.model_fields:
        return InputError(f"`{name}` has no effect in a simulation. Leave it out.")
    hint = nearest(name, (*PARAMETERS, *Conditions.model_fields, *OWN_NAMES))
    return InputError(f"There is no parameter or condition `{name[:40]}`. Did you mean `{hint}`?")


def shown(value: Any) -> str:
    return json.dumps(value).removesuffix(".0") if isinstance(value, bool | float) else str(value)


def listed(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {shown(value)}" for name, value in values.items())
