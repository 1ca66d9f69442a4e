"""What a link has learnt of an autopilot, and what each firmware must make of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import ClassVar, Literal, NamedTuple

from policy_trt.flight.control.offboard import Mode, Terms
from policy_trt.flight.messages import Footing, State, Status
from policy_trt.geometry.frames import Triple
from policy_trt.vehicle.firmware.fence import FenceItem
from policy_trt.vehicle.geodesy import Home, is_on_earth

# MAVLink's numbers for messages.
ATTITUDE, LOCAL_POSITION_NED, HOME_POSITION, EXTENDED_SYS_STATE = 30, 32, 242, 245
ODOMETRY, CURRENT_MODE = 331, 436
ODOMETRY_HZ, LANDED_STATE_HZ = 50.0, 4.0
# MAV_LANDED_STATE. Its others are for a take-off and a landing that are under way.
ON_THE_GROUND, IN_AIR = 1, 2

Subject = Literal["silence", "lost radio", "other failsafes", "sticks"]


class Flaw(NamedTuple):
    """A setting of the autopilot's that should be changed."""

    subject: Subject
    finding: str
    remedy: str
    is_unsafe: bool = True

    def __str__(self) -> str:
        return f"{self.finding}; {self.remedy}"


class Firmware(ABC):
    """A link fills in the attributes as it hears of them. Each is replaced, and never changed."""

    NAME: ClassVar[str]
    EARTH_RADIUS_M: ClassVar[float]
    # Those to read. One that decides whether to take control comes last, so that it is read last.
    PARAMETERS: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        self.parameters: dict[str, float] = {}
        self.home: Home | None = None
        self.fence: tuple[FenceItem, ...] | None = None
        self.is_in_failsafe, self.landed_state = False, 0  # the last is MAV_LANDED_STATE
        self._footing: Footing | None = None

    @property
    def is_read(self) -> bool:
        return self.PARAMETERS[-1] in self.parameters

    @property
    @abstractmethod
    def has_a_fence(self) -> bool:
        """Whether its drawn fence is worth asking for."""

    def hear_mode(self, is_armed: bool, is_in_our_mode: bool) -> Mode:
        mode, self._footing = self._mode(is_armed, is_in_our_mode), None
        if not is_armed:
            self.landed_state = ON_THE_GROUND
        if self.landed_state == ON_THE_GROUND:
            awaits = mode is Mode.GROUNDED
            self._footing = Footing.AWAITS_ITS_TAKE_OFF if awaits else Footing.ON_THE_GROUND
        elif self.landed_state:
            self._footing = Footing.AIRBORNE
        return mode

    def hear_home(
        self, latitude: float, longitude: float, altitude: float, position: Triple
    ) -> None:
        x, y, z = position
        if is_on_earth(latitude, longitude) and math.isfinite(altitude + x + y + z):
            self.home = Home(latitude, longitude, (x, y, z), altitude, self.EARTH_RADIUS_M)

    @abstractmethod
    def _mode(self, is_armed: bool, is_in_our_mode: bool) -> Mode: ...

    @abstractmethod
    def terms(self, control_period: float) -> Terms: ...

    @abstractmethod
    def flaws(self, control_period: float) -> Iterator[Flaw]:
        """Of the parameters that have been read."""

    def _first_of(self, default: float, **units: float) -> float:
        """The one of these parameters that this release has, times its unit."""
        known = (self.parameters[n] * unit for n, unit in units.items() if n in self.parameters)
        return next(known, default)

    def _returns(
        self, subject: Subject, event: str, name: str, returning: Collection[int], instead: str
    ) -> Iterator[Flaw]:
        if (value := self.parameters.get(name)) in returning:
            finding = f"{event} would start a Return that nothing checks ({name} is {value:g})"
            yield Flaw(subject, finding, f"set {name} to {instead}")


def refusal(flaw: Flaw | None) -> Status | None:
    return flaw and Status(State.STANDBY, f"the node takes no control, because {flaw}")
