"""What the node needs of a vehicle. A link only translates: flight/control/offboard.py decides."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from policy_trt.errors import UnavailableError, one_line
from policy_trt.flight.control.offboard import Command, Mode, Terms
from policy_trt.flight.messages import Errand, Odometry
from policy_trt.ros.inbox import Feed
from policy_trt.vehicle.firmware.base import Firmware
from policy_trt.vehicle.geodesy import Home
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.status_text import StatusText


@dataclass(frozen=True)
class Receiver:
    """Where a link delivers what it hears, on any thread. `now` is the clock of stamps."""

    on_odometry: Callable[[Odometry], None]
    on_mode: Callable[[Mode], None]
    now: Callable[[], float]


class Link:
    """A vehicle that takes `~/setpoint` and reports no mode. Other kinds add to it."""

    # How often the autopilot repeats its mode, in seconds.
    report_period: float | None = None

    def __init__(self, node: Any, settings: NodeSettings) -> None:
        self._node, self._settings = node, settings
        self._publishers: list[Any] = []

    @property
    def firmware(self) -> Firmware | None:
        """The autopilot's settings as far as they have been read, if this link can read them."""
        return None

    @property
    def home(self) -> Home | None:
        """What places latitudes and longitudes, once the autopilot has said."""
        return self.firmware.home if self.firmware else None

    def terms(self) -> Terms | None:
        firmware = self.firmware
        return firmware.terms(self._settings.control_period) if firmware else None

    def connect(self, receiver: Receiver, closing: ExitStack) -> dict[str, Feed]:
        """Begin to listen. Returns the topics to subscribe to, such as `odometry` and `mode`."""
        return {}

    def why_silent(self) -> str:
        """Why no odometry or mode may have come, where the topics would not show it."""
        return ""

    def send(self, time_ns: int, frame_id: str, command: Command) -> None:
        """Called in each control period that has a command."""

    def ask(self, errand: Errand) -> None:
        """Only a link whose terms give a footing is asked."""

    def tell(self, text: StatusText) -> None:
        """To the ground station, if this link leads to one."""

    def close(self) -> None:
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def _publisher(self, message_type: Any, topic: str, qos: Any) -> Any:
        self._publishers.append(self._node.create_publisher(message_type, topic, qos))
        return self._publishers[-1]


def autopilot_topic(settings: NodeSettings, name: str) -> str:
    namespace = settings.autopilot_namespace
    return f"{namespace.rstrip('/')}/{name}" if namespace else name


def message_type(package: str, name: str, remedy: str, kind: str = "msg") -> Any:
    try:
        return getattr(import_module(f"{package}.{kind}"), name)
    except (ImportError, AttributeError) as error:
        raise UnavailableError(
            f"The node needs {package}/{kind}/{name} ({one_line(error)}). {remedy}"
        ) from error
