"""Measuring the real node over DDS. This process plays its camera and a vehicle that obeys."""

import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String
from trajectory_msgs.msg import MultiDOFJointTrajectory

from policy_trt.config_folder import config_folder
from policy_trt.errors import CheckError
from policy_trt.flight.messages import State
from policy_trt.geometry.camera import Camera
from policy_trt.ros import messages, qos
from policy_trt.ros.tools.processes import keep_dds_on_this_host, running_node
from policy_trt.vehicle.node_settings import NODE_NAME, NodeSettings
from policy_trt.workflows.bench.footprint import peak_memory_mib
from policy_trt.workflows.bench.machine import describe_machine
from policy_trt.workflows.bench.scene import Scene
from policy_trt.workflows.bench.subjects import percentiles

# The node may have to build its engine first.
_START_TIMEOUT_S = 900.0
_ODOMETRY_PER_FRAME = 3
_SETTLE_S = 1.5
# A stall of the host is something to measure here, and must not end the measurement.
_PATIENCE = {
    **dict.fromkeys(("odometry_timeout", "inference_timeout", "clock_timeout"), 1.0),
    "max_stamp_offset": 1.0,
    "max_odometry_jump": 5.0,
    "max_tracking_error": 5.0,
}
# Whatever the parameter file says, nothing here may look like a real vehicle's command.
_ON_THE_BENCH = {
    **_PATIENCE,
    "vehicle": "generic",
    "twist_frame": "world",
    "depth_transport": "raw",
    "profile": "default",
    "shadow": False,
    "autostart": True,
}


class _Rig:
    """It polls its subscriptions: an executor would take the processor from the node."""

    def __init__(self, node: Any, scene: Scene, fov_deg: float, rate: float) -> None:
        self.state, self.figures = State.WAITING.value, {"backend": ""}
        self.frames_sent = 0
        self.sent_times: list[float] = []
        self.latencies_ms: list[float] = []
        self._node, self._period, self._step = node, 1 / rate / _ODOMETRY_PER_FRAME, 0
        self._scene, self._due = scene, time.monotonic()
        self._frames = [_camera_messages(pixels, scene.camera, fov_deg) for pixels in scene.frames]
        self._odometry = Odometry()
        messages.set_xyz(self._odometry.pose.pose.position, scene.start)
        self.goal = PoseStamped()
        messages.set_xyz(self.goal.pose.position, scene.goal)
        self._publishers = {
            kind: node.create_publisher(kind, topic, qos.RELIABLE)
            for kind, topic in (
                (Odometry, "odom"),
                (Image, "depth/image"),
                (CameraInfo, "depth/camera_info"),
                (PoseStamped, "goal_pose"),
            )
        }
        self._subscriptions = [
            node.create_subscription(*arguments)
            for arguments in (
                (MultiDOFJointTrajectory, f"{NODE_NAME}/setpoint", self._on_setpoint, 100),
                (String, f"{NODE_NAME}/state", self._on_state, qos.LATCHED),
                (DiagnosticArray, "/diagnostics", self._on_diagnostics, qos.RELIABLE),
            )
        ]

    def _on_setpoint(self, message: Any, info: Mapping[str, int]) -> None:
        self.sent_times.append(info["source_timestamp"] * 1e-9)
        point, pose = message.points[0], self._odometry.pose.pose
        place = point.transforms[0].translation
        messages.set_xyz(pose.position, (place.x, place.y, place.z))
        pose.orientation = point.transforms[0].rotation
        self._odometry.twist.twist.linear = point.velocities[0].linear

    def _on_state(self, message: Any, _: Any) -> None:
        self.state = message.data

    def _on_diagnostics(self, message: Any, _: Any) -> None:
        self.figures = {pair.key: pair.value for pair in message.status[0].values}
        self.latencies_ms += map(float, self.figures.get("frame_to_setpoint_each_ms", "").split())

    def is_in(self, state: State) -> bool:
        return State.announced_in(self.state) is state

    def publish(self, message: Any) -> None:
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publishers[type(message)].publish(message)

    def play(self, seconds: float, until: Callable[[], bool] = bool, camera: bool = True) -> None:
        deadline = time.monotonic() + seconds
        while self._due < deadline and not until():
            # Off the beat by a little, as two real clocks are, so that every phase is sampled.
            self._due = max(self._due + self._period * 0.997, time.monotonic() - self._period)
            time.sleep(max(self._due - time.monotonic(), 0))
            for subscription in self._subscriptions:
                while taken := subscription.handle.take_message(subscription.msg_type, False):
                    subscription.callback(*taken)
            self.publish(self._odometry)
            self._step += 1
            if camera and self._step % _ODOMETRY_PER_FRAME == 0:
                x = self._odometry.pose.pose.position.x
                for message in self._frames[self._scene.step_at(x, self.frames_sent)]:
                    self.publish(message)
                self.frames_sent += 1


