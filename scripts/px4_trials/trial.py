"""One flight's worth of processes: a fresh PX4, its agent, the simulated camera and the node."""

import shlex
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from safety_pilot import OFFBOARD, SafetyPilot
from simulator import running_agent, running_px4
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

_PX4_PARAMETERS: dict[str, float] = {
    # The agent keeps to the loopback and uses no shared memory, whose layout differs by release.
    "UXRCE_DDS_PTCFG": 1,
    # The sticks come through the agent here. A real transmitter would outlast its restart.
    "COM_RC_LOSS_T": 30,
}
_RUN_UP_M = 30.0
_FAR_EAST = np.array([1000.0, 0.0, 3.0])


@dataclass(frozen=True)
class Options:
    build: Path
    agent: str
    px4_parameters: dict[str, float]
    node_parameters: dict[str, Any]
    params_files: list[Path]
    other_messages: Path | None


class Trial:
    def __init__(self, options: Options, folder: Path, closing: ExitStack) -> None:
        self.options, self._folder, self._closing = options, folder, closing
        self.states: list[State] = []
        self.tracking_errors: list[float] = []
        self._follows_px4s_clock = False
        self.node = rclpy.create_node("safety_pilot")
        closing.callback(self.node.destroy_node)
        self.pilot = SafetyPilot(self.node)
        self._goals = self.node.create_publisher(PoseStamped, "goal_pose", qos.RELIABLE)
        self.node.create_subscription(String, f"{NODE_NAME}/state", self._on_state, 20)
        self.node.create_subscription(
            MultiDOFJointTrajectory, f"{NODE_NAME}/setpoint", self._on_setpoint, qos.NEWEST
        )

    def start(self, world: SimSettings, slowed_to: float | None = None, **px4: float) -> None:
        """With `slowed_to`, PX4 runs at that share of real time and the node follows its clock."""
        self._follows_px4s_clock = slowed_to is not None
        parameters = _PX4_PARAMETERS | px4 | self.options.px4_parameters
        if slowed_to:
            parameters["UXRCE_DDS_SYNCT"] = 0
        enter = self._closing.enter_context
        enter(running_px4(self.options.build, self._folder, parameters, slowed_to or 1))
        self.start_agent()
        camera = {"autopilot": "px4", "send_goal": False, "publish_clock": self._follows_px4s_clock}
        self.camera = self._start("sim_node", world.model_dump(exclude_defaults=True) | camera)

    def start_agent(self) -> None:
        self.agent = self._closing.enter_context(running_agent(self.options.agent, self._folder))

    def start_relay(self) -> None:
        self._start("px4_relay", {"use_sim_time": self._follows_px4s_clock})

    def start_node(self, workspace: Path | None = None) -> None:
        """`workspace` is a setup script to source first."""
        parameters = self.options.node_parameters | {
            "vehicle": "px4",
            "use_sim_time": self._follows_px4s_clock,
            "log_folder": self._folder,
        }
        files = [
            word for path in self.options.params_files for word in ("--params-file", str(path))
        ]
        sourcing = ("bash", "-c", f'. {shlex.quote(str(workspace))} && exec "$@"', "bash")
        self.states.clear()
        self.policy_node = self._start(
            "policy_node", parameters, *files, launcher=sourcing if workspace else ()
        )

    def _start(self, executable: str, *arguments: Any, **options: Any) -> Any:
        log = self._closing.enter_context((self._folder / f"{executable}.log").open("a"))
        return self._closing.enter_context(
            running_node(executable, *arguments, output=log, **options)
        )

    def _on_state(self, message: Any) -> None:
        self.states.append(State(message.data.partition(":")[0]))

    def _on_setpoint(self, message: Any) -> None:
        position = inputs.xyz(message.points[0].transforms[0].translation)
        self.tracking_errors.append(norm(position - self.pilot.position))

    @property
    def faults(self) -> list[str]:
        return sorted({state.value for state in self.states if state.is_fault})

    def until_state(self, state: State) -> None:
        self.pilot.until(lambda: self.states[-1:] == [state], f"the state {state.value}")

    def take_off_and_hand_over(self, height: float = 2.0) -> None:
        self.start_node()
        self.pilot.take_off(height)
        self.hand_over()

    def hand_over(self) -> None:
        self.until_state(State.STANDBY)
        self.states.clear()
        self.pilot.switch_to(OFFBOARD)
        self.until_state(State.READY)

    def send_goal(self, position: np.ndarray) -> None:
        goal = PoseStamped()
        messages.set_xyz(goal.pose.position, position)
        self._goals.publish(goal)

    def cruise(self) -> None:
        """From the ground to a steady speed over open ground."""
        self.start(SimSettings(layout="open"))
        self.take_off_and_hand_over()
        self.send_goal(_FAR_EAST)
        self.pilot.until(
            lambda: self.pilot.position[0] > _RUN_UP_M or self.faults, "the run-up", 120
        )
        if self.faults:
            raise CheckError(f"a fault in the run-up: {', '.join(self.faults)}")
