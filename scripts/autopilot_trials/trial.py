"""One flight's worth of processes: a fresh autopilot, any bridge, the camera and the node."""

import shlex
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from safety_pilot import ArduPilotPilot, Px4Pilot
from simulators import (
    CAMERA_PORT,
    NODE_PORT,
    RELAY_PORT,
    running_ardupilot,
    running_bridge,
    running_px4,
)
from std_msgs.msg import String
from trajectory_msgs.msg import MultiDOFJointTrajectory

from policy_trt.errors import CheckError
from policy_trt.flight.messages import State
from policy_trt.geometry.frames import norm
from policy_trt.ros import messages, qos
from policy_trt.ros.tools.processes import running_node
from policy_trt.ros.tools.simulation.settings import SimSettings
from policy_trt.vehicle import inputs
from policy_trt.vehicle.node_settings import NODE_NAME

OPEN_GROUND = SimSettings(layout="open")
_RUN_UP_M = 20.0


@dataclass(frozen=True)
class Options:
    build: Path
    firmware: str
    link: str  # the node's `vehicle`
    bridge: str
    autopilot_parameters: dict[str, float]
    node_parameters: dict[str, Any]
    params_files: list[Path]
    other_messages: Path | None


def _listening_on(port: int) -> str:
    return f"udpin:127.0.0.1:{port}"


class Trial:
    def __init__(self, options: Options, folder: Path, closing: ExitStack) -> None:
        self.options, self.folder, self._closing = options, folder, closing
        self.is_px4 = options.firmware == "px4"
        self.states: list[State] = []
        self.report = ""  # the last state with its reason
        self.tracking_errors: list[float] = []
        self._follows_its_clock = False
        self._files = [w for path in options.params_files for w in ("--params-file", str(path))]
        self.node = rclpy.create_node("safety_pilot")
        closing.callback(self.node.destroy_node)
        self.pilot = (Px4Pilot if self.is_px4 else ArduPilotPilot)(self.node)
        closing.callback(self.pilot.port.close)
        self._goals = self.node.create_publisher(PoseStamped, "goal_pose", qos.RELIABLE)
        self.node.create_subscription(String, f"{NODE_NAME}/state", self._on_state, 20)
        self.node.create_subscription(
            MultiDOFJointTrajectory, f"{NODE_NAME}/setpoint", self._on_setpoint, qos.NEWEST
        )

    def start(self, world: SimSettings, slowed_to: float | None = None, **changes: float) -> None:
        """With `slowed_to`, the simulator runs at that share of real time, and keeps the clock."""
        options, enter = self.options, self._closing.enter_context
        self._follows_its_clock = slowed_to is not None
        parameters = options.autopilot_parameters | changes
        if self.is_px4:
            parameters |= {"UXRCE_DDS_SYNCT": 0} if slowed_to else {}
            enter(running_px4(options.build, self.folder, parameters, slowed_to or 1, options.link))
        else:
            enter(running_ardupilot(options.build, self.folder, parameters))
            self.let_ardupilot_settle(slowed_to or 1)
        self.start_bridge()
        camera = {
            "autopilot": options.link,
            "camera_url": _listening_on(CAMERA_PORT),
            "send_goal": False,
            "node_arguments": shlex.join(self._files),
            "publish_clock": self._follows_its_clock,
        }
        self.camera = self._start("sim_node", world.model_dump(exclude_defaults=True) | camera)

    def let_ardupilot_settle(self, speed: float = 1) -> None:
        """After each boot, at which its simulator runs fast."""
        track = self.pilot.track
        self.pilot.until(lambda: track and track[-1].time > 45, "ArduPilot to settle")
        self.pilot.set_parameter("SIM_SPEEDUP", speed)

    def start_bridge(self) -> None:
        if self.options.link != "mavlink":
            bridge = running_bridge(self.options.link, self.options.bridge, self.folder)
            self.bridge = self._closing.enter_context(bridge)

    def start_relay(self) -> None:
        vehicle = "px4" if self.options.link == "px4" else "mavlink"
        parameters = {"vehicle": vehicle, "mavlink_url": _listening_on(RELAY_PORT)}
        self._start("px4_relay", parameters | {"use_sim_time": self._follows_its_clock})

    def start_node(self, workspace: Path | None = None, **changes: Any) -> None:
        """`workspace` is a setup script to source first."""
        parameters = self.options.node_parameters | {
            "vehicle": self.options.link,
            "mavlink_url": _listening_on(NODE_PORT),
            "use_sim_time": self._follows_its_clock,
            "log_folder": self.folder,
        }
        sourcing = ("bash", "-c", f'. {shlex.quote(str(workspace))} && exec "$@"', "bash")
        self.states.clear()
        self.policy_node = self._start(
            "policy_node",
            parameters | changes,
            *self._files,
            launcher=sourcing if workspace else (),
        )

    def _start(self, executable: str, *arguments: Any, **options: Any) -> Any:
        log = self._closing.enter_context((self.folder / f"{executable}.log").open("a"))
        return self._closing.enter_context(
            running_node(executable, *arguments, output=log, **options)
        )

    def _on_state(self, message: Any) -> None:
        self.report = message.data
        self.states.append(State.announced_in(message.data))

    def _on_setpoint(self, message: Any) -> None:
        position = inputs.xyz(message.points[0].transforms[0].translation)
        self.tracking_errors.append(norm(position - self.pilot.position))

    @property
    def faults(self) -> list[str]:
        return sorted({state.value for state in self.states if state.is_fault})

    def until_state(self, *states: State) -> None:
        what = f"the state {states[0].value}"
        self.pilot.until(lambda: self.states and self.states[-1] in states, what)

    def take_off_and_hand_over(self, height: float = 2.0, **node: Any) -> None:
        self.start_node(**node)
        if not self.is_px4:
            self.until_state(State.STANDBY)
        self.pilot.take_off(height)
        if self.faults and not self.is_px4:
            raise CheckError(f"a fault before handover: {', '.join(self.faults)}")
        self.hand_over()

    def hand_over(self) -> None:
        self.until_state(State.STANDBY)
        self.states.clear()
        self.pilot.switch_to(self.pilot.NODES)
        self.until_state(State.READY)

    def send_goal(self, position: np.ndarray) -> None:
        goal = PoseStamped()
        messages.set_xyz(goal.pose.position, position)
        self._goals.publish(goal)

    def set_off(self) -> None:
        self.send_goal(np.array([1000.0, 0.0, 3.0]))

    def run_up(self) -> None:
        end = self.pilot.position[0] + _RUN_UP_M
        self.set_off()
        self.pilot.until(lambda: self.pilot.position[0] > end or self.faults, "the run-up", 120)
        if self.faults:
            raise CheckError(f"a fault in the run-up: {', '.join(self.faults)}")

    def cruise(self, **changes: float) -> None:
        """From the ground to a steady speed over open ground."""
        self.start(OPEN_GROUND, None, **changes)
        self.take_off_and_hand_over()
        self.run_up()