def _camera_messages(pixels: np.ndarray, camera: Camera | None, fov_deg: float) -> tuple[Any, Any]:
    camera = camera or Camera.from_fov(pixels.shape[1], pixels.shape[0], fov_deg)
    return messages.camera_info(camera), messages.depth_image(pixels)


def _use_large_shared_memory() -> None:
    """As the launch file does. Without it, Fast DDS loses most frames of this size."""
    profile = config_folder() / "fastdds_localhost.xml"
    os.environ.pop("FASTDDS_DEFAULT_PROFILES_FILE", None)
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(profile)


def _cpu_ticks(pid: int) -> Counter[str]:
    """For each kind of thread. Those of DDS differ only after a dot."""
    ticks: Counter[str] = Counter()
    for thread in Path(f"/proc/{pid}/task").iterdir():
        name, _, fields = (thread / "stat").read_text().partition("(")[2].rpartition(")")
        name = "executor" if thread.name == str(pid) else name.partition(".")[0]
        ticks[name] += sum(map(int, fields.split()[11:13]))
    return ticks


def bench_node(settings: NodeSettings, scene: Scene, seconds: float, rate: float) -> dict[str, Any]:
    keep_dds_on_this_host()
    _use_large_shared_memory()
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    node = rclpy.create_node("bench", context=context)
    try:
        rig = _Rig(node, scene, settings.camera_fov_deg, rate)
        parameters = {**settings.model_dump(exclude_defaults=True), **_ON_THE_BENCH}
        # A bench's log must not push a flight's out of the black box.
        with (
            tempfile.TemporaryDirectory() as folder,
            running_node(
                "policy_node", parameters | {"log_folder": folder}, output=sys.__stderr__
            ) as process,
        ):
            return _measure(rig, process, settings.control_period, seconds) | {"rate_hz": rate}
    finally:
        node.destroy_node()
        context.try_shutdown()


def _measure(rig: _Rig, process: Any, period: float, seconds: float) -> dict[str, Any]:
    def play_until(state: State, timeout: float) -> None:
        rig.play(timeout, lambda: rig.is_in(state) or process.poll() is not None)
        if not rig.is_in(state) or process.poll() is not None:
            raise CheckError(f"The node is not {state.value} ({rig.state}). See its output above.")

    def frames_used() -> int:
        """Counted in a pause, when no frame is on its way."""
        rig.play(_SETTLE_S, camera=False)
        received, refused, skipped = (
            int(rig.figures[f"depth_{count}"]) for count in ("received", "refused", "skipped")
        )
        return received - refused - skipped

    launched = time.monotonic()
    play_until(State.READY, _START_TIMEOUT_S)
    start_s = time.monotonic() - launched
    lost_before = rig.frames_sent - frames_used()
    sent_before = rig.frames_sent
    play_until(State.READY, _SETTLE_S)
    rig.publish(rig.goal)
    rig.play(_SETTLE_S)

    del rig.sent_times[:], rig.latencies_ms[:]
    began, cpu_before = time.monotonic(), _cpu_ticks(process.pid)
    memory = []
    while (left := began + seconds - time.monotonic()) > 0.1:
        rig.play(min(left, 60), lambda: process.poll() is not None)
        if process.poll() is not None:
            break
        memory.append(peak_memory_mib(process.pid))
    if process.poll() is not None or len(rig.sent_times) < 2 or not rig.latencies_ms:
        raise CheckError(f"The node flew no plan ({rig.state}). Give other frames or parameters.")
    whole_core = os.sysconf("SC_CLK_TCK") * (time.monotonic() - began)
    used_ticks = (_cpu_ticks(process.pid) - cpu_before).most_common()
    shares = {name: ticks / whole_core for name, ticks in used_ticks}
    period_errors_ms = 1000 * np.abs(np.diff(rig.sent_times) - period)
    rows = [
        {"name": "frame-to-setpoint", **percentiles(rig.latencies_ms)},
        {"name": "setpoint-period-error", **percentiles(period_errors_ms)},
    ]
    state, used = rig.state, frames_used()
    return {
        "rows": rows,
        "backend": rig.figures["backend"],
        "state": state,
        "control_rate_hz": 1 / period,
        "frames_sent": rig.frames_sent - sent_before,
        "frames_dropped": rig.frames_sent - used - lost_before,
        "cpu_share": sum(shares.values()),
        "cpu_share_by_thread": shares,
        "peak_memory_mib": peak_memory_mib(process.pid),
        "memory_mib_by_minute": memory,
        "start_s": start_s,
        "machine": describe_machine(),
    }
