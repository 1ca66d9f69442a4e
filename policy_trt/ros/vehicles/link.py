"""What the node needs of a vehicle. A link only translates: flight/control/offboard.py decides."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from policy_trt.errors import UnavailableError, one_line
from policy_trt.flight.control.offboard import Command, Mode
from policy_trt.flight.messages import Odometry
from policy_trt.ros.inbox import Feed
from policy_trt.vehicle.node_settings import NodeSettings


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

    def send(self, time_ns: int, frame_id: str, command: Command) -> None:
        """Called in each control period that has a command."""

    def close(self) -> None:
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def _publisher(self, message_type: Any, topic: str, qos: Any) -> Any:
        self._publishers.append(self._node.create_publisher(message_type, topic, qos))
        return self._publishers[-1]


def autopilot_topic(settings: NodeSettings, name: str) -> str:
    namespace = settings.autopilot_namespace
    return f"{namespace.rstrip('/')}/{name}" if namespace else name


def message_type(package: str, name: str, remedy: str) -> Any:
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError) as error:
        raise UnavailableError(
            f"The node needs {package}/msg/{name} ({one_line(error)}). {remedy}"
        ) from error
