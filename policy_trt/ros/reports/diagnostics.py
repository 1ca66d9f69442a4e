"""The node's entry on /diagnostics."""

import math
import statistics
import time
from collections import deque
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from policy_trt.flight.messages import Status
from policy_trt.ros.qos import RELIABLE

_MIN_RATE_WINDOW_S = 0.5
_MOST_LATENCIES = 1000


class Diagnostics:
    """Rates and latencies over a window. The setpoints' thread only counts, and takes no lock."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", RELIABLE)
        self.restart("")

    def restart(self, backend: str) -> None:
        self._backend = backend
        # The setpoints' thread appends while the reporter's takes away.
        self._latencies: deque[float] = deque(maxlen=_MOST_LATENCIES)
        self._setpoints = 0
        self._counts: dict[str, float] = {}
        self._counted_at = time.monotonic()
        self._window: dict[str, float] = {}

    def count_setpoint(self, frame_age: float | None) -> None:
        """`frame_age` is given for the first setpoint of a new plan."""
        self._setpoints += 1
        if frame_age is not None:
            self._latencies.append(frame_age)

    def publish(self, status: Status, measurements: dict[str, float]) -> dict[str, str]:
        """Returns the values that were published."""
        values = {"state": status.state.value, "reason": status.reason, "backend": self._backend}
        if latencies := self._close_window(measurements):
            values["frame_to_setpoint_each_ms"] = " ".join(f"{1000 * s:.2f}" for s in latencies)
        for name, value in {**self._window, **measurements}.items():
            if math.isfinite(value):
                values[name] = str(value) if isinstance(value, int) else f"{value:.3f}"
        entry = DiagnosticStatus(
            level=bytes([status.state.level]),
            name=self._node.get_fully_qualified_name(),
            message=str(status),
            hardware_id=self._backend,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[entry])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
        return values

    def _close_window(self, measurements: dict[str, float]) -> list[float]:
        """The window's latencies, unless it is still too short to close."""
        elapsed = time.monotonic() - self._counted_at
        if elapsed < _MIN_RATE_WINDOW_S:
            return []
        counts = {
            "depth_rate_hz": measurements.get("depth_received", math.nan),
            "odometry_rate_hz": measurements.get("odometry_received", math.nan),
            "setpoint_rate_hz": self._setpoints,
        }
        self._window = {
            name: (count - self._counts.get(name, 0)) / elapsed for name, count in counts.items()
        }
        latencies = [self._latencies.popleft() for _ in range(len(self._latencies))]
        if latencies:
            self._window["frame_to_setpoint_ms"] = 1000 * statistics.median(latencies)
            self._window["frame_to_setpoint_worst_ms"] = 1000 * max(latencies)
        self._counts = counts
        self._counted_at += elapsed
        return latencies
