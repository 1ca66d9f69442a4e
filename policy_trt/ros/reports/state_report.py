"""The latched ~/state topic, and one log line for each change."""

from typing import Any

from std_msgs.msg import String

from policy_trt.flight.messages import State, Status
from policy_trt.ros.qos import LATCHED


class StateReport:
    def __init__(self, node: Any) -> None:
        self._logger = node.get_logger()
        self._publisher = node.create_publisher(String, "~/state", LATCHED)
        self._last: Status | None = None

    def report(self, status: Status) -> None:
        if status == self._last:
            return
        self._last = status
        self._publisher.publish(String(data=str(status)))
        # rclpy ties a severity to a line of code.
        if status.state.is_fault:
            self._logger.error(str(status))
        elif status.state is State.BLOCKED:
            self._logger.warning(str(status))
        else:
            self._logger.info(str(status))
