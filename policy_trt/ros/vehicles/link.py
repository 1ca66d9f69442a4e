"""What the node needs of a vehicle. A link only translates: flight/handover.py decides."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from policy_trt.errors import UnavailableError, one_line
from policy_trt.flight.handover import Command, Mode
from policy_trt.flight.signals import Odometry
from policy_trt.vehicle.node_settings import NodeSettings


@dataclass(frozen=True)
class Feed:
    """A topic to subscribe to."""

    message_type: Any
    topic: str
    callback: Callable[[Any], None]
    qos: Any


class Link:
    """A vehicle that takes `~/setpoint` and reports no mode. Other kinds add to it."""

    # How often the autopilot repeats its mode, in seconds.
    report_period: float | None = None

    def __init__(self, node: Any, settings: NodeSettings) -> None:
        self._node, self._settings = node, settings
        self._publishers: list[Any] = []

    def odometry_feed(self, deliver: Callable[[Odometry], None]) -> Feed | None:
        """The autopilot's own odometry."""
        return None

    def mode_feeds(self, deliver: Callable[[Mode], None]) -> list[Feed]:
        """The autopilot's reports of its mode, the one that is required first."""
        return []

    def send(self, header: Any, command: Command) -> None:
        """Called in each control period that has a command."""

    def close(self) -> None:
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def _publisher(self, message_type: Any, topic: str, qos: Any) -> Any:
        self._publishers.append(self._node.create_publisher(message_type, topic, qos))
        return self._publishers[-1]

    def _autopilot_topic(self, name: str) -> str:
        namespace = self._settings.autopilot_namespace
        return f"{namespace.rstrip('/')}/{name}" if namespace else name


def message_type(package: str, name: str, remedy: str) -> Any:
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError) as error:
        raise UnavailableError(
            f"This vehicle needs {package}/msg/{name} ({one_line(error)}). {remedy}"
        ) from error
