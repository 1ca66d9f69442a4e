"""The demo flight: the real node and the simulator as two processes, watched from a third.

They share a simulated clock, so a busy computer slows the flight and trips no watchdog.
"""

import statistics
import sys
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import String
from trajectory_msgs.msg import MultiDOFJointTrajectory

from policy_trt.errors import CheckError
from policy_trt.flight.messages import State
from policy_trt.geometry.frames import norm
from policy_trt.ros import messages, qos
from policy_trt.ros.tools.processes import keep_dds_on_this_host, running_node
from policy_trt.ros.tools.simulation.settings import SimSettings
from policy_trt.sim.world import World
from policy_trt.vehicle import inputs
from policy_trt.vehicle.node_settings import NODE_NAME

# In real time, because the node may have to build its engine first; and in simulated time.
_TIMEOUT_S, _FLIGHT_TIMEOUT_S = 1200.0, 90.0


@dataclass
class DemoFlight:
    world: World
    state: str = State.WAITING.value
    backend: str = ""
    path: list[np.ndarray] = field(default_factory=list)
    setpoint_times: list[float] = field(default_factory=list)
    latencies_ms: list[float] = field(default_factory=list)

    @property
    def duration(self) -> float:
        return self.setpoint_times[-1] - self.setpoint_times[0] if self.setpoint_times else 0.0

    def on_diagnostics(self, message: Any) -> None:
        values = {pair.key: pair.value for pair in message.status[0].values}
        self.backend = values["backend"]
        if "frame_to_setpoint_ms" in values:
            self.latencies_ms.append(float(values["frame_to_setpoint_ms"]))

    def summary(self) -> dict[str, Any]:
        if len(self.setpoint_times) < 2 or not self.latencies_ms:
            raise CheckError(f"The flight never began ({self.state}). See the nodes' output above.")
        return {
            "arrived": State.announced_in(self.state) is State.ARRIVED,
            "state": self.state,
            "backend": self.backend,
            "time_s": self.duration,
            "goal_distance_m": norm(self.world.goal - self.path[-1]),
            "least_clearance_m": min(map(self.world.clearance, self.path)),
            "setpoint_rate_hz": (len(self.setpoint_times) - 1) / self.duration,
            "frame_to_setpoint_ms": statistics.median(self.latencies_ms),
        }


def fly_demo(node_parameters: dict[str, Any], sim: SimSettings) -> DemoFlight:
    keep_dds_on_this_host()
    flight, context = DemoFlight(sim.world()), rclpy.Context()
    rclpy.init(args=[], context=context)
    watcher = rclpy.create_node("demo_watcher", context=context)
    for kind, topic, callback, profile in (
        (String, f"{NODE_NAME}/state", lambda m: setattr(flight, "state", m.data), qos.LATCHED),
        (
            Odometry,
            "odom",
            lambda m: flight.path.append(inputs.xyz(m.pose.pose.position)),
            qos.EVERY,
        ),
        (
            MultiDOFJointTrajectory,
            f"{NODE_NAME}/setpoint",
            lambda m: flight.setpoint_times.append(inputs.seconds(m.header.stamp)),
            qos.EVERY,
        ),
        (DiagnosticArray, "/diagnostics", flight.on_diagnostics, qos.RELIABLE),
    ):
        watcher.create_subscription(kind, topic, callback, profile)
    goals = watcher.create_publisher(PoseStamped, "goal_pose", qos.RELIABLE)
    goal = PoseStamped()
    messages.set_xyz(goal.pose.position, flight.world.goal)

    def start_once_everything_is_heard() -> None:
        if State.announced_in(flight.state) is State.READY and flight.backend and flight.path:
            goals.publish(goal)

    watcher.create_timer(1.0, start_once_everything_is_heard)
    sim_parameters = {
        **sim.model_dump(exclude_defaults=True),
        "send_goal": False,
        "publish_clock": True,
    }
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(watcher)
    try:
        with (
            running_node("sim_node", sim_parameters, output=sys.__stderr__) as vehicle,
            running_node(
                "policy_node",
                {**node_parameters, "use_sim_time": True, "record": False},
                output=sys.__stderr__,
            ) as node,
        ):
            deadline = time.monotonic() + _TIMEOUT_S
            while time.monotonic() < deadline and vehicle.poll() is None and node.poll() is None:
                executor.spin_once(timeout_sec=0.1)
                state = State.announced_in(flight.state)
                gave_up = flight.duration > _FLIGHT_TIMEOUT_S or (
                    flight.duration and state.is_fault
                )
                if state in (State.ARRIVED, State.BLOCKED) or gave_up:
                    break
    finally:
        watcher.destroy_node()
        context.try_shutdown()
    return flight
