"""Everything that a parameter file may set. `policy-trt fly` reads the same files as the node."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, model_validator

from policy_trt.documents import Real, Whole, read_yaml
from policy_trt.errors import InputError
from policy_trt.flight.settings import PilotSettings, setting
from policy_trt.flight.twist import TwistFrame
from policy_trt.policy.loading import Backend

NODE_NAME = "policy_trt"
# Declared by rclpy itself.
ROS_PARAMETERS = ("use_sim_time", "start_type_description_service")
_SECTION = "ros__parameters"
_MAX_NAMESPACE_DEPTH = 3


class NodeSettings(PilotSettings):
    # YAML reads `cpus: 2` as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    policy: str = setting("", "A bundle, `demo`, or a torch2trt file. Empty loads the demo.")
    policy_config: str = setting("", "For a torch2trt file only: its traj_opt.yaml.")
    generation: Whole = setting(0, "For a torch2trt file only: its YOPO generation.", "", 0, 2)
    backend: Backend = setting(
        "auto", "What runs the network. `auto` takes the fastest that the bundle was made for."
    )
    threads: Whole = setting(1, "Threads for a CPU backend; 0 uses every core.", "", 0, 256)
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")
    allow_unverified_engine: bool = setting(False, "Let a torch2trt file drive a vehicle.")

    vehicle: Literal["generic", "px4", "mavros", "position_command"] = setting(
        "generic", "What receives the setpoints. `generic` publishes only `~/setpoint`."
    )
    autopilot_namespace: str = setting(
        "", "What goes before `fmu/` or `mavros/`. Empty is the node's own namespace."
    )
    position_command_type: str = setting(
        "quadrotor_msgs/msg/PositionCommand", "The message type for `position_command`."
    )
    odometry_source: Literal["autopilot", "odom"] = setting(
        "autopilot",
        "With `px4` or `mavros`: plan on the autopilot's odometry, or on the `odom` topic "
        "for as long as the two agree.",
    )
    max_frame_offset: Real = setting(0.5, "How far the two may differ in position.", "m", 0.05, 10)
    max_frame_yaw_deg: Real = setting(15.0, "How far the two may differ in yaw.", "°", 1, 90)
    twist_frame: TwistFrame = setting(
        "body",
        "The frame of `odom`'s velocity: `body` as ROS defines it, `world` for VINS, "
        "`none` for FAST-LIO, which leaves it empty.",
    )

    depth_transport: Literal["raw", "compressedDepth"] = setting(
        "raw", "With `compressedDepth`, `depth/image` is a CompressedImage."
    )
    depth_qos: Literal["best_effort", "reliable"] = setting(
        "best_effort", "`reliable` resends lost fragments, but hears no best-effort publisher."
    )
    cpus: str = setting("", "The cores to run on, such as `2,3` or `2-5`. Empty is all.")
    control_priority: Whole = setting(
        10, "The real-time priority of the setpoints' thread, where allowed; 0 is none.", "", 0, 99
    )
    log_folder: str = setting("", "Record each flight here as MCAP. Empty records nothing.")
    log_max_mb: Whole = setting(
        10_000, "The most that one flight's log may take.", "MB", 1, 1_000_000
    )

    @model_validator(mode="after")
    def _check_autopilot(self) -> "NodeSettings":
        if self.has_autopilot and self.profile == "upstream":
            raise ValueError(
                f"`profile` should be default with {self.vehicle}: upstream has no safe handover"
            )
        return self

    @property
    def has_autopilot(self) -> bool:
        """Whether the vehicle reports its own mode and odometry."""
        return self.vehicle in ("px4", "mavros")


def read_parameter_file(path: Path) -> dict[str, Any]:
    """This node's values from a ROS 2 parameter file, or from plain `name: value` lines."""
    document = read_yaml(path)
    if not any(isinstance(value, dict) for value in document.values()):
        return document
    sections = _sections(document, "", _MAX_NAMESPACE_DEPTH)
    ours = [
        values for node, values in sections if node.rpartition("/")[2] in ("**", "*", NODE_NAME)
    ]
    if not ours or not all(isinstance(values, dict) for values in ours):
        raise InputError(
            f"{path} has no parameters for this node. Indent them under `/**:` or "
            f"`{NODE_NAME}:`, and then under `{_SECTION}:`."
        )
    merged = {name: value for values in ours for name, value in values.items()}
    return {name: value for name, value in merged.items() if name not in ROS_PARAMETERS}


def require_file_reaches(path: Path, node_name: str) -> None:
    """ROS silently skips a section that names this node but not its namespace."""
    sections = _sections(read_yaml(path), "", _MAX_NAMESPACE_DEPTH)
    meant = ["/" + "/".join(filter(None, node.split("/"))) for node, _ in sections]
    meant = [node for node in meant if node.endswith(f"/{NODE_NAME}")]
    if meant and not any(fnmatch(node_name, node.replace("/**/", "*/")) for node in meant):
        raise InputError(
            f"{path} is for {meant[0]}, but this node is {node_name}, so ROS would ignore it. "
            "Put its parameters under `/**:`."
        )


def _sections(branch: dict[Any, Any], node: str, depth: int) -> list[tuple[str, Any]]:
    if _SECTION in branch:
        return [(node, branch[_SECTION])]
    children = [(key, child) for key, child in branch.items() if isinstance(child, dict)]
    if len(children) > 100:
        raise InputError("The parameter file names over 100 nodes. Give this node's file alone.")
    return [
        section
        for key, child in (children if depth else [])
        for section in _sections(child, f"{node}/{key}", depth - 1)
    ]
